"""Files and folders that appear whole or not at all."""

import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from dod.errors import StorageError


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """A file that is already there stays as it is until the new one is complete."""
    file = Path(path)
    draft = file.parent / f".{uuid.uuid4().hex}.part"
    with storage_errors(file), replacing(file, draft):
        draft.write_bytes(content)


@contextmanager
def replacing(path: Path, draft: Path) -> Iterator[None]:
    """The block writes the file `draft`. If it ends well, that takes the place of `path` whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)  # after a crash
    try:
        yield
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A place for one writer at a time to prepare the folder `path`. What is left there is removed."""
    draft = path.with_name(f".{path.name}.draft")
    with storage_errors(path), FileLock(path.with_name(f".{path.name}.lock")):
        shutil.rmtree(draft, ignore_errors=True)  # after a crash
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def replace_folder(path: Path, draft: Path) -> None:
    """By two renames, between which there is no folder: not for one that is read while it changes."""
    for file in files_in(draft):
        flush(file)
    retired = path.with_name(f".{path.name}.retired")
    if path.exists():
        shutil.rmtree(retired, ignore_errors=True)
        path.rename(retired)
    draft.rename(path)
    shutil.rmtree(retired, ignore_errors=True)


def files_in(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*")))


def flush(path: Path) -> None:
    """Put a file's contents on the disk, so that a power cut cannot leave its new name on an empty file."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Put a full disk, a missing permission or a damaged file into the user's words."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = "Check the disk's free space and permissions, and that no other program has it open"
        if type(error) is sqlite3.DatabaseError:
            remedy = "Restore it from a backup"
        raise StorageError(f"Cannot use {path}: {cause}. Nothing was changed. {remedy}.") from error
