"""One term's covariance between samples, and its slopes by the parameters.

Both work through a few samples at a time: whole matrices would leave the processor's cache at every step.
"""

from collections.abc import Iterator

import numpy as np

from dod.arrays import Array
from dod.models.clock.inputs import Inputs
from dod.models.clock.terms import Term
from dod.surrogates.gaussian.kernels import squared_distances

IN_CACHE = 20_000  # covariances computed at a time
STEP = 1e-6  # of the finite differences


def chunks(count: int, width: int) -> Iterator[slice]:
    step = max(16, IN_CACHE // width)
    return (slice(start, start + step) for start in range(0, count, step))


def closeness(a: Array, b: Array) -> Array:
    """(..., len(a), len(b)). Its square correlates two clocks: the rational quadratic with shape 2."""
    result = a[..., :, None] - b[..., None, :]
    np.square(result, out=result)
    result += 4
    return np.divide(4, result, out=result)


def between_places(a: Array, b: Array, inputs: Inputs) -> Array:
    return inputs.kernel.value(squared_distances(a, b))


def add_covariance(a: Term, at_a: Inputs, b: Term, at_b: Inputs, total: Array) -> None:
    """Add to `total` (samples of a, samples of b)."""
    if a.place.size:
        places = between_places(a.place, b.place, at_a)
        if a is b:
            places += a.own * at_a.same_curve
        sized = places.take(at_b.row, axis=1) * b.size
    for some in chunks(*total.shape):
        part = closeness(a.clock[some], b.clock)
        np.square(part, out=part)
        part *= sized[at_a.row[some]] if a.place.size else b.size
        part *= a.size[some, None]
        total[some] += part


def slope(batch: Array) -> Array:
    """(N, p) from the values (1 + p, N) at the parameters and with each one nudged."""
    return (batch[1:] - batch[0]).T / STEP


class Slopes:
    """Sums over terms, with K their covariance, w = K^-1 y and the `surprise` S = K^-1 - w w'."""

    def __init__(self, inputs: Inputs, weights: Array, surprise: Array, by_noise: Array) -> None:
        self._inputs, self._weights, self._surprise = inputs, weights, surprise
        self.gradient = surprise.diagonal() @ by_noise / 2  # (p,) half the trace of S dK/dp
        self.effects = by_noise * weights[:, None]  # (N, p) dK/dp w

    def add(self, batch: Term) -> None:
        """`batch` is a term at the parameters, and then with each one nudged."""
        term, row, weights = batch.at(0), self._inputs.row, self._weights
        sizes, by_size = _moved(slope(batch.size) / term.size[:, None])
        clocks, by_clock = _moved(slope(batch.clock))
        size_pull, clock_pull = (
            np.column_stack([weights, by * weights[:, None]]) for by in (by_size, by_clock)
        )
        if term.place.size:
            places, steepness = self._inputs.kernel.with_slope(squared_distances(term.place, term.place))
            places = (places + term.own * self._inputs.same_curve).take(row, axis=1)
            pull, trace = np.empty((2, len(row), len(places)))
        for some in chunks(len(row), len(row)):
            surprise, close = self._surprise[some], closeness(term.clock[some], term.clock)
            covariance = np.square(close)
            covariance *= term.size
            covariance *= term.size[some, None]
            if term.place.size:
                pull[some], trace[some] = (
                    self._by_row(covariance * weights),
                    self._by_row(covariance * surprise),
                )
                covariance *= places[row[some]]
            pulled = covariance @ size_pull
            self.gradient[sizes] += np.vecdot(covariance, surprise) @ by_size[some]
            self.effects[some, sizes] += by_size[some] * pulled[:, :1] + pulled[:, 1:]

            close *= covariance
            close *= term.clock - term.clock[some, None]  # now the covariance's slope by its row's clock
            pulled = close @ clock_pull
            self.gradient[clocks] += np.vecdot(close, surprise) @ by_clock[some]
            self.effects[some, clocks] += by_clock[some] * pulled[:, :1] - pulled[:, 1:]
        if term.place.size:
            self._add_places(batch, steepness, pull, self._by_row(trace.T))

    def _add_places(self, batch: Term, steepness: Array, pull: Array, trace: Array) -> None:
        """Before the places' correlation, `pull` (N, rows) sums K w by row, and `trace` (rows, rows) K S."""
        place, row, same = batch.place[0], self._inputs.row, self._inputs.same_curve
        by_own = slope(batch.own)[0]
        self.gradient += by_own * trace.sum(where=same) / 2
        self.effects += by_own * pull.sum(axis=1, where=same[row], keepdims=True)

        # The correlation of places a and b falls by its steepness times (a - b) . (da - db).
        trace, pull = trace * steepness, pull * steepness[row]
        moved, by_place = _moved(slope(batch.place.reshape(len(batch.place), -1)))
        by_place = by_place.reshape(*place.shape, -1)  # (rows, f, moved)
        self.gradient[moved] -= np.tensordot(trace.sum(axis=1)[:, None] * place - trace @ place, by_place)
        apart = pull.sum(axis=1)[:, None] * place[row] - pull @ place
        self.effects[:, moved] -= (
            np.einsum("nf,nfp->np", apart, by_place[row])
            - np.einsum("nf,nfp->np", place[row], np.tensordot(pull, by_place, 1))
            + pull @ np.einsum("rf,rfp->rp", place, by_place)
        )

    def _by_row(self, matrix: Array) -> Array:
        """Sum the columns of each row's samples. Under a profile there is nothing to sum."""
        starts = self._inputs.row_starts
        return matrix if len(starts) == matrix.shape[1] else np.add.reduceat(matrix, starts, axis=1)


def _moved(slopes: Array) -> tuple[Array, Array]:
    """The parameters that matter to a slope, and their columns."""
    moved = np.flatnonzero(np.abs(slopes).max(axis=0) > 1e-8)
    return moved, slopes[:, moved]
