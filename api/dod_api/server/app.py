"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from dod_api import routes
from dod_api.server import openapi
from dod_api.server.access import Access
from dod_api.server.bodies import Bodies
from dod_api.server.cubes import cubes_kept_current
from dod_api.server.engine import Engine
from dod_api.server.idempotency import Idempotency, Replies
from dod_api.server.monitoring import Monitoring, registry
from dod_api.server.problems import RESPONSES, handle_errors
from dod_api.server.replies import JsonWithoutNaN
from dod_cluster.folder import DataFolder
from dod_cluster.jobs.ledger import Jobs
from dod_cluster.jobs.runner import Runner
from dod_cluster.link import Link


def create_app(data: Path, link: Link | None = None, token: str | None = None) -> FastAPI:
    """The server for the studies in `data`. Without a `link` to a cluster, it computes by itself."""
    app = FastAPIOffline(
        title="dod",
        summary="Proposes runs to parallel batch reactors and learns their curves.",
        version=version("dod"),
        redoc_url=None,
        separate_input_output_schemas=False,
        redirect_slashes=False,
        lifespan=_lifespan,
        default_response_class=JsonWithoutNaN,
        responses=RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
        # This only describes the token. `Access` checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
    )
    folder = app.state.data = DataFolder(data.resolve())
    app.state.link = link
    app.state.engine = Engine(link)
    app.state.sensor_engine = Engine(None, ["dod.sensors.streaming.live"])  # starts when first asked
    app.state.jobs = Jobs(folder)
    app.state.metrics = registry(app.state.engine, app.state.jobs)
    for module in routes.MODULES:
        app.include_router(import_module(f"dod_api.routes.{module}").router)
    handle_errors(app)
    openapi.complete(app)
    # A request meets these from the last to the first.
    app.add_middleware(Idempotency, Replies(folder.server / "replies.sqlite"))
    app.add_middleware(Bodies)
    app.add_middleware(Access, token)
    app.add_middleware(Monitoring, app.state.metrics)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with (
        closing(app.state.engine),
        closing(app.state.sensor_engine),
        Runner(app.state.jobs, app.state.link).in_background(),
    ):
        app.state.engine.warm_up()
        async with cubes_kept_current(app.state.data, app.state.engine):
            yield
