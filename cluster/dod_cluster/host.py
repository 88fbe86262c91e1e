"""The server's cluster, kept in a process of its own so that scheduling never takes the server's GIL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from dod.errors import DodError
from dod_cluster.children import Child
from dod_cluster.clusters import Link, open_cluster

CLOSING_SECONDS = 10


@contextmanager
def hosted(scheduler: str | None, workers: int | None) -> Iterator[Link | None]:
    """Like `open_cluster`, with a dashboard. It gives None when asked for no scheduler and 0 workers."""
    if not scheduler and workers == 0:
        yield None
        return
    child = Child(_host, scheduler, workers, grace=CLOSING_SECONDS)
    try:
        link = child.pipe.recv()
        if isinstance(link, DodError):
            raise link
        yield link
    finally:
        child.stop()


def _host(pipe: Connection, scheduler: str | None, workers: int | None) -> None:
    try:
        with open_cluster(scheduler, workers, dashboard=True) as link, suppress(EOFError, ConnectionError):
            pipe.send(link)
            pipe.recv()  # until the server closes the pipe, or dies
    except DodError as error:
        pipe.send(error)
