"""The one predictive distribution of a response's curves, whichever model it came from."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from dod.arrays import Array
from dod.models.auto import Entrant
from dod.models.blend import Blend, weigh
from dod.models.candidate import Samples
from dod.models.readings import Prepared
from dod.models.transforms import stretched
from dod.models.validation import steadied, validate
from dod.records.status import Choice
from dod.spec import Spec
from dod.surrogates.gaussian.cholesky import Cholesky
from dod.surrogates.gaussian.kernels import KERNELS

VARIATION_SPAN = 0.6  # how long a run's departure from the true curve lasts, as a share of the batch


class Band(NamedTuple):
    value: Array
    sd: Array
    lower: Array
    upper: Array


class ResponseModel:
    """Candidates blended and calibrated by cross-validation. It answers in the response's own unit.

    Inside, it is Gaussian on the scale of `link`, which is the unit itself unless the study asks otherwise or
    the values span many decades. Errors and the spread are on that scale.
    """

    def __init__(self, prepared: Prepared, entrants: Sequence[Entrant], spec: Spec, name: str) -> None:
        samples, link, declared = prepared.samples, prepared.link, spec.responses[name]
        self.link, self.strays, self.replicates = link, prepared.strays, prepared.replicates
        self._low = -np.inf if declared.low is None else declared.low
        self._high = np.inf if declared.high is None else declared.high
        self._end, self.variation = samples.end, prepared.variation
        self.spread, self.varies = _spread(samples)

        names, candidates, optimism = zip(*entrants, strict=True)
        limits = link.forward(np.array([self._low, self._high]))
        means = np.clip([candidate.held_out[0] for candidate in candidates], *limits)
        weights = weigh(samples, means, np.array(optimism), prepared.left_in)
        self._blend = Blend(list(compress(candidates, weights)), weights[weights > 0])
        held_out = weights @ means
        found = validate(samples, held_out, self._blend.held_out[1])

        # Replicates show how much of a held-out curve's error is that run's own, and no fault of the model.
        model_share = max(1 - prepared.left_in / found.squared_error, 0.25)
        self._scale, self._mean_square_scale = (
            steadied(scale, len(samples.x), spec.region.size) ** 2 * model_share
            for scale in (found.band_scale, found.scale)
        )
        self.noise = prepared.noise.times(found.noise)
        self.error = float(np.sqrt(found.squared_error)) / self.spread
        self.held_out = link.back(held_out)
        value = link.back(samples.value)
        self.samples = replace(samples, value=value, variance=samples.variance * link.stretch(value) ** 2)
        # Each candidate's error is the blend's, plus how much more it misses the same noisy samples by.
        more = np.mean((means - samples.value) ** 2, axis=1) - np.mean((held_out - samples.value) ** 2)
        errors = np.sqrt(np.maximum(found.squared_error + more, found.squared_error / 4)) / self.spread
        self.choices = [
            Choice(model=n, weight=w, error=e) for n, w, e in zip(names, weights, errors, strict=True)
        ]

    @property
    def choice(self) -> str:
        """What was chosen and why, in words."""
        ranked = sorted(self.choices, key=lambda choice: -choice.weight)
        scale = "" if self.link.name == "none" else f", on the {self.link.name} scale"
        if len(ranked) == 1:
            return f"{ranked[0].model}{scale}"
        used = " + ".join(f"{choice.weight:.0%} {choice.model}" for choice in ranked if choice.weight)
        errors = ", ".join(
            f"{c.model} {c.error:.3g}" for c in sorted(ranked, key=lambda choice: choice.error)
        )
        return f"{used}{scale}: best at conditions left out in turn (curve error of each alone: {errors})"

    def mean(self, x: Array, times: Array) -> Array:
        return self.back(self._blend.mean(x, times))

    def variance(self, x: Array, times: Array) -> Array:
        return self._in_unit(self._scale * self._blend.variance(x, times), x, times)

    def curve_covariance(self, x: Array, times: Array) -> Array:
        return self._in_unit(self._scale * self._blend.curve_covariance(x, times), x, times)

    def covariance(self, x: Array, times: Array) -> Array:
        return self._in_unit(self._scale * self._blend.covariance(x, times), x, times)

    def noise_variance(self, x: Array, times: Array) -> Array:
        """(n, m) of one assay."""
        return self._in_unit(self.noise(self._blend.mean(x, times)), x, times)

    def run_covariance(self, x: Array, times: Array) -> Array:
        """(n, m, m): what a measured run adds to the true curve, by its own variation and by noise."""
        mean = self._blend.mean(x, times)
        return self._in_unit(
            self._variation(mean, times) + self.noise(mean)[:, None] * np.eye(len(times)), x, times
        )

    def band(self, x: Array, times: Array, level: float = 0.95, noise: bool = False) -> Band:
        """Of the true curve or, with `noise`, of a new measured run."""
        mean, variance = self._blend.mean(x, times), self._scale * self._blend.variance(x, times)
        if noise:
            variance = variance + self.variation(mean) + self.noise(mean)
        sd, value = np.sqrt(variance), self.back(mean)
        reach = ndtri((1 + level) / 2) * sd
        return Band(value, sd * self.link.stretch(value), self.back(mean - reach), self.back(mean + reach))

    def draws(self, x: Array, times: Array, count: int, seed: int = 0, noise: bool = False) -> Array:
        """(count, n, m) curves, from the same random numbers at every point. `noise` adds runs' variation."""
        mean, covariance = self._blend.mean(x, times), self._scale * self._blend.curve_covariance(x, times)
        if noise:
            covariance += self._variation(mean, times)
        jitter = 1e-7 * np.einsum("nii->n", covariance).clip(0) + 1e-10 * self.spread**2
        roots = np.linalg.cholesky(covariance + jitter[:, None, None] * np.eye(len(times)))
        return self.back(mean + np.moveaxis(roots @ _normals(count, len(times), seed).T, -1, 0))

    def joint_draws(self, x: Array, times: Array, count: int, seed: int = 0) -> Array:
        """(count, n, m) true curves, correlated between the points as well."""
        mean = self._blend.mean(x, times)
        covariance = self._scale * self._blend.covariance(x, times).reshape(mean.size, mean.size)
        covariance.flat[:: mean.size + 1] += 1e-7 * covariance.diagonal().max() + 1e-10 * self.spread**2
        departures = _normals(count, mean.size, seed) @ Cholesky.of(covariance).lower.T
        return self.back(mean + departures.reshape(count, *mean.shape))

    def squared_error(self, x: Array, times: Array) -> float:
        """The mean squared error to expect at these points."""
        return float(self._blend.variance(x, times).mean() * self._mean_square_scale)

    def squared_spread(self, x: Array, times: Array) -> float:
        """The variance between the predicted curves at these points, averaged over time."""
        return float(self._blend.mean(x, times).var(axis=0).mean())

    def back(self, linked: Array) -> Array:
        return np.clip(self.link.back(linked), self._low, self._high)

    def _in_unit(self, covariance: Array, x: Array, times: Array) -> Array:
        if self.link.name == "none":
            return covariance
        return stretched(covariance, self.link.stretch(self.mean(x, times)))

    def _variation(self, mean: Array, times: Array) -> Array:
        apart = np.subtract.outer(times, times) / (VARIATION_SPAN * self._end)
        return stretched(KERNELS["matern32"].value(apart**2)[None], np.sqrt(self.variation(mean)))


def _normals(count: int, size: int, seed: int) -> Array:
    """(count, size) in opposite pairs, so that negating a response negates its draws."""
    half = np.random.default_rng(seed).standard_normal(((count + 1) // 2, size))
    return np.vstack([half, -half])[:count]


def _spread(samples: Samples) -> tuple[float, bool]:
    """The root of the variance between curves at the sampled times, and whether there is any."""
    times = np.quantile(samples.time, np.linspace(0, 1, 20), method="nearest")
    curves = [np.interp(times, samples.time[c], samples.value[c], np.nan, np.nan) for c in samples.slices]
    seen = np.ma.masked_invalid(curves)
    between = float(np.sqrt(seen.var(axis=0).mean()))
    least = float(np.sqrt(samples.variance.min()))
    return (between, True) if between > 1e-6 * least else (float(samples.value.std()) + least, False)
