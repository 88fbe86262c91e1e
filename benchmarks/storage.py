"""Ask and tell beside Optuna on SQLite, the cost of an upload, and loading a large simulated study.

No model is fitted on either side: dod hands out its starting design, and Optuna samples at random.
"""

import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from benchmarks.timing import print_table, timed
from dod import Study

FACTORS = "abcd"
RESPONSES = [f"y{i}" for i in range(10)]
RUNS = 200


def new_study(folder: Path, runs: int) -> Study:
    spec = {
        "name": "benchmark",
        "time": {"end": 1000},
        "factors": {name: {"low": 0, "high": 1} for name in FACTORS},
        "responses": RESPONSES,
        "design": {"start": "latin-hypercube", "size": runs},
    }
    return Study.create(spec, tempfile.mkdtemp(dir=folder))


def dod_loop(folder: Path, batch: int) -> None:
    study = new_study(folder, RUNS)
    for _ in range(RUNS // batch):
        for run in study.ask(batch):
            study.tell(run.id, {"time": [1000], "y0": [sum(run.conditions.values())]}, done=True)
    study.close()


def optuna_loop(folder: Path, batch: int) -> float:
    """Seconds, leaving out the creation of its tables. Write-ahead logging is its fastest durable setting."""
    path = Path(tempfile.mkdtemp(dir=folder)) / "optuna.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    study = optuna.create_study(storage=f"sqlite:///{path}", sampler=optuna.samplers.RandomSampler(0))
    space = {name: optuna.distributions.FloatDistribution(0, 1) for name in FACTORS}
    start = time.perf_counter()
    for _ in range(RUNS // batch):
        for trial in [study.ask(space) for _ in range(batch)]:
            study.tell(trial, sum(trial.params.values()))
    return time.perf_counter() - start


def throughput(folder: Path, batch: int) -> list[Any]:
    peer = min(optuna_loop(folder, batch) for _ in range(2))
    ours, _ = timed(lambda: dod_loop(folder, batch), budget=3)
    return [batch, RUNS / peer, RUNS / ours, peer / ours]


def upload_cost(study: Study, run_id: str, responses: int, start: int) -> list[float]:
    """The median and 99th percentile in ms of one more reading of each response, with an idempotency key."""
    seconds = []
    for when in range(start, start + 500):
        data = {"time": [when], **{name: [0.5] for name in RESPONSES[:responses]}}
        before = time.perf_counter()
        study.tell(run_id, data, key=f"{run_id} {when}")
        seconds.append(time.perf_counter() - before)
    return [1e3 * statistics.median(seconds), 1e3 * float(np.quantile(seconds, 0.99))]


def large_study(folder: Path) -> Study:
    study, rng = new_study(folder, 500), np.random.default_rng(0)
    for run in study.ask(500):
        study.tell(run.id, {"time": np.arange(1000), **{y: rng.random(1000) for y in RESPONSES}}, done=True)
    return study


def main(folder: Path) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    header = ["Runs an ask", "Optuna, runs a second", "dod, runs a second", "Ratio (target 2)"]
    print_table(header, (throughput(folder, batch) for batch in (1, 8)))

    small, large = new_study(folder, 1), large_study(folder)
    loads: dict[str, Callable[[], Any]] = {
        "Open, and load every run": lambda: Study.open(large.folder).runs(),
        "Build and publish the cube": large.publish_cube,
    }
    small.cube()  # imports xarray and zarr
    rows = ([job, timed(work, budget=1e-9)[0]] for job, work in loads.items())
    print_table(["500 runs x 10 responses x 1,000 samples", "Seconds"], rows)

    fresh, long = small.ask()[0].id, large.runs()[0].id
    large.tell(long, {"time": np.arange(1000, 10**6), "y0": np.zeros(10**6 - 1000)})
    rows = (
        [where, responses, *upload_cost(study, run_id, responses, 10**6 + 1000 * responses)]
        for where, study, run_id in [
            ("A new study", small, fresh),
            ("That study, a run of 1,000,000", large, long),
        ]
        for responses in (1, 10)
    )
    print_table(["Upload to", "Responses", "Median, ms", "99th percentile, ms"], rows)
    small.close()
    large.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Path(scratch))
