"""How well Kriging's hyperparameters explain the data.

The values have covariance s2 (R + g I) + diag(known noise) about a polynomial trend F b, where R holds the
kernel's correlations. The parameters are the logs of the d length scales, of s2 and of the nugget g.
With A = R + g I + diag(known noise) / s2, the matrix P = A^-1 - A^-1 F (F' A^-1 F)^-1 F' A^-1 turns values
into weights. The curvature is the average information of Gilmour, Thompson and Cullis (1995), which costs
no more than the gradient.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dod.arrays import Array
from dod.surrogates.gaussian.cholesky import Cholesky
from dod.surrogates.gaussian.kernels import KERNELS, squared_distances
from dod.surrogates.gaussian.newton import Point

LENGTH_RANGE, SIGNAL_RANGE, NUGGET_RANGE = (0.01, 1e3), (1e-8, 1e8), (1e-13, 1e3)
# Priors are normal in the logs. A length may be far longer than usual, since some inputs do next to nothing.
LENGTH, SHORTER_SD, LONGER_SD = 0.7, 1.0, 4.0
NUGGET, NUGGET_SD = 1e-5, 6.0


@dataclass(frozen=True)
class Likelihood:
    """Minus the log of the restricted likelihood times the priors, or else of the plain likelihood."""

    x: Array  # (n, d) centred, each column spanning about 1
    y: Array  # (n,) standardised
    trend: Array  # (n, terms)
    noise: Array | None  # (n,) known variances
    kernel: str
    priors: bool

    @cached_property
    def bounds(self) -> Array:
        """(2, d + 2)"""
        return np.log([LENGTH_RANGE] * self.x.shape[1] + [SIGNAL_RANGE, NUGGET_RANGE]).T

    @cached_property
    def typical(self) -> Array:
        """The priors' centres. Distances grow as the root of d, and so do typical lengths."""
        d = self.x.shape[1]
        return np.log([np.sqrt(d) * (0.5 if self.kernel == "gaussian" else 1) * LENGTH] * d + [1, NUGGET])

    def _prior(self, parameters: Array) -> tuple[Array, Array]:
        """Each parameter's distance from its centre, and the precision of its prior on that side."""
        offset = parameters - self.typical
        precision = np.where(offset > 0, LONGER_SD**-2, SHORTER_SD**-2)
        precision[-2:] = 0, NUGGET_SD**-2
        return offset, precision * self.priors

    def __call__(self, parameters: Array) -> Point:
        """Without known noise the best s2 has a closed form, which replaces the one given."""
        n = len(self.y)
        scales = np.exp(parameters)
        z, signal, nugget = self.x / scales[:-2], scales[-2], scales[-1]
        known = np.zeros(n) if self.noise is None else self.noise / signal
        matrix, slope = KERNELS[self.kernel].with_slope(squared_distances(z, z))
        matrix.flat[:: n + 1] = 1 + nugget + known
        slope.flat[:: n + 1] = 0  # it multiplies zero distances, and would only add rounding error

        factor = Cholesky.of(matrix)
        solved_trend = factor.solve(self.trend)
        trend_factor = Cholesky.of(self.trend.T @ solved_trend)
        residual = self.y - self.trend @ trend_factor.solve(self.y @ solved_trend)
        weights = factor.solve(residual)
        misfit = float(residual @ weights)
        freedom = n - self.trend.shape[1] * self.priors
        if self.noise is None:
            signal = max(misfit / freedom, SIGNAL_RANGE[0])
            parameters = np.concatenate([parameters[:-2], [np.log(signal)], parameters[-1:]])
        offset, precision = self._prior(parameters)
        pull = precision * offset
        volume = factor.log_determinant() + self.priors * trend_factor.log_determinant()
        value = freedom * parameters[-2] + volume + misfit / signal + pull @ offset

        def derivatives() -> tuple[Array, Array]:
            inverse = factor.inverse()
            projector = inverse - solved_trend @ trend_factor.solve(solved_trend.T)
            traced = projector if self.priors else inverse
            moved, traces = np.empty((n, len(parameters))), np.empty(len(parameters))  # dA weights, tr(P dA)
            moved[:, :-2], traces[:-2] = _by_length(slope, z, weights), _trace_by_length(slope * traced, z)
            moved[:, -2], traces[-2] = residual - known * weights, freedom - known @ traced.diagonal()
            moved[:, -1], traces[-1] = nugget * weights, nugget * traced.trace()
            whitened = factor.whiten(moved - self.trend @ trend_factor.solve(solved_trend.T @ moved))
            gradient = 0.5 * (traces - weights @ moved / signal) + pull
            return gradient, whitened.T @ whitened / (2 * signal) + np.diag(precision)

        return Point(parameters, 0.5 * value, derivatives)


def _by_length(slope: Array, z: Array, weights: Array) -> Array:
    """(n, d): sum over j of slope[i, j] (z[i] - z[j])^2 weights[j], with the square multiplied out."""
    weighted = z * weights[:, None]
    return z * (z * (slope @ weights)[:, None] - 2 * (slope @ weighted)) + slope @ (z * weighted)


def _trace_by_length(symmetric: Array, z: Array) -> Array:
    """(d,): sum over i and j of symmetric[i, j] (z[i] - z[j])^2."""
    return 2 * (z * (z * symmetric.sum(axis=1)[:, None] - symmetric @ z)).sum(axis=0)
