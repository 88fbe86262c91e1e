"""Who may use the server: whoever has the token or, without one, this machine's programs and our pages."""

import base64
import secrets
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from dod_api.server.problems import problem
from dod_cluster.addresses import is_loopback

# Programs send the token as a bearer. Browsers show their own login box, and send it as the password.
CHALLENGE = {"WWW-Authenticate": 'Basic realm="dod"'}  # alone: Chromium shows no box if Bearer follows it


class Access:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        if not self.token and not _addressed_to_loopback(request):
            return problem(
                403, "Without a token the server answers as localhost only. Start it with --token."
            )
        if _from_another_origin(request):
            return problem(403, "A page from another origin cannot use this server.")
        needs_token = self.token and request.scope["path"] != "/health"
        if needs_token and not secrets.compare_digest(_offered(request), str(self.token).encode("utf-8")):
            return problem(
                401,
                "The token is missing or wrong. Send `Authorization: Bearer TOKEN`; "
                "in a browser, give it as the password, under any user name.",
                CHALLENGE,
            )
        return None


def _addressed_to_loopback(request: Request) -> bool:
    """A hostile name can be rebound to 127.0.0.1, but the browser still sends that name."""
    try:
        return is_loopback(urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname or "")
    except ValueError:
        return False


def _from_another_origin(request: Request) -> bool:
    """Browsers say where a request comes from, and pages cannot forge that. A link to us is fine."""
    headers = request.headers
    if "origin" in headers and headers.get("sec-fetch-site") != "same-origin":
        return headers["origin"].partition("://")[2] != headers.get("host")
    link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not link


def _offered(request: Request) -> bytes:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
