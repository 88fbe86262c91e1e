"""Keeps each study's zarr cube up to date with its ledger, away from the uploads."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path

from dod.errors import DodError
from dod.storage.ledger import FILE
from dod.study import Study
from dod_api.server.engine import Engine
from dod_cluster.folder import DataFolder

log = logging.getLogger("dod.server")

PAUSE_SECONDS = 2
REST = 10  # after each round we rest this many times as long as it computed, however large the cubes grow
CLOSING_SECONDS = 3
CLOCK_SECONDS = 2  # the coarsest step of a file's time


@asynccontextmanager
async def cubes_kept_current(data: DataFolder, engine: Engine) -> AsyncIterator[None]:
    since = 0.0

    async def publish() -> float:
        nonlocal since
        start = time.time()
        seconds = await engine.run(_publish_changed, data, since)
        since = start - CLOCK_SECONDS
        return seconds

    async def keep() -> None:
        seconds = 0.0
        while True:
            await asyncio.sleep(max(PAUSE_SECONDS, REST * seconds))
            with suppress(DodError):  # the engine is busy or starting again
                seconds = await publish()

    task = asyncio.create_task(keep())
    yield
    task.cancel()
    with suppress(TimeoutError, DodError):
        await asyncio.wait_for(publish(), CLOSING_SECONDS)


def _publish_changed(data: DataFolder, since: float) -> float:
    """Files' times tell of every change without opening idle studies. Returns the processor seconds spent."""
    start = time.thread_time()
    for folder in data.studies():
        try:
            if max(_changed(folder / FILE), _changed(folder / f"{FILE}-wal")) >= since:
                Study.open(folder).publish_cube()
        except Exception as error:
            _complain(folder.name, str(error))
    return time.thread_time() - start


def _changed(file: Path) -> float:
    with suppress(FileNotFoundError):  # SQLite's log comes and goes
        return file.stat().st_mtime
    return 0


@lru_cache(1000)  # once for each fault, and not at every round
def _complain(study: str, fault: str) -> None:
    log.warning("The cube of %r is out of date: %s", study, fault)
