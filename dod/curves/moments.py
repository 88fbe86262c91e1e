"""All that a least-squares fit needs to know of each curve's samples."""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.curves.basis import Basis, weighted_products
from dod.curves.observations import Observations


@dataclass(frozen=True)
class Moments:
    """For each curve, with B the basis at its times, W its weights and y its values less `level`."""

    gram: Array  # (n, p, p) B'WB; (1, p, p) if it is the same for all curves
    projection: Array  # (n, p) B'Wy
    squares: Array  # (n,) y'Wy
    level: float

    @classmethod
    def of(cls, observations: Observations, basis: Basis) -> "Moments":
        level = float(observations.value.mean())
        value = observations.value - level
        weight = None if observations.variance is None else 1 / observations.variance
        weighted = value if weight is None else weight * value
        squares = np.bincount(observations.curve, weighted * value)
        n, p = len(squares), basis.size
        if observations.share_times:
            design = basis(observations.time[: observations.counts[0]])
            weights = np.ones((1, len(design))) if weight is None else weight.reshape(n, -1)
            return cls(weighted_products(design, weights), weighted.reshape(n, -1) @ design, squares, level)

        first, local = basis.local(observations.time)
        slot = observations.curve * p + first
        gram, projection = np.zeros((n, p, p)), np.zeros(n * p)
        for i in range(4):
            projection += np.bincount(slot + i, local[i] * weighted, n * p)
            row = local[i] if weight is None else local[i] * weight
            for j in range(4):
                sums = np.bincount(slot, row * local[j], n * p).reshape(n, p)[:, : p - 3]
                gram[:, np.arange(p - 3) + i, np.arange(p - 3) + j] += sums
        return cls(gram, projection.reshape(n, p), squares, level)

    def misfit(self, coefficients: Array) -> float:
        """The weighted sum of squared residuals of curves with these coefficients (n, p), less `level`."""
        fitted = each_times(self.gram, coefficients)
        return max(float(self.squares.sum() + np.sum(coefficients * (fitted - 2 * self.projection))), 0.0)


def each_times(matrices: Array, vectors: Array) -> Array:
    """(n, p): each of `vectors` (n, p) times its own matrix (n, p, p), or times the only one (1, p, p)."""
    return vectors @ matrices[0] if len(matrices) == 1 else (vectors[:, None] @ matrices)[:, 0]
