"""What the surrogates share: checking and scaling their data, and searching a grid of their own settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from dod.arrays import Array
from dod.designs.folds import Fold, folds_from, thin
from dod.errors import InputError
from dod.estimators import checked
from dod.parallel import one_thread
from dod.scaling import divide, mean_and_spread
from dod.spec.names import unknown

_BLOCK = 1024  # rows predicted at once, which bounds the memory of a kernel matrix


class Surrogate(RegressorMixin, BaseEstimator):
    """A regressor of one target. Subclasses see only standardised x (n, d) and y (n,)."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, target = checked(self, X, y, y_numeric=True)
        self.x_mean_, self.x_scale_ = mean_and_spread(x)
        self.y_mean_, self.y_scale_ = mean_and_spread(target)
        with one_thread():
            self._fit(divide(x - self.x_mean_, self.x_scale_), divide(target - self.y_mean_, self.y_scale_))
        return self

    def predict(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        x = divide(checked(self, X, reset=False) - self.x_mean_, self.x_scale_)
        blocks = [self._predict(x[start : start + _BLOCK]) for start in range(0, len(x), _BLOCK)]
        return self.y_mean_ + self.y_scale_ * np.concatenate(blocks)

    def _fit(self, x: Array, y: Array) -> None:
        raise NotImplementedError

    def _predict(self, x: Array) -> Array:
        raise NotImplementedError


def require_range(estimator: BaseEstimator, low: float, high: float, *names: str) -> None:
    """Refuse any of these settings that is given and lies outside [low, high]."""
    for name in names:
        value: Any = getattr(estimator, name)
        if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
            raise InputError(f"{name} is {value!r}, but must be a number from {low:g} to {high:g}.")


def require_count(estimator: BaseEstimator, low: int, high: float, *names: str) -> None:
    """`require_range` for whole numbers."""
    require_range(estimator, low, high, *names)
    for name in names:
        if not isinstance(value := getattr(estimator, name), Integral | None):
            raise InputError(f"{name} is {value!r}, but must be a whole number.")


def require_choice(kind: str, value: str | None, choices: Iterable[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(unknown(kind, str(value), choices))


def tuning_folds(cv: Any, x: Array, limit: int) -> list[Fold]:
    """The folds of `cv`, each thinned to `limit` rows a side, so that a long table tunes quickly."""
    return [(thin(fit, limit), thin(check, limit)) for fit, check in folds_from(cv, x)]


def given_or(value: Any, candidates: Iterable[Any]) -> list[Any]:
    """The values to try for a setting: only the user's, if there is one."""
    return list(candidates) if value is None else [value]


def climb(error: Callable[..., float], grid: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """The settings at a local minimum of `error(**settings)`, walking from the middle of the grid.

    Diagonal steps are tried when straight ones fail, since settings such as a penalty and a width trade
    against each other along a valley.
    """
    sizes = np.array([len(values) for values in grid.values()])
    straight = [sign * step for step in np.eye(len(grid), dtype=int) for sign in (1, -1)]
    diagonal = [a + b for a, b in combinations(straight[:4], 2) if (a + b).any()]

    def settings(place: Iterable[int]) -> dict[str, Any]:
        return {name: grid[name][index] for name, index in zip(grid, place, strict=True)}

    @cache
    def error_at(*place: int) -> float:
        return error(**settings(place))

    here, steps = sizes // 2, straight + diagonal
    while True:
        inside = (step for step in steps if np.all((here + step >= 0) & (here + step < sizes)))
        step = next((s for s in inside if error_at(*(here + s)) < 0.995 * error_at(*here)), None)
        if step is None:
            return settings(here)
        here, steps = here + step, [step, *straight, *diagonal]
