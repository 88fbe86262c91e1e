"""Time and memory to propose 8 runs from 500 runs x 10 responses x 1,000 samples, with default settings.

    python -m benchmarks.large_study

The runs are the simulated 10-species network. Memory is the peak resident size of this process together with
its Dask workers, runs included.
"""

import argparse
import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np
import psutil

from benchmarks.processes import CONCENTRATION, NETWORK
from benchmarks.timing import print_table
from dod.models import fit
from dod.planning.proposals import propose
from dod.records.run import Run
from dod.spec import load_spec
from dod_cluster.clusters import connect

PROCESS = replace(NETWORK, responses=dict.fromkeys("ABCDEFGHIJ", CONCENTRATION))


def simulated_runs():
    rng, times = np.random.default_rng(0), np.linspace(0, PROCESS.end, 1000)
    conditions = PROCESS.random_conditions(500, rng)
    curves = {name: rng.normal(y, 0.005 * np.ptp(y)) for name, y in PROCESS.curves(conditions, times).items()}
    for i, point in enumerate(conditions):
        data = {"time": times.tolist()} | {name: values[i].tolist() for name, values in curves.items()}
        yield Run(id=str(i), state="done", conditions=point, data=data)


def watch_memory(sizes, finished):
    me = psutil.Process()
    while not finished.wait(0.1):
        with suppress(psutil.NoSuchProcess):
            sizes.append(sum(process.memory_info().rss for process in [me, *me.children(recursive=True)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2, help="0 works in this process")
    workers = parser.parse_args().workers
    spec, runs, sizes, finished = load_spec(PROCESS.spec()), list(simulated_runs()), [], threading.Event()
    threading.Thread(target=watch_memory, args=(sizes, finished), daemon=True).start()
    with connect(workers=workers) if workers else nullcontext():
        start = time.perf_counter()
        model = fit(spec, runs)
        fitted = time.perf_counter()
        propose(spec, runs, model, 8)
        row = [workers, fitted - start, time.perf_counter() - start, max(sizes) / 1e9, "60 s, 2 GB"]
    finished.set()
    print_table(["Workers", "Fit, s", "Fit and propose, s", "Peak memory, GB", "Target"], [row])


if __name__ == "__main__":
    main()
