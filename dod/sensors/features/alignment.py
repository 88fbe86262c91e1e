"""How far a batch has come, from 0 to 1, so that batches run by hand can be compared.

Each measure takes readings a few at a time and never looks ahead. `advance` gets the readings (n, tags),
their times since the start and its state from the last call, and returns their progress and its new state.
"""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.scaling import mean_and_factor

STAGES = 4
WARP_POINTS = 100


@dataclass
class Clock:
    duration: float
    stages: int = STAGES

    def advance(self, readings: Array, elapsed: Array, state: Array) -> tuple[Array, Array]:
        return elapsed / self.duration, state


@dataclass
class Indicator:
    """The way that one tag has come between its usual first and last values."""

    tag: int
    first: float
    last: float
    stages: int = STAGES

    def advance(self, readings: Array, elapsed: Array, state: Array) -> tuple[Array, Array]:
        return (readings[:, self.tag] - self.first) / (self.last - self.first), state


@dataclass
class Warp:
    """Open-ended dynamic time warping: progress is the point of a reference that best fits the batch."""

    reference: Array  # (points, tags), scaled
    mean: Array
    factors: Array
    stages: int = STAGES

    @classmethod
    def learn(cls, batches: list[Array]) -> "Warp":
        """The reference is the batch most like the others. With few points, a quick batch keeps up."""
        points = int(np.clip(np.median([len(batch) for batch in batches]) // 2, 2, WARP_POINTS))
        paths = np.array([batch[np.linspace(0, len(batch) - 1, points).astype(int)] for batch in batches])
        mean, factors = mean_and_factor(paths.reshape(-1, paths.shape[2]))
        paths = (paths - mean) * factors
        # A tag counts by how well it tells the time: noise and the weather are the same at any point.
        telling = np.sqrt(np.minimum(np.median(paths, axis=0).var(axis=0), 1))
        paths, factors = paths * telling, factors * telling
        typical = np.abs(paths - np.median(paths, axis=0)).sum(axis=(1, 2)).argmin()
        return cls(paths[typical], mean, factors)

    def advance(self, readings: Array, elapsed: Array, state: Array) -> tuple[Array, Array]:
        """The state is the least cost of reaching each point, with two unreachable points in front."""
        points = len(self.reference)
        costs = state.copy() if len(state) else np.r_[np.inf, np.inf, 0.0, np.full(points - 1, np.inf)]
        scaled = (readings - self.mean) * self.factors
        # Squared distances, but for a term that is the same for every point.
        distances = np.sum(self.reference**2, axis=1) - 2 * scaled @ self.reference.T
        reached = np.empty(len(readings))
        stay, step, skip = costs[2:], costs[1:-1], costs[:-2]
        for row, distance in enumerate(distances):
            np.add(np.minimum(np.minimum(stay, step), skip), distance, out=stay)
            reached[row] = stay.argmin()
        return reached / (points - 1), costs


Alignment = Clock | Indicator | Warp
