"""From a host and a port to a running server."""

import errno
import socket
import ssl
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from dod.errors import InputError
from dod_cluster.addresses import is_loopback

CLOSING_SECONDS = 3  # for the requests under way; their callers can safely retry
KEEP_ALIVE_SECONDS = 75


def check_token(host: str, token: str | None) -> None:
    if not token and not is_loopback(host):
        raise InputError(
            f"Other machines could reach the server at {host!r}, so it needs a token. Set DOD_TOKEN or give "
            '--token. To make one: python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    if token and not (token.isascii() and token.isprintable() and token == token.strip()):
        raise InputError("A token travels in an HTTP header: use ASCII letters, digits and signs only.")


def check_certificate(path: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path)
    except ssl.SSLError as error:
        raise InputError(
            f"{path} must hold the private key and then the certificates, in PEM: {error}"
        ) from None


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything slow starts, so that a clash shows at once. Port 0 is any free port."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is taken, perhaps by another `dod serve`. Stop that, or give --port."
            ) from None
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from None
    # Connections inherit this. Without it, one whose caller vanished in mid-request would never close.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    return listener


def url_of(listener: socket.socket, secure: bool = False) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def web_server(app: ASGIApp, certificate: Path | None = None) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            ssl_certfile=certificate,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=CLOSING_SECONDS,
        )
    )
