"""How unsure a curve is where no run was sampled: before and after all samples, and between them."""

from collections.abc import Callable

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Samples

NEAREST = 6  # samples that the polynomial joins


def magnitude(samples: Samples) -> float:
    """A variance on the scale of the response itself. A lone sample has only its size to go by."""
    spread = samples.value.var() if len(samples.value) > 1 else samples.value[0] ** 2
    return float(spread + samples.variance.min())


def drift(samples: Samples, times: Array) -> Array:
    """(m,): the walk's variance. It reaches `magnitude` as far from the samples as they span."""
    first, last = samples.time.min(), samples.time.max()
    return magnitude(samples) * np.abs(times - np.clip(times, first, last)) / (last - first or samples.end)


def drift_covariance(samples: Samples, times: Array) -> Array:
    """(m, m)"""
    variance, late = drift(samples, times), times > samples.time.max()
    return np.minimum.outer(variance, variance) * (late[:, None] == late)


def unresolved(samples: Samples, curve: Callable[[Array], Array], times: Array) -> Array:
    """(m,) a standard deviation, for what happens between the sampled times.

    Cross-validation cannot see that where all runs share their times. It shows only in how much `curve`
    differs from other ways of joining its sampled values: a polynomial, or else a straight line. On
    simulated curves the true error is about twice that.
    """
    sampled = np.unique(samples.time)
    count, inside = min(len(sampled), NEAREST), np.clip(times, sampled[0], sampled[-1])
    first = np.clip(np.searchsorted(sampled, inside) - count // 2, 0, len(sampled) - count)
    near = sampled[first[:, None] + np.arange(count)]
    same = np.eye(count, dtype=bool)
    ratios = (inside[:, None] - near)[:, None] / (near[:, :, None] - near[:, None] + same)
    polynomial = np.vecdot(ratios.prod(axis=2, where=~same), curve(near.ravel()).reshape(near.shape))
    line = np.interp(inside, np.unique(near), curve(np.unique(near)))
    return 2 * np.abs([polynomial, line] - curve(inside)).min(axis=0)
