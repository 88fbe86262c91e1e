"""Which addresses stay on this machine, and TLS for those that do not."""

import ipaddress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from dod.errors import ConflictError, InputError

if TYPE_CHECKING:
    from distributed import Security

LOOPBACK = "127.0.0.1"
ANY_PORT = f"{LOOPBACK}:0"  # left to itself, Dask serves HTTP on every interface
SCHEDULER_PORT = 8786


def is_loopback(host: str) -> bool:
    """Decided from the spelling alone: what a name resolves to can change after we have looked."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def secured(address: str) -> tuple[str, "Security"]:
    """The scheduler's full address, with TLS by default beyond loopback, and the keys that Dask is set to."""
    import dask.config
    from distributed import Security

    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or SCHEDULER_PORT
    except ValueError:
        host = None
    if not host or parts.scheme not in ("", "tcp", "tls"):
        raise InputError(f"{address!r} is not a scheduler's address. Write it like tls://head:8786.")
    security, has_keys = Security(), dask.config.get("distributed.comm.tls.ca-file")
    scheme = parts.scheme or ("tcp" if is_loopback(host) and not has_keys else "tls")
    waived = dask.config.get("distributed.comm.require-encryption") is False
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
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}", security


def write_keys(folder: Path) -> "Security":
    """A key and a self-signed certificate for all of one cluster, and the Dask settings that use them."""
    import yaml
    from distributed import Security

    key, certificate = folder.resolve() / "dask.key", folder.resolve() / "dask.crt"
    if key.exists():
        raise ConflictError(f"{key} exists, and a cluster may be using it. Choose another folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    security = Security.temporary()
    key.touch(mode=0o600)
    key.write_text(security.tls_client_key, encoding="ascii")
    certificate.write_text(security.tls_client_cert, encoding="ascii")
    roles = {role: {"key": str(key), "cert": str(certificate)} for role in ("scheduler", "worker", "client")}
    comm = {
        "require-encryption": True,
        "default-scheme": "tls",
        "tls": {"ca-file": str(certificate), **roles},
    }
    (folder / "tls.yaml").write_text(yaml.safe_dump({"distributed": {"comm": comm}}), encoding="utf-8")
    files = {f"tls_{role}_{part}": path for role in roles for part, path in roles[role].items()}
    return Security(require_encryption=True, tls_ca_file=str(certificate), **files)
