"""A weighted mean of candidates, with weights from cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from dod.arrays import Array
from dod.models.candidate import Candidate, Samples

RESAMPLES = 40
LEAST_WEIGHT = 0.07


def weigh(samples: Samples, held_out: Array, optimism: Array, variation: float = 0.0) -> Array:
    """Weights (k,) that sum to 1, for candidates that predict the held-out samples as (k, N).

    `optimism` (k,) is how many times larger each one's errors would be on curves that it had never seen.
    That leaves out what no model can predict: the noise, and the `variation` between runs, a variance.
    """
    if len(held_out) == 1:
        return np.ones(1)
    misses, noise = held_out - samples.value, float(samples.variance.mean()) + variation
    products = np.array([misses[:, c] @ misses[:, c].T / (c.stop - c.start) for c in samples.slices])
    squares = products.mean(axis=0).diagonal() + 1e-9 * noise
    noise = min(noise, 0.9 * squares.min())
    errors = (squares - noise) * optimism**2
    products = ((products - noise) * np.outer(optimism, optimism) + noise) / squares.min()
    # A few curves pick the least-squares blend by luck, so it is averaged over resamples of them, and then
    # with weights that look at each candidate alone.
    shares = np.random.default_rng(0).dirichlet(np.ones(len(products)), RESAMPLES)
    stacked = np.mean([_least_squares(np.tensordot(share, products, 1)) for share in shares], axis=0)
    alone = errors.min() / errors
    weights = stacked + alone / alone.sum()
    weights[weights < 2 * LEAST_WEIGHT] = 0
    return weights / weights.sum()


def _least_squares(products: Array) -> Array:
    """The w >= 0 with sum 1 that minimises w' P w: the solution for any other sum is a multiple of it."""
    sizes, axes = np.linalg.eigh(products)
    root = np.sqrt(np.maximum(sizes, 1e-6))[:, None] * axes.T
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1], maxiter=1000)[0]
    return weights / weights.sum()


@dataclass(frozen=True)
class Blend:
    """A `Candidate`. Its members share their data, so their errors do not cancel; where they disagree, it
    is the less certain."""

    members: list[Candidate]
    weights: Array

    @property
    def held_out(self) -> tuple[Array, Array]:
        means, variances = np.array([member.held_out for member in self.members]).swapaxes(0, 1)
        return self.weights @ means, self._shares @ variances + np.sum(self._apart(means) ** 2, axis=0)

    def mean(self, x: Array, times: Array) -> Array:
        return np.tensordot(self.weights, self._means(x, times), 1)

    def variance(self, x: Array, times: Array) -> Array:
        return self._spread(x, times, lambda member: member.variance, lambda apart: np.sum(apart**2, axis=0))

    def curve_covariance(self, x: Array, times: Array) -> Array:
        return self._spread(x, times, lambda m: m.curve_covariance, lambda d: np.einsum("kni,knj->nij", d, d))

    def covariance(self, x: Array, times: Array) -> Array:
        return self._spread(x, times, lambda member: member.covariance, lambda d: np.tensordot(d, d, (0, 0)))

    @property
    def _shares(self) -> Array:
        """Of the variance. A minor member's would cost as much as a major one's, and change little."""
        shares = np.where(self.weights >= 0.4 * self.weights.max(), self.weights**2, 0)
        return shares / shares.sum()

    def _means(self, x: Array, times: Array) -> Array:
        return np.array([member.mean(x, times) for member in self.members])

    def _apart(self, means: Array) -> Array:
        """Each member's weighted departure from the blend. The first axis is the members'."""
        return ((means - np.tensordot(self.weights, means, 1)).T * np.sqrt(self.weights)).T

    def _spread(
        self,
        x: Array,
        times: Array,
        own: Callable[[Candidate], Callable[[Array, Array], Array]],
        disagreement: Callable[[Array], Array],
    ) -> Array:
        if len(self.members) == 1:
            return own(self.members[0])(x, times)
        total = disagreement(self._apart(self._means(x, times)))
        for share, member in zip(self._shares, self.members, strict=True):
            if share:
                total += share * own(member)(x, times)
        return total
