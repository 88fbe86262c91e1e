"""The time to fit a model and propose 8 runs towards a goal: 4 factors, and one response of 21 samples.

The peers fit only the objective's value.
"""

from functools import partial

import numpy as np

from benchmarks.goals import PROBLEMS
from benchmarks.optimisers import PEERS
from benchmarks.timing import print_table, timed
from dod.models import fit
from dod.planning.proposals import propose
from dod.spec import load_spec

PROBLEM = next(problem for problem in PROBLEMS if problem.process.name == "semi-batch")
RACES = {"fpca": "Optuna", "auto": "BayBE"}
BATCH, NOISE = 8, 0.005


def ours(kind: str, runs: list) -> list:
    spec = load_spec(PROBLEM.process.spec(goal={"maximize": PROBLEM.formula}, model={"kind": kind}))
    return propose(spec, runs, fit(spec, runs), BATCH)


def theirs(peer: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return PEERS[peer](x, y, {}, seed=0).propose(BATCH)


def rows():
    rng = np.random.default_rng(0)
    for count in (40, 200):
        x = rng.random((count, len(PROBLEM.process.factors)))
        conditions = PROBLEM.conditions(x)
        runs = PROBLEM.runs(conditions, NOISE, rng)
        y = PROBLEM.value(conditions, *PROBLEM.measure(conditions, NOISE, rng))
        for kind, peer in RACES.items():
            theirs(peer, x[:8], y[:8])  # its imports take seconds, and must not count
            seconds = [timed(work, 3)[0] for work in (partial(ours, kind, runs), partial(theirs, peer, x, y))]
            yield count, f"`{kind}`", seconds[0], peer, seconds[1], seconds[1] / seconds[0], 2


if __name__ == "__main__":
    print_table(["runs", "model", "dod, s", "peer", "peer, s", "times faster", "target"], rows())
