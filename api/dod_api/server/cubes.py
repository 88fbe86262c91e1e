"""Keeps each study's zarr cube up to date with its ledger, away from the uploads."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache

from dod.errors import DodError
from dod.study import Study
from dod_api.server.engine import Engine
from dod_cluster.folder import DataFolder

log = logging.getLogger("dod.server")

PAUSE_SECONDS = 2
REST = 10  # after each round we rest this many times as long as it computed, however large the cubes grow
CLOSING_SECONDS = 3


@asynccontextmanager
async def cubes_kept_current(data: DataFolder, engine: Engine) -> AsyncIterator[None]:
    async def keep() -> None:
        seconds = 0.0
        while True:
            await asyncio.sleep(max(PAUSE_SECONDS, REST * seconds))
            with suppress(DodError):  # the engine is busy or starting again
                seconds = await engine.run(_publish_all, data)

    task = asyncio.create_task(keep())
    yield
    task.cancel()
    with suppress(TimeoutError, DodError):
        await asyncio.wait_for(engine.run(_publish_all, data), CLOSING_SECONDS)


def _publish_all(data: DataFolder) -> float:
    """Returns the processor seconds that it took. A cube that is current costs a millisecond."""
    start = time.thread_time()
    for folder in data.studies():
        try:
            Study.open(folder).publish_cube()
        except Exception as error:
            _complain(folder.name, str(error))
    return time.thread_time() - start


@lru_cache(1000)  # once for each fault, and not at every round
def _complain(study: str, fault: str) -> None:
    log.warning("The cube of %r is out of date: %s", study, fault)
