"""What a route can ask FastAPI for.

A `def` route runs on one of the server's threads and must be quick: ledger calls only. Anything that
computes belongs in an `async def` route that awaits the engine.
"""

from typing import Annotated

from fastapi import Depends, Request

from dod.study import Study
from dod_api.server.engine import Engine
from dod_api.server.idempotency import key_of
from dod_api.server.shelf import open_study
from dod_cluster.folder import DataFolder


async def _data(request: Request) -> DataFolder:
    return request.app.state.data


async def _engine(request: Request) -> Engine:
    return request.app.state.engine


async def _study(request: Request, name: str) -> Study:
    return open_study(request.app.state.data.study(name))


async def _key(request: Request) -> str | None:
    request.state.route_keeps_key = True
    return key_of(request)


TheData = Annotated[DataFolder, Depends(_data)]
TheEngine = Annotated[Engine, Depends(_engine)]
TheStudy = Annotated[Study, Depends(_study)]  # the one that {name} in the path names
# For a route that commits the Idempotency-Key together with its change. All others get `idempotency`.
TheKey = Annotated[str | None, Depends(_key)]
