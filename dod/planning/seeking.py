"""Runs that pursue a goal: the batch with the greatest expected improvement on the runs so far.

The improvement is averaged over random curves, so it serves any formula, and noisy or pending runs as well.
With several objectives each draw weighs them differently, which spreads a batch along the Pareto front.
"""

from typing import TYPE_CHECKING

import numpy as np

from dod.arrays import Array
from dod.planning.goal import WORST, Aim, Outcomes
from dod.planning.search import Search

if TYPE_CHECKING:
    from dod.models import Model

POOL = 384
SEARCH_DRAWS = 64
JOINT_DRAWS = 512
SHORTLIST = 40
JOINT_SIZE = 1800  # points times times: a joint draw costs its cube
APART = 0.2  # a point nearer than this to one on the shortlist counts for less
SOFTNESS = 1e-4  # of the objective's range


class Merit:
    """The whole goal as one number a draw: from 0 to about 1 where the limits hold, and negative if not."""

    def __init__(self, typical: Outcomes):
        expected = typical.expected.reshape(len(typical.objectives), -1)
        ranges = np.array([_range(values) for values in expected])
        self.low, self.span = (part[:, None, None, None] for part in ranges.T)
        self.miss = np.array([np.median(s[s > 0]) if s.any() else np.inf for s in typical.shortfalls])

    def __call__(self, outcomes: Outcomes) -> Array:
        """(c, n), with the batch stopped at its best time."""
        behind = 1 - (outcomes.objectives - self.low) / self.span
        weights = np.random.default_rng(0).dirichlet(np.ones(len(behind)), behind.shape[1]).T
        weighted = behind * (weights / weights.max(axis=0))[..., None, None]
        reached = 1 - 0.95 * weighted.max(axis=0) - 0.05 * behind.mean(axis=0)
        missed = np.tensordot(1 / self.miss, outcomes.shortfalls, 1)
        met = (outcomes.shortfalls == 0).all(axis=0)
        return np.where(met, reached.clip(0, 3), -missed / (1 + missed)).max(axis=-1)


def pursue(model: "Model", aim: Aim, search: Search, taken: Array, count: int) -> Array:
    """`taken` holds the runs so far, finished or not."""
    x, times = search.pool(POOL), aim.times()
    if not len(x):
        return x
    merit = Merit(aim.outcomes(model, x, times, SEARCH_DRAWS))

    def merits(x: Array) -> Array:
        return merit(aim.outcomes(model, x, times, SEARCH_DRAWS))

    so_far = merits(taken)
    hopeful = np.argsort(-(so_far - so_far.max(axis=1, keepdims=True)).max(axis=0), kind="stable")
    rivals = taken[hopeful[: int(np.clip(JOINT_SIZE // len(times) - SHORTLIST, 16, 128))]]

    def promise(x: Array) -> Array:
        return _improvement(merits(x), so_far.max(axis=1)) * (1 - search.hazard.risk(x)) ** 2

    starts = np.vstack([x, search.allowed(rivals[:8] + 0.02 * search.rng.standard_normal(rivals[:8].shape))])
    x, scores = search.climb(promise, starts, rounds=3 + search.region.size, last_step=0.04)
    x = x[_shortlist(search.region.features(x), scores)]

    both = np.vstack([x, rivals])
    curves = {
        name: model.responses[name].joint_draws(both, times, JOINT_DRAWS, seed)
        for seed, name in enumerate(aim.responses)
    }
    joint = merit(aim.judge(curves, both, times, JOINT_DRAWS))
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


def _range(values: Array) -> tuple[float, float]:
    """The low end and the span of an objective. A few dreadful points must not stretch it."""
    usable = values[np.abs(values) < WORST / 1e6]
    low, high = np.quantile(usable, [0.02, 1]) if len(usable) else (0, 1)
    return low, (high - low) or 1.0
