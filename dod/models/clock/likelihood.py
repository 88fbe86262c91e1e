"""The clock model's covariance, and its marginal likelihood with gradient and curvature.

The curvature is the average information of Gilmour, Thompson and Cullis (1995): half of V' K^-1 V, where
V's columns are dK/dp K^-1 y. It costs little beyond the gradient, and a search needs about 15 steps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dod.arrays import Array
from dod.models.clock.inputs import Inputs
from dod.models.clock.terms import Parameters, Term
from dod.surrogates.gaussian.cholesky import Cholesky
from dod.surrogates.gaussian.kernels import squared_distances

LEVEL = 1.0  # the prior variance of a constant; values are standardised
LEAST_NOISE = 1e-7
IN_CACHE = 32_000  # covariances computed at a time
STEP = 1e-6  # of the finite differences


def closeness(a: Array, b: Array) -> Array:
    """(..., len(a), len(b)). Its square correlates two clocks: the rational quadratic with shape 2."""
    result = a[..., :, None] - b[..., None, :]
    np.square(result, out=result)
    result += 4
    return np.divide(4, result, out=result)


def between_places(a: Array, b: Array, inputs: Inputs) -> Array:
    return inputs.kernel.value(squared_distances(a, b))


def among_places(term: Term, inputs: Inputs) -> Array:
    """(rows, rows), with what each curve has of its own."""
    return between_places(term.place, term.place, inputs) + term.own * (
        inputs.row_curve[:, None] == inputs.row_curve
    )


def add_covariance(a: Term, b: Term, places: Array, rows_a: Array, rows_b: Array, total: Array) -> None:
    """Add one term's covariance between two sets of samples, given the correlation of their places."""
    sized = places.take(rows_b, axis=1) * b.size if a.place.size else None
    step = max(1, IN_CACHE // len(rows_b))
    for start in range(0, len(rows_a), step):
        some = slice(start, start + step)
        part = closeness(a.clock[some], b.clock)
        np.square(part, out=part)
        part *= b.size if sized is None else sized[rows_a[some]]
        part *= a.size[some, None]
        total[some] += part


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
        row = self.inputs.row
        total = np.diag(self.noise(self.standard)) + LEVEL
        for term in self.terms:
            add_covariance(term, term, among_places(term, self.inputs), row, row, total)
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
        inverse = self.factor.inverse()
        gradient, effects = self.slopes(inverse)
        return gradient + self.standard, effects.T @ inverse @ effects / 2 + np.eye(len(gradient))

    def slopes(self, inverse: Array) -> tuple[Array, Array]:
        """The likelihood's gradient, half the trace of (K^-1 - K^-1 y y' K^-1) dK/dp; and V, (N, p)."""
        count = len(self.standard)
        nudged = self.standard + STEP * np.eye(count + 1, count, k=-1)
        surprise = inverse - np.outer(self.weights, self.weights)
        noise = slope(self.noise(nudged))
        gradient, effects = surprise.diagonal() @ noise / 2, noise * self.weights[:, None]
        for batch in self._terms(nudged):
            self._add_slopes(batch, surprise, gradient, effects)
        return gradient, effects

    def _add_slopes(self, batch: Term, surprise: Array, gradient: Array, effects: Array) -> None:
        term, row, weights = batch.at(0), self.inputs.row, self.weights[:, None]
        size = term.size[:, None]
        places, close = among_places(term, self.inputs), closeness(term.clock, term.clock)
        clocks = np.square(close)
        both = places.take(row, axis=1)[row] * clocks if term.place.size else clocks

        moved, by_size = _moved(slope(batch.size))
        gradient[moved] += (surprise * both) @ term.size @ by_size
        effects[:, moved] += by_size * (both @ (size * weights)) + size * (both @ (by_size * weights))

        moved, by_clock = _moved(slope(batch.clock))
        close *= both
        close *= term.clock - term.clock[:, None]  # now the slope of `both` by its row's clock
        pulled = size * weights
        effects[:, moved] += size * (by_clock * (close @ pulled) - close @ (by_clock * pulled))
        close *= surprise
        gradient[moved] += (term.size * (close @ term.size)) @ by_clock

        changed = (batch.place[1:] != term.place).any(axis=(1, 2)) | (batch.own[1:, 0] != term.own)
        if changed.any():
            starts = self.inputs.row_starts
            clocks = clocks * term.size
            pull = size * np.add.reduceat(clocks * self.weights, starts, axis=1)
            trace = np.add.reduceat(size * np.add.reduceat(clocks * surprise, starts, axis=1), starts)
            for index in np.flatnonzero(changed):
                by_place = (among_places(batch.at(int(index) + 1), self.inputs) - places) / STEP
                gradient[index] += np.vdot(trace, by_place) / 2
                effects[:, index] += np.einsum("ij,ij->i", by_place[row], pull)

    def _terms(self, standard: Array) -> list[Term]:
        terms, blocks = self.parameters.terms(standard, self.inputs), self.blocks
        return (
            terms if blocks is None else [*terms, self.parameters.block_term(standard, self.inputs, blocks)]
        )

    def noise(self, standard: Array) -> Array:
        return self.variance * np.exp(2 * self.parameters.named(standard)["noise"]) + LEAST_NOISE


def slope(batch: Array) -> Array:
    """(N, p) from the values (1 + p, N) at the parameters and with each one nudged."""
    return (batch[1:] - batch[0]).T / STEP


def _moved(slopes: Array) -> tuple[Array, Array]:
    """The parameters that matter to a slope, and their columns."""
    moved = np.flatnonzero(np.abs(slopes).max(axis=0) > 1e-8)
    return moved, slopes[:, moved]
