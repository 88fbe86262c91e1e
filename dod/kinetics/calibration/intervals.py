"""95% intervals by profile likelihood: how far a constant can be moved while the others make up for it.

The curvature at the best fit alone gives intervals that are far too short wherever a valley bends.
"""

from functools import partial

import numpy as np

from dod.arrays import Array
from dod.kinetics.calibration.posterior import Posterior
from dod.kinetics.calibration.search import cost, descend
from dod.parallel import run_tasks

DEVIATIONS = 1.96
ROUNDS, STEPS = 6, 6
NEAR_ENOUGH = 0.1  # of the distance to the interval's end
CONSTANTS_A_TASK = 4


def intervals(posterior: Posterior) -> Array:
    """(2, p): the lowest and highest z."""
    everyone = np.arange(len(posterior.z))
    groups = np.split(everyone, everyone[CONSTANTS_A_TASK::CONSTANTS_A_TASK])
    return np.hstack(run_tasks(partial(_ends, posterior), groups, name="intervals"))


def _ends(posterior: Posterior, constants: Array) -> Array:
    problem, best = posterior.problem, posterior.z
    which, side = np.tile(constants, 2), np.repeat([-1.0, 1.0], len(constants))
    limit, least = DEVIATIONS * posterior.overconfidence**0.5, cost(problem, best, posterior.misses)
    room = np.abs(problem.bounds[(side > 0).astype(int), which] - best[which])
    variance = posterior.covariance[which, which]
    # Each search starts along the valley as the last one found it, scaled to the distance that is now tried.
    direction = side[:, None] * posterior.covariance[which] / variance[:, None]
    distance, active = np.minimum(limit * variance**0.5, room), np.flatnonzero(room > 0)
    inside = np.zeros(len(which))  # the farthest that is known to fit
    for _ in range(ROUNDS):
        if not len(active):
            break
        start = np.clip(best + direction[active] * distance[active, None], *problem.bounds)
        z = descend(problem, start, STEPS, held=np.eye(len(best), dtype=bool)[which[active]])
        reached = np.sqrt(2 * np.maximum(cost(problem, z, problem.misses(z)) - least, 1e-9)) / limit
        direction[active] = (z - best) / distance[active, None]
        inside[active] = np.where(reached <= 1, distance[active], inside[active])
        rescaled = np.minimum(distance[active] / np.clip(reached, 0.4, 2), room[active])
        distance[active] = np.where(rescaled < inside[active], (inside + distance)[active] / 2, rescaled)
        active = active[(np.abs(reached - 1) > NEAR_ENOUGH) & (inside[active] < room[active])]
    return (best[which] + side * distance).reshape(2, -1)
