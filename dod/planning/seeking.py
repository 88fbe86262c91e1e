"""Runs that pursue a goal: the batch with the greatest expected improvement on the runs so far.

The improvement is averaged over random curves, so it serves any formula, and noisy or pending runs as well.
With several objectives each draw weighs them differently, which spreads a batch along the Pareto front.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dod.arrays import Array
from dod.designs.space_filling import squared_distances
from dod.planning.draws import Draws
from dod.planning.goal import Aim
from dod.planning.outcomes import CAUTION, Merit
from dod.planning.search import Search
from dod.records.run import Run
from dod.spec import Region, Spec

if TYPE_CHECKING:
    from dod.models import Model

POOL = 384
SEARCH_DRAWS = Draws(64, rough=True)
JOINT_DRAWS = Draws(512, rough=True, joint=True)
SHORTLIST = 16  # of each kind
RIVALS = 64  # the runs so far that may hold the record
APART = 0.05  # the least root mean square difference between points on the shortlist
WINDFALL = 0.1  # of the range: a greater improvement counts for no more, as it is mostly wild extrapolation
SOFTNESS = 1e-4  # of the objective's range


def pursue(model: "Model", aim: Aim, search: Search, taken: Array, pending: Array, count: int) -> Array:
    """`taken` holds all the runs so far, and `pending` those of them that are unfinished."""
    if not len(pool := search.pool(POOL)):
        return pool
    x, merits, so_far = _contest(model, aim, search, pool, taken)
    features = search.region.features  # a run beside a pending one would only repeat it
    nearest = squared_distances(features(x), features(pending)).min(axis=1, initial=np.inf)
    clear = nearest >= min(APART**2 * search.region.size, nearest.max())
    x = x[clear]
    return x[_best_together(merits[:, clear], so_far.max(axis=1), search.hazard.risk(x), count)]


def expected_regret(spec: Spec, runs: Sequence[Run], model: "Model") -> float | None:
    """How far the best run so far is likely to be behind the optimum, as a share of the objective's range.

    An untried recipe does not count, as the model may be sure of it and wrong. A run that breaks a limit
    loses the whole range. None unless the goal has one objective, and there are data for it.
    """
    aim = spec.goal and Aim(spec, spec.goal)
    tried = spec.region.encode([run.actual for run in runs if run.state == "done"])
    if not (aim and len(tried) and len(aim.objectives) == 1 and set(aim.responses) <= set(model.responses)):
        return None
    search = Search.of(spec, runs)
    _, untried, so_far = _contest(model, aim, search, search.pool(POOL), tried)
    leader = so_far[:, so_far.mean(axis=0).argmax()]
    return float((untried.max(axis=1) - leader).clip(0).mean()) if leader.mean() > 0 else 1.0


def _contest(model: "Model", aim: Aim, search: Search, x: Array, taken: Array) -> tuple[Array, Array, Array]:
    """A shortlist found from the points `x`, and joint draws of its merits and the best `taken`'s."""
    times = aim.times()
    typical = aim.outcomes(model, x, times, SEARCH_DRAWS)
    merit = Merit(typical)

    def merits(x: Array, draws: Draws = SEARCH_DRAWS) -> Array:
        return merit.of_draws(aim.outcomes(model, x, times, draws))

    so_far = merits(taken)
    record = so_far.max(axis=1)
    rivals = taken[np.argsort((record[:, None] - so_far).min(axis=0), kind="stable")[:RIVALS]]

    def promise(x: Array) -> Array:
        capped = np.minimum(merits(x), record[:, None] + WINDFALL)
        return _improvement(capped, record) * (1 - search.hazard.risk(x)) ** 2

    def safe_bet(x: Array) -> Array:
        drawn = merits(x)
        return drawn.mean(axis=0) - CAUTION * drawn.std(axis=0)

    # The shortlist mixes three kinds of run, or a whole batch would test one and the same hunch.
    promising = x[np.argsort(-_improvement(merit.of_draws(typical), record), kind="stable")]
    beside = search.allowed(rivals[:8] + 0.02 * search.rng.standard_normal(rivals[:8].shape))
    starts, rounds = np.vstack([beside, promising[:16]]), 2 + (2 * search.region.size) // 3
    climbs = [search.climb(score, starts, rounds, last_step=0.05)[0] for score in (safe_bet, promise)]
    x = _shortlist(search.region, [*climbs, promising])
    joint = merits(np.vstack([x, rivals]), JOINT_DRAWS)
    return x, joint[:, : len(x)], joint[:, len(x) :]


def _best_together(merits: Array, record: Array, risk: Array, count: int) -> list[int]:
    """Each pick raises the record in the draws where it does well, so the next must do well in others."""
    merits = np.minimum(merits, record[:, None] + WINDFALL)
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


def _shortlist(region: Region, rankings: Sequence[Array]) -> Array:
    """The leaders of each ranking, passing over those that lie close to one already listed."""
    listed = rankings[0][:0]
    for x in rankings:
        features = region.features(x)
        nearest = squared_distances(features, region.features(listed)).min(axis=1, initial=np.inf)
        for _ in range(SHORTLIST):
            row = np.minimum(nearest, APART**2 * region.size).argmax()
            if nearest[row] > 1e-12:
                listed = np.vstack([listed, x[row]])
                nearest = np.minimum(nearest, ((features - features[row]) ** 2).sum(axis=1))
    return listed
