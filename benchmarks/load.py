"""Upload times and memory while 48 simulated reactors each post once a second and fits run.

The studies grow meanwhile, and larger studies need more memory. To tell that from a leak, the last period is
played again on a new server, from backups taken at its start. What the old server holds beyond that is lost.
"""

import argparse
import os
import ssl
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import psutil

from benchmarks.lab import END, STUDIES, readings, served, spec
from benchmarks.timing import print_table
from dod import Study
from dod.records.run import OPEN, Run
from dod_api import Client
from dod_api.client import RemoteStudy

PAST_RUNS = 12  # in each study before the clock starts, so that there is something to fit at once
PERIODS = 5
SAMPLES = 30  # of memory, in each period
TARGET_MS = 50
PROCESSES = ["Server", "Engine", "Scheduler", "Workers", "All"]
HEADER = ["Minutes", "Runs", "Uploads", "Statuses", "Median, ms", "99th, ms", "Worst, ms", "Load average"]


class Load:
    """The reactors carry on with their studies' open runs, for as long as the block lasts."""

    def __init__(self, server: psutil.Process, url: str, options: argparse.Namespace) -> None:
        self.server, self.url, self.options = server, url, options
        self.uploads: list[float] = []  # the seconds that each took
        self.statuses: list[int] = []  # the study of each, which takes a new fit
        self.runs = [0] * len(STUDIES)  # as of the last status
        self._over, self._pool = threading.Event(), ThreadPoolExecutor(options.reactors + len(STUDIES))
        self._tasks: list[Future[None]] = []
        self._certificates = ssl.create_default_context()  # or each client would load its own

    def __enter__(self) -> Self:
        for number in range(len(STUDIES)):
            self._tasks.append(self._pool.submit(self._watcher, number))
            open_runs = [run for run in self.study(number).runs() if run.state in OPEN]
            for reactor, run in zip(
                range(number, self.options.reactors, len(STUDIES)), open_runs, strict=False
            ):
                self._tasks.append(self._pool.submit(self._reactor, reactor, run))
        return self

    def __exit__(self, *exception: object) -> None:
        self._over.set()
        self._pool.shutdown()

    def study(self, number: int) -> RemoteStudy:
        return Client(self.url, patience=0, verify=self._certificates).study(STUDIES[number % len(STUDIES)])

    def period(self, label: str) -> list[object]:
        """Watch for one period, and give its row of the table. Memory is the median of its second half."""
        uploads, statuses, memory = len(self.uploads), len(self.statuses), []
        for _ in range(SAMPLES):
            for ended in wait(self._tasks, 60 * self.options.minutes / PERIODS / SAMPLES).done:
                ended.result()
            memory.append(megabytes(self.server))
        counts = sum(self.runs), len(self.uploads) - uploads, len(self.statuses) - statuses
        times = np.percentile(self.uploads[uploads:], [50, 99, 100]) * 1000
        return [label, *counts, *times, psutil.getloadavg()[0], *np.median(memory[SAMPLES // 2 :], axis=0)]

    def _reactor(self, number: int, run: Run) -> None:
        """It asks for its next run during this one, so that it never stops posting."""
        study, length = self.study(number), self.options.batch
        due = time.monotonic() + np.random.default_rng(number).random()
        joined = number * length // self.options.reactors  # the reactors are at different stages
        if run.data["time"]:
            joined = min(length - 1, round(run.data["time"][-1] / END * (length - 1)) + 1)
        with ThreadPoolExecutor(1) as asking:
            while True:
                following = None
                for index, upload in enumerate(readings(run, length)[joined:], joined):
                    if self._over.wait(due - time.monotonic()):
                        return
                    start, due = time.monotonic(), due + 1
                    study.tell(run.id, upload, done=index == length - 1)
                    self.uploads.append(time.monotonic() - start)
                    if not following and index >= length // 2:
                        following = asking.submit(study.ask)
                (run,), joined, due = following.result(), 0, max(due, time.monotonic())

    def _watcher(self, number: int) -> None:
        study = self.study(number)
        while not self._over.wait(self.options.pause):
            status = study.status()
            assert status.error is not None
            self.statuses.append(number)
            self.runs[number] = sum(status.runs.values())


def megabytes(server: psutil.Process) -> list[float]:
    """Resident memory of each of `PROCESSES`."""
    sizes = Counter()
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            sizes.update(dict.fromkeys([_kind(process, server), "All"], process.memory_info().rss / 1e6))
    return [sizes[kind] for kind in PROCESSES]


def _kind(process: psutil.Process, server: psutil.Process) -> str:
    if process == server:
        return "Server"
    if process.parent() != server:
        return "Workers"
    if "resource_tracker" in " ".join(process.cmdline()):
        return "Python's own"
    return "Scheduler" if process.children() else "Engine"


def prepare(data: Path, options: argparse.Namespace) -> None:
    for name in STUDIES:
        unfitted = {"design": {"start": "latin-hypercube", "size": PAST_RUNS + options.reactors}}
        with Study.create(spec(name, options.kind) | unfitted, data / name) as study:
            for run in study.ask(PAST_RUNS):
                batch = readings(run, options.batch)
                study.tell(
                    run.id, {column: [row[column][0] for row in batch] for column in batch[0]}, done=True
                )
            study.ask(-(-options.reactors // len(STUDIES)))
            study.update(spec(name, options.kind))


def rows(options: argparse.Namespace, data: Path, copy: Path) -> Iterator[list[object]]:
    edges = np.linspace(0, options.minutes, PERIODS + 1)
    labels = [f"{first:.3g} to {last:.3g}" for first, last in pairwise(edges)]
    with served(data, *options.serve) as (server, url), Load(server, url, options) as load:
        yield from map(load.period, labels[:-1])
        for number, name in enumerate(STUDIES):
            load.study(number).backup(copy / name)
        yield load.period(labels[-1])
    times = np.percentile(load.uploads, [50, 99, 100]) * 1000
    yield [f"0 to {options.minutes:g}", "", len(load.uploads), len(load.statuses), *times, *[""] * 6]
    with served(copy, *options.serve) as (server, url), Load(server, url, options) as load:
        yield load.period(f"{labels[-1]}, on a new server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--reactors", type=int, default=48)
    parser.add_argument("--batch", type=int, default=120, help="seconds, and so readings, in a run")
    parser.add_argument("--kind", default="auto", help="of model")
    parser.add_argument("--pause", type=float, default=0, help="seconds between a study's statuses")
    parser.add_argument("serve", nargs="*", help="options for `dod serve`, after --")
    options = parser.parse_args()
    print(f"{options.reactors} simulated reactors on {os.cpu_count()} cores; kind {options.kind}.")
    print(f"Target: the 99th percentile under {TARGET_MS} ms, and level memory.\n")
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as copy:
        prepare(Path(data), options)
        print_table([*HEADER, *(f"{kind}, MB" for kind in PROCESSES)], rows(options, Path(data), Path(copy)))


if __name__ == "__main__":
    main()
