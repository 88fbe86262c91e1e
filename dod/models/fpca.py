"""Curves as a mean plus a few components, with a model from conditions to each component's score."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dod.arrays import Array
from dod.curves import FPCA, Observations, fpca
from dod.models.candidate import Samples
from dod.models.scores import ScoreModel, fit_score
from dod.models.unsampled import drift, drift_covariance, magnitude, unresolved
from dod.parallel import run_tasks
from dod.spec import ModelSettings, Region
from dod.surrogates.gaussian.process import GaussianProcess, Hyperparameters

MOST_COMPONENTS = 12
PUBLISHED_SHARE = 0.99


@dataclass(frozen=True)
class FPCAModel:
    """A `Candidate`. Of the components in `fpca`, the first `len(scores)` follow the conditions."""

    samples: Samples
    region: Region
    fpca: FPCA
    scores: list[ScoreModel]

    def mean(self, x: Array, times: Array) -> Array:
        features = self.region.features(x)
        scores = np.column_stack([score.mean(features) for score in self.scores])
        return self.fpca.mean(times) + scores @ self._kept(times)

    def variance(self, x: Array, times: Array) -> Array:
        truncation = self._truncation @ self.fpca.components(times) ** 2
        unsampled = drift(self.samples, times) + unresolved(self.samples, self.fpca.mean, times) ** 2
        return self._score_variances(x) @ self._kept(times) ** 2 + truncation + unsampled

    def curve_covariance(self, x: Array, times: Array) -> Array:
        return np.tensordot(self._score_variances(x), self._products(times), 1) + self._left_over(times)

    def covariance(self, x: Array, times: Array) -> Array:
        features = self.region.features(x)
        same = (x[:, None] == x).all(axis=2)
        between_points = np.dstack([*(score.covariance(features) for score in self.scores), same])
        between_times = np.concatenate([self._products(times), self._left_over(times)[None]])
        return np.ascontiguousarray(np.tensordot(between_points, between_times, 1).transpose(0, 2, 1, 3))

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        n, kept = len(self.samples.x), len(self.scores)
        predicted, variances = np.zeros(self.fpca.scores.shape), np.tile(self._truncation, (n, 1))
        predicted[:, :kept] = np.column_stack([score.held_out[0] for score in self.scores])
        variances[:, :kept] += np.column_stack([score.held_out[1] for score in self.scores])
        # A curve draws the mean and the kept components towards itself; without it they would miss by more.
        own = self.fpca.scores[:, :kept]
        leverage = 1 / n + (predicted[:, :kept] * own / np.maximum((own**2).sum(axis=0), 1e-300)).sum(axis=1)
        leverage = np.clip(leverage, 0, 0.75)[:, None]
        predicted[:, kept:] = -self.fpca.scores[:, kept:] * leverage / (1 - leverage)
        mean, variance = self.fpca.at_samples(self.samples.curve, self.samples.time, predicted, variances)
        if n == 1:  # nothing is left to say what shape the curve has
            mean[:] = self.samples.value.mean()
        return mean, variance

    def _kept(self, times: Array) -> Array:
        return self.fpca.components(times)[: len(self.scores)]

    def _products(self, times: Array) -> Array:
        """(kept, m, m)"""
        kept = self._kept(times)
        return kept[:, :, None] * kept[:, None]

    def _score_variances(self, x: Array) -> Array:
        features = self.region.features(x)
        return np.column_stack([score.variance(features) for score in self.scores])

    @cached_property
    def _truncation(self) -> Array:
        """(p,): the variance along each component that no score model follows."""
        n, kept = len(self.samples.x), len(self.scores)
        total = self.fpca.eigenvalues * max(n - 1, 1) / max(n - 1 - kept, 1)
        retained = self.fpca.noise * min((kept + 1) / n, 1)  # in the mean and the kept components
        variance = self.fpca.without_noise(total) + retained
        variance[:kept] = [score.unexplained for score in self.scores]
        return variance

    def _left_over(self, times: Array) -> Array:
        """(m, m): the covariance that is the same at all conditions, and independent between them."""
        components, between = self.fpca.components(times), unresolved(self.samples, self.fpca.mean, times)
        unsampled = drift_covariance(self.samples, times) + np.outer(between, between)
        return components.T * self._truncation @ components + unsampled


def fit_fpca(samples: Samples, region: Region, settings: ModelSettings) -> FPCAModel:
    """Also serves the kinds "published" and "quadratic"."""
    lighter = 1.0 if settings.kind == "published" else np.sqrt(len(samples.x))
    found = fpca(Observations(samples.curve, samples.time, samples.value, samples.variance), lighter=lighter)
    features = region.features(samples.x)
    if not found.eigenvalues.any():
        return FPCAModel(samples, region, *_nothing_varies(samples, found, features))
    scores, noise = found.measured_scores()
    measured = [(scores[:, k], noise[:, k]) for k in range(_components_to_keep(found, settings))]
    seconds = 0.003 + (len(features) / 700) ** 2 if settings.surrogate == "kriging" else 1.0
    models = run_tasks(partial(fit_score, features, settings), measured, name="kriging", seconds=seconds)
    return FPCAModel(samples, region, found, models)


def _components_to_keep(found: FPCA, settings: ModelSettings) -> int:
    """As many as hold the wanted share of variance, short of any that noise alone could produce."""
    n, p = found.scores.shape
    if settings.kind == "published":
        return min(found.count(PUBLISHED_SHARE), n - 1)
    # A little under Marchenko and Pastur's edge.
    largest_by_chance = 0.7 * found.noise * (1 + np.sqrt(p / n)) ** 2
    real = int(np.cumprod(found.eigenvalues > largest_by_chance).sum())
    return max(min(found.count(settings.variance), real, n - 1, MOST_COMPONENTS), 1)


def _nothing_varies(samples: Samples, found: FPCA, features: Array) -> tuple[FPCA, list[ScoreModel]]:
    """One curve, or identical ones: other conditions may shift the curve, and distant ones the most."""
    p, length = found.basis.size, np.ptp(found.basis.knots)
    directions = np.eye(p) / np.sqrt(length)
    directions[0] = 1 / np.sqrt(length)
    noise = float(np.median(samples.variance)) * length
    signal = magnitude(samples) * length if len(features) == 1 else noise
    hyper = Hyperparameters("matern52", np.full(features.shape[1], 0.5), signal, noise / p)
    process = GaussianProcess(features, np.zeros(len(features)), hyper)
    flat = replace(
        found, component_coefficients=directions, score_variances=np.full((len(features), p), noise)
    )
    return flat, [ScoreModel(process, 0.0, process.leave_one_out())]
