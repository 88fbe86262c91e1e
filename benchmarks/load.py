"""Upload times and memory while 48 simulated reactors each post once a second and fits run."""

import argparse
import os
import ssl
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.lab import STUDIES, readings, served, spec
from benchmarks.timing import print_table
from dod.records.run import Run
from dod_api import Client
from dod_api.client import RemoteStudy

PAST_RUNS = 12  # in each study before the clock starts, so that there is something to fit at once
PERIODS = 5
TARGET_MS = 50


class Load:
    def __init__(self, url: str, batch_seconds: int) -> None:
        self.url, self.batch_seconds = url, batch_seconds
        self.uploads: list[tuple[float, float]] = []  # when each began, and its seconds
        self.answers: list[float] = []  # when each status came, which takes a new fit
        self.over = threading.Event()
        self._certificates = ssl.create_default_context()  # or each client would load its own

    def study(self, number: int) -> RemoteStudy:
        return Client(self.url, patience=0, verify=self._certificates).study(STUDIES[number % len(STUDIES)])

    def reactor(self, number: int, count: int, run: Run) -> None:
        """It asks for its next run during this one, so that it never stops posting."""
        study, rng = self.study(number), np.random.default_rng(number)
        due = time.monotonic() + rng.random()
        batch = readings(run, self.batch_seconds)
        joined = number * len(batch) // count  # the reactors are at different stages
        with ThreadPoolExecutor(1) as asking:
            while True:
                following = None
                for index in range(joined, len(batch)):
                    if self.over.wait(due - time.monotonic()):
                        return
                    start, due = time.monotonic(), due + 1
                    study.tell(run.id, batch[index], done=index == len(batch) - 1)
                    self.uploads.append((start, time.monotonic() - start))
                    if not following and index >= len(batch) // 2:
                        following = asking.submit(study.ask)
                (run,) = following.result()
                batch, joined, due = readings(run, self.batch_seconds), 0, max(due, time.monotonic())

    def watcher(self, number: int, pause: float) -> None:
        study = self.study(number)
        while not self.over.wait(pause):
            assert study.status().error is not None
            self.answers.append(time.monotonic())


def megabytes(server: psutil.Process) -> tuple[float, float]:
    """Resident memory of the server alone, and with all that it started."""
    sizes = Counter()
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            sizes[process.pid] = process.memory_info().rss / 1e6
    return sizes[server.pid], sizes.total()


def prepare(study: RemoteStudy, batch_seconds: int, reactors: int) -> list[Run]:
    for run in study.ask(PAST_RUNS):
        batch = readings(run, batch_seconds)
        study.tell(run.id, {name: [row[name][0] for row in batch] for name in batch[0]}, done=True)
    return study.ask(reactors)


def measure(options: argparse.Namespace, data: Path) -> None:
    with served(data, *options.serve) as (server, url), Client(url) as client:
        share = -(-options.reactors // len(STUDIES))
        runs = [prepare(client.create(spec(name, options.kind)), options.batch, share) for name in STUDIES]
        load, memory = Load(url, options.batch), []
        with ThreadPoolExecutor(options.reactors + len(STUDIES)) as pool:
            start = time.monotonic()
            tasks = [pool.submit(load.watcher, number, options.pause) for number in range(len(STUDIES))]
            for number in range(options.reactors):
                first = runs[number % len(STUDIES)].pop()
                tasks.append(pool.submit(load.reactor, number, options.reactors, first))
            try:
                while time.monotonic() < start + 60 * options.minutes and not any(t.done() for t in tasks):
                    memory.append((time.monotonic(), *megabytes(server), psutil.getloadavg()[0]))
                    time.sleep(min(5, options.minutes))
            finally:
                load.over.set()
        for task in tasks:
            task.result()
        total = sum(len(client.study(name).runs()) for name in STUDIES)
    print(
        f"{options.reactors} simulated reactors on {os.cpu_count()} cores; kind {options.kind}; {total} runs."
    )
    print(f"Target: the 99th percentile under {TARGET_MS} ms, and level memory.\n")
    report(np.array(load.uploads), np.array(load.answers), np.array(memory), start, options.minutes)


def report(
    uploads: np.ndarray, answers: np.ndarray, memory: np.ndarray, start: float, minutes: float
) -> None:
    def row(first: float, last: float) -> list[object]:
        def within(times: np.ndarray) -> np.ndarray:
            return (times >= start + 60 * first) & (times < start + 60 * last)

        took = 1000 * uploads[within(uploads[:, 0]), 1]
        times = np.percentile(took, [50, 99, 100]) if len(took) else ["none"] * 3
        held = np.median(memory[within(memory[:, 0]), 1:], axis=0)
        return [f"{first:.3g} to {last:.3g}", len(took), int(within(answers).sum()), *times, *held]

    edges = np.linspace(0, minutes, PERIODS + 1)
    header = (
        "Minutes|Uploads|Statuses|Median, ms|99th, ms|Worst, ms|Server, MB|All processes, MB|Load average"
    )
    print_table(header.split("|"), [*map(row, edges, edges[1:]), row(0, minutes)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--reactors", type=int, default=48)
    parser.add_argument("--batch", type=int, default=120, help="seconds, and so readings, in a run")
    parser.add_argument("--kind", default="auto", help="of model")
    parser.add_argument("--pause", type=float, default=0, help="seconds between a study's statuses")
    parser.add_argument("serve", nargs="*", help="options for `dod serve`, after --")
    with tempfile.TemporaryDirectory() as data:
        measure(parser.parse_args(), Path(data))


if __name__ == "__main__":
    main()
