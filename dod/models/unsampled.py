"""How unsure a curve is before the first sample of any run and after the last: a random walk."""

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Samples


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
