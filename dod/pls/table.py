"""A table made ready for PLS: centred, cut into folds, and shortened if it is long."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.pls.core import Component, components, leading_direction, square_root
from dod.scaling import ROUNDING, divide

BLOCK_ROWS = 1024


class Holdout(NamedTuple):
    """A fold, by the rows that it does not train on. For leave-one-out that is far less to store."""

    checked: Array
    unused: Array = np.empty(0, dtype=int)  # such as the future, when folds are in time order

    @classmethod
    def of(cls, training: Array, checked: Array, rows: int) -> "Holdout":
        uses = np.zeros(rows, dtype=bool)
        uses[training] = uses[checked] = True
        unused = np.flatnonzero(~uses)
        if not len(training) or len(training) + len(checked) + len(unused) != rows:
            raise InputError("Each fold of cv needs rows to train on, and may name a row only once.")
        return cls(checked, unused)

    def training(self, rows: int) -> Array:
        return np.delete(np.arange(rows), np.concatenate(self))


class FoldedTable:
    """Centred inputs and targets, and the rows that each fold holds out.

    `rows` (n, k + m) need not be the table's own rows: a long fold is replaced by a few rows with the same
    sums of products. `ones` (n,) is what a column of ones has then become.
    """

    def __init__(self, inputs: Array, targets: Array, folds: Sequence[Holdout] = ()) -> None:
        self.count, self.width = inputs.shape
        origin = np.concatenate([inputs[0], targets[0]])  # a row, so that constant columns become exact zeros
        if _worth_shortening(folds, self.count, len(origin)):
            blocks = [_shortened(inputs, targets, fold.checked, origin) for fold in folds]
            ends = np.cumsum([len(block) for block in blocks])
            folds = [Holdout(rows) for rows in np.split(np.arange(ends[-1]), ends[:-1])]
            stacked = np.vstack(blocks)
            self.ones, self.rows = stacked[:, 0], stacked[:, 1:]
        else:
            self.ones, self.rows = np.ones(self.count), np.hstack([inputs, targets])
            self.rows -= origin
        shift = self.ones @ self.rows / self.count
        self.rows -= shift if len(self.rows) == self.count else np.outer(self.ones, shift)
        self.folds = folds
        self.mean = origin + shift
        self.squares = np.einsum("ij,ij->j", self.rows, self.rows)

    def factors(self, scale: bool, emphasis: Array | float = 1.0) -> Array:
        """What each centred column (k + m,) is multiplied by. `emphasis` weighs the inputs after scaling."""
        spread = np.sqrt(self.squares / max(self.count - 1, 1))
        factors = divide(spread > ROUNDING * np.abs(self.mean), spread if scale else 1.0)
        factors[: self.width] *= emphasis
        return factors

    def fit(self, count: int, factors: Array, threshold: float = 0.0) -> list[Component]:
        """The components of the whole table, fewer than `count` if its rank is lower."""
        inputs, targets = np.hsplit(self.rows, [self.width])
        x_factors, y_factors = np.split(factors, [self.width])
        cross = targets.T @ inputs * x_factors * y_factors[:, None]
        squares = self.squares[: self.width] * x_factors**2

        def gram(vectors: Array) -> Array:
            return (vectors * x_factors) @ inputs.T @ inputs * x_factors

        return list(
            components(
                cross[None], gram, squares[None], count, partial(leading_direction, threshold=threshold)
            )
        )


def _worth_shortening(folds: Sequence[Holdout], count: int, width: int) -> bool:
    if not 0 < 2 * width * len(folds) < count or any(len(fold.unused) for fold in folds):
        return False
    checked = np.concatenate([fold.checked for fold in folds])
    return bool((np.bincount(checked, minlength=count) == 1).all())


def _shortened(inputs: Array, targets: Array, fold: Array, origin: Array) -> Array:
    """A few rows with the sums of products of the fold's [1, inputs, targets], measured from `origin`."""
    gram = np.zeros((len(origin) + 1, len(origin) + 1))
    offset = np.append(0.0, origin)
    for start in range(0, len(fold), BLOCK_ROWS):  # small blocks stay in the processor's cache
        chosen = fold[start : start + BLOCK_ROWS]
        block = np.hstack([np.ones((len(chosen), 1)), inputs[chosen], targets[chosen]])
        block -= offset
        gram += block.T @ block
    return square_root(gram)[0]
