"""Runs that pursue a goal: the batch with the greatest expected improvement on the runs so far.

The improvement is averaged over random curves, so it serves any formula, and noisy or pending runs as well.
With several objectives each draw weighs them differently, which spreads a batch along the Pareto front.
"""

from typing import TYPE_CHECKING

import numpy as np

from dod.arrays import Array
from dod.planning.draws import Draws
from dod.planning.goal import WORST, Aim, Outcomes
from dod.planning.search import Search

if TYPE_CHECKING:
    from dod.models import Model

POOL = 384
SEARCH_DRAWS = Draws(64, rough=True)
JOINT_DRAWS = Draws(512, rough=True, joint=True)
SHORTLIST = 40
RIVALS = 64  # the runs so far that may hold the record
APART = 0.2  # a point nearer than this to one on the shortlist counts for less
SOFTNESS = 1e-4  # of the objective's range


class Merit:
    """Puts a goal's objectives and limits on one scale, taken from their `typical` outcomes."""

    def __init__(self, typical: Outcomes):
        self.span_between(np.moveaxis(typical.expected, 0, -1).reshape(typical.chance.size, -1), tail=0.02)
        self._usual_miss = np.array([np.median(s[s > 0]) if s.any() else 1.0 for s in typical.shortfalls])

    def span_between(self, values: Array, tail: float = 0.0) -> None:
        """Let each objective run from 0 to 1 over `values` (points, objectives), less the worst `tail`."""
        ranges = np.reshape([_range(column, tail) for column in values.T], (-1, 2))
        self._low, self._span = ranges.T[..., None, None, None]

    def reached(self, objectives: Array, weights: Array) -> Array:
        """(c, n, s) for weights (objectives, c): chiefly by the objective that lags most, so that every point
        of a Pareto front is the best for some weights."""
        behind = 1 - (objectives - self._low) / self._span
        weighted = behind * (weights / weights.max(axis=0))[..., None, None]
        return 1 - 0.98 * weighted.max(axis=0) - 0.02 * behind.mean(axis=0)

    def missed(self, outcomes: Outcomes) -> Array:
        """(c, n, s): 0 where the limits hold, and up to 1 by how far they are missed."""
        total = np.tensordot(1 / self._usual_miss, outcomes.shortfalls, 1)
        return total / (1 + total)

    def __call__(self, outcomes: Outcomes) -> Array:
        """(c, n), with the batch stopped at its best time: positive only where the limits hold."""
        objectives, draws = outcomes.objectives.shape[:2]
        weights = np.random.default_rng(0).dirichlet(np.ones(objectives), draws // 2).T
        reached = self.reached(outcomes.objectives, np.tile(weights, 2))  # alike for opposite draws
        missed = self.missed(outcomes)
        return np.where(missed > 0, -missed, reached.clip(0, 3)).max(axis=-1)


def pursue(model: "Model", aim: Aim, search: Search, taken: Array, count: int) -> Array:
    """`taken` holds the runs so far, finished or not."""
    x, times = search.pool(POOL), aim.times()
    if not len(x):
        return x
    typical = aim.outcomes(model, x, times, SEARCH_DRAWS)
    merit = Merit(typical)
    so_far = merit(aim.outcomes(model, taken, times, SEARCH_DRAWS))
    record = so_far.max(axis=1)
    rivals = taken[np.argsort((record[:, None] - so_far).min(axis=0), kind="stable")[:RIVALS]]

    def promise(x: Array) -> Array:
        merits = merit(aim.outcomes(model, x, times, SEARCH_DRAWS))
        return _improvement(merits, record) * (1 - search.hazard.risk(x)) ** 2

    promising = x[np.argsort(-_improvement(merit(typical), record), kind="stable")[: 2 * SHORTLIST]]
    beside_rivals = rivals[:8] + 0.02 * search.rng.standard_normal(rivals[:8].shape)
    starts = search.allowed(np.vstack([promising, beside_rivals]))
    x, scores = search.climb(promise, starts if len(starts) else x, 3 + search.region.size, last_step=0.04)
    x = x[_shortlist(search.region.features(x), scores)]
    joint = merit(aim.outcomes(model, np.vstack([x, rivals]), times, JOINT_DRAWS))
    return x[_best_together(joint[:, : len(x)], joint[:, len(x) :].max(axis=1), search.hazard.risk(x), count)]


def _best_together(merits: Array, record: Array, risk: Array, count: int) -> list[int]:
    """Each pick raises the record in the draws where it does well, so the next must do well in others."""
    picks: list[int] = []
    for _ in range(min(count, merits.shape[1])):
        gain = _improvement(merits, record) * (1 - risk) ** 2
        gain[picks] = -1
        picks.append(int(gain.argmax()))
        record = np.maximum(record, merits[:, picks[-1]])
    return picks


def _improvement(merits: Array, record: Array) -> Array:
    """(n,), with a soft corner at 0 so that points which never beat the record are still ranked."""
    lead = merits - record[:, None]
    return (lead + np.hypot(lead, SOFTNESS)).mean(axis=0) / 2


def _shortlist(features: Array, scores: Array) -> list[int]:
    rows: list[int] = []
    room = np.ones(len(scores))
    for _ in range(min(SHORTLIST, len(scores))):
        rows.append(int((scores * room).argmax()))
        room *= np.minimum(np.linalg.norm(features - features[rows[-1]], axis=1) / APART, 1).clip(1e-3)
        room[rows] = -1
    return rows


def _range(values: Array, tail: float) -> tuple[float, float]:
    """The low end and the span of an objective. Undefined values do not count."""
    usable = values[np.abs(values) < WORST / 1e6]
    low, high = np.quantile(usable, [tail, 1]) if len(usable) else (0, 1)
    return low, (high - low) or 1.0
