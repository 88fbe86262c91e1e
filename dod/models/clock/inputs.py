"""What the clock model may know of a sample. A profile enters only through its past."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dod.arrays import Array
from dod.spec.region import Region
from dod.surrogates.gaussian.kernels import KERNELS, Kernel

CELLS = 120  # profiles are integrated over this many equal cells of the batch
EPOCHS = np.linspace(0, 1, 4)  # the parts of the batch whose totals are told apart
MEMORIES = (0.03, 0.2)  # how soon the batch forgets, as shares of its length
SUMMARIES = len(EPOCHS) + len(MEMORIES) + 1


@dataclass(frozen=True)
class Inputs:
    """N samples on n curves. Features are centred on 0, and time is a share of the study's end.

    A row is a distinct place in the space of conditions: a curve or, under a profile, each sample of it.
    """

    curve: Array  # (N,) ascending
    time: Array  # (N,)
    settings: Array  # (n, s) the features of the factors that hold still
    path: Array  # (n, CELLS, profiles)
    row: Array  # (N,) ascending
    places: Array  # (rows, s + profiles * SUMMARIES)
    row_curve: Array  # (rows,)

    @property
    def kernel(self) -> Kernel:
        """Between places. The summaries of a profile leave things out, so a curve is rougher in them."""
        return KERNELS["matern32" if self.path.size else "gaussian"]

    @cached_property
    def row_starts(self) -> Array:
        """(rows,) the first sample of each row."""
        return np.flatnonzero(np.diff(self.row, prepend=-1))

    @property
    def same_curve(self) -> Array:
        """(rows, rows)"""
        return self.row_curve[:, None] == self.row_curve

    @classmethod
    def of(cls, region: Region, x: Array, curve: Array, times: Array) -> "Inputs":
        time = times / region.end
        settings = settings_of(region, x)
        # Each cell takes the value at its start, so no integral up to t reads the profile after t.
        path = region.profile_values(x, (np.arange(CELLS) + 1e-6) / CELLS * region.end) - 0.5
        if not region.profiles:
            return cls(curve, time, settings, path, curve, settings, np.arange(len(x)))
        places = np.hstack([settings[curve], _history(path, curve, time)])
        return cls(curve, time, settings, path, np.arange(len(curve)), places, curve)

    @classmethod
    def on_grid(cls, region: Region, x: Array, times: Array) -> "Inputs":
        """Every point at every time."""
        return cls.of(region, x, np.repeat(np.arange(len(x)), len(times)), np.tile(times, len(x)))


def settings_of(region: Region, x: Array) -> Array:
    return region.features(x)[:, still_features(region)] - 0.5


def still_features(region: Region) -> Array:
    """(f,) which of the region's features belong to factors that are not profiles."""
    return np.array([name not in region.profiles for name in region.feature_factors])


def integral(rate: Array, curve: Array, time: Array) -> Array:
    """(..., N): a rate (..., n, CELLS) integrated up to each sample. The last cell lasts beyond the end."""
    cell = np.clip((time * CELLS).astype(int), 0, CELLS - 1)
    before = np.concatenate([np.zeros_like(rate[..., :1]), np.cumsum(rate[..., :-1], axis=-1)], axis=-1)
    return (before[..., curve, cell] + rate[..., curve, cell] * (time * CELLS - cell)) / CELLS


def _history(path: Array, curve: Array, time: Array) -> Array:
    """(N, profiles * SUMMARIES): totals by epoch, fading averages, and the total square."""
    starts = np.arange(CELLS) / CELLS
    epochs = np.maximum(1 - np.abs(starts - EPOCHS[:, None]) / EPOCHS[1], 0)
    held = np.minimum(time, 1)
    columns = []
    for values in np.moveaxis(path, -1, 0):
        columns += [2 * integral(values * weight, curve, time) for weight in epochs]
        for memory in MEMORIES:
            faded = integral(values * np.exp(starts / memory), curve, held) * np.exp(-held / memory)
            columns.append(0.5 * faded / memory)
        columns.append(2 * integral(values**2 - 1 / 12, curve, time))
    return np.column_stack(columns)
