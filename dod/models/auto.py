"""Which candidates to try for a response, and how to weigh them by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from dod.arrays import Array
from dod.models.candidate import Candidate, Samples
from dod.models.clock import fit_clock
from dod.models.drsm import fit_drsm
from dod.models.fpca import fit_fpca
from dod.models.readings import Prepared
from dod.models.transforms import Transform, Transformed
from dod.spec import Spec

TWO_CLOCKS, ONE_CLOCK = 100, 450  # the most curves for which they repay their cost
RESAMPLES = 40
LEAST_WEIGHT = 0.06


class Attempt(NamedTuple):
    """One kind of model on one scale."""

    kind: str
    transform: Transform = Transform()

    @property
    def name(self) -> str:
        return self.kind if self.transform.name == "none" else f"{self.kind} of the {self.transform.name}"

    def fit(self, samples: Samples, spec: Spec, response: str) -> Candidate:
        samples, plain = self.transform.samples(samples), self.transform.name == "none"
        inner: Candidate
        if "clock" in self.kind:
            inner = fit_clock(samples, spec.region, lag=self.kind == "lagged clock")
        elif self.kind == "drsm":
            low = spec.responses[response].low if plain and spec.model.transform in ("auto", "none") else None
            inner = fit_drsm(samples, spec.region, spec.model, low)
        else:
            finer = spec.model.kind == "auto" and spec.model.variance == type(spec.model)().variance
            settings = spec.model.model_copy(update={"variance": 0.9999}) if finer else spec.model
            inner = fit_fpca(samples, spec.region, settings)
        return inner if plain else Transformed(inner, self.transform)


def attempts(spec: Spec, prepared: Prepared) -> list[Attempt]:
    """All but the hybrid model, which is fitted to every response at once."""
    kind, samples = spec.model.kind, prepared.samples
    values, noise = samples.value, np.sqrt(samples.variance)
    one_sign = np.all(values > -5 * noise) or np.all(values < 5 * noise)
    scales, top = [Transform()], float(np.abs(values).max())
    if spec.model.transform == "auto" and prepared.link.name == "none" and one_sign and top > 0:
        scales += [Transform("sqrt", 0.02 * top, top), Transform("log", 0.06 * top, top)]
    if kind in ("published", "drsm", "quadratic"):
        return [Attempt(kind)]
    if kind == "fpca":
        return [Attempt(kind, scale) for scale in scales[::2]]
    clocks = [Attempt("clock"), Attempt("lagged clock", scales[-1])]
    if len(samples.x) > TWO_CLOCKS:
        clocks = clocks[:1]
    if kind == "clock" or spec.region.profiles:  # the others would let a profile's future change the past
        return clocks
    others = [*(Attempt("fpca", scale) for scale in scales), Attempt("drsm")]
    return others if len(samples.x) > ONE_CLOCK else clocks + others


def weigh(samples: Samples, held_out: Array) -> Array:
    """Weights (k,) that sum to 1, for candidates that predict the held-out samples as (k, N).

    The least-squares blend is averaged over resamples of the curves, since a few curves pick it by luck.
    """
    if len(held_out) == 1:
        return np.ones(1)
    misses = held_out - samples.value
    products = np.array([misses[:, c] @ misses[:, c].T / (c.stop - c.start) for c in samples.slices])
    products /= max(products.mean(axis=0).diagonal().min(), 1e-300)
    shares = np.random.default_rng(0).dirichlet(np.ones(len(products)), RESAMPLES)
    weights = np.mean([_blend(np.tensordot(share, products, 1)) for share in shares], axis=0)
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _blend(products: Array) -> Array:
    """The w >= 0 with sum 1 that minimises w' P w: the solution for any other sum is a multiple of it."""
    steady = products + np.diag(1e-6 * products.diagonal() + 1e-9)
    root = np.linalg.cholesky(steady).T
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1])[0]
    return weights / weights.sum()


@dataclass(frozen=True)
class Blend:
    """A `Candidate` that is a weighted mean of others. They share their data, so their errors do not cancel."""

    members: list[Candidate]
    weights: Array

    @property
    def held_out(self) -> tuple[Array, Array]:
        means, variances = zip(*(member.held_out for member in self.members), strict=True)
        return self.weights @ np.array(means), self._shares @ np.array(variances)

    def mean(self, x: Array, times: Array) -> Array:
        return self._sum(self.weights, lambda member: member.mean(x, times))

    def variance(self, x: Array, times: Array) -> Array:
        return self._sum(self._shares, lambda member: member.variance(x, times))

    def curve_covariance(self, x: Array, times: Array) -> Array:
        return self._sum(self._shares, lambda member: member.curve_covariance(x, times))

    def covariance(self, x: Array, times: Array) -> Array:
        return self._sum(self._shares, lambda member: member.covariance(x, times))

    @property
    def _shares(self) -> Array:
        """Of the variance. A minor member's would cost as much as a major one's, and change little."""
        shares = np.where(self.weights >= 0.4 * self.weights.max(), self.weights**2, 0)
        return shares / shares.sum()

    def _sum(self, weights: Array, part: Callable[[Candidate], Array]) -> Array:
        first, *rest = (
            weight * part(member) for weight, member in zip(weights, self.members, strict=True) if weight
        )
        return sum(rest, first)
