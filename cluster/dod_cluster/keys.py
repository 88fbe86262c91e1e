"""The TLS keys of a cluster. Whoever holds them can run code on it, and nobody else can connect."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dod.errors import ConflictError

if TYPE_CHECKING:
    from distributed import Security

ROLES = ("scheduler", "worker", "client")


@dataclass(frozen=True)
class Keys:
    """One self-signed certificate and its key serve every role. Each is PEM text, or the path of a file."""

    certificate: str
    key: str = field(repr=False)

    @classmethod
    def new(cls) -> Self:
        from distributed import Security

        made = Security.temporary()
        return cls(made.tls_client_cert, made.tls_client_key)

    def security(self) -> "Security":
        from distributed import Security

        certificates = {f"tls_{role}_cert": self.certificate for role in ROLES}
        keys = {f"tls_{role}_key": self.key for role in ROLES}
        return Security(require_encryption=True, tls_ca_file=self.certificate, **certificates, **keys)

    def write(self, folder: Path) -> "Keys":
        """Save them, with the Dask settings that use them, and give their paths."""
        import yaml

        certificate, key = folder.resolve() / "dask.crt", folder.resolve() / "dask.key"
        if key.exists():
            raise ConflictError(f"{key} exists, and a cluster may be using it. Choose another folder.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        key.touch(mode=0o600)
        key.write_text(self.key, encoding="ascii")
        certificate.write_text(self.certificate, encoding="ascii")
        roles = {role: {"key": str(key), "cert": str(certificate)} for role in ROLES}
        tls = {"ca-file": str(certificate), **roles}
        comm = {"require-encryption": True, "default-scheme": "tls", "tls": tls}
        (folder / "tls.yaml").write_text(yaml.safe_dump({"distributed": {"comm": comm}}), encoding="utf-8")
        return Keys(str(certificate), str(key))
