"""PLS for inputs that come in blocks, such as raw materials, process tags and spectra."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.pls.linear import PLS, LinearScores, Variant
from dod.pls.press import press
from dod.pls.table import FoldedTable, Holdout
from dod.scaling import divide

Blocks = Mapping[str, Sequence[int | str]] | Sequence[Sequence[int | str]] | Sequence[int] | None


class BlockScores(LinearScores):
    """`blocks` lists each block's columns by position or name, in a list or a dict, or gives the sizes of
    consecutive blocks. None makes one block. `block_importances_` sum to 1, in the order of `block_names_`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        blocks: Blocks = None,
        scale: bool = True,
        max_components: int = 20,
        cv: Any = None,
    ) -> None:
        super().__init__(n_components, scale=scale, max_components=max_components, cv=cv)
        self.blocks = blocks

    def _membership(self) -> Array:
        """Whether each column is in each block, (blocks, k)."""
        width = self.n_features_in_
        given: Any = [width] if self.blocks is None else self.blocks
        named = (
            dict(given) if isinstance(given, Mapping) else {f"block {i}": b for i, b in enumerate(given, 1)}
        )
        blocks = list(named.values())
        if all(np.isscalar(block) for block in blocks):
            blocks = [range(end - size, end) for size, end in zip(blocks, np.cumsum(blocks), strict=True)]
        positions = {name: index for index, name in enumerate(getattr(self, "feature_names_in_", []))}
        blocks = [[positions.get(column, column) for column in block] for block in blocks]
        listed = [column for block in blocks for column in block]
        if len(listed) != width or set(listed) != set(range(width)) or not all(blocks):
            raise InputError(f"blocks must hold each of the {width} columns once, and none may be empty.")
        self.block_names_ = list(named)
        return np.array([np.isin(np.arange(width), block) for block in blocks])


class MultiblockPLS(BlockScores):
    """Multiblock PLS with deflation by the super scores (Westerhuis, Kourti and MacGregor, 1998).

    Each block is divided by the root of its width, so that a wide block cannot drown a narrow one.
    `super_weights_` (blocks, components) is each block's weight in each component.
    """

    def block_scores(self, X: Array) -> Array:
        """Each block's own scores, (blocks, rows, components). Super weights mix them into the scores."""
        inputs = self._inputs(X)
        scaled, scores = (inputs - self.x_mean_) * self.x_factors_, self._scores(inputs)
        weights = self.membership_[:, :, None] * self.x_weights_
        return divide(
            scaled @ weights - scores @ np.triu(self.x_loadings_.T @ weights, 1), self.super_weights_[:, None]
        )

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        self.membership_ = self._membership()
        emphasis = self.membership_.sum(axis=1) ** -0.5 @ self.membership_
        self._fit_best([inputs], lambda columns: Variant(columns, self.scale, emphasis), targets, folds)
        self.super_weights_ = np.sqrt(self.membership_ @ self.x_weights_**2)
        self.block_importances_ = self.membership_ @ self.vip_**2 / len(self.vip_)


class HierarchicalPLS(BlockScores):
    """A PLS model of each block, and one of all their scores on top (Wold, Kettaneh and Tjessem, 1996).

    Each block keeps the number of components with its own smallest PRESS, `block_components_`.
    Weights and loadings are the top model's, with one row for each block score.
    """

    _default_folds = 5
    _leave_one_out_up_to = 0

    def _searches(self) -> bool:
        return True

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        self.membership_ = self._membership()
        splits = [(fold.training(len(inputs)), fold.checked) for fold in folds]
        search = PLS(scale=self.scale, max_components=self.max_components, cv=splits or None)
        counts = [search.fit(inputs[:, block], targets).n_components_ for block in self.membership_]
        self.block_components_ = np.maximum(counts, 1)
        count = min(self._most_components, self.block_components_.sum())
        if folds:  # block scores have seen the targets, so each fold makes its own
            errors = np.sum([self._held_out_errors(inputs, targets, fold, count) for fold in folds], axis=0)
            count = min(count, self._choose([errors], targets, folds)[1])
        self.projection_ = self._projection(inputs, targets)
        columns = self._columns(inputs)
        self._keep(FoldedTable(columns, targets), Variant(columns, self.scale), count)
        owners = np.repeat(np.arange(len(counts)), self.block_components_)
        self.block_importances_ = np.bincount(owners, self.vip_**2) / len(owners)

    def _columns(self, inputs: Array) -> Array:
        return inputs @ self.projection_

    def _projection(self, inputs: Array, targets: Array) -> Array:
        """From the inputs to all the block scores, (k, scores)."""
        projection = np.zeros((inputs.shape[1], self.block_components_.sum()))
        starts = np.cumsum(self.block_components_) - self.block_components_
        for block, start, count in zip(self.membership_, starts, self.block_components_, strict=True):
            table = FoldedTable(inputs[:, block], targets)
            factors = table.factors(self.scale)
            for index, component in enumerate(table.fit(count, factors), start):
                projection[block, index] = component.rotations[0] * factors[: table.width]
        return projection

    def _held_out_errors(self, inputs: Array, targets: Array, fold: Holdout, count: int) -> Array:
        train = fold.training(len(inputs))
        scores = inputs @ self._projection(inputs[train], targets[train])
        return press(FoldedTable(scores, targets, [fold]), count, self.scale)
