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
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.processes import NETWORK
from benchmarks.timing import print_table
from dod.kinetics import Network, sweep
from dod.kinetics.example import TEN_SPECIES
from dod.kinetics.sweeps import cube
from dod.parallel import using
from dod_cluster.clusters import connect

TEN = Network.from_spec(NETWORK.spec(mechanism=TEN_SPECIES))
SMALL_TASKS = 300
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


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def million(client: Any, runs: int, out: Path) -> list[float]:
    """Seconds; the workers' CPU ms a chunk; MB of a worker early on and at all, and of this process."""
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    memory: list[list[float]] = []

    def watch(*_: object) -> None:
        memory.append([process.memory_info().rss / 1e6 for process in processes])

    start, before = time.perf_counter(), cpu_seconds(processes[1:])
    with using(progress=watch):
        sweep(TEN, out, runs=runs)
    seconds, work = time.perf_counter() - start, cpu_seconds(processes[1:]) - before
    seen, tasks = np.array(memory), runs / (cube.CHUNK_VALUES / 200)
    return [
        seconds,
        1e3 * work / tasks,
        seen[: len(seen) // 5, 1:].max(),
        seen[:, 1:].max(),
        seen[:, 0].max(),
    ]


def overhead(out: Path) -> float:
    """CPU milliseconds a task in this process, which is both scheduler and client: what does not scale."""
    start = time.process_time()
    with patch.object(cube, "CHUNK_RUNS", 1):
        sweep(TEN, out, runs=SMALL_TASKS)
    return 1e3 * (time.process_time() - start) / SMALL_TASKS


def measure(workers: int, runs: int, folder: Path | None) -> tuple[list[float], float]:
    with connect(workers=workers) as client, TemporaryDirectory(dir=folder) as scratch:
        sweep(TEN, Path(scratch, "warm"), runs=40_000)
        return million(client, runs, Path(scratch, "cube")), overhead(Path(scratch, "small"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="where the cubes of 1.6 GB go for a moment")
    options = parser.parse_args()
    print_table(
        ["First result", "After importing Network, s", "With all imports, s", "Target, s"], first_results()
    )
    found = {workers: measure(workers, options.runs, options.folder) for workers in (1, 2)}
    header = ["Workers", "Seconds", "Speed (target 1.8)", "Worker's MB: first fifth", "all", "Client's MB"]
    header += ["A chunk's work, ms", "A task's overhead, ms", "Workers at the scheduler's limit"]
    rows = (
        [workers, seconds, found[1][0][0] / seconds, *memory, work, cost, work / cost]
        for workers, ((seconds, work, *memory), cost) in found.items()
    )
    print_table(header, rows)


if __name__ == "__main__":
    main()
