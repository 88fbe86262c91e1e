"""Regression trees, for tables with steps and thresholds that no smooth surface follows."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from dod.arrays import Array
from dod.surrogates.base import (
    Surrogate,
    climb,
    given_or,
    require_choice,
    require_count,
    tuning_folds,
)

_GROWERS = {"best": RandomForestRegressor, "random": ExtraTreesRegressor}
_MAX_LEAVES = 2000  # a tree, which bounds the size of a saved model


class Forest(Surrogate):
    """The mean of `trees` trees with at least `leaf` rows in a leaf.

    `cuts` is "best" (a random forest) or "random" (extremely randomised trees, which are smoother).
    A setting left as None is chosen by cross-validation over `cv`, and kept as `cuts_` or `leaf_`.
    """

    def __init__(
        self,
        trees: int = 120,
        cuts: str | None = None,
        leaf: int | None = None,
        cv: Any = 3,
        random_state: Any = 0,
    ) -> None:
        self.trees = trees
        self.cuts = cuts
        self.leaf = leaf
        self.cv = cv
        self.random_state = random_state

    def _fit(self, x: Array, y: Array) -> None:
        require_choice("kind of cuts", self.cuts, _GROWERS)
        require_count(self, 1, 1e6, "trees", "leaf")
        folds = tuning_folds(self.cv, x, limit=1000)

        def error(cuts: str, leaf: int) -> float:
            small = self._grower(1 + self.trees // 8, cuts, leaf)
            return sum(np.sum((small.fit(x[a], y[a]).predict(x[b]) - y[b]) ** 2) for a, b in folds)

        best = climb(
            error, {"cuts": given_or(self.cuts, _GROWERS), "leaf": given_or(self.leaf, [15, 6, 2, 1])}
        )
        self.cuts_, self.leaf_ = best["cuts"], best["leaf"]
        self._keep([tree.tree_ for tree in self._grower(self.trees, **best).fit(x, y).estimators_])

    def _keep(self, trees: list[Any]) -> None:
        """All nodes as plain arrays, end to end. A leaf's input is negative."""
        self.roots_ = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        self.children_ = np.vstack([own + root for own, root in zip(children, self.roots_, strict=True)])
        self.inputs_ = np.concatenate([tree.feature for tree in trees])
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees])
        self.values_ = np.concatenate([tree.value.ravel() for tree in trees])

    def _predict(self, x: Array) -> Array:
        x = x.astype(np.float32)  # as the trees saw it
        nodes = np.tile(self.roots_, (len(x), 1))
        for _ in range(_MAX_LEAVES):
            rows, trees = np.nonzero(self.inputs_[nodes] >= 0)
            if not len(rows):
                break
            at = nodes[rows, trees]
            above = x[rows, self.inputs_[at]] > self.thresholds_[at]
            nodes[rows, trees] = self.children_[at, above.astype(int)]
        return self.values_[nodes].mean(axis=1)

    def _grower(self, trees: int, cuts: str, leaf: int) -> Any:
        return _GROWERS[cuts](
            trees,
            min_samples_leaf=leaf,
            max_leaf_nodes=_MAX_LEAVES,
            max_features=1.0 if self.n_features_in_ <= 30 else 0.3,
            random_state=self.random_state,
        )
