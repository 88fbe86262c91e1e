"""The server's cluster, kept in a process of its own so that scheduling never takes the server's GIL."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from dod.errors import DodError
from dod_cluster.children import Child
from dod_cluster.clusters import Link, open_cluster

log = logging.getLogger("dod.cluster")

CLOSING_SECONDS = 10
WATCH_SECONDS = 2


@contextmanager
def hosted(scheduler: str | None, workers: int | None) -> Iterator[Link | None]:
    """Like `open_cluster`, with a dashboard. It gives None when asked for no scheduler and 0 workers.

    A local cluster whose scheduler dies is started again, at the same address.
    """
    if not scheduler and workers == 0:
        yield None
        return
    if scheduler not in (None, "slurm"):  # it runs elsewhere
        with open_cluster(scheduler) as link:
            yield link
        return
    child, closing = Child(_host, scheduler, workers, None, grace=CLOSING_SECONDS), threading.Event()

    def watch() -> None:
        nonlocal child
        while not scheduler and not closing.wait(WATCH_SECONDS):
            if not child.process.is_alive():
                log.warning("The Dask scheduler has stopped. Starting it again.")
                child.stop()
                child = Child(_host, None, workers, link, grace=CLOSING_SECONDS)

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


def _host(pipe: Connection, scheduler: str | None, workers: int | None, lost: Link | None) -> None:
    try:
        with open_cluster(scheduler, workers, True, lost) as link, suppress(EOFError, ConnectionError):
            pipe.send(link)
            pipe.recv()  # until the server closes the pipe, or dies
    except DodError as error:
        pipe.send(error)
