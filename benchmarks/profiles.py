"""Two optimal-control problems, solved from noisy runs alone.

Each method's recommended profile is scored on the true process. The rival is Georgakis's design of dynamic
experiments: a D-optimal design and a quadratic surface on Legendre coefficients, with whichever number of
coefficients does best.
"""

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from dod.models import fit
from dod.planning.hazard import Hazard
from dod.planning.optimum import best
from dod.planning.proposals import propose
from dod.planning.search import Search
from dod.records.run import Run
from dod.spec import Spec, load_spec
from dod.spec.profiles import profile_at

NOISE, START, BATCH = 0.005, 8, 4
SAMPLES, STEPS = 16, 1200  # a run; both put the corners of every profile on the solver's grid


@dataclass(frozen=True)
class Control:
    name: str
    end: float
    factor: dict
    start: tuple[float, ...]
    rates: Callable[..., list]
    product: Callable[..., np.ndarray]
    optimum: float
    budgets: tuple[int, ...]

    def spec(self, seed: int = 0, kind: str = "auto", **factor: object) -> Spec:
        return load_spec(
            {
                "name": "control",
                "seed": seed,
                "time": {"end": self.end, "samples": np.linspace(0, self.end, SAMPLES).tolist()},
                "factors": {"u": self.factor | factor},
                "responses": {"y": {"low": 0}},
                "goal": {"maximize": f"y({self.end})"},
                "design": {"size": START},
                "model": {"kind": kind},
            }
        )

    def curves(self, spec: Spec, conditions: list[dict]) -> np.ndarray:
        """(runs, SAMPLES), by the classical Runge-Kutta method with the profile held over each small step."""
        step, states = self.end / STEPS, np.outer(self.start, np.ones(len(conditions)))
        knots, middles = [point["u"] for point in conditions], (np.arange(STEPS) + 0.5) * step
        path = [self.product(*states)]
        for u in profile_at(spec.factors["u"], knots, middles, self.end).T:
            slopes = [np.array(self.rates(u, *states))]
            for share in (0.5, 0.5, 1):
                slopes.append(np.array(self.rates(u, *(states + share * step * slopes[-1]))))
            states = states + step * np.tensordot([1 / 6, 1 / 3, 1 / 3, 1 / 6], slopes, 1)
            path.append(self.product(*states))
        return np.transpose(path[:: STEPS // (SAMPLES - 1)])

    def measure(self, spec: Spec, conditions: list[dict], rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.curves(spec, conditions), NOISE * self.optimum)


def _two_reactions(kelvin, a, b):
    first, second = 4000 * np.exp(-2500 / kelvin), 620000 * np.exp(-5000 / kelvin)
    return [-first * a**2, first * a**2 - second * b]


def _secreted_protein(feed, secreted, protein, cells, glucose, volume):
    """After Park and Ramirez."""
    growth = 21.87 * glucose / ((glucose + 0.4) * (glucose + 62.5))
    making, dilution = glucose * np.exp(-5 * glucose) / (0.1 + glucose), feed / volume
    return [
        4.75 * growth / (0.12 + growth) * (protein - secreted) - dilution * secreted,
        making * cells - dilution * protein,
        (growth - dilution) * cells,
        -7.3 * growth * cells + dilution * (20 - glucose),
        feed,
    ]


TEMPERATURE = {"low": 298, "high": 398, "profile": "linear", "knots": 6}
FEED = {"low": 0, "high": 2, "profile": "steps", "knots": 15}
CONTROLS = [
    Control("temperature", 1, TEMPERATURE, (1, 0), _two_reactions, lambda a, b: b, 0.61080, (12, 24)),
    Control(
        "fed-batch", 15, FEED, (0, 0, 1, 5, 1), _secreted_protein, lambda *x: x[0] * x[4], 32.29, (24, 48)
    ),
]


def best_constant(control: Control) -> float:
    spec = control.spec()
    levels = np.linspace(control.factor["low"], control.factor["high"], 401)
    return control.curves(spec, [{"u": [level] * control.factor["knots"]} for level in levels])[:, -1].max()


def campaign(control: Control, kind: str, seed: int) -> list[float]:
    """The true outcome of dod's recommendation at each budget."""
    spec, rng, runs, model, found = control.spec(seed, kind), np.random.default_rng(seed), [], None, []
    while len(runs) < max(control.budgets):
        batch = [proposal.conditions for proposal in propose(spec, runs, model, BATCH if runs else START)]
        for point, curve in zip(batch, control.measure(spec, batch, rng), strict=True):
            data = {"time": spec.time.samples, "y": curve}
            runs.append(Run(id=str(len(runs)), state="done", conditions=point, data=data))
        model = fit(spec, runs)
        if len(runs) in control.budgets:
            found.append(best(spec, runs, model).conditions)
    return control.curves(spec, found)[:, -1].tolist()


def surface(control: Control, coefficients: int, runs: int, seeds: range) -> float:
    """The mean true outcome of the quadratic surface's recommendation."""
    spec, x = _legendre_profiles(control.name, coefficients)
    pairs = itertools.combinations_with_replacement([np.ones(len(x)), *(x - 0.5).T], 2)
    terms = np.column_stack([a * b for a, b in pairs])
    if runs < terms.shape[1]:
        return -np.inf
    found = []
    for rng in map(np.random.default_rng, seeds):
        rows = _d_optimal(terms, runs, rng)
        measured = control.measure(spec, spec.region.decode(x[rows]), rng)[:, -1]
        found.append((terms @ np.linalg.lstsq(terms[rows], measured)[0]).argmax())
    return control.curves(spec, spec.region.decode(x[found]))[:, -1].mean()


@cache
def _legendre_profiles(name: str, coefficients: int) -> tuple[Spec, np.ndarray]:
    """Profiles that stay within the bounds, many of them touching."""
    control = next(control for control in CONTROLS if control.name == name)
    spec = control.spec(profile="legendre", knots=coefficients)
    return spec, Search(spec.region, Hazard(spec.region, []), np.random.default_rng(0)).pool(4096)


def _d_optimal(terms: np.ndarray, runs: int, rng: np.random.Generator) -> np.ndarray:
    """Exchange each run for the candidate that the others predict worst."""
    rows = rng.choice(len(terms), runs, replace=False)
    for position in list(range(runs)) * 4:
        others = terms[np.delete(rows, position)]
        inverse = np.linalg.inv(others.T @ others + 1e-9 * np.eye(terms.shape[1]))
        rows[position] = ((terms @ inverse) * terms).sum(axis=1).argmax()
    return rows


def rows(control: Control, seeds: range):
    causal, plain = (
        np.mean([campaign(control, kind, s) for s in seeds], axis=0) for kind in ("auto", "fpca")
    )
    for runs, ours, without in zip(control.budgets, causal, plain, strict=True):
        rival, size = max((surface(control, size, runs, seeds), size) for size in (2, 3, 4, 5))
        figures = [f"{value:.4g}" for value in (best_constant(control), ours, without, control.optimum)]
        yield control.name, runs, figures[0], f"{rival:.4g} ({size})", *figures[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    header = ["problem", "runs", "best constant", "quadratic (coefficients)", "dod", "dod, `fpca`", "optimum"]
    with threadpool_limits(1):
        print_table(header, (row for control in CONTROLS for row in rows(control, seeds)))


if __name__ == "__main__":
    main()
