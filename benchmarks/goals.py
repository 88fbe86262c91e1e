"""A goal for each simulated process, as dod reads it and as the one number that other optimisers see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

from benchmarks import processes
from benchmarks.processes import Columns, Process
from dod.records.run import Run

Conditions = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Problem:
    process: Process
    formula: str  # to maximise
    score: Callable[[np.ndarray, np.ndarray, Columns], np.ndarray]  # the same, of (times, curves, factors)

    @property
    def response(self) -> str:
        return next(iter(self.process.responses))

    def conditions(self, x: np.ndarray) -> list[dict[str, Any]]:
        """Points of the unit cube in the factors' own units."""
        factors = self.process.factors.items()
        return [{name: _setting(f, u) for (name, f), u in zip(factors, row, strict=True)} for row in x]

    def value(self, conditions: Conditions, times: np.ndarray, curves: np.ndarray) -> np.ndarray:
        factors = {name: np.array([run[name] for run in conditions]) for name in self.process.factors}
        return self.score(times, curves, factors)

    def truth(self, conditions: Conditions) -> np.ndarray:
        times = np.linspace(0, self.process.end, 201)
        return self.value(conditions, times, self.process.curves(conditions, times)[self.response])

    def regret(self, conditions: Conditions) -> np.ndarray:
        """The shortfall from the true optimum, as a share of the objective's range."""
        worst, best = self.extremes
        return (best - self.truth(conditions)) / (best - worst)

    def measure(
        self, conditions: Conditions, noise: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """21 even times, and the curves there with noise of that share of the response's range."""
        times = np.linspace(0, self.process.end, 21)
        curves = self.process.curves(conditions, times)[self.response]
        return times, curves + noise * self.response_range * rng.standard_normal(curves.shape)

    def runs(
        self, conditions: Conditions, noise: float, rng: np.random.Generator, first: int = 0
    ) -> list[Run]:
        """The same measurements, as finished runs."""
        times, curves = self.measure(conditions, noise, rng)
        return [
            Run(id=str(i), state="done", conditions=point, data={"time": times, self.response: curve})
            for i, (point, curve) in enumerate(zip(conditions, curves, strict=True), start=first)
        ]

    @cached_property
    def response_range(self) -> float:
        conditions = self.process.random_conditions(200, np.random.default_rng(0))
        return np.ptp(self.process.curves(conditions, np.linspace(0, self.process.end, 21))[self.response])

    @cached_property
    def extremes(self) -> tuple[float, float]:
        def least(sign: int) -> float:
            found = differential_evolution(
                lambda x: sign * self.truth(self.conditions(x.T)),
                [(0, 1)] * len(self.process.factors),
                maxiter=60,
                tol=1e-5,
                polish=False,
                vectorized=True,
                updating="deferred",
                rng=0,
            )
            return sign * found.fun

        return least(1), least(-1)


def _setting(factor: Mapping[str, Any], share: float) -> Any:
    if levels := factor.get("levels"):
        return levels[min(int(share * len(levels)), len(levels) - 1)]
    low, high = factor["low"], factor["high"]
    value = low * (high / low) ** share if factor.get("scale") == "log" else low + share * (high - low)
    return float(np.clip(value, low, high))


def _at(times: np.ndarray, curves: np.ndarray, time: float) -> np.ndarray:
    return curves[:, np.abs(times - time).argmin()]


def _distance(times: np.ndarray, curves: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.sqrt(np.trapezoid((curves - target) ** 2, times) / times[-1])


PROBLEMS = [
    Problem(processes.NETWORK, "E(10)", lambda t, y, x: y[:, -1]),
    Problem(
        processes.AUTOCATALYSIS,
        "-distance(B, 0.9 * exp(-0.04 * time) / (1 + exp(4 - time)))",
        lambda t, y, x: -_distance(t, y, 0.9 * np.exp(-0.04 * t) / (1 + np.exp(4 - t))),
    ),
    Problem(processes.CULTURE, "integral(biomass)", lambda t, y, x: np.trapezoid(y, t)),
    Problem(processes.SEMI_BATCH, "product(4)", lambda t, y, x: _at(t, y, 4)),
    Problem(processes.COUPLING, "product(8) - 12 * catalyst", lambda t, y, x: y[:, -1] - 12 * x["catalyst"]),
    Problem(
        processes.PROGRAMME, "max(level) - level(4) / 2", lambda t, y, x: y.max(axis=1) - _at(t, y, 4) / 2
    ),
]
