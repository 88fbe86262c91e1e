"""Filling in what each curve's own samples leave open from what the other curves show.

The curves' coefficients are taken to be normal, with a mean and covariance estimated by the EM algorithm
(as in James, Hastie and Sugar 2000). Each curve is judged against the others alone: with few curves, its own
first guess would otherwise confirm itself.
"""

import numpy as np

from dod.arrays import Array
from dod.curves.moments import Moments, each_times
from dod.curves.observations import Observations
from dod.curves.smoothing import Smoothed
from dod.surrogates.gaussian.kernels import KERNELS

MOST_ROUNDS = 30
SETTLED = 0.003  # change in a round, relative to the spread between curves


def complete(observations: Observations, smoothed: Smoothed) -> tuple[Array, Array]:
    """The expected coefficients (n, p) of each curve, and their covariance (n, p, p). Needs two curves."""
    moments, noise = smoothed.moments, smoothed.noise
    coefficients = smoothed.coefficients - moments.level
    n, p = coefficients.shape
    weight = moments.gram.sum() / len(observations.time)
    spread = max(coefficients.var(axis=0).mean(), noise / weight, 1e-12 * moments.level**2) or 1.0
    position = np.linspace(0, 3, p)
    any_smooth_curve = spread * (
        KERNELS["matern52"].value((position[:, None] - position) ** 2) + 1e-4 * np.eye(p)
    )
    covariance = np.zeros((n, p, p))
    for _ in range(MOST_ROUNDS):
        noise = max(noise, 1e-8 * spread * weight)
        updated, covariance = _expect(moments, noise, coefficients, covariance, any_smooth_curve)
        change, coefficients = np.mean((updated - coefficients) ** 2), updated
        if observations.variance is None:
            noise = (moments.misfit(coefficients) + np.vdot(moments.gram, covariance)) / len(
                observations.time
            )
        if change < SETTLED**2 * spread:
            break
    return coefficients + moments.level, covariance


def _expect(
    moments: Moments, noise: float, coefficients: Array, covariance: Array, extra_curve: Array
) -> tuple[Array, Array]:
    """Condition each curve on its samples. Its prior comes from the others and from one imagined curve."""
    n, p = coefficients.shape
    deviation = coefficients - coefficients.mean(axis=0)
    mean = coefficients - deviation * n / (n - 1)
    own = deviation[:, :, None] * (deviation[:, None] * n / (n - 1)) + covariance
    prior = (deviation.T @ deviation + covariance.sum(axis=0) + extra_curve - own) / (n - 1)
    surprise = each_times(prior, moments.projection - each_times(moments.gram, mean)) / noise
    solved = np.linalg.solve(np.eye(p) + prior @ moments.gram / noise, np.dstack([prior, surprise]))
    return mean + solved[..., p], (solved[..., :p] + solved[..., :p].mT) / 2
