"""What the misses of cross-validation say about the true errors, once the noise is taken out of them.

A held-out curve misses by a smooth error plus white noise. Subtracting the noise's variance fails when the
noise is the larger, so the two are separated by a small Gaussian process along each curve.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, ndtr, ndtri

from dod.arrays import Array
from dod.models.candidate import Samples
from dod.models.thinning import evenly
from dod.surrogates.gaussian.kernels import KERNELS

CURVES, TIMES = 96, 20  # the most that are looked at
SPANS = (0.12, 0.35)  # how long an error may last, as shares of the batch
SCALES = np.exp(np.linspace(-3, 3, 19))  # of the model's standard deviation
NOISES = np.exp(np.linspace(-2.5, 0.75, 14))  # of the noise's variance, whose first estimate errs upwards
SPREAD = 0.7  # how much the log of the scale differs from curve to curve
PRIOR_CURVES = 8  # the weight, in curves, of the belief that a model's own variance is right


class Validation(NamedTuple):
    squared_error: float  # the mean, without noise
    scale: float  # of the model's standard deviation, so that its variance is right on average
    band_scale: float  # of the same, so that 95% bands hold 95% of the errors
    noise: float  # of the noise's variance


def validate(samples: Samples, mean: Array, variance: Array) -> Validation:
    """`mean` and `variance` are (N,), at each sample with its curve left out."""
    curves = [samples.slices[i] for i in evenly(len(samples.x), CURVES)]
    picked = [curve.start + evenly(curve.stop - curve.start, TIMES) for curve in curves]
    width = max(map(len, picked))
    index = np.array([np.resize(row, width) for row in picked])
    real = np.arange(width) < np.array([len(row) for row in picked])[:, None]

    noise = np.sqrt(samples.variance[index])
    claimed = np.sqrt(variance[index] + 1e-6 * noise**2)
    miss, size = real * (samples.value - mean)[index] / noise, real * claimed / noise
    time = samples.time[index] / samples.end
    fits = [_separate(miss, size, time / span, real) for span in SPANS]
    _, factor, error, doubt = max(fits, key=lambda fit: fit[0])

    error, doubt, claimed = (error * noise)[real], (np.sqrt(doubt) * noise)[real] + 1e-300, claimed[real]
    squared_error = float(np.mean(error**2 + doubt**2))

    def uncovered(log_scale: float) -> float:
        reach = ndtri(0.975) * np.exp(log_scale) * claimed
        return float(np.mean(ndtr((error - reach) / doubt) + ndtr((-error - reach) / doubt))) - 0.05

    band_scale = np.exp(brentq(uncovered, -30, 30, xtol=1e-9))
    return Validation(
        squared_error, float(np.sqrt(squared_error / np.mean(claimed**2))), float(band_scale), factor
    )


def steadied(scale: float, curves: int, factors: int) -> float:
    """A scale from few curves is noisy. It is also too small, since those curves chose the parameters.

    That grows with the number of factors, by constants that come from simulated campaigns.
    """
    if curves < 3:  # one curve predicts another only by luck
        scale = max(scale, 1.0)
    pull = np.clip(np.log(scale) * PRIOR_CURVES / (curves + PRIOR_CURVES), -1, 0.3)
    widening = 1.05 + 2 * np.clip(factors, 2, 8) / max(curves, 4)
    return float(scale * np.exp(-pull) * widening)


def _separate(miss: Array, size: Array, time: Array, real: Array) -> tuple[float, float, Array, Array]:
    """The log evidence, the noise's factor, and each smooth error with its variance. All (curves, times)."""
    correlation = KERNELS["matern52"].value((time[:, :, None] - time[:, None]) ** 2)
    signal, modes = np.linalg.eigh(size[:, :, None] * correlation * size[:, None])
    signal = np.maximum(signal, 0)[:, None] * SCALES[:, None] ** 2  # (curves, scales, modes)
    along = (miss[:, None] @ modes)[:, 0]
    total = signal + NOISES[:, None, None, None]
    padding = np.log(NOISES)[:, None, None] * (~real).sum(axis=1)[:, None]
    likelihood = (padding - np.sum(np.log(total) + along[:, None] ** 2 / total, axis=-1)) / 2

    logs = np.log(SCALES)
    prior = np.exp(-(((logs[:, None] - logs) / SPREAD) ** 2) / 2)  # (a curve's scale, the typical scale)
    prior /= prior.sum(axis=0)
    peak = likelihood.max(axis=-1, keepdims=True)
    evidence = (np.log(np.exp(likelihood - peak) @ prior) + peak).sum(axis=1) - logs**2 / 2
    evidence -= np.log(NOISES)[:, None] ** 2 / 2
    best = int(np.argmax(logsumexp(evidence, axis=1)))

    typical = np.exp(evidence[best] - logsumexp(evidence[best]))
    belief = np.exp(likelihood[best] - peak[best]) * (prior @ typical)
    belief = (belief / belief.sum(axis=1, keepdims=True))[..., None]
    share = signal / total[best]
    errors = (share * along[:, None]) @ modes.transpose(0, 2, 1)
    doubts = (share * NOISES[best]) @ (modes**2).transpose(0, 2, 1)
    error = np.sum(belief * errors, axis=1)
    doubt = np.sum(belief * (doubts + (errors - error[:, None]) ** 2), axis=1)
    return float(logsumexp(evidence[best])), float(NOISES[best]), error, doubt
