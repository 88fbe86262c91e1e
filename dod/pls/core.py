"""The one PLS recursion, run for many training sets at once so that its steps are matrix products.

It is the improved kernel algorithm of Dayal and MacGregor (1997), which needs only X'Y and products with X'X.
Shapes: f training sets, n rows, k inputs, m targets, a components.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf

from dod.arrays import Array
from dod.scaling import ROUNDING, divide


class Component(NamedTuple):
    """One component of each training set. All zeros for a set whose rank is used up."""

    weights: Array  # (f, k), unit length; they apply to the deflated inputs
    rotations: Array  # (f, k); scores = inputs @ rotations
    loadings: Array  # (f, k)
    y_loadings: Array  # (f, m)
    score_squares: Array  # (f,), the scores' sum of squares


def components(
    cross: Array,
    gram: Callable[[Array], Array],
    squares: Array,
    count: int,
    direction: Callable[[Array], Array],
) -> Iterator[Component]:
    """Up to `count` components, from X'Y (f, m, k), a function v -> X'X v on (f, k), and diag(X'X) (f, k).

    `direction` turns what is left of X'Y into the next weights.
    """
    sets, _, inputs = cross.shape
    cross = cross.copy()
    rotations, loadings = np.empty((2, sets, count, inputs))
    for done in range(count):
        weights = direction(cross)
        overlap = loadings[:, :done] @ weights[:, :, None]
        rotation = weights - (overlap.mT @ rotations[:, :done])[:, 0]
        product = gram(rotation)
        score_squares = np.vecdot(rotation, product)
        noise = ROUNDING * (np.vecdot(rotation * squares, rotation) + np.vecdot(weights * squares, weights))
        alive = score_squares > noise
        if not alive.any():
            return
        inverse = divide(alive, score_squares * alive)[:, None]
        y_loadings = (cross @ rotation[:, :, None])[:, :, 0] * inverse
        cross -= y_loadings[:, :, None] * product[:, None]
        rotations[:, done], loadings[:, done] = rotation, product * inverse
        yield Component(weights, rotation, loadings[:, done], y_loadings, score_squares)


def leading_direction(cross: Array, threshold: float = 0.0) -> Array:
    """The unit vectors (f, k) along which the inputs covary most with the targets, given X'Y (f, m, k).

    Weights below `threshold` times the largest are set to zero.
    """
    weights = leading_mix(cross, cross)[0]
    if threshold:
        sizes = np.abs(weights)
        weights = weights * (sizes >= threshold * sizes.max(axis=1, keepdims=True))
    return unit(weights)


def leading_mix(left: Array, right: Array) -> tuple[Array, Array]:
    """The mix of the m rows of `left` and of `right` (f, m, k) that has the largest inner product."""
    if left.shape[1] == 1:
        return left[:, 0], right[:, 0]
    mix = np.linalg.eigh(left @ right.mT).eigenvectors[:, None, :, -1]
    return (mix @ left)[:, 0], (mix @ right)[:, 0]


def unit(vectors: Array) -> Array:
    return vectors * divide(1.0, np.sqrt(np.vecdot(vectors, vectors)))[..., None]


def square_root(gram: Array, tolerance: float = ROUNDING) -> tuple[Array, Array]:
    """The fewest rows R with R'R = gram, and the columns in which R is triangular (pivoted Cholesky)."""
    size = np.sqrt(np.diag(gram))
    inverse = divide(1.0, size)
    factor, pivots, rank, _ = dpstrf((gram * inverse * inverse[:, None]).T, tol=tolerance, overwrite_a=True)
    return np.triu(factor[:rank])[:, np.argsort(pivots)] * size, pivots[:rank] - 1
