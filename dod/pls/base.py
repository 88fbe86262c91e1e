"""What every PLS estimator shares: scikit-learn's protocol, the folds, and the choice by smallest PRESS."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dod.arrays import Array
from dod.designs.folds import folds_from
from dod.errors import InputError
from dod.estimators import checked
from dod.pls.table import Holdout
from dod.scaling import divide


class LatentRegressor(TransformerMixin, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A regression through a few scores.

    n_components: None chooses the number with the smallest PRESS, up to `max_components`.
    scale: give every input and target unit variance first. Leave it off for spectra.
    cv: a number of shuffled folds, "loo", a scikit-learn splitter or a list of folds. None leaves one out of
        a small table and takes folds of a large one. Rows with one label in `fit`'s `groups` stay together.

    After a search, `press_` (components tried,) is the held-out sum of squares, of scaled targets if there
    are several and `scale` is on. `rmsecv_` (components tried, targets) is each target's held-out error.
    """

    n_components_: int
    n_samples_: int
    single_target_: bool
    _own_setting = "n_components"  # a subclass names its own, which None also leaves to cross-validation
    _default_folds = 10
    _leave_one_out_up_to = 100

    def __init__(
        self, n_components: int | None = None, *, scale: bool = True, max_components: int = 20, cv: Any = None
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.max_components = max_components
        self.cv = cv

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        if not isinstance(self._most_components, Integral) or self._most_components < 1:
            raise InputError(f"The number of components must be 1 or more, not {self._most_components!r}.")
        inputs, targets = checked(self, X, y, multi_output=True, y_numeric=True)
        self.single_target_ = targets.ndim == 1
        targets = np.asarray(targets, dtype=float).reshape(len(inputs), -1)
        self.n_samples_ = len(inputs)
        self.n_components_ = 0
        self._learn(inputs, targets, self._folds(inputs, targets, groups) if self._searches() else [])
        if self.n_components and self.n_components_ < self.n_components:
            message = f"n_components={self.n_components} was capped at {self.n_components_}"
            warnings.warn(f"{message}: the table has no more independent directions.", stacklevel=2)
        return self

    def predict(self, X: ArrayLike) -> Array:
        predicted = self._predict(self._inputs(X))
        return predicted[:, 0] if self.single_target_ else predicted

    def transform(self, X: ArrayLike) -> Array:
        """The scores, (rows, components)."""
        return self._scores(self._inputs(X))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        check_is_fitted(self)
        return np.array([f"t{number + 1}" for number in range(self.n_components_)], dtype=object)

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        raise NotImplementedError

    def _scores(self, inputs: Array) -> Array:
        raise NotImplementedError

    def _predict(self, inputs: Array) -> Array:
        raise NotImplementedError

    def _searches(self) -> bool:
        """Whether anything is left to cross-validation."""
        return self.n_components is None or getattr(self, self._own_setting) is None or self.cv is not None

    @property
    def _most_components(self) -> int:
        return self.max_components if self.n_components is None else self.n_components

    def _choose(self, errors: list[Array], targets: Array, folds: list[Holdout]) -> tuple[int, int]:
        """The best variant and number of components, from each variant's held-out squares (components, m)."""
        several = self.scale and targets.shape[1] > 1
        weights = divide(1.0, targets.var(axis=0, ddof=1)) if several else np.ones(targets.shape[1])
        curves = [error @ weights for error in errors]
        variant = int(np.argmin([curve[-1] if self.n_components else curve.min() for curve in curves]))
        self.press_ = curves[variant]
        self.rmsecv_ = np.sqrt(errors[variant] / sum(len(fold.checked) for fold in folds))
        # Past convergence PRESS moves only by rounding, which must not buy more components.
        enough = self.press_ <= self.press_.min() * (1 + 1e-9) + 1e-20 * self.press_.max()
        return variant, self.n_components or int(np.argmax(enough)) + 1

    def _inputs(self, X: Any) -> Array:
        # scikit-learn's checks cost twenty times a small prediction, so a plainly fit array goes around them.
        plain = type(X) is np.ndarray and X.dtype == float and not hasattr(self, "feature_names_in_")
        if plain and X.shape[1:] == (getattr(self, "n_features_in_", 0),) and X.size and np.isfinite(X).all():
            return X
        check_is_fitted(self)
        return checked(self, X, reset=False)

    def _folds(self, inputs: Array, targets: Array, groups: ArrayLike | None) -> list[Holdout]:
        """The rows that each fold holds out. None at all if there is only one row or group."""
        if isinstance(self.cv, str) and self.cv != "loo":
            raise InputError(f"cv must be a number of folds, 'loo' or a splitter, not {self.cv!r}.")
        rows = len(inputs)
        one_out = self.cv == "loo" or (self.cv is None and rows <= self._leave_one_out_up_to)
        if one_out and groups is None:
            return [Holdout(row) for row in np.arange(rows)[:, None]] if rows > 1 else []
        cv = rows + 1 if one_out else self._default_folds if self.cv is None else self.cv
        return [Holdout.of(*fold, rows) for fold in folds_from(cv, inputs, targets, groups)]
