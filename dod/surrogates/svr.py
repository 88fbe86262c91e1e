"""Support vector regression, on LIBSVM as scikit-learn ships it."""

import warnings
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels

from dod.arrays import Array
from dod.surrogates.base import (
    Surrogate,
    climb,
    given_or,
    require_choice,
    require_count,
    require_range,
    tuning_folds,
)

KERNELS = {"linear": "linear", "polynomial": "poly", "gaussian": "rbf", "sigmoid": "sigmoid"}  # to LIBSVM's
_STEPS_PER_ROW = 100  # of the solver; at a large C it can take millions that hardly change the predictions


class SVR(Surrogate):
    """Epsilon-insensitive regression with a linear, polynomial, gaussian or sigmoid kernel.

    `epsilon` is in standard deviations of the target and `width` in those of the inputs: the Gaussian kernel
    is exp(-distance² / 2 width²). `degree` is the polynomial kernel's. A setting left as None is chosen by
    cross-validation over `cv`, and kept as `C_`, `epsilon_` or `width_`.
    """

    def __init__(
        self,
        kernel: str = "gaussian",
        C: float | None = None,
        epsilon: float | None = None,
        width: float | None = None,
        degree: int = 3,
        cv: Any = 4,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.epsilon = epsilon
        self.width = width
        self.degree = degree
        self.cv = cv

    def search_space(self, rows: int, inputs: int) -> dict[str, Any]:
        """The genes of GA-SVR."""
        return {"C": (0.1, 1e4), "epsilon": (1e-3, 0.7), "width": (0.1 * inputs**0.5, 20 * inputs**0.5)}

    def _fit(self, x: Array, y: Array) -> None:
        require_choice("kernel", self.kernel, KERNELS)
        require_range(self, 1e-9, 1e9, "C", "width")
        require_range(self, 0, 1e9, "epsilon")
        require_count(self, 1, 20, "degree")
        best = self._tune(x, y)
        self.C_, self.width_, self.epsilon_ = (float(best[name]) for name in ("C", "width", "epsilon"))
        machine = _solve(x, y, C=self.C_, epsilon=self.epsilon_, **self._kernel_settings(self.width_))
        self.support_vectors_ = x[machine.support_]
        self.weights_, self.intercept_ = machine.dual_coef_[0], machine.intercept_[0]

    def _predict(self, x: Array) -> Array:
        if not len(self.weights_):
            return np.full(len(x), self.intercept_)
        return self._gram(x, self.support_vectors_, self.width_) @ self.weights_ + self.intercept_

    def _tune(self, x: Array, y: Array) -> dict[str, float]:
        folds = tuning_folds(self.cv, x, limit=400)

        @lru_cache(maxsize=4)
        def grams(width: float) -> list[list[Array]]:
            return [[self._gram(x[rows], x[fold[0]], width) for rows in fold] for fold in folds]

        def error(C: float, width: float, epsilon: float) -> float:
            total = 0.0
            for (fit, check), (within, across) in zip(folds, grams(width), strict=True):
                machine = _solve(within, y[fit], C=C, epsilon=epsilon, kernel="precomputed", tol=0.005)
                predicted = across[:, machine.support_] @ machine.dual_coef_[0] + machine.intercept_
                total += np.sum((predicted - y[check]) ** 2)
            return total

        widths = [1.0] if self.kernel == "linear" else np.sqrt(x.shape[1]) * 1.6 ** np.arange(-6, 8)
        grid = {
            "C": given_or(self.C, 4.0 ** np.arange(-4, 8)),
            "width": given_or(self.width, widths),
            "epsilon": given_or(self.epsilon, [0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7]),
        }
        return climb(error, grid)

    def _kernel_settings(self, width: float) -> dict[str, Any]:
        offset = 1.0 if self.kernel == "polynomial" else 0.0  # so that the lower powers are there too
        return {
            "kernel": KERNELS[self.kernel],
            "gamma": 0.5 / width**2,
            "degree": self.degree,
            "coef0": offset,
        }

    def _gram(self, x: Array, centres: Array, width: float) -> Array:
        settings = self._kernel_settings(width)
        return pairwise_kernels(x, centres, settings.pop("kernel"), filter_params=True, **settings)


def _solve(x: Array, y: Array, **settings: Any) -> svm.SVR:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return svm.SVR(max_iter=_STEPS_PER_ROW * max(len(y), 30), **settings).fit(x, y)
