"""A polynomial response surface."""

from math import comb
from typing import Any

import numpy as np
from scipy.linalg import svd
from sklearn.preprocessing import PolynomialFeatures

from dod.arrays import Array
from dod.designs.folds import Fold
from dod.errors import LimitError
from dod.surrogates.base import Surrogate, given_or, require_count, require_range, tuning_folds

MAX_TERMS = 20_000
_TUNED_TERMS = 300  # no higher degree is tried unasked
_PENALTIES = np.r_[np.logspace(3, -9, 25), 0]  # strongest first, so that a tie goes to the smoother surface


class Polynomial(Surrogate):
    """All products of the inputs up to `degree`, fitted by ridge regression.

    `penalty` weighs the squared coefficients against the mean squared error; 0 is plain least squares.
    A setting left as None is chosen by cross-validation over `cv`, and kept as `degree_` or `penalty_`.
    """

    def __init__(self, degree: int | None = None, penalty: float | None = None, cv: Any = 10) -> None:
        self.degree = degree
        self.penalty = penalty
        self.cv = cv

    def _fit(self, x: Array, y: Array) -> None:
        require_count(self, 1, 30, "degree")
        require_range(self, 0, np.inf, "penalty")
        self.degree_, self.penalty_ = self._tune(x, y)
        intercepts, coefficients = _ridge(_terms(x, self.degree_), y, np.array([self.penalty_]))
        self.intercept_, self.coefficients_ = intercepts[0], coefficients[:, 0]

    def _predict(self, x: Array) -> Array:
        return self.intercept_ + _terms(x, self.degree_) @ self.coefficients_

    def _tune(self, x: Array, y: Array) -> tuple[int, float]:
        affordable = [d for d in range(1, 9) if d == 1 or _count_terms(x, d) <= min(_TUNED_TERMS, 3 * len(x))]
        degrees, penalties = given_or(self.degree, affordable), np.array(given_or(self.penalty, _PENALTIES))
        folds = tuning_folds(self.cv, x, limit=1500)
        least, best = np.inf, (degrees[0], penalties[-1])
        for degree in degrees:
            if not folds or degree > best[0] + 2:  # two, since an odd function gains nothing from squares
                break
            errors = _errors(_terms(x, degree), y, penalties, folds)
            if errors.min() < 0.97 * least - 1e-20:  # a higher degree must earn its terms
                least, best = errors.min(), (degree, penalties[errors.argmin()])
        return int(best[0]), float(best[1])


def _count_terms(x: Array, degree: int) -> int:
    return comb(x.shape[1] + degree, degree) - 1


def _terms(x: Array, degree: int) -> Array:
    """(n, terms), without the constant."""
    if (count := _count_terms(x, degree)) > MAX_TERMS:
        raise LimitError(
            f"Degree {degree} in {x.shape[1]} inputs has {count:,} terms, and the limit is {MAX_TERMS:,}. "
            "Lower the degree or use fewer inputs."
        )
    return PolynomialFeatures(degree, include_bias=False).fit_transform(x)


def _errors(terms: Array, y: Array, penalties: Array, folds: list[Fold]) -> Array:
    """The cross-validated sum of squares under each penalty."""
    errors = np.zeros(len(penalties))
    for fit, check in folds:
        intercepts, coefficients = _ridge(terms[fit], y[fit], penalties)
        errors += np.sum((intercepts + terms[check] @ coefficients - y[check, None]) ** 2, axis=0)
    return errors


def _ridge(terms: Array, y: Array, penalties: Array) -> tuple[Array, Array]:
    """Intercepts (p,) and coefficients (terms, p) under all p penalties, from one decomposition."""
    centre = terms.mean(axis=0)
    left, singular, right = svd(terms - centre, full_matrices=False, lapack_driver="gesvd")
    kept = singular > 1e-11 * max(singular[0], 1)
    shrunk = singular[kept, None] / (singular[kept, None] ** 2 + len(y) * penalties)
    coefficients = right[kept].T @ (shrunk * (left[:, kept].T @ (y - y.mean()))[:, None])
    return y.mean() - centre @ coefficients, coefficients
