"""For whoever keeps the server running."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from dod import parallel
from dod_api.messages import ClusterState, Health
from dod_api.server.dependencies import TheEngine

router = APIRouter(tags=["service"])


@router.get("/health")
async def health() -> Health:
    """Answers whenever the server is up. It is the one route that needs no token."""
    return Health()


@router.get("/v1/cluster")
async def cluster(request: Request, engine: TheEngine) -> ClusterState:
    """The Dask cluster. While it has no threads, the server computes by itself."""
    link = request.app.state.link
    if not link:
        return ClusterState()
    return ClusterState(scheduler=link.address, dashboard=link.dashboard, threads=await engine.run(_threads))


def _threads() -> int:
    return parallel.threads(parallel.current_client())


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
