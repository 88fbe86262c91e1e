"""A file's name and bytes. Apart from the readers, so that a server can pass one on without pandas."""

from pathlib import Path
from typing import NamedTuple, Self

from dod.errors import InputError
from dod.storage.tables.limits import check_limit


class Upload(NamedTuple):
    name: str
    content: bytes

    @classmethod
    def of_file(cls, path: Path) -> Self:
        try:
            check_limit(path.name, "bytes", path.stat().st_size)
            return cls(path.name, path.read_bytes())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Give the path of a table.") from error
