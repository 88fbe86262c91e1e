"""GeneticSearchCV against scikit-learn's randomised search, and on two workers against one."""

import argparse
import time
from collections.abc import Iterator

import numpy as np
from scipy.stats import loguniform
from sklearn import datasets
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from dod import parallel
from dod.surrogates import GeneticSearchCV
from dod_cluster.clusters import connect

SPACE = {"C": loguniform(0.01, 300), "gamma": loguniform(1e-4, 3), "epsilon": loguniform(1e-3, 1)}
SHARED = {"cv": KFold(5, shuffle=True, random_state=0), "scoring": "neg_mean_squared_error"}
DRAWS = 100


def tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    wine = datasets.load_wine().data
    return {
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "wine": (wine[:, 1:], wine[:, 0]),
        "Friedman 1 (simulated)": datasets.make_friedman1(200, 8, noise=1.0, random_state=0),
    }


def race(x: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, float, float]:
    """The randomised search's seconds and error, and the genetic search's error after half that time."""
    start = time.process_time()
    theirs = RandomizedSearchCV(SVR(), SPACE, n_iter=DRAWS, random_state=seed, **SHARED).fit(x, y)
    seconds, start = time.process_time() - start, time.process_time()
    in_time = []

    def watch(name: str, done: int, total: int) -> None:
        if name == "generations" and time.process_time() - start <= seconds / 2:
            in_time.append(done)

    with parallel.using(progress=watch):
        ours = GeneticSearchCV(SVR(), SPACE, generations=12, random_state=seed, **SHARED).fit(x, y)
    return seconds, -theirs.best_score_, ours.history_[in_time[-1] - 1] if in_time else np.inf


def race_rows(seeds: int) -> Iterator[list[object]]:
    for name, (x, y) in tables().items():
        seconds, theirs, ours = np.array([race(scale(x), scale(y), seed) for seed in range(seeds)]).T
        medians = [f"{np.median(errors):.4f}" for errors in (theirs, ours)]
        yield [name, np.median(seconds), *medians, f"{np.sum(ours <= theirs)} of {seeds}"]


def worker_rows(rows: int) -> Iterator[list[object]]:
    x, y = map(scale, datasets.make_friedman1(rows, 8, noise=1.0, random_state=0))
    space, seconds = {**SPACE, "C": loguniform(0.01, 10)}, []
    for workers in (1, 2):
        with connect(None, workers) as client:
            client.wait_for_workers(workers)
            start = time.perf_counter()
            search = GeneticSearchCV(SVR(), space, population=40, generations=5, **SHARED).fit(x, y)
            seconds.append(time.perf_counter() - start)
        yield [workers, seconds[-1], seconds[0] / seconds[-1], f"{-search.best_score_:.8f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["race", "workers"], help="by default, both")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=2400, help="for the workers' search")
    options = parser.parse_args()
    if options.part != "workers":
        header = [
            "table",
            f"CPU seconds for {DRAWS} random draws",
            "their error",
            "dod's in half the time",
            "reached",
        ]
        with threadpool_limits(1):
            print_table(header, race_rows(options.seeds))
    if options.part != "race":
        print_table(["workers", "seconds", "speed-up", "best error"], worker_rows(options.rows))


if __name__ == "__main__":
    main()
