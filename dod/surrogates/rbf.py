"""Interpolation by radial basis functions."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.linalg import eigh, null_space, pinv
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from dod.arrays import Array
from dod.designs.folds import Fold
from dod.errors import LimitError
from dod.surrogates.base import Surrogate, climb, given_or, require_choice, require_range, tuning_folds

MAX_ROWS = 6000

# Of the squared distance in widths. The signs make each one conditionally positive definite.
KERNELS: dict[str, Callable[[Array], Array]] = {
    "gaussian": lambda r2: np.exp(-r2),
    "multiquadric": lambda r2: -np.sqrt(1 + r2),
    "inverse-multiquadric": lambda r2: 1 / np.sqrt(1 + r2),
    "thin-plate": lambda r2: xlogy(r2, r2) / 2,
    "cubic": lambda r2: r2 * np.sqrt(r2),
}
_SPLINES = ("thin-plate", "cubic")  # these have no width of their own, and need a linear trend
_SMOOTHINGS = np.r_[np.logspace(3, -11, 29), 0]


class RBF(Surrogate):
    """One basis function on each row, plus a constant (or a plane, under thin-plate and cubic kernels).

    `width` is in standard deviations of the inputs. With `smoothing` 0 the surface passes through every row,
    and through the mean of replicates. A setting left as None is chosen by cross-validation over `cv`, so
    noisy data are smoothed; it is kept as `kernel_`, `width_` or `smoothing_`.
    """

    def __init__(
        self,
        kernel: str | None = None,
        width: float | None = None,
        smoothing: float | None = None,
        cv: Any = 5,
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.smoothing = smoothing
        self.cv = cv

    def _fit(self, x: Array, y: Array) -> None:
        require_choice("kernel", self.kernel, KERNELS)
        require_range(self, 1e-9, 1e9, "width")
        require_range(self, 0, np.inf, "smoothing")
        if len(x) > MAX_ROWS:
            raise LimitError(f"RBF takes {MAX_ROWS:,} rows, not {len(x):,}. Use RBFNetwork, or fewer rows.")
        self.kernel_, self.width_, self.smoothing_ = self._tune(x, y)
        solve = _System(x, y, self.kernel_ in _SPLINES).solve
        self.centres_, self.weights_ = x, solve(self.kernel_, self.width_, np.array([self.smoothing_]))[:, 0]

    def _predict(self, x: Array) -> Array:
        return _basis(x, self.centres_, self.kernel_, self.width_) @ self.weights_

    def _tune(self, x: Array, y: Array) -> tuple[str, float, float]:
        folds = tuning_folds(self.cv, x, limit=300)
        smoothings = np.array(given_or(self.smoothing, _SMOOTHINGS))

        @cache
        def systems(linear: bool) -> list[_System]:
            return [_System(x[fit], y[fit], linear) for fit, _ in folds]

        @cache
        def errors(kernel: str, width: float) -> Array:
            return _errors(systems(kernel in _SPLINES), x, y, folds, kernel, width, smoothings)

        def least(kernel: str, width: float) -> float:
            return errors(kernel, width).min()

        def best_width(kernel: str) -> float:
            widths = np.sqrt(x.shape[1]) * 2.0 ** (np.zeros(1) if kernel in _SPLINES else np.arange(-4, 6))
            return climb(partial(least, kernel), {"width": given_or(self.width, widths)})["width"]

        pairs = [(kernel, best_width(kernel)) for kernel in given_or(self.kernel, KERNELS)]
        kernel, width = min(pairs, key=lambda pair: least(*pair))
        return kernel, float(width), float(smoothings[errors(kernel, width).argmin()])


class _System:
    """(K + sI) w + T c = y with T'w = 0, for kernel matrix K, trend T and smoothing s.

    Solved in the null space of T', where K is positive semidefinite, so that one eigendecomposition serves
    every smoothing, and replicates or constant inputs cannot make it fail.
    """

    def __init__(self, x: Array, y: Array, linear: bool) -> None:
        trend = _trend(x, linear)
        self.x, self.y, self.null, self.inverse = x, y, null_space(trend.T), pinv(trend)

    def solve(self, kernel: str, width: float, smoothings: Array) -> Array:
        """(n + trend terms, smoothings): w above c."""
        gram = _basis(self.x, self.x, kernel, width)[:, : len(self.x)]
        values, vectors = eigh(self.null.T @ gram @ self.null, driver="evd", check_finite=False)
        kept = values > 1e-14 * len(gram) * np.abs(gram).max()
        directions = self.null @ vectors[:, kept]
        weights = directions @ ((self.y @ directions)[:, None] / (values[kept, None] + smoothings))
        return np.vstack([weights, self.inverse @ (self.y[:, None] - gram @ weights)])


def _errors(
    systems: list[_System],
    x: Array,
    y: Array,
    folds: list[Fold],
    kernel: str,
    width: float,
    smoothings: Array,
) -> Array:
    """The cross-validated sum of squares under each smoothing."""
    errors = np.zeros(len(smoothings))
    for system, (_, check) in zip(systems, folds, strict=True):
        predicted = _basis(x[check], system.x, kernel, width) @ system.solve(kernel, width, smoothings)
        errors += np.sum((predicted - y[check, None]) ** 2, axis=0)
    return errors


def _basis(x: Array, centres: Array, kernel: str, width: float) -> Array:
    """(n, centres + trend terms)"""
    radial = KERNELS[kernel](cdist(x, centres, "sqeuclidean") / width**2)
    return np.hstack([radial, _trend(x, kernel in _SPLINES)])


def _trend(x: Array, linear: bool) -> Array:
    ones = np.ones((len(x), 1))
    return np.hstack([ones, x]) if linear else ones
