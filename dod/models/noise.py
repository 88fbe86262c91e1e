"""The noise within a run, and the stray samples that it does not explain.

Both come from comparing each sample with a low polynomial through its neighbours in the same run.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from dod.arrays import Array

NEIGHBOURS = 6
QUIET = 0.4  # the quantile of misses that measures noise: low, as sharp turns of the curve inflate the rest
STRAY = 6.0  # standard deviations
LEAST = 1e-3  # of the values' own standard deviation


@dataclass(frozen=True)
class Scatter:
    """A variance that may grow with the signal."""

    floor: float = 0.0
    relative: float = 0.0

    def __call__(self, values: Array) -> Array:
        return self.floor + self.relative * values**2

    def times(self, factor: float) -> "Scatter":
        return Scatter(self.floor * factor, self.relative * factor)

    @classmethod
    def fit(cls, levels: Array, variances: Array) -> "Scatter":
        """From the variances at a few ascending levels of the signal. It grows only if they clearly do.

        A sharp turn of the curve also inflates a variance, but only its own level's, and never lowers one.
        """
        clear = levels > max(2 * levels[0], 5 * variances[0] ** 0.5)
        growth = (variances[clear] - variances[0]) / levels[clear] ** 2
        if len(growth) < 2 or growth.min() <= 0 or variances[-1] <= 6 * variances[0]:
            return cls(float(np.median(variances)))
        relative = float(min(np.median(growth), 2 * growth.min()))
        return cls(float(max(variances[0] - relative * levels[0] ** 2, variances[0] / 4)), relative)


def by_level(values: Array, least: int = 30) -> list[Array]:
    """The indices of up to five equal groups, from the smallest values to the largest."""
    return np.array_split(np.argsort(np.abs(values), kind="stable"), int(np.clip(len(values) // least, 1, 5)))


class Misses(NamedTuple):
    """For each sample that has enough neighbours:"""

    sample: Array
    miss: Array  # from the neighbours' polynomial, scaled to the variance of the noise
    expected: Array
    roughness: Array  # of the neighbours among themselves; infinite where they are too few to tell


def within_runs(run: Array, time: Array, value: Array) -> tuple[Scatter, Array]:
    """The noise, and (N,) which samples are strays. `run` ascends, and `time` ascends within a run."""
    size = float(value.std() or np.abs(value).max() or 1.0)
    misses, stray = _misses(run, time, value), np.zeros(len(value), dtype=bool)
    if len(misses.sample) < 4:
        return Scatter((0.03 * size) ** 2), stray
    groups = by_level(misses.expected)
    levels = np.array([np.median(np.abs(misses.expected[group])) for group in groups])
    quiet = np.array([np.quantile(np.abs(misses.miss[group]), QUIET) for group in groups])
    found = Scatter.fit(levels, (quiet / ndtri((1 + QUIET) / 2)) ** 2)
    found = _checked_between_runs(found, _table(run, time, value))
    # Rounded or clipped readings can look free of noise.
    least = LEAST * (max(levels[0], 1e-9 * size) if found.relative and found.floor else size)
    noise = Scatter(max(found.floor, least**2), found.relative)
    stray[_strays(misses, noise, run, time, value)] = True
    return noise, stray


def _table(run: Array, time: Array, value: Array) -> Array:
    """(runs, times) of some of the runs that were sampled at the same times."""
    counts = np.bincount(run)
    usual = np.bincount(counts).argmax()
    times, values = (column[counts[run] == usual].reshape(-1, usual) for column in (time, value))
    return values[(times == np.median(times, axis=0)).all(axis=1)][:100, :: 1 + usual // 50]


def _checked_between_runs(noise: Scatter, table: Array) -> Scatter:
    """With few samples a curve's turns pass for noise. But runs share their turns, and not their noise."""
    if len(table) < 6 or not noise.floor:
        return noise
    table = table[:, np.ptp(table, axis=0) > 0]  # a start that was typed in says nothing of the assay
    loud = noise(table).mean(axis=0) > 4 * noise.floor
    noise = Scatter(noise.floor, noise.relative * _real_share(noise, table[:, loud]))
    return noise.times(_real_share(noise, table))


def _real_share(noise: Scatter, table: Array) -> float:
    """The table's weakest singular values, as a generous share of those that this noise alone would give."""
    rank = min(len(table) - 1, table.shape[1])
    if rank < 2:
        return 1.0
    pure = np.sqrt(noise(table)) * np.random.default_rng(0).standard_normal((8, *table.shape))
    tables = np.concatenate([table[None], pure]) / np.sqrt(noise(table).mean(axis=0))
    singular = np.linalg.svd(tables - tables.mean(axis=1, keepdims=True), compute_uv=False)
    weakest = np.sum(singular[:, rank - max(rank // 3, 1) : rank] ** 2, axis=1)
    return float(np.clip(1.5 * weakest[0] / weakest[1:].mean(), 1e-12, 1))


def _misses(run: Array, time: Array, value: Array) -> Misses:
    counts = np.bincount(run)
    first, count = (np.cumsum(counts) - counts)[run], counts[run]
    width = np.minimum(count - 1, NEIGHBOURS)
    parts = [Misses(np.empty(0, int), *np.empty((3, 0)))]
    for neighbours in np.unique(width[width >= 2]):
        index = np.flatnonzero(width == neighbours)
        start = np.clip(index - neighbours // 2, first[index], first[index] + count[index] - neighbours - 1)
        others = start[:, None] + np.arange(neighbours)
        others += others >= index[:, None]
        offset = time[others] - time[index, None]
        offset = offset / np.maximum(np.abs(offset).max(axis=1, keepdims=True), 1e-300)
        terms = min(4, max(neighbours - 1, 2))
        design = np.polynomial.polynomial.polyvander(offset, terms - 1)
        across = design.transpose(0, 2, 1)
        solver = np.linalg.solve(across @ design + 1e-11 * np.eye(terms), across)
        coefficients = solver @ value[others][..., None]
        left = np.sum((value[others] - (design @ coefficients)[..., 0]) ** 2, axis=1)
        roughness = (
            np.sqrt(left / (neighbours - terms)) if neighbours > terms else np.full(len(index), np.inf)
        )
        expected = coefficients[:, 0, 0]
        miss = (value[index] - expected) / np.sqrt(1 + np.sum(solver[:, 0] ** 2, axis=1))
        parts.append(Misses(index, miss, expected, roughness))
    return Misses(*map(np.concatenate, zip(*parts, strict=True)))


def _strays(misses: Misses, noise: Scatter, run: Array, time: Array, value: Array) -> list[int]:
    """Far off a smooth stretch of its own run, and unlike the other runs: a peak that they share is real."""
    excess = np.abs(misses.miss) / np.sqrt(noise(misses.expected))
    suspects = np.flatnonzero((excess > STRAY) & (np.abs(misses.miss) > STRAY * misses.roughness))
    odd = np.flatnonzero(excess > STRAY / 2)
    odd_time, odd_run = time[misses.sample[odd]], run[misses.sample[odd]]
    starts, strays = np.flatnonzero(np.diff(run, prepend=-1)), []
    for suspect in suspects:
        index = misses.sample[suspect]
        near = np.flatnonzero(run[max(index - 2, 0) : index + 3] == run[index]) + max(index - 2, 0)
        if abs(value[index] - misses.expected[suspect]) < np.ptp(value[near[near != index]]) * (
            len(near) < 5
        ):
            continue  # near an end, a curve that moves this fast may well turn between two samples
        if index in starts:
            # A fast reaction leaves its first sample behind too, but then the runs start alike.
            usual = np.median(value[starts])
            if len(starts) < 4 or abs(value[index] - usual) <= STRAY * np.median(
                np.abs(value[starts] - usual)
            ):
                continue
            if abs(value[index] - usual) <= abs(misses.expected[suspect] - usual):
                continue
        gap = np.abs(time[index] - time[index + 1 if index in starts else index - 1])
        alike = (np.abs(odd_time - time[index]) <= gap / 2) & (misses.miss[odd] / misses.miss[suspect] > 0.25)
        if len(np.unique(odd_run[alike])) <= max(1, len(starts) / 6):
            strays.append(int(index))
    return strays
