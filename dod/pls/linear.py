"""Linear PLS, and the figures by which a PLS model is read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, fdtri

from dod.arrays import Array
from dod.estimators import check_level
from dod.pls.base import LatentRegressor
from dod.pls.press import press
from dod.pls.table import FoldedTable, Holdout
from dod.scaling import divide


class Variant(NamedTuple):
    """One way to put the inputs to linear PLS."""

    columns: Array  # (n, k), the inputs or an expansion of them
    scale: bool
    emphasis: Array | float = 1.0  # (k,), applied after scaling
    threshold: float = 0.0  # weights below this share of the largest become zero


class LinearScores(LatentRegressor):
    """PLS on the columns that `_columns` makes of the inputs.

    As in scikit-learn, `x_weights_`, `x_loadings_`, `x_rotations_` (columns, components) and `y_loadings_`
    (targets, components) are in scaled units, and `coef_` (targets, columns) and `intercept_` are in the
    table's. `vip_` (columns,) is the variable importance in projection; its mean square is 1.
    """

    def t2(self, X: ArrayLike) -> Array:
        """Hotelling's T² of each row: how far its scores lie from the centre."""
        return np.sum(self._scores(self._inputs(X)) ** 2 / self.score_variances_, axis=1)

    def t2_limit(self, level: float = 0.95) -> float:
        """The T² that a new row of the same process stays under with probability `level`."""
        check_level(level)
        rows, count = self.n_samples_, self.n_components_
        return float(count * (rows**2 - 1) / (rows * (rows - count)) * fdtri(count, rows - count, level))

    def spe(self, X: ArrayLike) -> Array:
        """The squared prediction error of each row: how far it lies off the plane of the components."""
        return self.spe_contributions(X).sum(axis=1)

    def spe_contributions(self, X: ArrayLike) -> Array:
        """Each column's part of the SPE, (rows, columns)."""
        scaled = (self._columns(self._inputs(X)) - self.x_mean_) * self.x_factors_
        return (scaled - scaled @ self.x_rotations_ @ self.x_loadings_.T) ** 2

    def spe_limit(self, X: ArrayLike, level: float = 0.95) -> float:
        """The SPE that rows like those of `X` stay under, by a chi-squared with their mean and variance."""
        check_level(level)
        spe = self.spe(X)
        mean, variance = spe.mean(), spe.var()
        return float(variance / (2 * mean) * chdtri(2 * mean**2 / variance, 1 - level) if variance else mean)

    def _columns(self, inputs: Array) -> Array:
        return inputs

    def _scores(self, inputs: Array) -> Array:
        return (self._columns(inputs) - self.x_mean_) @ (self.x_rotations_ * self.x_factors_[:, None])

    def _predict(self, inputs: Array) -> Array:
        return self._columns(inputs) @ self.coef_.T + self.intercept_

    def _fit_best(
        self, options: Sequence, variant_of: Callable[..., Variant], targets: Array, folds: list[Holdout]
    ) -> None:
        """Fit the option with the smallest PRESS. `variant_of(option)` is last called with the winner."""
        errors = []
        for option in options if folds else options[:1]:
            variant = variant_of(option)
            table = FoldedTable(variant.columns, targets, folds)
            if folds:
                errors.append(press(table, self._possible(table), *variant[1:]))
        best, count = self._choose(errors, targets, folds) if folds else (0, self.n_components or 1)
        if best < len(errors) - 1:
            variant = variant_of(options[best])
            table = FoldedTable(variant.columns, targets)
        self._keep(table, variant, min(count, self._possible(table)))

    def _possible(self, table: FoldedTable) -> int:
        return max(1, min(self._most_components, table.width, table.count - 1))

    def _keep(self, table: FoldedTable, variant: Variant, count: int) -> None:
        factors = table.factors(variant.scale, variant.emphasis)
        found = table.fit(count, factors, variant.threshold)
        self.n_components_ = len(found)
        self.x_mean_, y_mean = np.split(table.mean, [table.width])
        self.x_factors_, y_factors = np.split(factors, [table.width])
        # The sign of a component is arbitrary. Like scikit-learn, make its largest weight positive.
        signs = np.array([np.sign(each.weights[0, np.abs(each.weights).argmax()]) for each in found])
        self.x_weights_, self.x_rotations_, self.x_loadings_, self.y_loadings_ = (
            np.reshape([each[field] for each in found], (len(found), size)).T * signs
            for field, size in enumerate([table.width] * 3 + [len(y_mean)])
        )
        self.score_variances_ = np.array([each.score_squares[0] / (table.count - 1) for each in found])
        rotations = self.x_rotations_ * self.x_factors_[:, None]
        self.coef_ = divide(self.y_loadings_, y_factors[:, None]) @ rotations.T
        self.intercept_ = y_mean - self.coef_ @ self.x_mean_
        explained = self.score_variances_ * np.sum(self.y_loadings_**2, axis=0)
        self.vip_ = np.sqrt(table.width * self.x_weights_**2 @ divide(explained, explained.sum()))


class PLS(LinearScores):
    """Partial least squares with one or many targets. `LatentRegressor` describes the parameters."""

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        self._fit_best([inputs], lambda columns: Variant(columns, self.scale), targets, folds)
