"""Ways to estimate the coefficients of a dynamic response surface.

There is one coefficient for each of r polynomials in time and q terms in the factors, in that order.
"""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.surrogates.gaussian.cholesky import Cholesky

SIGNIFICANT = 1.96  # the t value of a term that stays, for p = 0.05
LASSO_PENALTIES = np.logspace(-4.5, -1, 8)  # shares of the penalty that would remove every term


@dataclass(frozen=True)
class Equations:
    """The normal equations of some curves' samples."""

    gram: Array  # (r q, r q)
    projection: Array  # (r q,)
    squares: float
    count: int

    @classmethod
    def of(cls, terms: Array, grams: Array, projections: Array, squares: Array, counts: Array) -> "Equations":
        """From each curve's terms (n, q), and its equations in time alone: (n, r, r), (n, r), (n,), (n,)."""
        (n, q), r = terms.shape, projections.shape[1]
        gram = grams.reshape(n, r * r).T @ (terms[:, :, None] * terms[:, None]).reshape(n, q * q)
        gram = gram.reshape(r, r, q, q).transpose(0, 2, 1, 3).reshape(r * q, r * q)
        return cls(gram, (projections.T @ terms).ravel(), squares.sum(), counts.sum())

    def __sub__(self, part: "Equations") -> "Equations":
        return Equations(*(getattr(self, name) - getattr(part, name) for name in self.__dataclass_fields__))

    def misfit(self, coefficients: Array) -> Array:
        """The sum of squared residuals, for each row of `coefficients` (..., r q)."""
        return self.squares + np.sum(coefficients * (coefficients @ self.gram - 2 * self.projection), axis=-1)

    def factorised(self, ridge: float, kept: Array | None = None) -> Cholesky:
        """With a `ridge` relative to a term's usual weight, as few runs leave some terms open."""
        gram = self.gram if kept is None else self.gram[kept][:, kept]
        return Cholesky.of(gram + ridge * self.count * np.eye(len(gram)))


def by_order(equations: Equations, terms: int) -> Array:
    """(r, r q): lightly ridged least squares with the first 1, 2... r polynomials, from one factorisation."""
    factor = equations.factorised(1e-3)
    position = np.arange(len(equations.gram)) // terms
    used = position[:, None] <= np.arange(position[-1] + 1)
    return factor.solve(factor.lower @ (factor.whiten(equations.projection)[:, None] * used)).T


def stepwise(equations: Equations, allowed: Array) -> Array:
    """Least squares on the `allowed` coefficients, with insignificant ones eliminated, the weakest first."""
    kept = np.flatnonzero(allowed)
    while True:
        inverse = equations.factorised(1e-8, kept).inverse()
        coefficients = np.zeros(len(allowed))
        coefficients[kept] = inverse @ equations.projection[kept]
        noise = max(float(equations.misfit(coefficients)), 0) / max(equations.count - len(kept), 1)
        strength = coefficients[kept] ** 2 / inverse.diagonal()
        weak = min(int((strength < SIGNIFICANT**2 * noise).sum()), len(kept) - 1)
        if not weak:
            return coefficients
        kept = np.sort(kept[np.argsort(strength)[-(-weak // 2) :]])


def not_below(
    equations: Equations, coefficients: Array, low: float, terms: Array, polynomials: Array
) -> Array:
    """Refit the terms in use so that curves with `terms` (n, q) stay above `low` at `polynomials` (m, r).

    Each point that falls short is pinned by a heavy penalty, and let go when it pulls the other way.
    """
    kept = np.flatnonzero(coefficients)
    for _ in range(12):
        short = terms @ coefficients.reshape(polynomials.shape[1], -1).T @ polynomials.T < low
        if not short.any() or not len(kept):
            break
        weight = 1e3 * short
        grams = polynomials.T * weight[:, None] @ polynomials
        pinned = equations - Equations.of(
            terms, -grams, -low * weight @ polynomials, np.zeros(1), np.zeros(1)
        )
        previous, coefficients = coefficients, np.zeros(len(coefficients))
        coefficients[kept] = pinned.factorised(1e-8, kept).solve(pinned.projection[kept])
        if np.allclose(previous, coefficients):
            break
    return coefficients


def lasso(equations: Equations, penalised: Array) -> Array:
    """(penalties, r q), for all of `LASSO_PENALTIES` at once, by ADMM (Boyd et al. 2011, section 6.4)."""
    step = 0.02
    inverse, pull = equations.factorised(step).inverse(), step * equations.count
    largest = np.sqrt(equations.squares * equations.count)
    threshold = LASSO_PENALTIES[:, None] * largest / pull * penalised
    start = inverse @ equations.projection
    sparse, dual = np.tile(start, (len(threshold), 1)), np.zeros(threshold.shape)
    inverse *= pull
    for _ in range(100):
        moved = 1.6 * (start + (sparse - dual) @ inverse) - 0.6 * sparse + dual
        dual = np.minimum(np.maximum(moved, -threshold), threshold)
        sparse = moved - dual
    return sparse
