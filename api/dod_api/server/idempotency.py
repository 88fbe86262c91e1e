"""Makes every POST and DELETE safe to retry: a repeat with its `Idempotency-Key` gets the first reply.

Routes that change a study or submit a job go one better. They take `TheKey`, and commit it together with
their change, so that not even a crash between the change and the reply can double it.
"""

import asyncio
import hashlib
import json
import logging
import time
from pathlib import Path
from sqlite3 import Row
from weakref import WeakValueDictionary

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from python_multipart.multipart import parse_options_header
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dod.errors import StorageError
from dod.storage.database import Database
from dod_api.server.problems import problem

log = logging.getLogger("dod.server")

KEPT_SECONDS = 7 * 24 * 3600
MOST_BYTES = 256 * 2**20  # or a program that predicts every second would fill the disk within that week
LARGEST_KEPT = 4 * 2**20  # only routes that change nothing give larger replies

SCHEMA = """
CREATE TABLE replies (
    key TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, stored REAL NOT NULL,
    status INTEGER NOT NULL, headers TEXT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX replies_by_age ON replies (stored)
"""
BYTES_USED = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
DROP_OLDEST_TENTH = """
DELETE FROM replies
WHERE rowid IN (SELECT rowid FROM replies ORDER BY stored LIMIT (SELECT 1 + count(*) / 10 FROM replies))
"""


def key_of(request: Request) -> str | None:
    """A key holds for one URL. So a reactor that numbers each run's uploads from 1 loses none of them."""
    key = request.headers.get("idempotency-key")
    return hashlib.sha256(ascii((request.scope["path"], key)).encode()).hexdigest() if key else None


class Replies:
    def __init__(self, path: Path) -> None:
        self._database = Database(path, "reply store", SCHEMA)

    def find(self, key: str) -> Row | None:
        with self._database.read() as connection:
            return connection.execute("SELECT * FROM replies WHERE key = ?", [key]).fetchone()

    def keep(self, key: str, fingerprint: str, start: Message, body: bytes) -> None:
        headers = json.dumps(dict(Headers(raw=start["headers"])))
        try:
            with self._database.write() as connection:
                connection.execute("DELETE FROM replies WHERE stored < ?", [time.time() - KEPT_SECONDS])
                if connection.execute(BYTES_USED).fetchone()[0] > MOST_BYTES:
                    connection.execute(DROP_OLDEST_TENTH)
                row = key, fingerprint, time.time(), start["status"], headers, body
                connection.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?)", row)
        except StorageError as error:  # the action has happened, so the caller must still hear of it
            log.error("A reply could not be kept for retries: %s", error)


class Idempotency:
    def __init__(self, app: ASGIApp, replies: Replies) -> None:
        self.app, self.replies = app, replies
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = key_of(request := Request(scope)) if scope.get("method") in ("POST", "DELETE") else None
        if not key:
            return await self.app(scope, receive, send)
        async with self._turns.setdefault(key, asyncio.Lock()):  # a retry can overtake its original
            first = self.replies.find(key)
            if not first:
                return await self.app(scope, receive, self._keeping(key, request, send))
        if first["fingerprint"] == _fingerprint(request):
            reply = Response(first["body"], first["status"], json.loads(first["headers"]))
        else:
            reply = problem(409, "This Idempotency-Key was used for a different request. Use a new key.")
        await reply(scope, receive, send)

    def _keeping(self, key: str, request: Request, send: Send) -> Send:
        """Holds a successful reply back until it is stored. A failure may be tried anew."""
        held: list[Message] = []

        async def send_after_keeping(message: Message) -> None:
            if message["type"] == "http.response.start" and _worth_keeping(request, message):
                return held.append(message)
            if not held:
                return await send(message)
            held.append(message)
            if not message.get("more_body"):
                body = b"".join(part.get("body", b"") for part in held)
                await run_in_threadpool(self.replies.keep, key, _fingerprint(request), held[0], body)
                for part in held:
                    await send(part)

        return send_after_keeping


def _worth_keeping(request: Request, start: Message) -> bool:
    small = int(Headers(raw=start["headers"]).get("content-length", 0)) <= LARGEST_KEPT
    return start["status"] < 300 and small and not hasattr(request.state, "route_keeps_key")


def _fingerprint(request: Request) -> str:
    body = request.state.body
    if boundary := parse_options_header(request.headers.get("content-type"))[1].get(b"boundary"):
        body = body.replace(boundary, b"")  # each attempt at sending a form draws a new one
    return hashlib.sha256(request.scope["query_string"] + b"\n" + body).hexdigest()
