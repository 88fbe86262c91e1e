"""The clock model's marginal likelihood, with its gradient and curvature.

The curvature is the average information of Gilmour, Thompson and Cullis (1995): half of V' K^-1 V, where
V's columns are dK/dp K^-1 y. It costs little beyond the gradient, and a search needs few steps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dod.arrays import Array
from dod.models.clock.covariance import STEP, Slopes, add_covariance, slope
from dod.models.clock.inputs import Inputs
from dod.models.clock.terms import Parameters, Term
from dod.surrogates.gaussian.cholesky import Cholesky

LEVEL = 1.0  # the prior variance of a constant; values are standardised
LEAST_NOISE = 1e-7


@dataclass(frozen=True)
class Likelihood:
    """The model at one value of its parameters."""

    parameters: Parameters
    standard: Array  # (p,)
    inputs: Inputs
    values: Array  # (N,) standardised
    variance: Array  # (N,) of their noise, before the parameter that rescales it
    blocks: Array | None  # (n,)

    @cached_property
    def terms(self) -> list[Term]:
        return [term.at(0) for term in self._terms(self.standard[None])]

    @cached_property
    def factor(self) -> Cholesky:
        total = np.diag(self.noise(self.standard)) + LEVEL
        for term in self.terms:
            add_covariance(term, self.inputs, term, self.inputs, total)
        return Cholesky.of(total)

    @cached_property
    def weights(self) -> Array:
        """K^-1 y"""
        return self.factor.solve(self.values)

    def cost(self) -> float:
        """Minus the log of the posterior density, less a constant."""
        return (
            self.values @ self.weights + self.factor.log_determinant() + self.standard @ self.standard
        ) / 2

    def derivatives(self) -> tuple[Array, Array]:
        """The cost's gradient (p,) and curvature (p, p)."""
        count, inverse = len(self.standard), self.factor.inverse()
        nudged = self.standard + STEP * np.eye(count + 1, count, k=-1)
        surprise = inverse - np.outer(self.weights, self.weights)
        slopes = Slopes(self.inputs, self.weights, surprise, slope(self.noise(nudged)))
        for batch in self._terms(nudged):
            slopes.add(batch)
        return slopes.gradient + self.standard, slopes.effects.T @ inverse @ slopes.effects / 2 + np.eye(
            count
        )

    def _terms(self, standard: Array) -> list[Term]:
        terms, blocks = self.parameters.terms(standard, self.inputs), self.blocks
        return (
            terms if blocks is None else [*terms, self.parameters.block_term(standard, self.inputs, blocks)]
        )

    def noise(self, standard: Array) -> Array:
        return self.variance * np.exp(2 * self.parameters.named(standard)["noise"]) + LEAST_NOISE
