"""Kennard and Stone's (1969) choice of rows that cover a table evenly."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from dod.arrays import Array
from dod.designs.space_filling import farthest_first
from dod.errors import InputError

_BLOCK = 256  # rows whose distances are held at once, so that memory grows with n and not with its square


def kennard_stone(points: ArrayLike, count: int) -> Array:
    """Indices of `count` rows of `points` (n, d), in the order they are picked.

    First the two furthest apart, then each time the row furthest from all picked so far. Distances are
    Euclidean, so scale the columns first if their units differ.
    """
    x = np.ascontiguousarray(points, dtype=float)
    if x.ndim != 2 or not np.isfinite(x).all():
        raise InputError("Kennard-Stone needs a table of finite numbers, one row a sample.")
    if not 1 <= count <= len(x):
        raise InputError(f"Cannot pick {count} of {len(x)} rows. Ask for 1 to {len(x)}.")
    order = np.argsort(np.arange(len(x)) != _end_of_furthest_pair(x), kind="stable")  # that row first
    return order[farthest_first(x[order] - x.mean(axis=0), taken=x[:0], count=count)]


def _end_of_furthest_pair(x: Array) -> int:
    reach = [
        cdist(x[start : start + _BLOCK], x[start:], "sqeuclidean").max(axis=1)
        for start in range(0, len(x), _BLOCK)
    ]
    return int(np.concatenate(reach).argmax())
