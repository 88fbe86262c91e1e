"""The study's mechanism with its constants fitted, plus a learned correction of any real misfit."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from dod.arrays import Array
from dod.errors import ConflictError
from dod.kinetics.calibration.posterior import Posterior, fit_constants
from dod.kinetics.calibration.problem import Measured, Problem
from dod.kinetics.conditions import Numbers, numbers_at
from dod.kinetics.network import Network
from dod.models.candidate import Samples
from dod.models.clock import fit_clock
from dod.records.calibration import STARTS
from dod.spec import Region, Spec


def fit_hybrid(spec: Spec, samples: Mapping[str, Samples]) -> dict[str, "Hybrid"]:
    """A candidate for each response that the mechanism describes, all from one calibration.

    Raises `ConflictError` if none of those has data, or if the mechanism cannot be solved.
    """
    posterior = fit_mechanism(spec, samples)
    return {name: Hybrid(posterior, spec.region, name, samples[name]) for name in posterior.problem.responses}


def fit_mechanism(spec: Spec, samples: Mapping[str, Samples], starts: int = STARTS) -> Posterior:
    network = Network.from_spec(spec)
    names = [name for name in samples if name in network.system.outputs]
    if not names:
        raise ConflictError(
            "None of the mechanism's species has been measured yet; tell or add some runs first."
        )
    parts = [samples[name] for name in names]
    x, row = np.unique(np.vstack([part.x for part in parts]), axis=0, return_inverse=True)
    rows = np.split(row.ravel(), np.cumsum([len(part.x) for part in parts]))
    columns = [
        (np.full(len(part.value), i), rows[i][part.curve], part.time, part.value, np.sqrt(part.variance))
        for i, part in enumerate(parts)
    ]
    measured = Measured(*map(np.concatenate, zip(*columns, strict=True)))
    return fit_constants(Problem.of(network, numbers_at(spec.region, x), names, measured), starts, spec.seed)


class Hybrid:
    """A `Candidate`. Its covariance is that of the constants, plus the correction's."""

    def __init__(self, posterior: Posterior, region: Region, response: str, samples: Samples) -> None:
        self._posterior, self._region, self._response = posterior, region, response
        self._usual, self._spread = samples.value.mean(), samples.value.std()
        index = posterior.problem.responses.index(response)
        own = posterior.problem.samples.response == index
        residuals = posterior.misses[own] * np.sqrt(samples.variance)
        # Learning from residuals that are only noise would spoil a mechanism that is right.
        misfit = replace(samples, value=residuals)
        self.correction = fit_clock(misfit, region) if posterior.systematic[index] else None
        # The correction's variance covers the misfit, which leaves the constants only what noise gives them.
        self._doubt = 1 / max(posterior.noise_factors[index], 1) if self.correction else 1.0

        shift, variance = (part[own] for part in posterior.held_out)
        mean, more = self.correction.held_out if self.correction else (0.0, 0.0)
        self.held_out = samples.value - residuals + shift + mean, self._doubt * variance + more

    def mean(self, x: Array, times: Array) -> Array:
        mean = self._simulated(self._posterior.mean, x, times)
        mean = np.where(np.isfinite(mean), mean, self._usual)
        return mean + self.correction.mean(x, times) if self.correction else mean

    def variance(self, x: Array, times: Array) -> Array:
        variance = np.sum(self._loadings(x, times) ** 2, axis=-1)
        return variance + self.correction.variance(x, times) if self.correction else variance

    def curve_covariance(self, x: Array, times: Array) -> Array:
        loadings = self._loadings(x, times)
        covariance = loadings @ loadings.swapaxes(1, 2)
        return covariance + self.correction.curve_covariance(x, times) if self.correction else covariance

    def covariance(self, x: Array, times: Array) -> Array:
        loadings = self._loadings(x, times)
        covariance = np.tensordot(loadings, loadings, (2, 2))
        return covariance + self.correction.covariance(x, times) if self.correction else covariance

    def _loadings(self, x: Array, times: Array) -> Array:
        """(n, m, p + 1). Where the mechanism blows up, the last says that only the data's spread is known."""
        loadings = self._doubt**0.5 * self._simulated(self._posterior.loadings, x, times)
        failed = ~np.isfinite(loadings).all(axis=-1, keepdims=True)
        return np.concatenate([np.where(failed, 0, loadings), failed * self._spread], axis=-1)

    def _simulated(self, what: Callable[[Numbers, Array, str], Array], x: Array, times: Array) -> Array:
        # Always to the end, so that a value does not depend on which other times are asked for.
        ascending, order = np.unique(np.append(times, self._region.end), return_inverse=True)
        found = what(numbers_at(self._region, x), np.tile(ascending, (len(x), 1)), self._response)
        return found[:, order[:-1]]
