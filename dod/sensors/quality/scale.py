"""The scale on which a quality is modelled, and the bands that come back from it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dod.arrays import Array
from dod.sensors.quality.choice import cross_validate
from dod.sensors.quality.regression import Candidate, Samples


class Band(NamedTuple):
    value: Array
    lower: Array
    upper: Array


@dataclass
class Scale:
    """Plain or logarithmic."""

    log: bool
    range: Array  # the smallest and the largest training value
    freedom: int  # of Student's t: errors go together within a batch, so batches are what count

    @classmethod
    def learn(cls, samples: Samples, probes: list[Candidate]) -> "Scale":
        """Logarithms if the values span a wide range and the best probe does better that way."""
        values = samples.values
        independent = min(len(values), 30) if samples.continuous else len(set(samples.batches))
        scale = cls(False, np.array([values.min(), values.max()]), max(independent - 1, 1))
        if 0 < 2 * values.min() < values.max() and len(values) > 6 and samples.folds():
            logs = np.log(values)
            plain, logged = (cross_validate(probes, replace(samples, values=each)) for each in (values, logs))
            if len(values) > independent:
                error = _least_square(logged - logs) * np.exp(2 * logs.mean())  # as the likelihood weighs it
            else:  # with one value a batch, a few small values would decide the likelihood
                error = _least_square(np.exp(np.minimum(logged, logs.max() + 2)) - values)
            scale.log = bool(error < _least_square(plain - values))
        return scale

    def forward(self, values: Array) -> Array:
        return np.log(np.maximum(values, self.range[0] / 10)) if self.log else values

    def is_far(self, values: Array) -> bool:
        """Whether any lies further outside the training range than that range is wide."""
        return bool(np.any(np.abs(values - self.range.mean()) > 1.5 * np.ptp(self.range)))

    def band(self, centre: Array, sd: Array | float, level: float = 0.95) -> Band:
        half = sd * stdtrit(self.freedom, (1 + level) / 2)
        ends = np.array([centre, centre - half, centre + half])
        if not self.log:
            return Band(*ends)
        # Far above the training range the exponential continues as its tangent, so it cannot overflow.
        top = np.log(10 * self.range[1])
        return Band(*(np.exp(np.minimum(ends, top)) * (1 + np.maximum(ends - top, 0))))


def _least_square(errors: Array) -> float:
    return float(np.nanmean(errors**2, axis=1).min())


class HeldOut(NamedTuple):
    """What a model made of values that it was not fitted to."""

    samples: Samples  # in the quality's own unit
    band: Band
    sensors_only: Array
