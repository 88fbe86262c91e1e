"""The samples of many curves, each at its own times."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError


@dataclass(frozen=True)
class Observations:
    curve: Array  # (N,) which of the n curves each sample belongs to; ascending, every curve present
    time: Array  # (N,) ascending within a curve
    value: Array  # (N,)
    variance: Array | None = None  # (N,) of the noise, if known

    @classmethod
    def of(cls, times: Any, values: Any) -> "Observations":
        """`values` has a row for each curve, with NaN for gaps. `times` has one for all, or one each."""
        if not len(values) or not len(times) or np.ndim(values[0]) != 1:
            raise InputError("There are no curves. Give the values as one row for each curve.")
        rows = times if np.ndim(times[0]) else [np.asarray(times, float)] * len(values)
        counts = [len(row) for row in values]
        if counts != [len(row) for row in rows]:
            raise InputError("The times and values differ in length. Give one time for each value.")
        curve = np.repeat(np.arange(len(counts)), counts)
        time, value = np.concatenate(rows).astype(float), np.concatenate(values).astype(float)
        if not np.isfinite(time).all() or np.isinf(value).any():
            raise InputError("Times and values must be finite. Mark a missing value with NaN.")
        kept = np.flatnonzero(~np.isnan(value))
        if ((np.diff(time) < 0) & (np.diff(curve) == 0)).any():
            kept = kept[np.lexsort((time[kept], curve[kept]))]
        if empty := np.flatnonzero(np.bincount(curve[kept], minlength=len(counts)) == 0).tolist():
            raise InputError(f"Curve {empty[0]} has no values. Leave it out.")
        return cls(curve[kept], time[kept], value[kept])

    @cached_property
    def counts(self) -> Array:
        """(n,) samples of each curve."""
        return np.bincount(self.curve)

    @cached_property
    def share_times(self) -> bool:
        if np.ptp(self.counts):
            return False
        grid = self.time.reshape(len(self.counts), -1)
        return bool((grid == grid[0]).all())
