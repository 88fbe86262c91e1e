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
    return between_places(term.place, term.place, inputs) + term.own * inputs.same_curve


def add_covariance(a: Term, at_a: Inputs, b: Term, at_b: Inputs, total: Array) -> None:
    """Add one term's covariance between two sets of samples, a few of the first at a time."""
    step = max(16, IN_CACHE // len(at_b.row))
    for start in range(0, len(at_a.row), step):
        some = slice(start, start + step)
        part = closeness(a.clock[some], b.clock)
        np.square(part, out=part)
        if a.place.size:
            row = at_a.row[some]
            rows = slice(row[0], row[-1] + 1)
            places = between_places(a.place[rows], b.place, at_a)
            if a is b:
                places += a.own * (at_a.row_curve[rows, None] == at_a.row_curve)
            part *= (places.take(at_b.row, axis=1) * b.size)[row - row[0]]
        else:
            part *= b.size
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
        close = closeness(term.clock, term.clock)
        both = clocks = np.square(close)
        if term.place.size:
            both = among_places(term, self.inputs).take(row, axis=1)[row] * clocks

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

        if term.place.size:
            self._add_place_slopes(batch, clocks * term.size, surprise, gradient, effects)

    def _add_place_slopes(
        self, batch: Term, sized: Array, surprise: Array, gradient: Array, effects: Array
    ) -> None:
        """`sized` (N, N) is the correlation of the clocks times the size of each column's sample."""
        term, row, starts = batch.at(0), self.inputs.row, self.inputs.row_starts
        size, place = term.size[:, None], term.place
        pull = size * _by_row(sized * self.weights, starts)  # (N, rows)
        trace = _by_row(_by_row(sized * surprise, starts).T * term.size, starts)  # (rows, rows)

        by_own, same = slope(batch.own)[0], self.inputs.same_curve
        gradient += by_own * trace.sum(where=same) / 2
        effects += by_own * pull.sum(axis=1, where=same[row], keepdims=True)

        # The correlation of places a and b falls by its steepness times (a - b) . (da - db).
        steepness = self.inputs.kernel.with_slope(squared_distances(place, place))[1]
        trace *= steepness
        pull *= steepness[row]
        moved, by_place = _moved(slope(batch.place.reshape(len(batch.place), -1)))
        by_place = by_place.reshape(*place.shape, -1)  # (rows, f, moved)
        gradient[moved] -= np.tensordot(trace.sum(axis=1)[:, None] * place - trace @ place, by_place)
        towards = pull.sum(axis=1)[:, None] * place[row] - pull @ place
        effects[:, moved] -= (
            np.einsum("nf,nfp->np", towards, by_place[row])
            - np.einsum("nf,nfp->np", place[row], np.tensordot(pull, by_place, 1))
            + pull @ np.einsum("rf,rfp->rp", place, by_place)
        )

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


def _by_row(matrix: Array, starts: Array) -> Array:
    """Sum the columns of each row's samples. Under a profile there is nothing to sum."""
    return matrix if len(starts) == matrix.shape[1] else np.add.reduceat(matrix, starts, axis=1)
