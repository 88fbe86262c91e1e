"""Putting columns on a common scale."""

import numpy as np

from dod.arrays import Array


def mean_and_scale(x: Array) -> tuple[Array, Array]:
    """Of each column. One that is constant to rounding error has scale 1."""
    mean, sd = x.mean(axis=0, dtype=float), x.std(axis=0, dtype=float)
    return mean, np.where(sd > 1e-13 * np.abs(mean), sd, 1.0)


def standardised(x: Array) -> Array:
    mean, scale = mean_and_scale(x)
    return (x - mean) / scale
