"""From conditions to one FPCA score: by Kriging, by a quadratic surface, or by another surrogate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.designs.folds import held_out, make_folds
from dod.spec import ModelSettings
from dod.surrogates import surrogate_class
from dod.surrogates.gaussian.process import GaussianProcess
from dod.surrogates.gaussian.search import fit_process, fit_surface

FEWEST_FOR_STAND_IN = 6  # curves; with fewer, a surrogate cannot both tune itself and be cross-validated


@dataclass(frozen=True)
class ScoreModel:
    process: GaussianProcess
    unexplained: float  # variance of the scores that is neither measurement noise nor follows the conditions
    held_out: tuple[Array, Array]  # mean and variance, each (n,)
    stand_in: Any = None  # a fitted estimator that gives the mean in Kriging's place
    widening: float = 1.0  # of Kriging's variance

    def mean(self, features: Array) -> Array:
        return self.process.mean(features) if self.stand_in is None else self.stand_in.predict(features)

    def variance(self, features: Array) -> Array:
        return self.widening * self.process.predict(features)[1]

    def covariance(self, features: Array) -> Array:
        return self.widening * self.process.covariance(features)


def fit_score(features: Array, settings: ModelSettings, measured: tuple[Array, Array]) -> ScoreModel:
    """`measured` holds the scores (n,) at `features` (n, f), and the variances of their errors."""
    scores, noise = measured
    span = np.maximum(np.ptp(features, axis=0), 1)
    if settings.kind == "published":
        process = fit_process(features, scores, kernels=["gaussian"], priors=False, span=span)
        return ScoreModel(process, 0.0, process.leave_one_out())
    if settings.kind == "quadratic":
        process = fit_surface(features, scores)
        return ScoreModel(process, max(process.hyper.nugget - noise.mean(), 0), process.leave_one_out())
    process = fit_process(
        features, scores, kernels=[settings.kernel], trend=settings.trend, noise=noise, span=span
    )
    kriging = ScoreModel(process, process.hyper.nugget, process.leave_one_out())
    if settings.surrogate == "kriging" or len(scores) < FEWEST_FOR_STAND_IN:
        return kriging
    return _with_stand_in(kriging, surrogate_class(settings.surrogate), features, measured)


def _with_stand_in(
    kriging: ScoreModel, kind: Any, features: Array, measured: tuple[Array, Array]
) -> ScoreModel:
    """The variance has the size of the stand-in's cross-validated error, and Kriging's shape.

    A variance that is the same everywhere could not say where to run next.
    """
    scores, noise = measured

    def predict(fit: Array, check: Array) -> Array:
        return kind().fit(features[fit], scores[fit]).predict(features[check])

    predicted = held_out(predict, make_folds(len(scores)), len(scores))
    variance = kriging.held_out[1]
    widening = float(np.mean((predicted - scores) ** 2 / (variance + kriging.unexplained + noise)))
    stand_in = kind().fit(features, scores)
    unexplained = widening * kriging.unexplained
    return ScoreModel(kriging.process, unexplained, (predicted, widening * variance), stand_in, widening)
