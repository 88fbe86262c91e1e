"""HTTP that survives a flaky network: every request can be repeated, and is, until it gets an answer."""

import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import pydantic_core
import tenacity
from pydantic import HttpUrl

from dod.errors import DodError, InputError
from dod.storage.disk import replacing, storage_errors
from dod_api.encoding import plain
from dod_api.messages import ERRORS
from dod_cluster.addresses import is_loopback

QUICK = httpx.Timeout(20, connect=5)  # for calls that compute nothing: a silent line is a dead line
SLOW = httpx.Timeout(600, connect=5)
PASSING = (408, 429, 502, 503, 504)


class ServerError(DodError, ConnectionError):
    """The server did not answer, did not let us in, or failed. Calling again with the same `key` is safe."""


class Line:
    def __init__(self, url: str, token: str | None, patience: float, options: Mapping[str, Any]) -> None:
        base = _address(url)
        proxied = not is_loopback(base.host)  # no proxy can reach our loopback
        self.url = str(base.copy_with(userinfo=b"")).removesuffix("/")
        self._http = httpx.Client(base_url=base, **{"timeout": SLOW, "trust_env": proxied, **options})
        if token:
            self._http.headers["Authorization"] = f"Bearer {token.strip()}"
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(httpx.TransportError)
            | tenacity.retry_if_result(lambda reply: reply.status_code in PASSING),
            wait=tenacity.wait_random_exponential(0.1, max=2),
            stop=tenacity.stop_after_delay(patience) & tenacity.stop_after_attempt(2 if patience else 1),
            retry_error_callback=lambda attempts: attempts.outcome.result(),  # type: ignore[union-attr]
        )

    def get(self, path: str, timeout: Any = httpx.USE_CLIENT_DEFAULT, **query: Any) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return self._json("GET", path, timeout=timeout, params=given)

    def compute(self, path: str, body: Any) -> Any:
        """A POST that changes nothing, and so needs no key."""
        return self._json("POST", path, **_with_json(body))

    def change(self, method: str, path: str, body: Any, key: str | None, **options: Any) -> Any:
        """All attempts carry one idempotency key. With the option `files`, `body` is a form's fields."""
        request: dict[str, Any] = {"data": body, "headers": {}} if "files" in options else _with_json(body)
        request["headers"]["Idempotency-Key"] = quote(uuid.uuid4().hex if key in (None, "") else str(key))
        return self._json(method, path, **request, **options)

    def download(self, path: str, file: Path, **query: Any) -> Path:
        """In pieces, since a cube can be larger than memory. The file appears whole or not at all."""
        draft = file.parent / f".{uuid.uuid4().hex}.part"

        def fetch() -> httpx.Response:
            with self._http.stream("GET", path, params=query) as reply:
                if reply.is_success:
                    with storage_errors(file), replacing(file, draft), draft.open("wb") as saved:
                        saved.writelines(reply.iter_bytes())
                else:
                    reply.read()
                return reply

        self._answered(fetch)
        return file

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        return self._answered(lambda: self._http.request(method, path, **request))

    def close(self) -> None:
        self._http.close()

    def _json(self, method: str, path: str, **request: Any) -> Any:
        reply = self.send(method, path, **request)
        if reply.status_code == httpx.codes.NO_CONTENT:
            return None
        if reply.headers.get("content-type") != "application/json":
            raise _not_dod(reply)
        return reply.json()

    def _answered(self, attempt: Callable[[], httpx.Response]) -> httpx.Response:
        try:
            reply = self._retrying.copy()(attempt)
        except httpx.TransportError as error:
            raise ServerError(f"No answer from {self.url}: {error}. Is `dod serve` running?") from error
        if reply.is_success:
            return reply
        if reply.headers.get("content-type") != "application/problem+json":
            raise _not_dod(reply)
        raise ERRORS.get(reply.status_code, ServerError)(reply.json()["detail"])


def segment(name: object) -> str:
    """A user's name as one part of a path."""
    return quote(str(name), safe="").replace(".", "%2E")


def encoded(body: Any) -> bytes:
    """An infinity is sent as such, for the server to refuse by name. As null, it would pass for a gap."""
    try:
        return pydantic_core.to_json(body, inf_nan_mode="constants", fallback=plain)
    except pydantic_core.PydanticSerializationError as error:
        raise InputError(
            f"Only numbers, text, lists, dicts, arrays and DataFrames can be sent: {error}"
        ) from error


def _address(url: str) -> httpx.URL:
    """Checked now, since a call to a misspelt address would only be repeated."""
    try:
        return httpx.URL(str(HttpUrl(url if "://" in url else f"http://{url}")))
    except ValueError as error:
        raise InputError(f"{url!r} is not a server's address, such as http://localhost:8000.") from error


def _not_dod(reply: httpx.Response) -> ServerError:
    return ServerError(f"{reply.url} answered {reply.status_code} {reply.reason_phrase}. Is it dod?")


def _with_json(body: Any) -> dict[str, Any]:
    return {"content": encoded(body), "headers": {"Content-Type": "application/json"}}
