"""The one way to put columns on a common scale. A column that does not vary takes no part."""

import numpy as np

from dod.arrays import Array

ROUNDING = 1e-13  # a difference this far below its terms is rounding error


def mean_and_spread(values: Array, rounding: float = ROUNDING) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, without its NaN. A constant's spread is exactly zero."""
    known = ~np.isnan(values)
    count = known.sum(axis=0)
    mean = divide(np.sum(values, axis=0, dtype=float, where=known), count)
    variance = divide(np.sum((values - mean) ** 2, axis=0, where=known), count)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values) + rounding * np.abs(mean)
    return mean, np.sqrt(variance) * varies


def mean_and_factor(values: Array, rounding: float = ROUNDING) -> tuple[Array, Array]:
    """Each column's mean, and what to multiply it by for unit variance."""
    mean, spread = mean_and_spread(values, rounding)
    return mean, divide(1.0, spread)


def standardised(values: Array) -> Array:
    mean, spread = mean_and_spread(values)
    return divide(values - mean, spread)


def logarithm(values: Array, floor: Array) -> Array:
    """Below a positive `floor` it continues as its tangent, so that zero is no disaster."""
    return np.log(np.maximum(values, floor)) + np.minimum(values / floor - 1, 0)


def divide(top: Array | float, bottom: Array | float) -> Array:
    """top / bottom, and zero where bottom is zero."""
    return top / np.where(bottom == 0, np.inf, bottom)
