"""A table made ready for PLS: its fit, and its PRESS without refitting.

A fold's X'X is the whole table's less that of the rows held out, so the folds share one product with the
whole table. Means and scales are each fold's own, exactly as if it were fitted alone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.pls.core import ROUNDING, Component, components, divide, inverse_spread, square_root

CACHE_NUMBERS = 2**21  # folds advance in groups whose working arrays are about this large
BLOCK_ROWS = 512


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
        factors = inverse_spread(self.squares / max(self.count - 1, 1), self.mean)
        factors = factors if scale else np.sign(factors)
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

        return list(components(cross[None], gram, squares[None], count, threshold))

    def press(self, count: int, scale: bool, emphasis: Array | float = 1.0, threshold: float = 0.0) -> Array:
        """The held-out sum of squares (count, m) with 1 to `count` components, in the targets' units."""
        rows, width, factors = self.rows, self.width, self.factors(scale, emphasis)
        if not (scale or threshold) and width > len(rows):
            # Unscaled PLS is blind to a rotation of the inputs, so as many columns as rows will do.
            inputs = rows[:, :width] * factors[:width]
            narrow = square_root(inputs @ inputs.T)[0].T
            if narrow.size:
                rows, factors = np.hstack([narrow, rows[:, width:]]), factors[width:]
                width = narrow.shape[1]
                factors = np.concatenate([np.ones(width), factors])
        search = _Search(self, rows, width, factors, scale, count)
        per_fold = rows.shape[1] * (2 * count + _longest(self.folds) + rows.shape[1] - width)
        groups = min(len(self.folds), 1 + len(self.folds) * per_fold // CACHE_NUMBERS)
        return np.sum(
            [
                search.errors([self.folds[i] for i in group], threshold)
                for group in np.array_split(np.arange(len(self.folds)), groups)
            ],
            axis=0,
        )


class _Search:
    """What the folds of one PRESS search share."""

    def __init__(
        self, table: FoldedTable, rows: Array, width: int, factors: Array, scale: bool, count: int
    ) -> None:
        self.ones, self.total, self.rows, self.width = table.ones, table.count, rows, width
        self.factors, self.scale, self.count = factors, scale, count
        self.squares = np.einsum("ij,ij->j", rows, rows)
        self.cross = rows[:, width:].T @ rows[:, :width]
        self.whole_gram = _gram_product(rows[:, :width], len(table.folds) * count)

    def errors(self, folds: Sequence[Holdout], threshold: float) -> Array:
        held, signs = self._held_out(folds)
        held_x, held_y = held[:, :, : self.width], held[:, :, self.width :]
        squares = self.squares + (signs @ held**2)
        squares *= squares > ROUNDING * self.squares  # a column may vary only in the rows held out
        factors = self.factors * (np.sqrt(divide(self.squares, squares)) if self.scale else squares > 0)
        x_factors, y_factors = np.hsplit(factors, [self.width])
        cross = (self.cross + (held_y.mT * signs) @ held_x) * x_factors[:, None] * y_factors[:, :, None]
        scores = np.empty(held.shape[:2])

        def gram(vectors: Array) -> Array:
            vectors = vectors * x_factors
            scores[:] = (held_x @ vectors[:, :, None])[:, :, 0]  # these are the held-out rows' scores too
            return (self.whole_gram(vectors) + ((scores * signs)[:, None] @ held_x)[:, 0]) * x_factors

        residuals = held_y[:, :-1].copy()
        checked = np.arange(residuals.shape[1]) < [[len(fold.checked)] for fold in folds]
        press = np.tile(np.sum(residuals[checked] ** 2, axis=0), (self.count, 1))
        found = components(cross, gram, squares[:, : self.width] * x_factors**2, self.count, threshold)
        for index, component in enumerate(found):
            residuals -= scores[:, :-1, None] * divide(component.y_loadings, y_factors)[:, None]
            press[index:] = np.sum(residuals[checked] ** 2, axis=0)
        return press

    def _held_out(self, folds: Sequence[Holdout]) -> tuple[Array, Array]:
        """Rows V (f, h + 1, k + m) and signs s, with which a fold's Z'Z is the whole table's plus V' diag(s) V.

        V is the held-out rows less the training mean, padded with zeros, and then that mean.
        """
        longest = _longest(folds)
        held = np.zeros((len(folds), longest + 1, self.rows.shape[1]))
        for block, fold in zip(held, folds, strict=True):
            removed = np.concatenate(fold)
            rows, ones = self.rows[removed], self.ones[removed]
            block[-1] = -(ones @ rows) / (self.total - ones @ ones)
            np.subtract(rows, ones[:, None] * block[-1], out=block[: len(rows)])
        return held, np.append(-np.ones(longest), self.total)


def _longest(folds: Sequence[Holdout]) -> int:
    return max(len(fold.checked) + len(fold.unused) for fold in folds)


def _gram_product(inputs: Array, uses: int) -> Callable[[Array], Array]:
    """v -> v X'X, through X'X itself when forming it costs less than it saves."""
    rows, width = inputs.shape
    if width * (rows / 2 + uses) > 3 * rows * uses:  # multiplications; thin products run slower
        return lambda vectors: vectors @ inputs.T @ inputs
    gram = inputs.T @ inputs
    return lambda vectors: vectors @ gram


def _worth_shortening(folds: Sequence[Holdout], count: int, width: int) -> bool:
    if not 0 < 2 * width * len(folds) < count or any(len(fold.unused) for fold in folds):
        return False
    return bool(
        (np.bincount(np.concatenate([rows for fold in folds for rows in fold]), minlength=count) == 1).all()
    )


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
