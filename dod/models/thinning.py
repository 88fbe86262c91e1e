"""Fewer samples that say nearly the same, for fits whose cost grows fast."""

from dataclasses import replace

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Samples

GOLDEN = (5**0.5 - 1) / 2


def evenly(count: int, most: int) -> Array:
    """At most `most` of the indices below `count`, the first and the last among them."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def some_curves(samples: Samples, curves: Array) -> Samples:
    """`curves` ascends."""
    kept = np.isin(samples.curve, curves)
    curve = np.searchsorted(curves, samples.curve[kept])
    return Samples(
        samples.x[curves], curve, samples.time[kept], samples.value[kept], samples.variance[kept], samples.end
    )


def condense(samples: Samples, budget: int) -> Samples:
    """About `budget` samples. Each stands for a bin of neighbours, as their parabola at the middle one.

    A plain average would cut the curve's corners. Curves stagger their bins, so that together they still see
    every time, and each keeps its two ends.
    """
    if len(samples.value) <= budget:
        return samples
    counts = np.bincount(samples.curve)
    allowed = np.arange(3, min(counts.max(), budget) + 1)
    most = allowed[np.minimum(counts, allowed[:, None]).sum(axis=1) < budget].max(initial=3)
    rank = np.arange(len(samples.value)) - (np.cumsum(counts) - counts)[samples.curve]
    count = counts[samples.curve]
    inner = np.floor((rank - 1) * (most - 2) / np.maximum(count - 2, 1) + samples.curve * GOLDEN % 1 - 0.5)
    bins = np.select(
        [count <= most, rank == 0, rank == count - 1], [rank, -1, most], np.clip(inner, 0, most - 3)
    )
    starts = np.flatnonzero(np.r_[True, (np.diff(bins) != 0) | (np.diff(samples.curve) != 0)])
    sizes = np.diff(np.r_[starts, len(bins)])
    middle = starts + (sizes - samples.curve[starts] % 2) // 2
    value, variance = _parabolas(samples, starts, sizes, middle)
    return replace(
        samples, curve=samples.curve[middle], time=samples.time[middle], value=value, variance=variance
    )


def _parabolas(samples: Samples, starts: Array, sizes: Array, middle: Array) -> tuple[Array, Array]:
    width = np.maximum(samples.time[starts + sizes - 1] - samples.time[starts], 1e-12 * samples.end)
    offset = (samples.time - np.repeat(samples.time[middle], sizes)) / np.repeat(width, sizes)
    powers = offset[:, None] ** np.arange(5)
    normal = np.add.reduceat(powers, starts)[:, np.add.outer(range(3), range(3))] + np.diag([0, 1e-9, 1e-9])
    share = np.einsum("ij,ij->i", np.repeat(np.linalg.inv(normal)[:, 0], sizes, axis=0), powers[:, :3])
    return np.add.reduceat(share * samples.value, starts), np.add.reduceat(
        share**2 * samples.variance, starts
    )
