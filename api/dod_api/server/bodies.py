"""Reads each request's body once, within a limit, and refuses JSON that later steps could not carry."""

import pydantic_core
from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dod_api.server.problems import problem

MEGABYTE = 2**20
LARGEST_JSON = 16 * MEGABYTE
LARGEST_FILE = 128 * MEGABYTE
MOST_HELD = 512 * MEGABYTE  # by all requests together; past it, only bodies under a megabyte get in


class Bodies:
    """Leaves the body in `request.state.body`, and hands it on unchanged."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, chunks = Request(scope, receive), list[bytes]()
        unread: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        try:
            if refusal := await self._read(request, chunks) or _check_json(request):
                return await refusal(scope, receive, send)
            unread.append({"type": "http.request", "body": request.state.body})
            await self.app(scope, replay, send)
        except ClientDisconnect:
            pass
        finally:
            self._held -= sum(map(len, chunks))

    async def _read(self, request: Request, chunks: list[bytes]) -> Response | None:
        limit, size = LARGEST_JSON if _is_json(request) else LARGEST_FILE, 0
        if int(request.headers.get("content-length", 0)) > limit:
            return _too_large(limit)
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            self._held += len(chunk)
            if size > limit:
                return _too_large(limit)
            if self._held > MOST_HELD and size > MEGABYTE:
                return problem(503, "Too many large uploads are under way. Try again shortly.")
        request.state.body = b"".join(chunks)
        chunks[:] = [request.state.body]
        return None


def _is_json(request: Request) -> bool:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json")


def _check_json(request: Request) -> Response | None:
    if _is_json(request) and request.state.body:
        try:  # stricter than FastAPI's reader: it refuses deep nesting and text that is not Unicode
            pydantic_core.from_json(request.state.body)
        except ValueError as error:
            return problem(422, f"The body is not valid JSON: {error}.")
    return None


def _too_large(limit: int) -> Response:
    return problem(413, f"The body is larger than {limit // MEGABYTE} MB. Send it in several requests.")
