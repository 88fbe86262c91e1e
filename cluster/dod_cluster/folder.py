"""The data folder: a sub-folder for each study, and `_jobs`, `_sensors` and `_server` beside them."""

from dataclasses import dataclass
from pathlib import Path

from dod.errors import InputError
from dod.spec.names import check_folder_name
from dod.storage.ledger import FILE


@dataclass(frozen=True)
class DataFolder:
    """The one place where a user's name becomes a path."""

    root: Path

    def study(self, name: str) -> Path:
        if name.startswith("_"):
            raise InputError(f"The name {name!r:.80} starts with '_', as only the server's own folders do.")
        return self.root / check_folder_name(name)

    def sensor(self, name: str) -> Path:
        return self.sensors / check_folder_name(name)

    def studies(self) -> list[Path]:
        return sorted(ledger.parent for ledger in self.root.glob(f"[!_.]*/{FILE}"))

    @property
    def sensors(self) -> Path:
        return self.root / "_sensors"

    @property
    def jobs(self) -> Path:
        return self.root / "_jobs"

    @property
    def server(self) -> Path:
        return self.root / "_server"
