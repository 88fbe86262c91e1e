"""Scales that a response may be modelled on. Each is odd and smooth, so noise may take a value below 0."""

from dataclasses import dataclass, replace

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Candidate, Samples


@dataclass(frozen=True)
class Transform:
    name: str = "none"  # or "sqrt" or "log"
    knee: float = 1.0  # values smaller than this are left almost as they are
    ceiling: float = 1.0  # no prediction is taken back to a larger size

    def forward(self, values: Array) -> Array:
        if self.name == "log":
            return np.arcsinh(values / self.knee)
        if self.name == "sqrt":
            return np.sign(values) * (np.sqrt(np.abs(values) / self.knee + 1) - 1)
        return values

    def back(self, transformed: Array) -> Array:
        if self.name == "none":
            return transformed
        limit = self.forward(np.array(self.ceiling))
        held = np.clip(transformed, -limit, limit)
        return self.knee * (np.sinh(held) if self.name == "log" else held * (np.abs(held) + 2))

    def stretch(self, values: Array) -> Array:
        """The slope of `back`, at values on the response's own scale."""
        if self.name == "log":
            return np.hypot(values, self.knee)
        if self.name == "sqrt":
            return 2 * np.sqrt((np.abs(values) + self.knee) * self.knee)
        return np.ones_like(values)

    def samples(self, samples: Samples) -> Samples:
        variance = samples.variance / self.stretch(samples.value) ** 2
        return replace(samples, value=self.forward(samples.value), variance=variance)


def stretched(covariance: Array, stretch: Array) -> Array:
    """A variance (n, m), or a covariance (n, m, m) or (n, m, n, m), of values times `stretch` (n, m)."""
    if covariance.ndim == 2:
        return covariance * stretch**2
    if covariance.ndim == 3:
        return covariance * stretch[:, :, None] * stretch[:, None]
    return covariance * stretch[:, :, None, None] * stretch


@dataclass(frozen=True)
class Transformed:
    """A `Candidate` that was fitted on another scale, taken back to first order."""

    inner: Candidate
    transform: Transform

    @property
    def held_out(self) -> tuple[Array, Array]:
        mean, variance = self.inner.held_out
        mean = self.transform.back(mean)
        return mean, variance * self.transform.stretch(mean) ** 2

    def mean(self, x: Array, times: Array) -> Array:
        return self.transform.back(self.inner.mean(x, times))

    def variance(self, x: Array, times: Array) -> Array:
        return stretched(self.inner.variance(x, times), self._stretch(x, times))

    def curve_covariance(self, x: Array, times: Array) -> Array:
        return stretched(self.inner.curve_covariance(x, times), self._stretch(x, times))

    def covariance(self, x: Array, times: Array) -> Array:
        return stretched(self.inner.covariance(x, times), self._stretch(x, times))

    def _stretch(self, x: Array, times: Array) -> Array:
        return self.transform.stretch(self.mean(x, times))
