"""From runs to what a model learns from: strays dropped, blocks levelled and replicates pooled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Samples
from dod.models.clock import fit_clock
from dod.models.noise import Scatter, by_level, within_runs
from dod.models.thinning import condense
from dod.models.transforms import Transform
from dod.records.run import Run
from dod.records.status import Stray
from dod.spec import Region

SAME_CONDITIONS = 1e-6  # of a factor's range
SAME_TIME = 1e-3  # of the batch's length
MOST_SAMPLES, LEAST_EACH, MOST_EACH = 8000, 24, 128  # in all, and for each curve
# Values that span this ratio, with noise under this share, are judged as logarithms.
WIDE, RESOLVED = 1e5, 0.2


class Readings(NamedTuple):
    """One response as it was measured, in r runs."""

    ids: list[str]  # (r,)
    x: Array  # (r, d)
    block: Array  # (r,) numbered from 0
    run: Array  # (N,) ascending
    time: Array  # (N,)
    value: Array  # (N,)

    @classmethod
    def of(cls, runs: Sequence[Run], x: Array, response: str, until: float) -> "Readings | None":
        whole = (run.curve(response) for run in runs)
        curves = [(times[times <= until], values[times <= until]) for times, values in whole]
        have = [i for i, (times, _) in enumerate(curves) if len(times)]
        if not have:
            return None
        time, value = (np.concatenate([curves[i][part] for i in have]) for part in (0, 1))
        run = np.repeat(np.arange(len(have)), [len(curves[i][0]) for i in have])
        block = np.unique([runs[i].block or "" for i in have], return_inverse=True)[1]
        return cls([runs[i].id for i in have], x[have], block, run, time, value)


@dataclass(frozen=True)
class Prepared:
    """Everything here is on the scale of `link`."""

    link: Transform
    samples: Samples
    noise: Scatter  # within a run
    variation: Scatter  # between replicate runs, blocks' shifts included; nothing is known of it without them
    left_in: float  # the variance that variation leaves in a pooled curve, on average
    replicates: float  # runs in a pooled curve, as a harmonic mean
    strays: list[Stray]


def prepare(readings: Readings, region: Region, transform: str) -> Prepared:
    """`transform` is the study's setting; "auto" takes logarithms only of values that span many decades."""
    link = _link(readings, transform)
    value = link.forward(readings.value)
    noise, stray = within_runs(readings.run, readings.time, value)
    strays = [
        Stray(run=readings.ids[readings.run[i]], time=readings.time[i], value=readings.value[i])
        for i in np.flatnonzero(stray)
    ]
    run, time, value = readings.run[~stray], readings.time[~stray], value[~stray]
    runs = _fewer(Samples(readings.x, run, time, value, noise(value), max(region.end, time.max())))

    condition = _numbered(np.round(readings.x / SAME_CONDITIONS))
    blocks = int(readings.block.max()) + 1
    shift = np.zeros_like(runs.value)
    if 1 < blocks <= len(readings.x) / 2:
        shift = _block_shifts(runs, condition, readings.block, region)
    levelled = replace(runs, value=runs.value - shift)
    variation = _variation(levelled, condition)
    replicates = float(1 / np.mean(1 / np.bincount(condition)))
    left_in = float(np.mean(variation(runs.value))) / replicates
    samples = _fewer(_pool(levelled, condition, variation))
    between = _scatter(levelled.value, shift**2)
    total = Scatter(variation.floor + between.floor, variation.relative + between.relative)
    return Prepared(link, samples, noise, total, left_in, replicates, strays)


def _link(readings: Readings, transform: str) -> Transform:
    run, time, values = readings.run, readings.time, readings.value
    sizes = np.abs(values)
    top = float(sizes.max() or 1.0)
    one_sign = np.all(values > 0) or np.all(values < 0)
    if transform == "auto":
        low, high = np.quantile(sizes, [0.1, 0.9])
        wide = one_sign and high > WIDE * low and within_runs(run, time, np.log(sizes))[0].floor < RESOLVED**2
        transform = "log" if wide else "none"
    if transform == "none":
        return Transform()
    knee = sizes.min() if one_sign else 3 * within_runs(run, time, values)[0].floor ** 0.5
    return Transform(transform, max(float(knee), 1e-30 * top), 1000 * top)


def _fewer(samples: Samples) -> Samples:
    curves = len(samples.x)
    return condense(samples, curves * int(np.clip(MOST_SAMPLES // curves, LEAST_EACH, MOST_EACH)))


def _numbered(rows: Array) -> Array:
    """Equal rows get equal numbers, from 0 in the order of their first appearance."""
    _, first, which = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[which.ravel()]


def _pool(runs: Samples, group: Array, variation: Scatter) -> Samples:
    """One curve for each group of runs, with the samples that they took at one time averaged."""
    sizes = np.bincount(group)
    if sizes.max() == 1:
        return runs
    curve = group[runs.curve]
    tick = np.where(sizes[curve] > 1, np.round(runs.time / runs.end / SAME_TIME), np.arange(len(curve)))
    order = np.lexsort((tick, curve))
    starts = np.flatnonzero(np.r_[True, (np.diff(curve[order]) != 0) | (np.diff(tick[order]) != 0)])
    count, curve = np.diff(np.r_[starts, len(order)]), curve[order][starts]
    time, value, variance = (
        np.add.reduceat(a[order], starts) / count for a in (runs.time, runs.value, runs.variance)
    )
    # Where only some of the replicates were sampled, the pooled curve jumps from one to another.
    jumps = variation(value) * np.maximum(1 / count - 1 / sizes[curve], 0)
    x = runs.x[np.unique(group, return_index=True)[1]]
    return Samples(x, curve, time, value, variance / count + jumps, runs.end)


def _variation(runs: Samples, condition: Array) -> Scatter:
    """From the variance between runs at the same conditions, less their noise."""
    levels, excess = [], []
    for repeated in np.flatnonzero(np.bincount(condition) > 1):
        curves = [runs.slices[i] for i in np.flatnonzero(condition == repeated)]
        longest = max(curves, key=lambda curve: curve.stop - curve.start)
        times = runs.time[longest]
        values = np.array([np.interp(times, runs.time[c], runs.value[c], np.nan, np.nan) for c in curves])
        shared = np.isfinite(values).sum(axis=0) > 1
        levels.append(np.nanmean(values[:, shared], axis=0))
        excess.append(np.nanvar(values[:, shared], axis=0, ddof=1) - runs.variance[longest][shared])
    return _scatter(np.concatenate(levels), np.concatenate(excess)) if any(map(len, levels)) else Scatter()


def _scatter(values: Array, squares: Array) -> Scatter:
    """The scatter that explains squared deviations at these values, with their total kept."""
    groups = by_level(values)
    levels = np.array([np.sqrt(np.mean(values[group] ** 2)) for group in groups])
    shape = Scatter.fit(levels, np.array([max(squares[group].mean(), 0) for group in groups]))
    return shape.times(max(squares.mean(), 0) / max(float(shape(values).mean()), 1e-300))


def _block_shifts(runs: Samples, condition: Array, block: Array, region: Region) -> Array:
    """(N,) from a clock model with a term for blocks, which needs no conditions repeated across them."""
    group = _numbered(np.column_stack([condition, block]))
    blocks = block[np.unique(group, return_index=True)[1]]
    model = fit_clock(_pool(runs, group, Scatter()), region, blocks=blocks)
    return model.block_shift(runs.x, block, runs.curve, runs.time)
