"""PRESS without refitting: all folds advance together, so they share each product with the table.

Means and scales are each fold's own, exactly as if it were fitted alone. Shapes are those of `core`.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dod.arrays import Array
from dod.pls.core import components, leading_direction, leading_mix, unit
from dod.pls.table import FoldedTable, Holdout
from dod.scaling import ROUNDING, divide

WORKING_NUMBERS = 2**22  # folds advance in groups whose working arrays are about this large


def press(
    table: FoldedTable, count: int, scale: bool, emphasis: Array | float = 1.0, threshold: float = 0.0
) -> Array:
    """The held-out sum of squares (count, m) with 1 to `count` components, in the targets' units."""
    rows, columns = table.rows.shape
    kind: type[_Search]
    if table.count > 1.5 * columns:
        kind, per_fold = _LongSearch, columns * _longest(table.folds)
    elif scale or threshold or columns - table.width > 2:
        kind, per_fold = _WideSearch, 4 * rows
    else:
        kind, per_fold = _KernelSearch, 4 * rows
    search = kind(table, count, scale, table.factors(scale, emphasis), threshold)
    size = 1 + WORKING_NUMBERS // (per_fold + columns * (2 * count + columns - table.width))
    groups = [table.folds[start : start + size] for start in range(0, len(table.folds), size)]
    return np.sum([search.errors(group) for group in groups], axis=0)


class _Search:
    """What the folds of one search share. `scores` are the latest component's, on the rows being checked."""

    scores: Array

    def __init__(self, table: FoldedTable, count: int, scale: bool, factors: Array, threshold: float) -> None:
        self.table, self.count, self.scale, self.factors = table, count, scale, factors
        self.direction: Callable[[Array], Array] = partial(leading_direction, threshold=threshold)
        self.inputs, self.targets = np.hsplit(table.rows, [table.width])
        self.prepare()

    def prepare(self) -> None:
        raise NotImplementedError

    def errors(self, folds: Sequence[Holdout]) -> Array:
        raise NotImplementedError

    def scaling(self, squares: Array) -> tuple[Array, Array, Array]:
        """The folds' factors for inputs and targets, and scaled diag(X'X), from their sums of squares."""
        whole = self.table.squares
        squares = squares * (squares > ROUNDING * whole)  # a column may vary only in the rows held out
        factors = self.factors * (np.sqrt(divide(whole, squares)) if self.scale else squares > 0)
        x_factors, y_factors = np.hsplit(factors, [self.table.width])
        return x_factors, y_factors, squares[:, : self.table.width] * x_factors**2

    def follow(
        self, cross: Array, gram: Callable, squares: Array, y_factors: Array, residuals: Array, owners: Array
    ) -> Array:
        """Run the recursion. `residuals` (checked rows, m) shrink with each component of their fold."""
        errors = np.tile(np.sum(residuals**2, axis=0), (self.count, 1))
        for index, component in enumerate(components(cross, gram, squares, self.count, self.direction)):
            residuals -= self.scores[:, None] * divide(component.y_loadings, y_factors)[owners]
            errors[index:] = np.sum(residuals**2, axis=0)
        return errors


class _LongSearch(_Search):
    """A fold's X'X is the whole table's, less that of the rows it leaves out."""

    def prepare(self) -> None:
        self.whole = self.table.rows.T @ self.inputs

    def errors(self, folds: Sequence[Holdout]) -> Array:
        held, signs = self._left_out(folds)
        width = self.table.width
        held_x, held_y = held[:, :, :width], held[:, :, width:]
        x_factors, y_factors, squares = self.scaling(self.table.squares + signs @ held**2)
        cross = (
            (self.whole[width:] + (held_y.mT * signs) @ held_x) * x_factors[:, None] * y_factors[:, :, None]
        )
        checked = np.nonzero(np.arange(len(signs)) < [[len(fold.checked)] for fold in folds])

        def gram(vectors: Array) -> Array:
            vectors = vectors * x_factors
            scores = (held_x @ vectors[:, :, None])[:, :, 0]
            self.scores = scores[checked]
            return (vectors @ self.whole[:width] + ((scores * signs)[:, None] @ held_x)[:, 0]) * x_factors

        return self.follow(cross, gram, squares, y_factors, held_y[checked], checked[0])

    def _left_out(self, folds: Sequence[Holdout]) -> tuple[Array, Array]:
        """Rows V (f, h + 1, k + m) and signs s: a fold's sums of products are the table's plus V' diag(s) V.

        V is the rows left out less the training mean, padded with zeros, and then that mean.
        """
        table, longest = self.table, _longest(folds)
        held = np.zeros((len(folds), longest + 1, table.rows.shape[1]))
        for block, fold in zip(held, folds, strict=True):
            removed = np.concatenate(fold)
            rows, ones = table.rows[removed], table.ones[removed]
            block[-1] = -(ones @ rows) / (table.count - ones @ ones)
            block[: len(rows)] = rows - ones[:, None] * block[-1]
        return held, np.append(-np.ones(longest), table.count)


class _WideSearch(_Search):
    """X'X would be larger than X, so all rows get scores, and each fold masks those it leaves out."""

    def prepare(self) -> None:
        self.squared = self.table.rows**2

    def errors(self, folds: Sequence[Holdout]) -> Array:
        masks = _Masks(folds, self.table.count)
        sums = masks.training @ self.table.rows
        x_factors, y_factors, squares = self.scaling(masks.training @ self.squared - sums**2 / masks.counts)
        targets, residuals = masks.split_targets(self.targets)
        cross = _product(targets, self.inputs) * x_factors[:, None] * y_factors[:, :, None]

        def gram(vectors: Array) -> Array:
            scores, self.scores = masks.split((vectors * x_factors) @ self.inputs.T)
            return scores @ self.inputs * x_factors

        return self.follow(cross, gram, squares, y_factors, residuals, masks.checked[0])


class _KernelSearch(_Search):
    """Without scaling every fold has the same XX', so the recursion can run on scores instead of weights."""

    def prepare(self) -> None:
        inputs = self.inputs * self.factors[: self.table.width]
        self.kernel = inputs @ inputs.T
        self.direction = self._scores_along

    def errors(self, folds: Sequence[Holdout]) -> Array:
        masks = _Masks(folds, self.table.count)
        targets, residuals = masks.split_targets(self.targets)

        def gram(vectors: Array) -> Array:
            scores, self.scores = masks.split(vectors)
            return scores

        return self.follow(targets, gram, masks.training, np.ones(1), residuals, masks.checked[0])

    def _scores_along(self, targets: Array) -> Array:
        target, scores = leading_mix(targets, _product(targets, self.kernel))
        real = np.vecdot(target, scores) > ROUNDING * (target**2 @ np.diag(self.kernel))
        return unit(scores) * real[:, None]


class _Masks:
    """Which rows each fold trains on, (f, n), and the (fold, row) pairs that are checked."""

    def __init__(self, folds: Sequence[Holdout], rows: int) -> None:
        self.training = np.ones((len(folds), rows))
        for mask, fold in zip(self.training, folds, strict=True):
            mask[np.concatenate(fold)] = 0
        self.counts = self.training.sum(axis=1, keepdims=True)
        owners = np.repeat(np.arange(len(folds)), [len(fold.checked) for fold in folds])
        self.checked = owners, np.concatenate([fold.checked for fold in folds])

    def split(self, values: Array) -> tuple[Array, Array]:
        """Values (f, n) less each fold's training mean: on its training rows, and on the checked rows."""
        centred = values - np.vecdot(values, self.training)[:, None] / self.counts
        return centred * self.training, centred[self.checked]

    def split_targets(self, targets: Array) -> tuple[Array, Array]:
        """`split` for every target: (f, m, n) and (checked rows, m)."""
        training, checked = zip(*map(self.split, targets.T), strict=True)
        return np.stack(training, axis=1), np.stack(checked, axis=1)


def _product(stack: Array, matrix: Array) -> Array:
    """stack (f, m, n) @ matrix as one matrix product, where NumPy would make f small ones."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)


def _longest(folds: Sequence[Holdout]) -> int:
    return max(len(fold.checked) + len(fold.unused) for fold in folds)
