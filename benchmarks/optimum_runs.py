"""Runs needed to come within 1% of the true optimum, beside optimisers that see only the objective.

Every method starts from the same 8 space-filling runs and goes on in batches of 4, with noise of 0.5% of the
response's range. Campaigns are kept in benchmarks/results/optimum/; delete a file to run it again.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.goals import PROBLEMS, Conditions, Problem
from benchmarks.optimisers import PEERS
from benchmarks.timing import print_table
from dod.designs.space_filling import space_filling
from dod.models import fit
from dod.planning.optimum import best
from dod.planning.proposals import propose
from dod.spec import load_spec

RESULTS = Path(__file__).parent / "results" / "optimum"
START, BATCH, MOST_RUNS, NOISE, TOLERANCE = 8, 4, 48, 0.005, 0.01

# A campaign yields each batch that it ran, and the conditions that it then recommends.
Campaign = Iterator[tuple[Conditions, Conditions]]


def peer_campaign(name: str, problem: Problem, x: np.ndarray, rng: np.random.Generator) -> Campaign:
    factors = problem.process.factors.values()
    levels = {column: len(factor["levels"]) for column, factor in enumerate(factors) if "levels" in factor}
    for column, size in levels.items():
        x[:, column] = (np.floor(x[:, column] * size) + 0.5) / size
    y = np.empty(0)
    while True:
        batch = problem.conditions(x[len(y) :])
        y = np.append(y, problem.value(batch, *problem.measure(batch, NOISE, rng)))
        peer = PEERS[name](x, y, levels, int(rng.integers(2**31)))
        yield batch, problem.conditions(peer.recommend())
        x = np.concatenate([x, peer.propose(BATCH)])


def dod_campaign(problem: Problem, x: np.ndarray, rng: np.random.Generator, seed: int) -> Campaign:
    spec = load_spec(problem.process.spec(goal={"maximize": problem.formula}, seed=seed))
    runs, batch = [], problem.conditions(x)
    while True:
        runs += problem.runs(batch, NOISE, rng, first=len(runs))
        model = fit(spec, runs)
        yield batch, [best(spec, runs, model).conditions]
        batch = [proposal.conditions for proposal in propose(spec, runs, model, BATCH)]


def regrets(method: str, problem: Problem, seed: int) -> list[tuple[float, float]]:
    """After each batch: the regret of its best run and of the recommendation, until a run is close enough."""
    path = RESULTS / f"{method}-{problem.process.name}-{seed}.json"
    if not path.exists():
        rng = np.random.default_rng(seed)
        start = space_filling(START, len(problem.process.factors), rng)
        found = []
        campaign = (
            dod_campaign(problem, start, rng, seed)
            if method == "dod"
            else peer_campaign(method, problem, start, rng)
        )
        for batch, recommended in campaign:
            found.append((problem.regret(batch).min(), problem.regret(recommended)[0]))
            if found[-1][0] <= TOLERANCE or START + BATCH * len(found) > MOST_RUNS:
                break
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def runs_needed(history: list[tuple[float, float]], recommendations_count: bool) -> int:
    """A campaign that never arrives counts as one batch more than the limit."""
    closest = np.min(history, axis=1) if recommendations_count else np.array(history)[:, 0]
    arrived = np.flatnonzero(closest <= TOLERANCE)
    return START + BATCH * arrived[0] if len(arrived) else MOST_RUNS + BATCH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, methods = range(parser.parse_args().seeds), ["dod", *PEERS]
    with threadpool_limits(1):
        histories = [[[regrets(m, problem, seed) for seed in seeds] for m in methods] for problem in PROBLEMS]
    for title, counted in (("a run or the recommendation", True), ("a run itself", False)):
        print(f"Mean runs until {title} is within {TOLERANCE:.0%} (in brackets, as a multiple of dod's)\n")
        means = np.array(
            [[np.mean([runs_needed(h, counted) for h in hs]) for hs in row] for row in histories]
        )
        means = np.vstack([means, np.exp(np.log(means).mean(axis=0))])
        names = [*(f"{p.process.name}: `{p.formula}`" for p in PROBLEMS), "geometric mean"]
        print_table(
            ["process and objective", *methods],
            (
                [name, f"{ours:.1f}", *(f"{peer:.1f} ({peer / ours:.2f})" for peer in peers)]
                for name, (ours, *peers) in zip(names, means, strict=True)
            ),
        )


if __name__ == "__main__":
    main()
