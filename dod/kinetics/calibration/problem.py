"""What is fitted to what."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dod.arrays import Array
from dod.errors import LimitError
from dod.kinetics.conditions import Numbers
from dod.kinetics.network import Network
from dod.kinetics.solver.control import Accuracy
from dod.kinetics.system import Fitted

MAX_UNKNOWNS = 200
REACH = 8.0  # prior standard deviations that a constant may move
NUDGE = 2e-5  # of z, for finite differences
MAX_STEPS, STEPS_A_BREAKPOINT = 3000, 100  # wild constants must fail quickly
USUAL_ENERGY, ENERGY_SPREAD = 60.0, 30.0  # kJ/mol
LOG_SPREAD = {"rate": 3.0, "concentration": 3.0, "other": 4.0}


class Prior(NamedTuple):
    """A normal distribution of a constant, or of its logarithm, on which scale the other fields are too."""

    logarithmic: bool
    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, fitted: Fitted, duration: float, concentration: float) -> Self:
        """Without a guess, a reaction is expected to get some way along within the run."""
        guess, low, high = fitted.given.guess, fitted.given.low or 0.0, fitted.given.high
        high = math.inf if high is None else high
        logarithmic = fitted.role != "energy" and low >= 0 and guess != 0
        if logarithmic:
            usual = {
                "rate": 2 / duration * concentration ** (1 - fitted.order),
                "concentration": concentration,
            }
            mean, spread = math.log(guess or usual.get(fitted.role, 1.0)), LOG_SPREAD[fitted.role]
            low, high = math.log(low) if low else -math.inf, math.log(high)
        elif fitted.role == "energy":
            mean, spread = USUAL_ENERGY if guess is None else guess, ENERGY_SPREAD
        else:
            mean = max(low, 0.0) if guess is None else guess
            spread = 2 * (mean - low) or 1.0
        if math.isfinite(high - low):
            mean, spread = (low + high) / 2 if guess is None else mean, (high - low) / 2
        return cls(logarithmic, min(max(mean, low), high), spread, low, high)


class Measured(NamedTuple):
    """All (N,), with each response's samples of one run together and in order of time."""

    response: Array
    run: Array
    time: Array
    value: Array
    noise: Array  # a first estimate of its standard deviation


@dataclass(frozen=True)
class Problem:
    network: Network
    numbers: Numbers  # the n runs' conditions
    responses: list[str]
    samples: Measured
    priors: dict[str, Prior]
    smallest: float  # the least concentration that matters
    rtol: float = 1e-6

    @classmethod
    def of(cls, network: Network, numbers: Numbers, responses: list[str], samples: Measured) -> Self:
        unknowns, runs = network.system.unknowns, samples.run.max() + 1
        if len(unknowns) > MAX_UNKNOWNS:
            raise LimitError(
                f"The mechanism has {len(unknowns)} unknown constants; the limit is {MAX_UNKNOWNS}."
            )
        blank = {name: np.zeros((runs, 1)) for name in unknowns}
        start = network.solve(numbers | blank, np.zeros((runs, 1)), network.species, Accuracy())[0]
        peaks = [np.abs(samples.value[samples.response == i]).max() or 1.0 for i in range(len(responses))]
        concentration = float(np.median(np.nan_to_num(start).max(axis=2))) or max(peaks)
        duration = samples.time.max() or 1.0
        priors = {name: Prior.of(fitted, duration, concentration) for name, fitted in unknowns.items()}
        return cls(network, numbers, responses, samples, priors, 0.01 * min(abs(concentration), *peaks))

    def rough(self, runs: int) -> Self:
        """A cheaper likeness, for the first search: some of the runs, solved loosely."""
        kept = np.unique(np.linspace(0, len(self._times) - 1, runs).round().astype(int))
        samples = Measured(*(part[np.isin(self.samples.run, kept)] for part in self.samples))
        samples = samples._replace(run=np.searchsorted(kept, samples.run))
        numbers = {name: values[kept] for name, values in self.numbers.items()}
        return replace(self, numbers=numbers, samples=samples, rtol=1e-4)

    @cached_property
    def bounds(self) -> Array:
        """(2, p) of z."""
        limits = [[(edge - p.mean) / p.spread for edge in (p.low, p.high)] for p in self.priors.values()]
        return np.clip(np.reshape(limits, (-1, 2)).T, -REACH, REACH)

    @cached_property
    def membership(self) -> Array:
        """(N, r), with a 1 under each sample's response."""
        return np.eye(len(self.responses))[self.samples.response]

    def constants(self, z: Array) -> Array:
        """(..., p) in their own units."""
        logarithmic, mean, spread = np.reshape([prior[:3] for prior in self.priors.values()], (-1, 3)).T
        scaled = mean + spread * z
        return np.exp(scaled, out=scaled, where=logarithmic > 0)

    def curves(self, z: Array, numbers: Numbers, times: Array, responses: list[str]) -> Array:
        """(b, n, m, r) for each set of constants z (b, p), at the runs' ascending `times` (n, m)."""
        every = {name: np.tile(values, (len(z), 1)) for name, values in numbers.items()}
        every |= dict(
            zip(self.priors, np.repeat(self.constants(z), len(times), axis=0).T[..., None], strict=True)
        )
        steps = MAX_STEPS + STEPS_A_BREAKPOINT * len(self.network.system.breakpoints)
        accuracy = Accuracy(self.rtol, self.rtol * self.smallest, steps)
        values = self.network.solve(every, np.tile(times, (len(z), 1)), responses, accuracy)[0]
        return values.reshape(len(z), *times.shape, len(responses))

    def misses(self, z: Array) -> Array:
        """(..., N): each sample less its simulation, over its noise. NaN where a run failed."""
        flat = z.reshape(math.prod(z.shape[:-1]), len(self.priors))
        curves = self.curves(flat, self.numbers, self._times, self.responses)
        samples = self.samples
        simulated = curves[:, samples.run, self._slots, samples.response]
        return ((samples.value - simulated) / samples.noise).reshape(*z.shape[:-1], -1)

    def linearise(self, z: Array) -> tuple[Array, Array]:
        """The misses (b, N) at z (b, p), and how fast the simulation rises with each constant, (b, p, N)."""
        misses = self.misses(nudged(z))
        return misses[:, 0], np.nan_to_num((misses[:, :1] - misses[:, 1:]) / NUDGE, posinf=0, neginf=0)

    @cached_property
    def _slots(self) -> Array:
        """(N,) the place of each sample's time among those of its run."""
        pairs, which = np.unique(
            np.column_stack([self.samples.run, self.samples.time]), axis=0, return_inverse=True
        )
        return (np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0]))[which.ravel()]

    @cached_property
    def _times(self) -> Array:
        """(n, m); a shorter run repeats its last."""
        times = np.zeros((self.samples.run.max() + 1, self._slots.max() + 1))
        times[self.samples.run, self._slots] = self.samples.time
        return np.maximum.accumulate(times, axis=1)


def nudged(z: Array) -> Array:
    """(..., 1 + p, p): z itself, and then z with each constant moved a little."""
    size = z.shape[-1]
    return z[..., None, :] + NUDGE * np.eye(size + 1, size, -1)
