"""Kriging on logarithms. Loadings, times and rates often span decades, and act by their ratios."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from dod.arrays import Array
from dod.errors import InputError
from dod.scaling import logarithm
from dod.surrogates.kriging import Kriging

_SKEW = 1.5  # how much further the values reach above their median than below it
_RATIO = 3.0  # over a narrower range, a logarithm is all but straight


class LogKriging(BaseEstimator):
    """Takes the logarithm of each input with a long upper tail and, with `log_target`, of the target."""

    def __init__(self, log_target: bool = True) -> None:
        self.log_target = log_target

    def fit(self, x: Array, y: Array) -> Self:
        if self.log_target and y.min() <= 0:
            raise InputError("It needs a target above zero. Try log-input-kriging.")
        self.logged_ = long_tailed(x)
        self.floors_ = np.min(x, axis=0, where=x > 0, initial=np.inf)[self.logged_] / 4
        self.kriging_ = Kriging().fit(self._inputs(x), np.log(y) if self.log_target else y)
        return self

    def predict(self, x: Array) -> Array:
        predicted = self.kriging_.predict(self._inputs(x))
        return np.exp(predicted) if self.log_target else predicted

    def _inputs(self, x: Array) -> Array:
        inputs = x.copy()
        inputs[:, self.logged_] = logarithm(x[:, self.logged_], self.floors_)
        return inputs


def long_tailed(x: Array) -> Array:
    """(d,): which columns are never negative, and have a long upper tail."""
    least, low, middle, high = np.quantile(x, [0, 0.05, 0.5, 0.95], axis=0)
    return (least >= 0) & (middle > 0) & (high > _RATIO * low) & (high - middle > _SKEW * (middle - low))


def spans_ratios(y: Array) -> bool:
    return bool(0 < _RATIO * y.min() < y.max())
