"""GEP against geppy for speed, and against pyoperon for test error in equal time. All data are simulated."""

import argparse
import operator
import random
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from dod.spec.formula import parse
from dod.surrogates import GEP

# name: (formula, inputs, their low and high end, noise)
FORMULAS = {
    "Nguyen 4": ("x0^6 + x0^5 + x0^4 + x0^3 + x0^2 + x0", 1, -1, 1, 0),
    "Nguyen 5": ("sin(x0^2) * cos(x0) - 1", 1, -1, 1, 0),
    "Nguyen 7": ("log(x0 + 1) + log(x0^2 + 1)", 1, 0, 2, 0),
    "Nguyen 10": ("2 * sin(x0) * cos(x1)", 2, -1, 1, 0),
    "Keijzer 4": ("x0^3 * exp(-x0) * cos(x0) * sin(x0) * (sin(x0)^2 * cos(x0) - 1)", 1, 0, 10, 0),
    "Keijzer 11": ("x0 * x1 + sin((x0 - 1) * (x1 - 1))", 2, -3, 3, 0),
    "Keijzer 14": ("8 / (2 + x0^2 + x1^2)", 2, -3, 3, 0),
    "Pagie 1": ("1 / (1 + x0^-4) + 1 / (1 + x1^-4)", 2, -5, 5, 0),
    "Vladislavleva 1": ("exp(-(x0 - 1)^2) / (1.2 + (x1 - 2.5)^2)", 2, 0.3, 4, 0),
    "Vladislavleva 4": ("10 / (5 + (x0-3)^2 + (x1-3)^2 + (x2-3)^2 + (x3-3)^2 + (x4-3)^2)", 5, 0.05, 6.05, 0),
    "Vladislavleva 8": ("((x0 - 3)^4 + (x1 - 3)^3 - (x1 - 3)) / ((x1 - 2)^4 + 10)", 2, 0.05, 6.05, 0),
    "Friedman 1, noisy": (
        "10 * sin(3.14159265 * x0 * x1) + 20 * (x2 - 0.5)^2 + 10 * x3 + 5 * x4",
        10,
        0,
        1,
        1,
    ),
    "Feynman I.12.11": ("x0 * (x1 + x2 * x3 * sin(x4))", 5, 1, 5, 0),
    "Feynman I.16.6": ("(x1 + x2) / (1 + x1 * x2 / x0^2)", 3, 1, 5, 0),
}
EXACT = 1e-6  # pyoperon works in single precision, so errors below this are a tie


def table(name: str, rows: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, the target as measured, and the target without noise."""
    text, inputs, low, high, noise = FORMULAS[name]
    rng = np.random.default_rng(seed)
    x = rng.uniform(low, high, (rows, inputs))
    truth = parse(text).evaluate({f"x{j}": column for j, column in enumerate(x.T)})
    return x, truth + noise * rng.normal(size=rows), truth


def error_of(model: object, name: str, seed: int) -> float:
    """RMSE against the true formula on 2,000 new rows, over its standard deviation, after fitting 300."""
    x, y, _ = table(name, 300, seed)
    fresh, _, truth = table(name, 2000, 1000 + seed)
    predicted = model.fit(x, y).predict(fresh)
    return float(np.nan_to_num(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std(), nan=np.inf))


def operon(seconds: int, seed: int, **settings: object) -> object:
    from pyoperon.sklearn import SymbolicRegressor

    symbols = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable"
    settings = {"population_size": 300, "optimizer_iterations": 5, "max_length": 50, **settings}
    budget = {"generations": 10**6, "max_evaluations": 10**9, "max_time": seconds}
    return SymbolicRegressor(symbols, n_threads=1, random_state=seed, **budget, **settings)


def compare_errors(name: str, seconds: int, seeds: int) -> list[object]:
    ours = np.median(
        [error_of(GEP(generations=10**6, max_seconds=seconds, random_state=s), name, s) for s in range(seeds)]
    )
    theirs = np.median([error_of(operon(seconds, s), name, s) for s in range(seeds)])
    return [name, ours, theirs, "yes" if ours <= max(theirs, EXACT) else "no"]


def geppy_search(x: np.ndarray, y: np.ndarray, generations: int) -> int:
    """Individuals evaluated by geppy, with GEP's default shape and functions, on whole columns at a time."""
    import geppy

    symbols = geppy.PrimitiveSet("main", [f"x{j}" for j in range(x.shape[1])])
    for function in (operator.add, operator.sub, operator.mul, operator.truediv):
        symbols.add_function(function, 2)
    for function in (np.square, np.sqrt, np.exp, np.log, np.sin, np.cos):
        symbols.add_function(function, 1)
    symbols.add_ephemeral_terminal("constant", lambda: np.float64(random.uniform(-2, 2)).item())
    columns, shape, evaluated = list(np.ascontiguousarray(x.T)), GEP(), []

    def evaluate(individual: object) -> tuple[float]:
        evaluated.append(1)
        try:
            error = float(np.mean((geppy.compile_(individual, symbols)(*columns) - y) ** 2))
        except ZeroDivisionError:
            error = np.inf
        return (error if error < 1e30 else 1e30,)

    population = [_individual(symbols, shape) for _ in range(shape.population)]
    with np.errstate(all="ignore"):
        geppy.gep_simple(population, _toolbox(symbols, evaluate), generations, shape.elite, verbose=False)
    return len(evaluated)


def _add(*genes: object) -> object:
    return sum(genes)


def _individual(symbols: object, shape: GEP) -> object:
    import geppy
    from deap import base, creator

    if not hasattr(creator, "Individual"):
        creator.create("Error", base.Fitness, weights=(-1,))
        creator.create("Individual", geppy.Chromosome, fitness=creator.Error)
    return creator.Individual(lambda: geppy.Gene(symbols, shape.head), shape.genes, _add)


def _toolbox(symbols: object, evaluate: Callable[[object], tuple[float]]) -> object:
    import geppy
    from deap import tools

    toolbox = geppy.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=4)
    toolbox.register("mut_uniform", geppy.mutate_uniform, pset=symbols, ind_pb="2p", pb=1)
    for name in ("is_transpose", "ris_transpose", "gene_transpose"):
        toolbox.register(f"mut_{name}", getattr(geppy, name), pb=0.1)
    for name in ("one_point", "two_point", "gene"):
        toolbox.register(f"cx_{name}", getattr(geppy, f"crossover_{name}"), pb=0.2)
    return toolbox


def gep_search(x: np.ndarray, y: np.ndarray, generations: int, tuning_steps: int) -> int:
    model = GEP(generations=generations, tuning_steps=tuning_steps, max_rows=len(x)).fit(x, y)
    return model.population + (len(model.history_) - 1) * (model.population - model.elite)


def rate(search: Callable[[], int]) -> float:
    start = time.process_time()
    return search() / (time.process_time() - start)


def compare_speed() -> None:
    x, y, _ = table("Friedman 1, noisy", 1000, 0)
    random.seed(0)
    gep_search(x, y, 2, 0)  # compiles, the first time after installing
    theirs = rate(lambda: geppy_search(x, y, 60))
    rates = {
        "geppy": theirs,
        "dod, weighing the genes": rate(lambda: gep_search(x, y, 60, 0)),
        "dod, also tuning the constants (the default)": rate(
            lambda: gep_search(x, y, 60, GEP().tuning_steps)
        ),
    }
    print_table(
        ["1,000 rows", "individuals a second", "times geppy"], ([k, v, v / theirs] for k, v in rates.items())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1, help="for each search")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with threadpool_limits(1):
        compare_speed()
        rows = (compare_errors(name, options.seconds, options.seeds) for name in FORMULAS)
        print_table([f"Median test error in {options.seconds} s", "dod", "pyoperon", "matched"], rows)


if __name__ == "__main__":
    main()
