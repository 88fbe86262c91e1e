"""Start a Dask cluster, on this machine or through Slurm, or join one that runs already."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from dod import parallel
from dod.errors import InputError
from dod_cluster.addresses import ANY_PORT, LOOPBACK, secured
from dod_cluster.slurm import slurm_cluster

if TYPE_CHECKING:
    from distributed import Client, Security

CONNECT_SECONDS = 10
RETRY_SECONDS = 1
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Link:
    """What any of our processes needs to reach the cluster."""

    address: str
    security: "Security"
    dashboard: str | None = None
    queued: bool = False  # its workers wait in a batch queue, perhaps for hours

    def client(self) -> "Client":
        from distributed import Client

        return Client(self.address, security=self.security, timeout=CONNECT_SECONDS, set_as_default=False)


@contextmanager
def open_cluster(
    scheduler: str | None = None,
    workers: int | None = None,
    dashboard: bool = False,
    lost: Link | None = None,
) -> Iterator[Link]:
    """`scheduler` is an address, "slurm", or None for `workers` local processes (by default one a core).

    A local cluster that replaces a `lost` one takes its ports, so that its clients find the new one.
    """
    if scheduler not in (None, "slurm"):
        yield Link(*secured(str(scheduler)))
        return
    with slurm_cluster(workers, dashboard) if scheduler else _local(workers, dashboard, lost) as cluster:
        link = cluster.dashboard_link if dashboard else None
        yield Link(cluster.scheduler_address, cluster.security, link, queued=bool(scheduler))


@contextmanager
def connect(scheduler: str | None = None, workers: int | None = None) -> Iterator["Client"]:
    """Run this thread's work on a cluster, which `open_cluster` chooses."""
    with open_cluster(scheduler, workers) as link, reach(link) as client, parallel.using(client):
        if link.queued:
            wait_for_a_worker(lambda: client)
        yield client


def reach(link: Link) -> "Client":
    try:
        return link.client()
    except OSError as error:
        raise InputError(
            f"No Dask scheduler answers at {link.address} ({error.__cause__ or error}). "
            "Check the address and the TLS keys, or leave it out to work on this machine."
        ) from error


def wait_for_a_worker(client: Callable[[], "Client | None"]) -> None:
    while not parallel.threads(client()):
        parallel.report("waiting for a worker", 0, 1)
        threading.Event().wait(RETRY_SECONDS)
    parallel.report("waiting for a worker", 1, 1)


class Connection:
    """A client for a process that outlives schedulers: after each loss it connects again by itself."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._client: Client | None = None
        self.tried = threading.Event()  # set once the first attempt has ended, either way
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a traceback for every attempt
        threading.Thread(target=self._keep, daemon=True).start()

    def client(self) -> "Client | None":
        return self._client

    def _keep(self) -> None:
        while True:
            with suppress(OSError):
                if not self._client or self._client.status == "closed":
                    self._client = self._link.client()
            self.tried.set()
            threading.Event().wait(RETRY_SECONDS)


def _local(workers: int | None, dashboard: bool, lost: Link | None) -> Any:
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers or CPU_COUNT,
        threads_per_worker=1,  # our tasks hold the GIL
        host=LOOPBACK,
        scheduler_port=urlsplit(lost.address).port if lost else 0,
        dashboard_address=urlsplit(lost.dashboard).netloc if lost else ANY_PORT,
        worker_dashboard_address=ANY_PORT,
        scheduler_kwargs={"dashboard": dashboard},
        env=ONE_THREAD,
        silence_logs=logging.CRITICAL,
    )
