"""The server's cluster, kept in a process of its own so that scheduling never takes the server's GIL."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection

from dod.errors import DodError
from dod_cluster.addresses import full_address
from dod_cluster.children import Child
from dod_cluster.clusters import open_cluster
from dod_cluster.link import Link

log = logging.getLogger("dod.cluster")

CLOSING_SECONDS = 10
WATCH_SECONDS = 2


@contextmanager
def hosted(scheduler: str | None, workers: int | None, dashboard: bool = False) -> Iterator[Link | None]:
    """Like `open_cluster`, without waiting for workers. It gives None for no scheduler and 0 workers."""
    if scheduler and scheduler != "slurm":  # it runs elsewhere
        yield Link(full_address(scheduler))
    elif scheduler or workers != 0:
        with _kept_running(scheduler, workers, dashboard) as link:
            yield link
    else:
        yield None


@contextmanager
def _kept_running(scheduler: str | None, workers: int | None, dashboard: bool) -> Iterator[Link]:
    """A local cluster whose scheduler dies is started again, at the same address."""
    start = partial(Child, _host, scheduler, workers, dashboard, grace=CLOSING_SECONDS)
    child, closing = start(None), threading.Event()

    def watch() -> None:
        nonlocal child
        while not scheduler and not closing.wait(WATCH_SECONDS):
            if not child.process.is_alive():
                log.warning("The Dask scheduler has stopped. Starting it again.")
                child.stop()
                child = start(link)

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        link = child.pipe.recv()
        if isinstance(link, DodError):
            raise link
        watcher.start()
        yield link
    finally:
        closing.set()
        if watcher.is_alive():
            watcher.join()
        child.stop()


def _host(
    pipe: Connection, scheduler: str | None, workers: int | None, dashboard: bool, lost: Link | None
) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the workers inherit this, and wait for us to close them
    try:
        with (
            suppress(EOFError, ConnectionError),
            open_cluster(scheduler, workers, dashboard, lost, pipe.send),
        ):
            pipe.recv()  # until the server closes the pipe, or dies
    except DodError as error:
        pipe.send(error)
