"""Simulated reactors stream readings and retry, while the server, its worker and its scheduler are killed.

Each reactor keeps a notebook of what the server acknowledged. In the end the ledgers and the cubes must
equal the notebooks.
"""

import argparse
import os
import random
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
import xarray as xr

from benchmarks.lab import STUDIES, readings, served, spec
from benchmarks.timing import print_table
from dod import Study
from dod.parallel import threads
from dod.storage.cube import FOLDER
from dod.storage.ledger import FILE
from dod_api import Client
from dod_cluster.host import hosted
from dod_cluster.link import Link

RESPONSES = ("product", "impurity")
LONG_LIFE = 5  # every fifth server lives until it has handed out runs, for which it must load the models
WORKER_LIFE, SCHEDULER_LIFE = 10, 50  # in lives of the server
PATIENCE = 600
KEYS = "_keys"

LOST = "Acknowledged values lost or changed"
DOUBLED = "Values doubled, or never sent"
SHARED = "Runs handed out twice"
ORPHANED = "Runs that no reactor was given"
UNFINISHED = "Runs whose acknowledged end was lost"
MISCOUNTED = "Receipts that differ from the first"
DAMAGED = "Ledgers or cubes that do not open"
STALE = "Cubes that differ from their ledger"
FELL_BACK = "Runs proposed without a model because a fit failed"
FAULTS = [LOST, DOUBLED, SHARED, ORPHANED, UNFINISHED, MISCOUNTED, DAMAGED, STALE, FELL_BACK]

Values = Counter[tuple[str, str, float, float]]  # run, response, time, value


@dataclass
class Entry:
    """One run in a reactor's notebook."""

    study: str
    run: str
    data: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    done: bool = False
    miscounted: int = 0


class Cable(httpx.HTTPTransport):
    """Leads to the server of the moment. While there is none, callers wait rather than spin."""

    def __init__(self) -> None:
        super().__init__(limits=httpx.Limits(max_connections=None))
        self.port, self.plugged = 0, threading.Event()
        self.events: list[str] = []  # the last word of each answered path, or "cut off"
        self.in_flight: set[httpx.Request] = set()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not self.plugged.wait(PATIENCE) or not self.port:
            raise RuntimeError("There is no server any more.")
        request.url = request.url.copy_with(port=self.port)
        self.in_flight.add(request)
        try:
            reply = super().handle_request(request)
            reply.read()
        except (httpx.ReadError, httpx.RemoteProtocolError):
            self.events.append("cut off")
            raise
        finally:
            self.in_flight.discard(request)
        self.events.append(request.url.path.rpartition("/")[2])
        return reply


class Lab:
    def __init__(self) -> None:
        self.cable, self.over = Cable(), threading.Event()
        self.client = Client("http://127.0.0.1", patience=10 * PATIENCE, transport=self.cable)
        self.notebook: list[Entry] = []
        self.asking: set[int] = set()
        self.reactors: list[Future[None]] = []

    def reactor(self, number: int, study_name: str) -> None:
        study, rng = self.client.study(study_name), random.Random(number)
        while not self.over.is_set():
            self.asking.add(number)
            # One that gives no name has only its idempotency key to keep a retry from opening a second run.
            (run,) = study.ask(reactors=[f"R{number}"]) if rng.random() < 0.5 else study.ask()
            self.asking.remove(number)
            self.notebook.append(entry := Entry(study_name, run.id))
            batch = readings(run, rng.choice([6, 21, 41, 81, 161]))
            for upload in batch:
                if self.over.wait(rng.uniform(0, 2)):
                    return
                entry.miscounted += study.tell(run.id, upload).added != len(RESPONSES)
                for name, value in upload.items():
                    entry.data[name] += value
            entry.done = study.tell(run.id, done=True).state == "done"

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            for reactor in filter(Future.done, self.reactors):
                reactor.result()
            if time.monotonic() > deadline:
                raise TimeoutError(f"Nothing has moved for {PATIENCE} s.")
            time.sleep(0.003)

    def after(self, event: str, count: int) -> None:
        """Lives are measured in answers, so that a slow machine does the same work as a quick one."""
        self.until(lambda: self.cable.events.count(event) >= count)

    def plug(self, url: str) -> None:
        self.cable.port, self.cable.events = httpx.URL(url).port, []
        self.cable.plugged.set()


def kill_in_cluster(link: Link, lab: Lab, victim: str) -> None:
    """The cluster is `dod serve`'s own, but hosted by this process, so that it outlives the servers."""
    with link.client() as client:
        lab.until(lambda: threads(client))
        (worker,) = client.run(os.getpid).values()
        pid = worker if victim == "worker" else client.run_on_scheduler(os.getpid)
    psutil.Process(pid).kill()


def live_and_die(lab: Lab, data: Path, link: Link | None, life: int, rng: random.Random) -> Counter[str]:
    counts = Counter(["Kills of the server"])
    with served_on(link, data) as (server, url):
        lab.plug(url)
        if life % LONG_LIFE:
            lab.after("measurements", rng.randint(1, len(lab.reactors)))
        else:
            wanted = rng.randint(len(lab.asking) // 2, len(lab.asking))
            lab.after("proposals", min(wanted, 1))  # the others are now being computed
            if link and life % WORKER_LIFE == LONG_LIFE:
                victim = "scheduler" if life % SCHEDULER_LIFE == SCHEDULER_LIFE // 2 else "worker"
                kill_in_cluster(link, lab, victim)
                counts[f"Kills of the {victim}"] += 1
            lab.after("proposals", wanted)
        time.sleep(rng.uniform(0, 0.02))
        lab.until(lambda: lab.cable.in_flight)
        lab.cable.plugged.clear()
        server.kill()
    counts["Kills that cut requests off"] += "cut off" in lab.cable.events
    counts["Requests cut off"] += lab.cable.events.count("cut off")
    for cube in data.glob(f"*/{FOLDER}"):  # as the kill left them
        counts["Cubes opened straight after a kill"] += 1
        counts[DAMAGED] += in_cube(cube) is None
    return counts


def served_on(link: Link | None, data: Path) -> AbstractContextManager[tuple[psutil.Popen, str]]:
    options = ["--scheduler", link.address] if link else ["--workers", "0"]
    return served(data, *options, DASK_CONFIG=str(data / KEYS))


def torment(lab: Lab, data: Path, link: Link | None, kills: int, seed: int) -> Counter[str]:
    rng, counts = random.Random(seed), Counter()
    with suppress(KeyboardInterrupt):  # Ctrl-C goes on to the audit
        for life in range(kills):
            counts.update(live_and_die(lab, data, link, life, rng))
            print(f"\r{life + 1} of {kills} kills", end="", file=sys.stderr, flush=True)
    with served_on(link, data) as (_, url):
        lab.plug(url)
        lab.over.set()
        lab.until(lambda: all(map(Future.done, lab.reactors)))
        with suppress(TimeoutError):  # the audit will tell
            lab.until(lambda: all(is_published(data / name) for name in {e.study for e in lab.notebook}))
    return counts


def is_published(folder: Path) -> bool:
    time.sleep(0.2)
    with suppress(Exception):  # it is being swapped
        return xr.open_zarr(folder / FOLDER).attrs["revision"] == Study.open(folder).revision
    return False


def in_columns(run: str, data: dict[str, list[float]]) -> Values:
    pairs = ((name, zip(data["time"], data[name], strict=True)) for name in RESPONSES if name in data)
    return Counter((run, name, *pair) for name, curve in pairs for pair in curve if pair[1] is not None)


def in_cube(path: Path) -> Values | None:
    try:
        cube = xr.open_zarr(path, chunks=None).load()
    except Exception:
        return None
    cells = cube[["value", "assays"]].to_dataframe(["run", "response", "time"]).query("assays > 0")
    return Counter({(*cell, value): n for cell, value, n in cells[["value", "assays"]].itertuples()})


def audit(folder: Path, notebook: list[Entry]) -> Counter[str]:
    """How often each fault is found in one study."""
    try:
        runs = {run.id: run for run in Study.open(folder).runs()}
        with closing(sqlite3.connect(folder / FILE)) as ledger:
            sound = ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    except Exception:
        return Counter([DAMAGED])
    sent, recorded, cube = Counter(), Counter(), in_cube(folder / FOLDER)
    for entry in notebook:
        sent.update(in_columns(entry.run, entry.data))
    for run in runs.values():
        recorded.update(in_columns(run.id, run.data))
    given, done = {entry.run for entry in notebook}, {run.id for run in runs.values() if run.state == "done"}
    return Counter(
        {
            LOST: (sent - recorded).total(),
            DOUBLED: (recorded - sent).total(),
            SHARED: len(notebook) - len(given),
            ORPHANED: len(runs.keys() - given),
            UNFINISHED: sum(entry.done and entry.run not in done for entry in notebook),
            MISCOUNTED: sum(entry.miscounted for entry in notebook),
            DAMAGED: (not sound) + (cube is None),
            STALE: int(cube != recorded),
            FELL_BACK: sum("fallback" in run.reason for run in runs.values()),
        }
    )


def soak(
    data: Path, kills: int, reactors: int, workers: int, seed: int = 0
) -> tuple[Counter[str], list[Entry]]:
    lab, names = Lab(), STUDIES[: max(1, reactors // 2)]
    for number, name in enumerate(names):
        # To save time, only the first study gets as far as fits.
        design = {"start": "latin-hypercube", "size": 300} if number else {}
        Study.create(spec(name, "fpca") | {"design": design}, data / name).close()
    with hosted(None, workers) as link, ThreadPoolExecutor(reactors) as pool, lab.client:
        if link:
            link.keys.write(data / KEYS)
        lab.reactors = [pool.submit(lab.reactor, n, names[n % len(names)]) for n in range(reactors)]
        try:
            counts = torment(lab, data, link, kills, seed)
        finally:
            lab.over.set()
            lab.cable.port = 0
            lab.cable.plugged.set()
    for reactor in lab.reactors:
        reactor.result()
    counts["Runs handed out"] = len(lab.notebook)
    counts["Values acknowledged"] = sum(in_columns(e.run, e.data).total() for e in lab.notebook)
    for name in names:
        counts.update(audit(data / name, [entry for entry in lab.notebook if entry.study == name]))
    return counts, lab.notebook


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--reactors", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder, for the studies and the server's log")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        counts, _ = soak(options.keep or Path(scratch), options.kills, options.reactors, 1, options.seed)
    print(f"\n\n{options.reactors} simulated reactors.\n")
    rows = [(name, "", count) for name, count in counts.items() if name not in FAULTS]
    print_table(["What", "Target", "Count"], [*rows, *((fault, 0, counts[fault]) for fault in FAULTS)])
    sys.exit(any(counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
