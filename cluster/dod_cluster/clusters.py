"""Start a Dask cluster, on this machine or through Slurm, or join one that runs already."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from dod import parallel
from dod.errors import InputError
from dod_cluster.addresses import LOOPBACK, full_address
from dod_cluster.keys import Keys
from dod_cluster.link import DASK_SETTINGS, Link, wait_for_a_worker
from dod_cluster.slurm import slurm_cluster

if TYPE_CHECKING:
    from distributed import Client

# Dask always opens HTTP ports, and neither TLS nor our token covers them. So they get nothing to serve.
NO_PAGES = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # only the dashboard shows it
}
OWN_PAGES = {
    # By default any web page may read the dashboard. This leaves only its own, under the name localhost.
    "distributed.scheduler.dashboard.bokeh-application.allow_websocket_origin": [],
    "distributed.dashboard.link": "{scheme}://localhost:{port}/status",
}


@contextmanager
def connect(scheduler: str | None = None, workers: int | None = None) -> Iterator["Client"]:
    """Run this thread's work on a cluster, which `open_cluster` chooses."""
    with open_cluster(scheduler, workers) as link, _reach(link) as client, parallel.using(client):
        if link.queued:
            wait_for_a_worker(lambda: client)
        yield client


@contextmanager
def open_cluster(
    scheduler: str | None = None,
    workers: int | None = None,
    dashboard: bool = False,
    lost: Link | None = None,
    announce: Callable[[Link], None] = lambda link: None,
) -> Iterator[Link]:
    """`scheduler` is an address, "slurm", or None for `workers` local processes (by default one a core).

    A local cluster that replaces a `lost` one takes its ports and keys, so that its clients find the new one.
    `announce` hears of a scheduler that we start as soon as it answers, which is before its workers do.
    """
    import dask.config
    import distributed  # noqa: F401  (it brings its defaults to the configuration)

    with dask.config.set(DASK_SETTINGS | (OWN_PAGES if dashboard else NO_PAGES)):
        if scheduler == "slurm":
            with slurm_cluster(workers, dashboard) as link:
                announce(link)
                yield link
        elif scheduler:
            yield Link(full_address(scheduler))
        else:
            with _local_cluster(workers, dashboard, lost, announce) as link:
                yield link


@contextmanager
def _local_cluster(
    workers: int | None, dashboard: bool, lost: Link | None, announce: Callable[[Link], None]
) -> Iterator[Link]:
    """With TLS, since every program and user of this machine can reach loopback."""
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    count, keys = workers or CPU_COUNT, (lost and lost.keys) or Keys.new()
    with LocalCluster(
        n_workers=0,
        threads_per_worker=1,  # our tasks hold the GIL
        memory_limit=1 / count,
        preload=[__name__],  # for `dask_setup`
        host=LOOPBACK,
        security=keys.security(),
        scheduler_port=_port(lost.address if lost else None),
        dashboard_address=f"{LOOPBACK}:{_port(lost.dashboard if lost else None)}",
        scheduler_kwargs={"dashboard": dashboard},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        link = Link(cluster.scheduler_address, keys, cluster.dashboard_link if dashboard else None)
        announce(link)
        cluster.sync(_start_workers, cluster, count)
        yield link


def dask_setup(worker: object) -> None:
    """Runs in each local worker. Ctrl-C reaches it too, but whoever started the cluster closes it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _port(url: str | None) -> int:
    """0 is any free port."""
    return urlsplit(url or "").port or 0


async def _start_workers(cluster: Any, count: int) -> None:
    cluster.scale(count)
    await cluster


def _reach(link: Link) -> "Client":
    try:
        return link.client()
    except OSError as error:
        raise InputError(
            f"No Dask scheduler answers at {link.address} ({error.__cause__ or error}). "
            "Check the address and the TLS keys, or leave it out to work on this machine."
        ) from error
