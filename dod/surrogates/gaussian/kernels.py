"""Correlation as a function of the squared distance r2, measured in length scales.

Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, section 4.2.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dod.arrays import Array

FAR = 200.0  # exp(-FAR) is nothing, and stays clear of subnormal numbers, which are very slow


@dataclass(frozen=True)
class Kernel:
    """`value(r2)` is the correlation. `with_slope(r2)` adds its slope, -2 d(value) / d(r2).

    The derivative by the log of one length scale is then the slope times that column's share of r2.
    """

    value: Callable[[Array], Array]
    with_slope: Callable[[Array], tuple[Array, Array]]


def squared_distances(a: Array, b: Array) -> Array:
    """(n, m) between the rows of a (n, d) and b (m, d), by one matrix product. Keep both near the origin."""
    left, right = np.ones((len(a), a.shape[1] + 2)), np.ones((len(b), b.shape[1] + 2))
    left[:, 2:], left[:, 0] = a, np.einsum("ij,ij->i", a, a)
    right[:, 2:], right[:, 1] = -2 * b, np.einsum("ij,ij->i", b, b)
    r2 = left @ right.T
    return np.abs(r2, out=r2)  # rounding can leave a zero slightly negative


def _decay(exponent: Array) -> Array:
    """exp(exponent), in place."""
    return np.exp(np.maximum(exponent, -FAR, out=exponent), out=exponent)


def _gaussian(r2: Array) -> Array:
    return _decay(-0.5 * r2)


def _gaussian_with_slope(r2: Array) -> tuple[Array, Array]:
    value = _gaussian(r2)
    return value, value.copy()


def _matern32(r2: Array) -> Array:
    r = np.sqrt(3 * r2)
    return (1 + r) * _decay(-r)


def _matern32_with_slope(r2: Array) -> tuple[Array, Array]:
    r = np.sqrt(3 * r2)
    decay = _decay(-r)
    return (1 + r) * decay, 3 * decay


def _matern52(r2: Array) -> Array:
    r = np.sqrt(5 * r2)
    return (1 + r + 5 / 3 * r2) * _decay(-r)


def _matern52_with_slope(r2: Array) -> tuple[Array, Array]:
    r = np.sqrt(5 * r2)
    decay = _decay(-r)
    r += 1
    r *= decay
    decay *= 5 / 3 * r2
    return np.add(decay, r, out=decay), np.multiply(r, 5 / 3, out=r)


KERNELS = {
    "gaussian": Kernel(_gaussian, _gaussian_with_slope),
    "matern52": Kernel(_matern52, _matern52_with_slope),
    "matern32": Kernel(_matern32, _matern32_with_slope),
}
