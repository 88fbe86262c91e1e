"""PLS made nonlinear by expanding its inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from dod.arrays import Array
from dod.designs.space_filling import squared_distances
from dod.errors import InputError, LimitError
from dod.pls.core import square_root
from dod.pls.linear import LinearScores, Variant
from dod.pls.table import Holdout
from dod.scaling import logarithm, mean_and_factor

TERMS = ("squares", "cubes", "products", "logs")
MOST_PRODUCTS = 20_000
MOST_PRODUCTS_TRIED = 1_000  # a search leaves products out of a wider table
MOST_CENTRES = 800
GAMMAS = (0.3, 0.003, 0.02, 0.1, 1.0, 3.0)


class PowerScores(LinearScores):
    """Linear PLS on the inputs followed by the chosen `terms_`, in the order of `TERMS`."""

    def _fit_terms(self, options: Sequence, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        self.input_mean_, self.input_factors_ = mean_and_factor(inputs)
        self.smallest_ = inputs.min(axis=0)

        def variant(terms: Sequence[str]) -> Variant:
            self.terms_ = list(terms)
            return Variant(self._columns(inputs), self.scale)

        self._fit_best(options, variant, targets, folds)

    def _columns(self, inputs: Array) -> Array:
        centred = inputs - self.input_mean_  # powers of uncentred columns would all but repeat them
        centred = centred * self.input_factors_ if self.scale else centred
        columns = [inputs]
        if "squares" in self.terms_:
            columns.append(centred**2)
        if "cubes" in self.terms_:
            columns.append(centred**3)
        if "products" in self.terms_:
            first, second = np.triu_indices(inputs.shape[1], 1)
            columns.append(centred[:, first] * centred[:, second])
        if "logs" in self.terms_:
            positive = self.smallest_ > 0
            columns.append(logarithm(inputs[:, positive], floor=self.smallest_[positive] / 4))
        return np.hstack(columns)


class ExpandedPLS(PowerScores):
    """PLS on the inputs and their "squares", "cubes", "products" or "logs" (of the positive columns).

    `terms` names which to add. None chooses by PRESS.
    """

    _own_setting = "terms"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        terms: Sequence[str] | None = None,
        scale: bool = True,
        max_components: int = 20,
        cv: Any = None,
    ) -> None:
        super().__init__(n_components, scale=scale, max_components=max_components, cv=cv)
        self.terms = terms

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        products = inputs.shape[1] * (inputs.shape[1] - 1) // 2
        options: list[Sequence[str]] = [[], ["squares"], ["logs"]]
        if self.terms is not None:
            if not set(self.terms) <= set(TERMS):
                raise InputError(f"terms must be a list drawn from {', '.join(TERMS)}, not {self.terms!r}.")
            if "products" in self.terms and products > MOST_PRODUCTS:
                raise LimitError(
                    f"{products:,} products exceed the limit of {MOST_PRODUCTS:,}. Use KernelPLS."
                )
            options = [self.terms]
        elif products <= MOST_PRODUCTS_TRIED:
            options += [["squares", "products"], ["squares", "products", "logs"]]
        self._fit_terms(options, inputs, targets, folds)


class INLR(PowerScores):
    """Implicit nonlinear latent variable regression (Berglund and Wold, 1997).

    Only squares (`degree` 2) or squares and cubes (3) are added. Where a few latent variables drive the
    inputs, these hold the latent variables' products too. None chooses the degree by PRESS.
    """

    _own_setting = "degree"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        degree: int | None = None,
        scale: bool = True,
        max_components: int = 20,
        cv: Any = None,
    ) -> None:
        super().__init__(n_components, scale=scale, max_components=max_components, cv=cv)
        self.degree = degree

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        if self.degree not in (None, 2, 3):
            raise InputError(f"degree must be 2 or 3, not {self.degree!r}.")
        degrees = [self.degree] if self.degree else [2, 3]
        self._fit_terms([TERMS[: degree - 1] for degree in degrees], inputs, targets, folds)
        self.degree_ = len(self.terms_) + 1


class KernelPLS(LinearScores):
    """Kernel PLS (Rosipal and Trejo, 2001) with the kernel exp(-gamma * squared distance).

    None chooses `gamma` by PRESS. It is linear PLS on a Cholesky factor of the kernel matrix, to which the
    weights and loadings refer. Past `MOST_CENTRES` rows, a sample of them spans the kernel (Nyström).
    """

    _leave_one_out_up_to = 30
    _own_setting = "gamma"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        gamma: float | None = None,
        scale: bool = True,
        max_components: int = 40,
        cv: Any = None,
    ) -> None:
        super().__init__(n_components, scale=scale, max_components=max_components, cv=cv)
        self.gamma = gamma

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        if self.gamma is not None and not self.gamma > 0:
            raise InputError(f"gamma must be positive, not {self.gamma}.")
        factors = mean_and_factor(inputs)[1]
        self.input_factors_ = factors if self.scale else np.sign(factors)
        scaled = inputs * self.input_factors_
        sample = np.random.default_rng(0).permutation(len(inputs))[:MOST_CENTRES]
        distances = _distances(scaled, scaled[sample])

        def variant(gamma: float) -> Variant:
            kernel = np.exp(-gamma * distances)
            root, pivots = square_root(kernel[sample], tolerance=1e-11)
            self.gamma_, self.centres_, self.root_ = gamma, scaled[sample[pivots]], root[:, pivots]
            return Variant(self._features(kernel[:, pivots]), scale=False)

        typical = scaled.var(axis=0).sum() or 1.0
        gammas = [self.gamma] if self.gamma else [gamma / typical for gamma in GAMMAS]
        y_factors = mean_and_factor(targets)[1] if self.scale and targets.shape[1] > 1 else np.ones(1)
        y_factors[y_factors == 0] = 1.0
        self._fit_best(gammas, variant, targets * y_factors, folds)
        self.coef_, self.intercept_ = self.coef_ / y_factors[:, None], self.intercept_ / y_factors
        if folds:
            self.rmsecv_ = self.rmsecv_ / y_factors
        self.dual_coef_ = solve_triangular(self.root_, self.coef_.T)

    def _kernel(self, inputs: Array) -> Array:
        return np.exp(-self.gamma_ * _distances(inputs * self.input_factors_, self.centres_))

    def _features(self, kernel: Array) -> Array:
        return solve_triangular(self.root_, kernel.T, trans="T", check_finite=False).T

    def _columns(self, inputs: Array) -> Array:
        return self._features(self._kernel(inputs))

    def _predict(self, inputs: Array) -> Array:
        return self._kernel(inputs) @ self.dual_coef_ + self.intercept_


def _distances(points: Array, centres: Array) -> Array:
    """Squared, and measured near the origin, since a large offset would cost digits."""
    return squared_distances(points - centres[0], centres - centres[0])
