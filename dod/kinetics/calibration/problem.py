"""What is fitted to what."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dod.arrays import Array
from dod.errors import LimitError
from dod.kinetics.calibration.magnitudes import magnitudes
from dod.kinetics.calibration.priors import OPEN, Prior
from dod.kinetics.conditions import Numbers
from dod.kinetics.network import Network
from dod.kinetics.solver.control import Accuracy
from dod.kinetics.system import System

MAX_UNKNOWNS = 200
REACH = 8.0  # prior standard deviations that a constant may move
NUDGE = 2e-5  # of z, for finite differences
NOISE_BELIEF = 2  # how many samples the first estimate of the noise is worth
MAX_STEPS, STEPS_A_BREAKPOINT = 3000, 100  # wild constants must fail quickly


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
        system, unknowns = network.system, network.system.unknowns
        if len(unknowns) > MAX_UNKNOWNS:
            raise LimitError(
                f"The mechanism has {len(unknowns)} unknown constants; the limit is {MAX_UNKNOWNS}."
            )
        return cls(network, numbers, responses, samples, *_expected(system, numbers, responses, samples))

    def rough(self, runs: int, share: float = 1.0) -> Self:
        """A cheaper likeness to search first: the earliest share of some of the runs, solved loosely."""
        run, time = self.samples.run, self.samples.time
        chosen = np.isin(run, np.linspace(0, run.max(), runs).round())
        chosen &= time <= np.quantile(time[chosen], share)
        kept, renumbered = np.unique(run[chosen], return_inverse=True)
        samples = Measured(*(part[chosen] for part in self.samples))._replace(run=renumbered)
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

    def mean_squares(self, misses: Array) -> Array:
        """(..., r) of each response's misses, drawn a little towards 1."""
        return (misses**2 @ self.membership + NOISE_BELIEF) / (self.membership.sum(axis=0) + NOISE_BELIEF)

    def costs(self, z: Array, misses: Array | None = None) -> Array:
        """(...,) minus the log posterior, with the size of each response's noise integrated out."""
        misses = self.misses(z) if misses is None else misses
        with np.errstate(all="ignore"):
            total = np.log(self.mean_squares(misses)) @ (self.membership.sum(axis=0) + NOISE_BELIEF)
        return np.where(np.isnan(total), np.inf, (total + np.sum(z**2, axis=-1)) / 2)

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


def _expected(
    system: System, numbers: Numbers, responses: list[str], samples: Measured
) -> tuple[dict[str, Prior], float]:
    """The priors, and the least concentration that matters."""
    terms = {name: system.inputs[name][0] for name in system.unknowns}
    centres = {name: Prior.of(fitted).centre for name, fitted in system.unknowns.items()}
    wanted = [terms[name] for name, centre in centres.items() if math.isnan(centre)]
    inputs = system.input_values(numbers | {name: np.array([[centre]]) for name, centre in centres.items()})
    peaks = {name: np.abs(samples.value[samples.response == i]).max() for i, name in enumerate(responses)}
    found = magnitudes(system, inputs, wanted, peaks, samples.time.max() or 1.0)
    priors = {
        name: Prior.of(fitted, found.get(terms[name], OPEN)) for name, fitted in system.unknowns.items()
    }
    return priors, 0.01 * min(found[state].size for state in system.states)


def nudged(z: Array) -> Array:
    """(..., 1 + p, p): z itself, and then z with each constant moved a little."""
    size = z.shape[-1]
    return z[..., None, :] + NUDGE * np.eye(size + 1, size, -1)
