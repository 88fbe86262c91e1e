"""Whether the design space's probabilities mean what they say, on simulated processes.

The model has 16 space-filling runs with 2% noise. A curve must end above the 40% quantile of all curves, and
peak below the 85%.
"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.goals import PROBLEMS, Problem
from benchmarks.timing import print_table
from dod.models import fit
from dod.planning.design_space import design_space
from dod.planning.proposals import propose
from dod.spec import load_spec

RUNS, NOISE, POINTS, LEVEL = 16, 0.02, 300, 0.9
EDGES = [0, 0.05, 0.3, 0.5, 0.7, 0.9, 0.99, 1]


def trial(problem: Problem, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Chances at random conditions, whether those truly pass, and the share of the box that does."""
    process, name, rng = problem.process, problem.response, np.random.default_rng(seed)
    times, points = np.linspace(0, process.end, 101), process.random_conditions(POINTS, rng)
    curves = process.curves(points, times)[name]
    least, most = np.quantile(curves[:, -1], 0.4), np.quantile(curves.max(axis=1), 0.85)

    def passes(curves: np.ndarray) -> np.ndarray:
        return (curves[:, -1] >= least) & (curves.max(axis=1) <= most)

    spec = load_spec(process.spec(seed=seed))
    runs = problem.runs([proposal.conditions for proposal in propose(spec, [], None, RUNS)], NOISE, rng)
    specifications = [f"{name} >= {least}", f"max({name}) <= {most}"]
    space = design_space(spec, runs, fit(spec, runs), specifications, LEVEL, conditions=points)
    sound = np.nan
    if box := space.box:
        inside = [
            {factor: rng.uniform(*ends) for factor, ends in box.ranges.items()}
            | {factor: rng.choice(levels) for factor, levels in box.levels.items()}
            for _ in range(100)
        ]
        sound = passes(process.curves(inside, times)[name]).mean()
    return np.array(space.probability)[:, -1], passes(curves), sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    with threadpool_limits(1):
        trials = [trial(problem, seed) for problem in PROBLEMS for seed in range(parser.parse_args().seeds)]
    chances, passed, sound = (np.hstack(part) for part in zip(*trials, strict=True))
    bins = np.digitize(chances, EDGES[1:-1])
    print_table(
        ["predicted chance", "conditions", "mean prediction", "share that truly pass"],
        (
            (f"{low} to {high}", (bins == i).sum(), chances[bins == i].mean(), passed[bins == i].mean())
            for i, (low, high) in enumerate(zip(EDGES, EDGES[1:], strict=False))
        ),
    )
    print(f"A box was found in {np.isfinite(sound).sum()} of {len(sound)} trials at level {LEVEL}.")
    print(f"Share of a box that truly passes: mean {np.nanmean(sound):.3f}, least {np.nanmin(sound):.3f}.")


if __name__ == "__main__":
    main()
