"""A million runs of the 10-species network into zarr: time, memory, and what one task costs the scheduler.

Also how long a new process waits for its first result.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np
import psutil

from benchmarks.processes import NETWORK
from benchmarks.timing import print_table
from dod.kinetics import Network, sweep
from dod.kinetics.example import TEN_SPECIES
from dod.kinetics.sweeps.cube import CHUNK_VALUES
from dod_cluster.clusters import connect

FIRST_RESULT = """
import time
start = time.perf_counter()
from dod.kinetics.example import TEN_SPECIES
from dod.kinetics import Network
imported = time.perf_counter()
Network(TEN_SPECIES).simulate([{"temperature": 70, "B0": 1, "D0": 1}], [0, 5, 10])
print(time.perf_counter() - imported, time.perf_counter() - start)
"""


def first_results() -> list[list[object]]:
    """Nothing is kept for any one network, so a new one and a known one take the same time."""
    with TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        outputs = [
            subprocess.check_output([sys.executable, "-c", FIRST_RESULT], env=environment) for _ in range(4)
        ]
    first, *later = ([float(word) for word in output.split()] for output in outputs)
    return [
        ["The first after installation", *first, "3"],
        ["Any later process", *min(later), "3 if new, 1 if known"],
    ]


def measure(runs: int, workers: int, folder: Path) -> dict[str, float]:
    """This process holds both the scheduler and the client, so its CPU time is all that does not scale."""
    network, peaks, done = Network.from_spec(NETWORK.spec(mechanism=TEN_SPECIES)), [], Event()
    with connect(workers=workers) as client, TemporaryDirectory(dir=folder) as scratch:
        sweep(network, Path(scratch, "warm"), runs=40_000)
        processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]

        def watch() -> None:
            while not done.wait(0.1):
                peaks.append([process.memory_info().rss / 1e6 for process in processes])

        watcher = Thread(target=watch)
        watcher.start()
        start, spent = time.perf_counter(), [sum(process.cpu_times()[:2]) for process in processes]
        sweep(network, Path(scratch, "cube"), runs=runs)
        seconds = time.perf_counter() - start
        spent = [
            sum(process.cpu_times()[:2]) - before for process, before in zip(processes, spent, strict=True)
        ]
        done.set()
        watcher.join()
    memory, tasks = np.array(peaks), runs / (CHUNK_VALUES / 200)
    return {
        "seconds": seconds,
        "early": memory[: len(memory) // 5, 1:].max(),
        "worker": memory[:, 1:].max(),
        "client": memory[:, 0].max(),
        "work": 1e3 * sum(spent[1:]) / tasks,
        "overhead": 1e3 * spent[0] / tasks,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="where the cubes of 1.6 GB go for a moment")
    options = parser.parse_args()
    print_table(
        ["First result", "After importing Network, s", "With all imports, s", "Target, s"], first_results()
    )
    found = {workers: measure(options.runs, workers, options.folder) for workers in (1, 2)}
    header = [
        "Workers",
        "Seconds",
        "x one worker (target 1.8)",
        "Worker's peak MB: first fifth",
        "all",
        "Client's",
    ]
    header += ["A task's work, ms", "Scheduler and client, ms", "Workers that they could feed"]
    rows = (
        [
            n,
            f["seconds"],
            found[1]["seconds"] / f["seconds"],
            f["early"],
            f["worker"],
            f["client"],
            f["work"],
            f["overhead"],
            f["work"] / f["overhead"],
        ]
        for n, f in found.items()
    )
    print_table(header, rows)


if __name__ == "__main__":
    main()
