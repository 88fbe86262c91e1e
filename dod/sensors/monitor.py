"""Whether the process is still what the sensor was trained on, and which tags say otherwise.

A moment is compared with the most similar moment of each training batch, so steps need not line up. Each tag's
distance from those is counted in their spread, and the distances are joined with their usual correlations
(Mahalanobis). The limit is what training batches reach when they are themselves left out.
"""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.designs.folds import thin
from dod.pls.core import divide
from dod.sensors.history import History

MOMENTS = 100  # of each training batch
MOST_BATCHES = 80
STRETCHES = 20  # into which a continuous run is cut
SHRINKAGE = 0.2  # of the correlations towards none
FLOOR = 0.02  # no tag counts as steadier than this share of its overall spread
MOST_NAMED = 5


def state(history: History, rows: Array) -> Array:
    """(n, tags + 1): the tags, smoothed against noise, and the time since the start."""
    plant = history.plant
    window = max(3 * plant.step, 0.0 if plant.continuous else 0.04 * plant.duration)
    elapsed = history.elapsed(rows) * (not plant.continuous)
    return np.column_stack([history.window_means(rows, np.array([window]))[:, 0], elapsed])


def moments(history: History) -> Array:
    """(stretches, MOMENTS, tags + 1): states spread over a batch, or over each stretch of a continuous run."""
    stretches = STRETCHES if history.plant.continuous else 1
    rows = np.linspace(0, history.count - 1, stretches * MOMENTS).round().astype(int)
    return state(history, rows).reshape(stretches, MOMENTS, -1)


@dataclass
class Monitor:
    references: Array  # (batches, MOMENTS, tags + 1), less `mean`
    mean: Array
    floor: Array
    metric: Array  # what each column is multiplied by when similar moments are sought
    precision: Array
    limit: float = np.inf

    @classmethod
    def learn(cls, states: Array) -> tuple["Monitor", Array]:
        """The monitor, and which of the batches in `states` it finds unusual and so leaves out."""
        monitor, peaks = cls._fit(states)
        unusual = peaks > monitor.limit
        if unusual.any():  # they have widened the spreads that the others are judged by
            limit = monitor.limit
            monitor = cls._fit(states[~unusual])[0]
            monitor.limit = max(monitor.limit, limit)
        return monitor, unusual

    @classmethod
    def _fit(cls, states: Array) -> tuple["Monitor", Array]:
        mean, spread = states.mean(axis=(0, 1)), states.std(axis=(0, 1))
        floor = np.where(spread > 1e-8 * np.abs(mean), FLOOR * spread, 1e-3 * np.abs(mean) + 1e-12)
        kept = thin(np.arange(len(states)), MOST_BATCHES)
        monitor = cls(states[kept] - mean, mean, floor, FLOOR / floor, np.eye(len(mean)))

        def left_out() -> tuple[Array, Array]:
            pairs = [monitor._deviations(batch, kept != index) for index, batch in enumerate(states)]
            return np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs])

        # Tags on which similar moments agree are the ones to find similar moments by.
        monitor.metric = 1 / np.sqrt(np.mean(left_out()[1] ** 2, axis=(0, 1)))
        deviations = left_out()[0]
        pooled = np.clip(deviations, -4, 4).reshape(-1, len(mean))
        covariance = (1 - SHRINKAGE) * pooled.T @ pooled / len(pooled) + SHRINKAGE * np.eye(len(mean))
        monitor.precision = np.linalg.inv(covariance)
        peaks = monitor._distances(deviations).max(axis=1)
        logs = np.log(np.maximum(peaks, 1.0))
        middle, upper = np.quantile(logs, [0.5, 0.8])
        monitor.limit = float(np.exp(middle + 3.5 * max(upper - middle, 0.1)))
        return monitor, peaks

    def check(self, states: Array) -> tuple[Array, Array]:
        """Each state's distance as a share of the limit (n,), and each column's part in it (n, tags + 1)."""
        deviations = self._deviations(states, np.ones(len(self.references), dtype=bool))[0]
        # What the distance would lose if this column alone were put right, and it must itself be off.
        parts = (deviations @ self.precision) ** 2 / np.diag(self.precision) * (np.abs(deviations) > 1)
        return self._distances(deviations) / self.limit, divide(parts, parts.max(axis=1, keepdims=True))

    def _distances(self, deviations: Array) -> Array:
        return np.sqrt(np.vecdot(deviations @ self.precision, deviations))

    def _deviations(self, states: Array, batches: Array) -> tuple[Array, Array]:
        """How far each state lies from the similar moments of these batches, in their spread; and that spread."""
        centred, references = states - self.mean, self.references[batches]
        weighted = references * self.metric**2
        closeness = (
            2 * centred @ weighted.reshape(-1, len(self.mean)).T - np.vecdot(weighted, references).ravel()
        )
        nearest = closeness.reshape(len(states), len(references), -1).argmax(axis=2)
        similar = references[np.arange(len(references)), nearest]
        spread = np.sqrt(similar.var(axis=1) + self.floor**2)
        return (centred - similar.mean(axis=1)) / spread, spread


def responsible(parts: Array, names: list[str]) -> list[str]:
    """The tags with a large part in one state's distance, largest first."""
    return [names[index] for index in np.argsort(-parts)[:MOST_NAMED] if parts[index] >= 0.25]
