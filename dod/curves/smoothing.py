"""Penalised B-spline smoothing, with one penalty for all curves chosen by generalised cross-validation.

The penalty is the integral of h^3 f''^2, where h is the local distance between knots or between the curve's
own samples, whichever is longer. So a curve bends where it was sampled and runs straight across a gap.
"""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.curves.basis import MOST_KNOTS, Basis
from dod.curves.moments import Moments, each_times
from dod.curves.observations import Observations

PENALTIES = np.logspace(-4, 6, 51)  # about 1 smooths over one knot
JURY = 64  # curves that choose the penalty, where each needs its own decomposition
MOST_NOISE = 4.0  # that a penalty may imply, relative to the variances that the samples come with
STIFFEST = 1e4  # relative to an interval with samples; more would only cost digits


@dataclass(frozen=True)
class Smoothed:
    basis: Basis
    coefficients: Array  # (n, p)
    penalty: float
    noise: float  # the estimated variance of a sample; 1 where variances were given
    moments: Moments
    system: Array  # (n or 1, p, p) the matrices of the penalised normal equations

    def __call__(self, times: Array) -> Array:
        """(n, m)"""
        return self.coefficients @ self.basis(times).T

    def coefficient_noise(self) -> Array:
        """(n or 1, p, p): the covariance that the samples' noise leaves in the coefficients."""
        inverse = np.linalg.inv(self.system)
        return self.noise * inverse @ self.moments.gram @ inverse


def smooth(observations: Observations, most_knots: int = MOST_KNOTS, lighter: float = 1.0) -> Smoothed:
    """A curve through each run's samples. It levels off before its first sample and after its last.

    `lighter` divides the penalty, for curves that will be averaged: their noise cancels, but not their bias.
    """
    basis = Basis.suited_to(observations, most_knots)
    moments = Moments.of(observations, basis)
    weight = moments.gram.sum(axis=(1, 2))[:, None, None].mean() / basis.size  # of the samples at one knot
    steps = np.diff(np.eye(basis.size), axis=0)
    gram = moments.gram + 1e-10 * weight * steps.T @ steps  # makes a curve of one sample flat
    roughness = basis.bending(weight * _stiffness(observations, basis))
    if not observations.share_times:  # for such a curve, the rounding of a heavy penalty would drown that
        roughness = roughness + 1e-12 * STIFFEST * weight * steps.T @ steps
    penalty, noise = _cross_validate(gram, roughness, moments, observations)
    penalty = max(penalty / lighter, PENALTIES[0])
    system = gram + penalty * roughness
    if len(system) == 1:
        coefficients = np.linalg.solve(system[0], moments.projection.T).T
    else:
        coefficients = np.linalg.solve(system, moments.projection[..., None])[..., 0]
    if not observations.share_times:
        coefficients = _levelled_off(coefficients, moments.gram)
    noise = noise if observations.variance is None else 1.0
    return Smoothed(basis, coefficients + moments.level, penalty, noise, moments, system)


def _stiffness(observations: Observations, basis: Basis) -> Array:
    """(n or 1, intervals): the cube of a curve's gap between samples over the interval's own length."""
    lengths = np.diff(basis.knots)
    if observations.share_times:
        return np.ones((1, len(lengths)))
    span, ends = lengths.sum(), np.cumsum(observations.counts)[:, None]
    # All curves end to end, to search them at once.
    in_line = observations.time + 2 * span * observations.curve
    after = np.searchsorted(
        in_line, basis.knots[:-1] + lengths / 2 + 2 * span * np.arange(len(ends))[:, None]
    )
    last, first = ends - 1, ends - observations.counts[:, None]
    gaps = observations.time[np.minimum(after, last)] - observations.time[np.maximum(after - 1, first)]
    return np.clip((gaps / lengths) ** 3, 1, STIFFEST)


def _cross_validate(
    gram: Array, roughness: Array, moments: Moments, observations: Observations
) -> tuple[float, float]:
    """The penalty with the least GCV score (Craven and Wahba 1979), and the noise variance that it implies.

    In the Demmler-Reinsch basis both matrices are diagonal, so trying another penalty costs next to nothing.
    """
    jury = slice(None, None, -(-len(gram) // JURY))
    gram, roughness = gram[jury], roughness[jury]
    whitener = np.linalg.inv(np.linalg.cholesky(gram + roughness))
    seen, rotation = np.linalg.eigh(whitener @ gram @ whitener.mT)
    energy = each_times(whitener.mT @ rotation, moments.projection[jury]) ** 2
    sharing = len(energy) // len(seen)
    energy, seen = energy.reshape(sharing, -1).sum(axis=0), np.clip(seen.ravel(), 0, 1)
    gain = 1 / (seen + PENALTIES[:, None] * (1 - seen))
    total, samples = moments.squares[jury].sum(), observations.counts[jury].sum()
    misfit = np.maximum(total - (gain * (2 - gain * seen)) @ energy, 1e-14 * total)
    freedom = np.maximum(samples - sharing * gain @ seen, 1e-4 * samples)
    noise = misfit / freedom
    # With a handful of samples GCV may take the whole curve for noise, which their variances rule out.
    plausible = (noise <= MOST_NOISE * max(noise.min(), 1)) | (observations.variance is None)
    best = np.argmin(np.where(plausible, noise / freedom, np.inf))
    return float(PENALTIES[best]), float(noise[best])


def _levelled_off(coefficients: Array, gram: Array) -> Array:
    """Coefficients beyond a curve's samples take the value of the nearest one that its samples reach."""
    reached = np.diagonal(gram, axis1=1, axis2=2) > 0
    p = reached.shape[1]
    first, last = reached.argmax(axis=1), p - 1 - reached[:, ::-1].argmax(axis=1)
    return np.take_along_axis(coefficients, np.clip(np.arange(p), first[:, None], last[:, None]), axis=1)
