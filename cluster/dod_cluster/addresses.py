"""Which addresses stay on this machine, and TLS for those that do not."""

import ipaddress
from urllib.parse import urlsplit

from dod.errors import InputError

LOOPBACK = "127.0.0.1"
ANY_PORT = f"{LOOPBACK}:0"  # left to itself, Dask serves HTTP on every interface
SCHEDULER_PORT = 8786


def is_loopback(host: str) -> bool:
    """Decided from the spelling alone: what a name resolves to can change after we have looked."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def full_address(address: str) -> str:
    """A scheduler's address with its port and scheme, which is TLS by default beyond loopback."""
    import dask.config

    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or SCHEDULER_PORT
    except ValueError:
        host = None
    if not host or parts.scheme not in ("", "tcp", "tls"):
        raise InputError(f"{address!r} is not a scheduler's address. Write it like tls://head:8786.")
    has_keys = dask.config.get("distributed.comm.tls.ca-file", None)
    scheme = parts.scheme or ("tcp" if is_loopback(host) and not has_keys else "tls")
    waived = dask.config.get("distributed.comm.require-encryption", None) is False
    if scheme == "tcp" and not is_loopback(host) and not waived:
        raise InputError(
            f"{address} is not encrypted, and whoever reaches a scheduler can run code on it. Use tls:// "
            "with the keys from `dod keys`. On a network that you trust, set "
            "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=False instead."
        )
    if scheme == "tls" and not has_keys:
        raise InputError(
            f"Reaching {address} takes TLS keys, and Dask's configuration names none. Make them with "
            "`dod keys DIR`, and set DASK_CONFIG=DIR here and on every host of the cluster."
        )
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
