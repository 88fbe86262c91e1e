"""The fitted constants and their uncertainty, by Laplace's approximation about the best fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dod.arrays import Array
from dod.errors import ConflictError
from dod.kinetics.calibration.problem import NOISE_BELIEF, NUDGE, Problem, nudged
from dod.kinetics.calibration.search import FAR, FINAL_STEPS, NEAR, descend, search
from dod.kinetics.conditions import Numbers

AS_GOOD = 3.0  # in log probability: the data do not rule out a fit this close to the best
SIGNIFICANT = 3.0  # standard errors
MOST_CORRELATION = 0.9


def fit_constants(problem: Problem, starts: int, seed: int) -> "Posterior":
    """Only a misfit is worth a second search, farther afield."""
    z = search(problem, starts, seed, NEAR)
    if np.isinf(problem.costs(z)).all() or Posterior.best_of(problem, z).systematic.any():
        z = np.vstack([z, search(problem, starts, seed, FAR)])
    return Posterior.best_of(problem, z)


@dataclass(frozen=True)
class Posterior:
    problem: Problem
    z: Array  # (p,)
    rivals: Array  # (b, p) where other starts ended with about as good a fit
    misses: Array  # (N,) as `Problem.linearise` gives them
    slopes: Array  # (p, N)

    @classmethod
    def best_of(cls, problem: Problem, z: Array) -> Self:
        """About the best of some optima (b, p)."""
        costs = problem.costs(z)
        z, costs = z[np.argsort(costs)], np.sort(costs)
        if np.isinf(costs[0]):
            raise ConflictError(
                "The mechanism blows up in these runs, with all the constants that were tried. "
                "Check its rate laws, or give guesses for its constants."
            )
        misses, slopes = problem.linearise(z[:1])
        return cls(problem, z[0], z[1:][costs[1:] < costs[0] + AS_GOOD], misses[0], slopes[0])

    def loosened(self, times: float) -> Self:
        """Under priors so many times as wide, which makes every z that much smaller."""
        wider = {name: p._replace(spread=times * p.spread) for name, p in self.problem.priors.items()}
        problem = replace(self.problem, priors=wider)
        return self.best_of(problem, descend(problem, np.vstack([self.z, self.rivals]) / times, FINAL_STEPS))

    @cached_property
    def persistence(self) -> Array:
        """(r,) the correlation of each miss with the next in its run; 0 if chance explains it."""
        samples, misses = self.problem.samples, self.misses
        pairs = (np.diff(samples.run) == 0) & (np.diff(samples.response) == 0)
        members = self.problem.membership[1:] * pairs[:, None]
        products, squares = misses[1:] * misses[:-1], (misses[1:] ** 2 + misses[:-1] ** 2) / 2
        correlation = products @ members / (squares @ members + 1e-6 * len(misses))
        real = correlation * np.sqrt(members.sum(axis=0)) > SIGNIFICANT
        return np.where(real, np.minimum(correlation, MOST_CORRELATION), 0)

    @cached_property
    def noise_factors(self) -> Array:
        """(r,) the misses' variance over the noise's first estimate, with what the fit absorbed put back."""
        members = self.problem.membership
        plain, counts = self.problem.mean_squares(self.misses), members.sum(axis=0) + NOISE_BELIEF
        weighted = self.slopes / (members @ plain)
        leverage = np.sum(weighted * np.linalg.solve(self._precision(weighted), self.slopes), axis=0)
        return plain * counts / (counts - leverage @ members)

    @property
    def systematic(self) -> Array:
        """(r,) whether the misses are more than noise: they persist, or are far larger."""
        return (self.persistence > 0) | (self.noise_factors > SIGNIFICANT**2)

    @property
    def overconfidence(self) -> float:
        """How many times too small the likelihood takes variances to be.

        It overlooks that misses which persist repeat each other, and that the fit has absorbed some noise.
        """
        absorbed = self.noise_factors / self.problem.mean_squares(self.misses)
        return float(np.max(absorbed * (1 + self.persistence) / (1 - self.persistence)))

    @cached_property
    def covariance(self) -> Array:
        """(p, p) of z."""
        return np.linalg.inv(self._precision(self._weighted))

    def mean(self, numbers: Numbers, times: Array, response: str) -> Array:
        """(n, m) at ascending `times` (n, m)."""
        return self.problem.curves(self.z[None], numbers, times, [response])[0, ..., 0]

    def loadings(self, numbers: Numbers, times: Array, response: str) -> Array:
        """(n, m, p), whose inner products are the covariances that the constants' uncertainty gives."""
        curves = self.problem.curves(nudged(self.z), numbers, times, [response])[..., 0]
        return np.moveaxis(curves[1:] - curves[0], 0, -1) @ np.linalg.cholesky(self.covariance) / NUDGE

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        """How far each sample's fit would move, and its variance, with its whole run left out. Both (N,)."""
        samples, precision = self.problem.samples, self._precision(self._weighted)
        shift, variance = np.zeros((2, len(self.misses)))
        for run in range(samples.run.max() + 1):
            own = samples.run == run
            slopes, weighted = self.slopes[:, own], self._weighted[:, own]
            without = np.linalg.inv(precision - weighted @ slopes.T)
            shift[own] = -(without @ (weighted @ self.misses[own])) @ slopes
            variance[own] = np.sum(slopes * (without @ slopes), axis=0).clip(0)
        return shift * samples.noise, variance * samples.noise**2

    @cached_property
    def _weighted(self) -> Array:
        return self.slopes / self.noise_factors[self.problem.samples.response]

    def _precision(self, weighted: Array) -> Array:
        return weighted @ self.slopes.T + np.eye(len(self.z))
