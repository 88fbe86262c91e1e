"""How a goal's objectives and limits turn out on random curves, and how good that is.

Shapes: c draws, n points, and s times at which the batch might be stopped.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dod.arrays import Array

WORST = 1e100  # stands for an objective that is undefined, such as the log of 0
UNDEFINED = WORST / 1e6  # any mean that is larger has such a value in it
SURE = 0.9  # the chance with which a recipe should meet its limits
CAUTION = 0.5  # standard deviations by which a doubtful outcome is marked down


@dataclass(frozen=True)
class Outcomes:
    objectives: Array  # (objectives, c, n, s), signed so that more is better
    shortfalls: Array  # (limits, c, n, s), 0 where the limit holds

    @cached_property
    def chance(self) -> Array:
        """(n, s) that all limits hold together."""
        return (self.shortfalls == 0).all(axis=0).mean(axis=0)

    @cached_property
    def expected(self) -> Array:
        """(objectives, n, s)"""
        return self._trimmed.mean(axis=1)

    @cached_property
    def doubt(self) -> Array:
        """(objectives, n, s): about one standard deviation."""
        return self._trimmed.std(axis=1)

    @cached_property
    def _trimmed(self) -> Array:
        """Without the far tails, as a ratio need not have a mean."""
        tail = self.objectives.shape[1] // 32
        return np.sort(self.objectives, axis=1)[:, tail : -tail or None]


class Merit:
    """Puts a goal's objectives and limits on one scale, taken from their `typical` outcomes."""

    def __init__(self, typical: Outcomes):
        self.span_between(np.moveaxis(typical.expected, 0, -1).reshape(typical.chance.size, -1), tail=0.02)
        self._usual_miss = np.array([np.median(s[s > 0]) if s.any() else 1.0 for s in typical.shortfalls])

    def span_between(self, values: Array, tail: float = 0.0) -> None:
        """Let each objective run from 0 to 1 over `values` (points, objectives), less the worst `tail`."""
        ranges = np.reshape([_range(column, tail) for column in values.T], (-1, 2))
        self._low, self._span = ranges.T[..., None, None, None]

    def missed(self, outcomes: Outcomes) -> Array:
        """(c, n, s): 0 where the limits hold, and up to 1 by how far they are missed."""
        total = np.tensordot(1 / self._usual_miss, outcomes.shortfalls, 1)
        return total / (1 + total)

    def of_draws(self, outcomes: Outcomes) -> Array:
        """(c, n), with the batch stopped at its best time: positive only where the limits hold."""
        objectives, draws = outcomes.objectives.shape[:2]
        weights = np.random.default_rng(0).dirichlet(np.ones(objectives), draws // 2).T
        reached = self._reached(outcomes.objectives, np.tile(weights, 2))  # alike for opposite draws
        missed = self.missed(outcomes)
        return np.where(missed > 0, -missed, reached.clip(0, 3)).max(axis=-1)

    def rating(self, outcomes: Outcomes, weights: Array) -> Array:
        """(n, s): 0 to 1 by the objectives where the limits are sure to hold, and below 0 by how unsure."""
        missed = self.missed(outcomes).mean(axis=0)
        if not len(weights):
            return outcomes.chance - missed
        reached = self._reached((outcomes.expected - CAUTION * outcomes.doubt)[:, None], weights[:, None])[0]
        squashed = 0.5 + np.arctan(reached) / np.pi
        return np.where(outcomes.chance >= SURE, squashed, outcomes.chance - SURE - missed)

    def _reached(self, objectives: Array, weights: Array) -> Array:
        """(c, n, s) for weights (objectives, c): chiefly by the objective that lags most, so that every point
        of a Pareto front is the best for some weights."""
        behind = 1 - (objectives - self._low) / self._span
        weighted = behind * (weights / weights.max(axis=0))[..., None, None]
        return 1 - 0.98 * weighted.max(axis=0) - 0.02 * behind.mean(axis=0)


def _range(values: Array, tail: float) -> tuple[float, float]:
    """The low end and the span of an objective. Undefined values do not count."""
    usable = values[np.abs(values) < UNDEFINED]
    low, high = np.quantile(usable, [tail, 1]) if len(usable) else (0, 1)
    return low, (high - low) or 1.0
