"""Microseconds a run for ensembles of reaction networks, against numbalsoda and libroadrunner.

The error is the largest of any species at any of 20 times, in concentrations that start at 1. With --relative
it is a share of each species' own peak. Each solver gets the quickest of its settings that keeps the error of
the first runs within the target.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.networks import random_reactions
from benchmarks.timing import print_table, timed
from dod.kinetics import Network
from dod.kinetics.equations import read_equation
from dod.kinetics.example import TEN_SPECIES

RUNS, ROADRUNNER_RUNS, PROBES = 2000, 200, 16
TOLERANCES = 10.0 ** -np.arange(3, 12, 0.25)
ATOL_SHARES = (1.0, 1e-2, 1e-5)

Solve = Callable[[np.ndarray, float, float], np.ndarray]  # constants (runs, reactions), rtol, atol


@dataclass(frozen=True)
class Problem:
    name: str
    reactions: list[tuple[str, float]]
    initial: dict[str, float]
    end: float

    @property
    def times(self) -> np.ndarray:
        return np.linspace(0, self.end, 20)

    @property
    def network(self) -> Network:
        reactions = [{"equation": equation, "k": k} for equation, k in self.reactions]
        return Network({"reactions": reactions, "initial": self.initial})


def ten_species(speed_up: float) -> list[tuple[str, float]]:
    """At 70 degC, one way at a time, with the two equilibria made so much faster."""
    reactions = []
    for reaction in TEN_SPECIES["reactions"]:
        if "k_reverse" in reaction:
            left, right = reaction["equation"].split(" <=> ")
            reactions.append((f"{left} -> {right}", reaction["k"] * speed_up))
            reactions.append((f"{right} -> {left}", reaction["k_reverse"] * speed_up))
        else:
            reactions.append((reaction["equation"], reaction["k"]))
    return reactions


def problems() -> list[Problem]:
    robertson = [("A -> B", 0.04), ("2 B -> B + C", 3e7), ("B + C -> A + C", 1e4)]
    ten, fifty = {"A": 1.0, "B": 1.0, "D": 1.0}, {f"S{i}": 1.0 for i in range(0, 50, 2)}
    return [
        Problem("3, not stiff", [("2 A -> B", 0.6), ("B -> C", 0.4)], {"A": 1.0}, 10),
        Problem("3, stiff (Robertson)", robertson, {"A": 1.0}, 1e4),
        Problem("10, not stiff", ten_species(1), ten, 10),
        Problem("10, stiff", ten_species(1e5), ten, 10),
        Problem("50, not stiff", random_reactions(50, 1), fifty, 10),
        Problem("50, stiff", random_reactions(50, 6), fifty, 10),
    ]


def with_dod(problem: Problem) -> Iterator[Solve]:
    network, names = problem.network, [f"k{i + 1}" for i in range(len(problem.reactions))]
    yield (
        lambda k, rtol, atol: network.simulate(pd.DataFrame(k, columns=names), problem.times, rtol, atol).data
    )


def with_numbalsoda(problem: Problem) -> Iterator[Solve]:
    """The rates are written out and compiled, and so is the loop over runs."""
    import numba
    from numbalsoda import lsoda, lsoda_sig

    species, equations = problem.network.species, [read_equation(text) for text, _ in problem.reactions]
    lines = ["def rates(t, y, dy, k):"]
    for j, equation in enumerate(equations):
        factors = [
            f"y[{species.index(name)}]" for name, n in equation.reactants.items() for _ in range(int(n))
        ]
        lines.append(f"    r{j} = k[{j}] * {' * '.join(factors)}")
    for i, name in enumerate(species):
        terms = [f"{e.change[name]} * r{j}" for j, e in enumerate(equations) if e.change.get(name)]
        lines.append(f"    dy[{i}] = {' + '.join(terms)}")
    namespace: dict = {}
    exec("\n".join(lines), namespace)
    rates = numba.cfunc(lsoda_sig, fastmath=True)(namespace["rates"])
    start, times = np.array([problem.initial.get(name, 0.0) for name in species]), problem.times

    @numba.njit
    def solve(address, k, rtol, atol):
        out = np.empty((len(k), len(times), len(start)))
        for run in range(len(k)):
            out[run] = lsoda(address, start.copy(), times, k[run], rtol, atol, 100_000)[0]
        return out

    yield lambda k, rtol, atol: solve(rates.address, k, rtol, atol)


def with_roadrunner(problem: Problem) -> Iterator[Solve]:
    """CVODE's stiff method, and its Adams method where that may be quicker."""
    import roadrunner

    roadrunner.Logger.disableLogging()
    runner, species = roadrunner.RoadRunner(), problem.network.species
    runner.addCompartment("vessel", 1.0, False)
    for name in species:
        runner.addSpeciesConcentration(
            name, "vessel", problem.initial.get(name, 0.0), False, False, "", False
        )
    for j, (text, k) in enumerate(problem.reactions):
        equation = read_equation(text)
        left, right = (
            [s for s, n in side.items() for _ in range(int(n))]
            for side in (equation.reactants, equation.products)
        )
        runner.addParameter(f"k{j}", k, False)
        runner.addReaction(f"r{j}", left, right, "*".join([f"k{j}", *left]), False)
    runner.regenerateModel()
    runner.integrator.maximum_num_steps = 100_000

    def solve(k: np.ndarray, rtol: float, atol: float, stiff: bool) -> np.ndarray:
        runner.integrator.stiff = stiff
        runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = rtol, atol
        out = np.empty((len(k), len(problem.times), len(species)))
        for run, constants in enumerate(k):
            runner.model.reset()
            runner.model.setGlobalParameterValues(constants)
            out[run] = np.asarray(runner.simulate(0, problem.end, 20))[:, 1:]
        return out

    yield lambda k, rtol, atol: solve(k, rtol, atol, True)
    if "not stiff" in problem.name:
        yield lambda k, rtol, atol: solve(k, rtol, atol, False)


def race(
    solvers: list[Solve], k: np.ndarray, error: Callable[[np.ndarray], float], target: float
) -> tuple[float, float]:
    """Microseconds a run, and the error, of the quickest setting that meets the target."""
    entries = []
    for solve, share in product(solvers, ATOL_SHARES):
        for rtol in TOLERANCES[100 * target > TOLERANCES]:
            with suppress(RuntimeError):  # CVODE gives up at some loose settings
                if (achieved := error(solve(k[:PROBES], rtol, rtol * share))) <= target:
                    trial = timed(partial(solve, k[: len(k) // 16], rtol, rtol * share), 0.05)[0]
                    entries.append((trial, achieved, solve, rtol, rtol * share))
                    break
    _, achieved, solve, rtol, atol = min(entries, key=lambda entry: entry[0])
    return 1e6 * timed(lambda: solve(k, rtol, atol), 0.5)[0] / len(k), achieved


def row(problem: Problem, target: float, relative: bool) -> list[object]:
    usual = np.array([k for _, k in problem.reactions])
    k = usual * 2 ** np.random.default_rng(0).uniform(-1, 1, (RUNS, len(usual)))
    lsoda = list(with_numbalsoda(problem))
    truth = lsoda[0](k[:PROBES], 1e-13, 1e-18)
    scale = truth.max(axis=1, keepdims=True) if relative else 1.0

    def error(result: np.ndarray) -> float:
        return float(np.max(np.abs(result - truth) / scale))

    ours, our_error = race(list(with_dod(problem)), k, error, target)
    first, first_error = race(lsoda, k, error, target)
    second, second_error = race(list(with_roadrunner(problem)), k[:ROADRUNNER_RUNS], error, target)
    errors = " / ".join(f"{value:.0e}" for value in (our_error, first_error, second_error))
    return [problem.name, ours, first, second, first / ours, second / ours, errors]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--error", type=float, default=1e-6)
    parser.add_argument("--relative", action="store_true")
    options = parser.parse_args()
    header = ["Species", "dod, us", "numbalsoda, us", "libroadrunner, us"]
    header += ["x numbalsoda (target 3)", "x libroadrunner (target 10)", "Errors"]
    print_table(header, (row(problem, options.error, options.relative) for problem in problems()))
