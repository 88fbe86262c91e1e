"""How our processes reach a Dask scheduler, and reach it again when it has restarted."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dod import parallel
from dod_cluster.keys import Keys

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("dod.cluster")

CONNECT_SECONDS = 10
RETRY_SECONDS = 1

DASK_SETTINGS = {
    # Each connection would keep its last 1,000 messages with their data, up to a gigabyte.
    "distributed.admin.low-level-log-length": 0,
    # A task carries its data, as what is scattered dies with its worker. Only a few are sent ahead.
    "distributed.admin.large-graph-warning-threshold": "2GB",
    # Dask has its workers give every large array back to the system at once, which slows a fit by a third.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@dataclass(frozen=True)
class Link:
    """Plain data, so that the server can hold one without loading Dask."""

    address: str
    keys: Keys | None = None  # by default those in Dask's configuration
    dashboard: str | None = None
    queued: bool = False  # its workers wait in a batch queue, perhaps for hours

    def client(self) -> "Client":
        from distributed import Client

        security = self.keys.security() if self.keys else None
        return Client(self.address, security=security, timeout=CONNECT_SECONDS, set_as_default=False)


class Connection:
    """A client for a process that outlives schedulers: after each loss it connects again by itself."""

    def __init__(self, link: Link) -> None:
        import dask.config

        self._link = link
        self._client: Client | None = None
        self.tried = threading.Event()  # set once the first attempt has ended, either way
        dask.config.set(DASK_SETTINGS)
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a traceback for every attempt
        threading.Thread(target=self._keep, daemon=True).start()

    def client(self) -> "Client | None":
        return self._client

    def _keep(self) -> None:
        away = False
        while True:
            try:
                if not self._client or self._client.status == "closed":
                    self._client, away = self._link.client(), False
            except OSError as error:
                if not away:
                    log.warning(
                        "No scheduler at %s; computing here until it answers. %s", self._link.address, error
                    )
                away = True
            self.tried.set()
            threading.Event().wait(RETRY_SECONDS)


def wait_for_a_worker(client: Callable[[], "Client | None"]) -> None:
    while not parallel.threads(client()):
        parallel.report("waiting for a worker", 0, 1)
        threading.Event().wait(RETRY_SECONDS)
    parallel.report("waiting for a worker", 1, 1)
