"""The one cross-validation: shuffled, by whole groups, or in time order."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError

Fold = tuple[Array, Array]  # the rows to fit on and the rows to check on; scikit-learn takes a list as `cv`


def make_folds(
    rows: int, count: int = 5, *, groups: Any = None, ordered: bool = False, seed: int = 0
) -> list[Fold]:
    """Up to `count` folds; fewer when there are fewer rows or groups, and none when there is only one.

    Rows with the same label in `groups` stay together. With `ordered`, rows (or groups, by first appearance)
    are in time order: a fold is fitted only on what came before it, so the first third is never checked.
    """
    if count < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {count}.")
    unit = np.arange(rows) if groups is None else number_groups(groups)
    if len(unit) != rows:
        raise InputError(f"There are {len(unit)} group labels for {rows} rows. Give one label a row.")
    units = int(unit.max(initial=-1)) + 1
    if units < 2:
        return []
    checked = np.arange(-(-units // 3), units) if ordered else np.random.default_rng(seed).permutation(units)
    folds = []
    for block in np.array_split(checked, min(count, len(checked))):
        inside = np.bincount(block, minlength=units).astype(bool)[unit]
        folds.append((np.flatnonzero(unit < block[0] if ordered else ~inside), np.flatnonzero(inside)))
    return folds


def number_groups(groups: Any) -> Array:
    """Each row's group as 0, 1, 2... in order of first appearance."""
    _, first, group = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[group]


def folds_from(cv: Any, x: Array, y: Any = None, groups: Any = None) -> list[Fold]:
    """The folds meant by an estimator's `cv`: a count, a scikit-learn splitter, or the folds themselves."""
    if isinstance(cv, Integral):
        return make_folds(np.shape(x)[0], int(cv), groups=groups)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f"cv must be a number of folds, a splitter or a list of folds, not {cv!r}.")
    pairs = cv.split(x, y, groups) if hasattr(cv, "split") else cv
    return [(np.asarray(fit), np.asarray(check)) for fit, check in pairs]


def thin(rows: Array, limit: int) -> Array:
    """At most `limit` of `rows`, in order: one from each of `limit` equal stretches.

    Taking every k-th row instead could fall in step with a table that cycles through its settings.
    """
    if len(rows) <= limit:
        return rows
    edges = np.arange(limit + 1) * len(rows) // limit
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def held_out(predict: Callable[[Array, Array], Array], folds: list[Fold], rows: int) -> Array:
    """(rows, ...): `predict(fit rows, check rows)` of every fold, and NaN for rows that no fold checks."""
    parts = [np.asarray(predict(fit, check)) for fit, check in folds]
    values = np.full((rows, *(parts[0].shape[1:] if parts else ())), np.nan)
    for (_, check), part in zip(folds, parts, strict=True):
        values[check] = part
    return values
