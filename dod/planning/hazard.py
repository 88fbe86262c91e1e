"""Where runs are likely to be infeasible, learned from the few that were.

One or two bad runs are too few to fit a classifier, so this averages over many simple explanations: "beyond
this value of one factor", "beyond this line in two", "near that run". An explanation counts for more with
each bad run that it covers, and for far less with each good one.
"""

from collections.abc import Sequence

import numpy as np

from dod.arrays import Array
from dod.designs.space_filling import squared_distances
from dod.records.run import Run
from dod.spec import Region

TOO_RISKY = 0.5
PLANES = 1500
RADII = np.array([0.1, 0.2, 0.35])
BALL_PRIOR = 5.0  # against 1 for a plane: there are far fewer balls
PER_BAD_RUN, PER_GOOD_RUN = 1.5, -4.0  # changes in an explanation's log weight


class Hazard:
    def __init__(self, region: Region, runs: Sequence[Run]):
        self.region = region
        self.x = region.encode([run.actual for run in runs if run.state == "infeasible"])
        if not len(self.x):
            return
        self._bad = region.features(self.x)
        self._normals, self._offsets = _planes(self._bad.shape[1])
        covers = self._covered(self.x)
        good = region.encode([run.actual for run in runs if run.state == "done"])
        log_weight = PER_BAD_RUN * covers.sum(axis=0) + PER_GOOD_RUN * self._covered(good).sum(axis=0)
        log_weight[PLANES:] += np.log(BALL_PRIOR)
        log_weights = np.where(covers, log_weight, -np.inf)  # (bad runs, explanations of that run)
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        self._weights = weights / weights.sum(axis=1, keepdims=True)

    def risk(self, x: Array) -> Array:
        """(n,) the chance that whatever spoiled one of the bad runs also holds at each point."""
        if not len(self.x):
            return np.zeros(len(x))
        return (self._covered(x) @ self._weights.T).max(axis=1).clip(0, 1)

    def _covered(self, x: Array) -> Array:
        """(n, explanations)"""
        features = self.region.features(x)
        near = squared_distances(features, self._bad)
        return np.hstack([features @ self._normals > self._offsets, *(near < radius**2 for radius in RADII)])


def _planes(size: int) -> tuple[Array, Array]:
    """Normals (size, planes) and offsets. Two planes in three cut across a single factor."""
    rng = np.random.default_rng(0)
    normals, each = np.zeros((size, PLANES)), np.arange(PLANES)
    normals[rng.integers(size, size=PLANES), each] = rng.standard_normal(PLANES) * (each % 3 == 0)
    normals[rng.integers(size, size=PLANES), each] = rng.choice([-1, 1], PLANES)
    return normals, (normals * rng.random((size, PLANES))).sum(axis=0)
