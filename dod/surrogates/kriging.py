"""Kriging as a scikit-learn estimator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.estimators import checked
from dod.parallel import one_thread
from dod.surrogates.gaussian.kernels import KERNELS
from dod.surrogates.gaussian.search import fit_process
from dod.surrogates.gaussian.trend import DEGREES

MAX_ROWS = 10_000  # a fit holds several matrices of rows x rows


class Kriging(RegressorMixin, BaseEstimator):
    """Gaussian process regression with a length scale for each input, a trend and estimated noise.

    kernel: "gaussian", "matern52", "matern32", or "auto" for the likelier of the first two.
    trend: "constant", "linear" or "quadratic"; lowered where there are too few rows for it.
    priors: steady the search on small data. False is plain maximum likelihood.

    A fit sets `kernel_`, `length_scales_` (in the units of X), `signal_variance_` and `noise_variance_`.
    """

    def __init__(self, kernel: str = "auto", trend: str = "constant", priors: bool = True) -> None:
        self.kernel = kernel
        self.trend = trend
        self.priors = priors

    def fit(self, X: Any, y: Any) -> "Kriging":
        for name, choices in (("kernel", ["auto", *KERNELS]), ("trend", list(DEGREES))):
            if getattr(self, name) not in choices:
                raise InputError(f"Kriging has no {name} {getattr(self, name)!r}. Use one of {choices}.")
        X, y = checked(self, X, y, y_numeric=True)
        if len(y) > MAX_ROWS:
            raise LimitError(f"Kriging takes up to {MAX_ROWS:,} rows, not {len(y):,}. Fit it to a subset.")
        kernels = ("gaussian", "matern52") if self.kernel == "auto" else (self.kernel,)
        with one_thread():
            self.process_ = fit_process(
                X, y.astype(float), kernels=kernels, trend=self.trend, priors=bool(self.priors)
            )
        hyper = self.process_.hyper
        self.kernel_, self.length_scales_ = hyper.kernel, hyper.lengths
        self.signal_variance_, self.noise_variance_ = hyper.signal, hyper.nugget
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean; with `return_std`, as scikit-learn's tools expect, also the noise-free function's sd."""
        X = self._checked(X)
        if not return_std:
            return self.process_.mean(X)
        mean, variance = self.process_.predict(X)
        return mean, np.sqrt(variance)

    def covariance(self, X: Any) -> Array:
        """(m, m): the joint covariance of the noise-free function at the rows of X."""
        X = self._checked(X)
        return self.process_.covariance(X)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Mean and sd of each training value, noise included, as predicted from the other rows."""
        check_is_fitted(self)
        mean, variance = self.process_.leave_one_out()
        return mean, np.sqrt(variance + self.noise_variance_)

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return checked(self, X, reset=False)
