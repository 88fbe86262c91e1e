"""Reads each request's body once, within a limit, and refuses JSON that later steps could not carry."""

import pydantic_core
from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dod_api.server.problems import problem

MEGABYTE = 2**20
LARGEST_JSON = 16 * MEGABYTE
LARGEST_FILE = 128 * MEGABYTE


class Bodies:
    """Leaves the body in `request.state.body`, and hands it on unchanged."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        try:
            refusal = await _read(request)
        except ClientDisconnect:
            return None
        if refusal:
            return await refusal(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": request.state.body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)


async def _read(request: Request) -> Response | None:
    is_json = request.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json")
    limit = LARGEST_JSON if is_json else LARGEST_FILE
    if int(request.headers.get("content-length", 0)) > limit:
        return _too_large(limit)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            return _too_large(limit)
    request.state.body = bytes(body)
    if is_json and body:
        try:  # stricter than FastAPI's reader: it refuses deep nesting and text that is not Unicode
            pydantic_core.from_json(request.state.body)
        except ValueError as error:
            return problem(422, f"The body is not valid JSON: {error}.")
    return None


def _too_large(limit: int) -> Response:
    return problem(413, f"The body is larger than {limit // MEGABYTE} MB. Send it in several requests.")
