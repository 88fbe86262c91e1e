"""Universal Kriging with given hyperparameters: Rasmussen and Williams (2006), section 2.7."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.surrogates.gaussian.cholesky import Cholesky, triangular_product
from dod.surrogates.gaussian.kernels import KERNELS, squared_distances
from dod.surrogates.gaussian.trend import Trend

BLOCK = 50_000  # correlations worked on at once, so that they stay in the processor's cache


@dataclass(frozen=True)
class Hyperparameters:
    kernel: str
    lengths: Array  # (d,) in the units of x
    signal: float  # variance of the process about its trend
    nugget: float  # variance of the noise, beyond any that was known


class GaussianProcess:
    """The noise-free function behind values y (n,) at points x (n, d), with known `noise` variances (n,)."""

    def __init__(
        self, x: Array, y: Array, hyper: Hyperparameters, trend: str = "constant", noise: Array | None = None
    ) -> None:
        self.hyper, self.y = hyper, y
        self.noise = hyper.nugget + (np.zeros(len(y)) if noise is None else noise)
        self._centre, self._span = centre_and_span(x)
        self._z = (x - self._centre) / hyper.lengths
        self.trend = Trend.supported_by((x - self._centre) / self._span, trend)
        factor = Cholesky.of(self._prior(x, self._z) + np.diag(self.noise))
        self._whitener = factor.inverse_factor()
        self._white_trend = factor.whiten(self._terms(x))
        trend_factor = Cholesky.of(self._white_trend.T @ self._white_trend)
        self._trend_whitener = trend_factor.inverse_factor()
        self._level = float(y.mean())  # taken out first, or a large offset would cost digits
        self._coefficients = trend_factor.solve(self._white_trend.T @ factor.whiten(y - self._level))
        self._weights = factor.solve(y - self._level - self._terms(x) @ self._coefficients)

    def mean(self, x: Array) -> Array:
        """(m,)"""
        return np.concatenate([self._mean(block, self._prior(block, self._z)) for block in self._blocks(x)])

    def predict(self, x: Array) -> tuple[Array, Array]:
        """Mean and variance, each (m,)."""
        means, variances = [], []
        for block in self._blocks(x):
            cross = self._prior(block, self._z)
            means.append(self._mean(block, cross))
            learnt, unsure = self._roots(block, cross)
            variances.append(self.hyper.signal - _column_squares(learnt) + _column_squares(unsure))
        return np.concatenate(means), np.maximum(np.concatenate(variances), 0)

    def covariance(self, x: Array) -> Array:
        """(m, m)"""
        learnt, unsure = self._roots(x, self._prior(x, self._z))
        return self._prior(x, (x - self._centre) / self.hyper.lengths) - learnt.T @ learnt + unsure.T @ unsure

    def leave_one_out(self) -> tuple[Array, Array]:
        """Mean and variance, each (n,), of the function at each point, from the others (Dubrule 1983).

        The trend is estimated again each time. Of a point that alone fixes a term of it, nothing is known.
        """
        plain = _column_squares(self._whitener)
        precision = plain - _column_squares(self._trend_whitener @ self._white_trend.T @ self._whitener)
        alone = precision < 1e-9 * plain
        precision = np.where(alone, 1, precision)
        mean = np.where(alone, self._level, self.y - self._weights / precision)
        variance = np.where(alone, self.hyper.signal + self.y.var(), 1 / precision - self.noise)
        return mean, np.maximum(variance, 0)

    def _blocks(self, x: Array) -> Iterator[Array]:
        size = max(BLOCK // len(self.y), 256)
        return (x[start : start + size] for start in range(0, max(len(x), 1), size))

    def _prior(self, x: Array, z: Array) -> Array:
        r2 = squared_distances((x - self._centre) / self.hyper.lengths, z)
        covariance = KERNELS[self.hyper.kernel].value(r2)
        covariance *= self.hyper.signal
        return covariance

    def _terms(self, x: Array) -> Array:
        return self.trend((x - self._centre) / self._span) if self.trend.degree else np.ones((len(x), 1))

    def _mean(self, x: Array, cross: Array) -> Array:
        # `dot`, since `@` is slow on a trend of one term.
        return self._level + self._terms(x).dot(self._coefficients) + cross @ self._weights

    def _roots(self, x: Array, cross: Array) -> tuple[Array, Array]:
        """Roots of the covariance that the data remove (n, m), and that the unknown trend adds (terms, m).

        `cross` is used up.
        """
        learnt = triangular_product(self._whitener, cross.T)
        return learnt, self._trend_whitener.dot(self._terms(x).T - self._white_trend.T @ learnt)


def centre_and_span(x: Array) -> tuple[Array, Array]:
    low, high = x.min(axis=0), x.max(axis=0)
    return (low + high) / 2, np.where(high > low, high - low, 1.0)


def _column_squares(matrix: Array) -> Array:
    return np.vecdot(matrix.T, matrix.T)
