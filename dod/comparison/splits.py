"""Setting rows aside to test on."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dod.arrays import Array
from dod.comparison.settings import Split
from dod.designs.folds import number_groups
from dod.designs.kennard_stone import kennard_stone
from dod.errors import InputError
from dod.estimators import finite_table
from dod.scaling import standardised


def split_rows(
    X: ArrayLike, method: Split = "kennard-stone", test_share: float = 0.25, groups: Any = None, seed: int = 0
) -> tuple[Array, Array]:
    """Training and test rows, each ascending. Rows with the same label in `groups` stay together.

    "kennard-stone" trains on the rows (or groups) that cover the standardised inputs best, "time" tests on
    the last ones, and "group" and "random" draw them.
    """
    x = finite_table(X)
    unit = np.arange(len(x)) if groups is None else number_groups(groups)
    sizes = np.bincount(unit)
    if not 0 < test_share < 1 or len(sizes) < 2:
        raise InputError("A split needs two or more rows or groups, and a test share between 0 and 1.")
    order = _order(x, unit, method, seed)
    reached = np.cumsum(sizes[order])[:-1]
    count = 1 + np.abs(reached - (1 - test_share) * len(x)).argmin()
    training = np.isin(unit, order[:count])
    return np.flatnonzero(training), np.flatnonzero(~training)


def _order(x: Array, unit: Array, method: Split, seed: int) -> Array:
    """The groups, in the order in which they join the training rows."""
    sizes = np.bincount(unit)
    match method:
        case "time":
            return np.arange(len(sizes))
        case "group" | "random":
            return np.random.default_rng(seed).permutation(len(sizes))
        case "kennard-stone":
            centres = np.column_stack([np.bincount(unit, column) / sizes for column in standardised(x).T])
            return kennard_stone(centres, len(centres))
    raise InputError(f"There is no split called {method!r}. Choose kennard-stone, group, time or random.")
