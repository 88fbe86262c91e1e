"""Runs the ledger's unfinished jobs, each in a process of its own.

A job's lock says that some runner has it. So the server and the command line can share a ledger, and a
job that a crash left "running" is simply started again.
"""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection as Pipe
from pathlib import Path

from filelock import BaseFileLock, Timeout
from pydantic_core import from_json, to_json

from dod import parallel
from dod.errors import DodError, NotFoundError
from dod.storage.disk import flush
from dod_cluster.children import Child
from dod_cluster.folder import DataFolder
from dod_cluster.jobs.ledger import Jobs
from dod_cluster.jobs.record import Progress
from dod_cluster.kinds import Kind, find_kind
from dod_cluster.link import Connection, Link, wait_for_a_worker

log = logging.getLogger("dod.jobs")

AT_ONCE = 2
MOST_CRASHES = 3
POLL_SECONDS = 0.2
REPORT_SECONDS = 0.5  # each report of progress is a commit


class Runner:
    def __init__(self, jobs: Jobs, link: Link | None, only: str | None = None) -> None:
        """`only` is the id of the one job to run; without it, all are run, oldest first."""
        self._jobs, self._link, self._only = jobs, link, only
        self._running: dict[str, tuple[Child, BaseFileLock]] = {}
        self._crashes: Counter[str] = Counter()

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Jobs that are under way when this ends stay unfinished in the ledger, for the next runner."""
        stop = threading.Event()
        thread = threading.Thread(target=self._loop, args=(stop,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _loop(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            try:
                self._step()
            except (DodError, OSError) as error:  # a full disk, say: it may pass
                log.error("Jobs are held up: %s", error)
                stop.wait(5)
        for job_id in list(self._running):
            self._release(job_id)

    def _step(self) -> None:
        exited = {job_id for job_id, (child, _) in self._running.items() if not child.process.is_alive()}
        unfinished = self._jobs.unfinished()
        for job_id in exited | (self._running.keys() - set(unfinished)):
            self._release(job_id)
            if job_id in unfinished:
                self._crashed(job_id)
        for job_id in unfinished:
            if len(self._running) < AT_ONCE and job_id not in self._running and self._only in (None, job_id):
                self._start(job_id)

    def _start(self, job_id: str) -> None:
        lock = self._jobs.lock(job_id)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return
        try:
            job = self._jobs.advance(job_id, state="running")
            if not job.ended:  # or another runner has just finished it
                child = Child(_work, find_kind(job.kind), self._jobs.data, job_id, self._link)
                self._running[job_id] = child, lock
        except NotFoundError as error:  # submitted to another version of dod
            self._jobs.advance(job_id, state="failed", error=str(error))
        finally:
            if job_id not in self._running:
                lock.release()

    def _release(self, job_id: str) -> None:
        child, lock = self._running.pop(job_id)
        child.stop()
        lock.release()

    def _crashed(self, job_id: str) -> None:
        self._crashes[job_id] += 1
        if self._crashes[job_id] >= MOST_CRASHES:
            error = f"Its process died {MOST_CRASHES} times, most likely for want of memory. Ask for less."
            self._jobs.advance(job_id, state="failed", error=error)


def _work(pipe: Pipe, kind: Kind, data: DataFolder, job_id: str, link: Link | None) -> None:
    jobs = Jobs(data)
    job, workspace = jobs.get(job_id), jobs.workspace(job_id)
    try:
        with parallel.using(progress=_recorder(jobs, job_id)), parallel.using(_joined(link)):
            result = kind.run(kind.request.model_validate(job.request), workspace)
        plain = from_json(to_json(result, inf_nan_mode="null"))
        files = sorted(path.name for path in workspace.folder.iterdir() if not path.name.startswith("."))
        for path in filter(Path.is_file, workspace.folder.iterdir()):
            flush(path)
        jobs.advance(job_id, state="done", result=plain, files=files)
    except (DodError, OSError) as error:
        jobs.advance(job_id, state="failed", error=str(error), error_type=type(error).__name__)
    except Exception as error:
        log.exception("Job %s failed", job_id)
        jobs.advance(job_id, state="failed", error=f"A fault in dod ({type(error).__name__}); see the log.")


def _joined(link: Link | None) -> parallel.Cluster | None:
    if not link:
        return None
    connection = Connection(link)
    connection.tried.wait()
    if link.queued:
        wait_for_a_worker(connection.client)
    return connection.client


def _recorder(jobs: Jobs, job_id: str) -> parallel.Progress:
    last = -math.inf

    def record(name: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= REPORT_SECONDS:
            jobs.advance(job_id, progress=Progress(name=name, done=done, total=total))
            last = time.monotonic()

    return record
