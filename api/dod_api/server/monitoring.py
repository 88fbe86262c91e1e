"""An id, a log line and Prometheus metrics for every request."""

import asyncio
import logging
import re
import time
import uuid
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dod_api.server.engine import Engine
from dod_api.server.problems import problem
from dod_cluster.jobs.ledger import Jobs

log = logging.getLogger("dod.server")

_PLAIN_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_SAFE_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN"}


def registry(engine: Engine, jobs: Jobs) -> CollectorRegistry:
    metrics = CollectorRegistry()
    ProcessCollector(registry=metrics)
    calls = Gauge("dod_engine_calls", "Fits, proposals and predictions under way.", registry=metrics)
    calls.set_function(lambda: engine.calls)
    waiting = Gauge("dod_jobs_unfinished", "Jobs that are queued or running.", registry=metrics)
    waiting.set_function(lambda: len(jobs.unfinished()))
    return metrics


class Monitoring:
    def __init__(self, app: ASGIApp, metrics: CollectorRegistry) -> None:
        self.app = app
        labels = ["method", "route"]
        self.count = Counter("dod_requests", "Requests answered.", [*labels, "status"], registry=metrics)
        self.seconds = Histogram("dod_request_seconds", "Time to answer.", labels, registry=metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _PLAIN_ID.fullmatch(given) else uuid.uuid4().hex[:16]
        status, start = 0, time.perf_counter()

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({"X-Request-ID": request_id, **_SAFE_HEADERS})
            await send(message)

        try:
            await self.app(scope, receive, send_marked)
        except asyncio.CancelledError:  # uvicorn would say 500, which no client retries
            if not status:
                await problem(503, "The server is stopping. Try again when it is back.")(
                    scope, receive, send_marked
                )
        except Exception:
            log.exception("%s failed", request_id)
            if not status:
                reply = problem(500, f"A fault in the server. Its log has the cause, under {request_id}.")
                await reply(scope, receive, send_marked)
        self._record(scope, request_id, status, time.perf_counter() - start)

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # Labels come from a fixed set, whatever callers send, so the metrics cannot grow without end.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self.count.labels(method, route, status).inc()
        self.seconds.labels(method, route).observe(seconds)
        log.info("%s %s %.200r %d %.1f ms", request_id, method, scope["path"], status, 1000 * seconds)
