"""95% intervals by profile likelihood: how far a constant can be moved while the others make up for it.

The curvature at the best fit alone gives intervals that are far too short wherever a valley bends.
"""

from functools import partial

import numpy as np

from dod.arrays import Array
from dod.kinetics.calibration.posterior import Posterior
from dod.kinetics.calibration.search import descend
from dod.parallel import run_tasks

DEVIATIONS = 1.96
ROUNDS, QUICK_STEPS, STEPS = 7, 2, 5
NEAR_ENOUGH = 0.1  # of the distance to the interval's end
CONSTANTS_A_TASK = 4


def intervals(posterior: Posterior) -> tuple[Array, Array]:
    """The lowest and highest z (2, p) that each constant's own search found, and points (b, p) that fit.

    One constant's search may come upon a part of the valley that another's has missed.
    """
    everyone = np.arange(len(posterior.z))
    groups = np.split(everyone, everyone[CONSTANTS_A_TASK::CONSTANTS_A_TASK])
    ends, fitting = zip(*run_tasks(partial(_ends, posterior), groups, name="intervals"), strict=True)
    return np.hstack(ends), np.vstack(fitting)


def _ends(posterior: Posterior, constants: Array) -> tuple[Array, Array]:
    problem, best = posterior.problem, posterior.z
    which, side = np.tile(constants, 2), np.repeat([-1.0, 1.0], len(constants))
    limit, least = DEVIATIONS * posterior.overconfidence**0.5, problem.costs(best, posterior.misses)
    room = np.abs(problem.bounds[(side > 0).astype(int), which] - best[which])
    variance = posterior.covariance[which, which]
    # Each search starts along the valley as the last one found it, scaled to the distance that is now tried.
    direction = side[:, None] * posterior.covariance[which] / variance[:, None]
    distance, active = np.minimum(limit * variance**0.5, room), np.flatnonzero(room > 0)
    inside = np.zeros(len(which))  # the farthest that is known to fit
    fitting = [best[None]]

    def reach(z: Array) -> Array:
        """1 at the interval's end, and in proportion to the distance if the valley is a parabola."""
        return np.sqrt(2 * np.maximum(problem.costs(z) - least, 1e-9)) / limit

    for turn in range(ROUNDS):
        if not len(active):
            break
        start = np.clip(best + direction[active] * distance[active, None], *problem.bounds)
        held = np.eye(len(best), dtype=bool)[which[active]]
        z = descend(problem, start, QUICK_STEPS, held, posterior.slopes)
        if (rest := np.abs(reach(z) - 1) > NEAR_ENOUGH).any():  # the valley is no parabola
            z[rest] = descend(problem, z[rest], STEPS, held[rest])
        reached = reach(z)
        fitting.append(z[reached <= 1 + NEAR_ENOUGH])
        direction[active] = (z - best) / distance[active, None]
        inside[active] = np.where(reached <= 1, distance[active], inside[active])
        # The first turn assumes a parabola. A valley that is still open after that is level, and may be long.
        factor = np.clip(reached ** -np.where(reached < 1, 1 + turn, 1), 0.5, 2.5)
        rescaled = np.minimum(distance[active] * factor, room[active])
        distance[active] = np.where(rescaled < inside[active], (inside + distance)[active] / 2, rescaled)
        active = active[(np.abs(reached - 1) > NEAR_ENOUGH) & (inside[active] < room[active])]
    return (best[which] + side * distance).reshape(2, -1), np.vstack(fitting)
