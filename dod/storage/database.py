"""The one way to open a SQLite file that has a format version and keeps what it has acknowledged."""

import os
import sqlite3
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from dod.errors import NotFoundError, StorageError
from dod.storage.disk import replacing, storage_errors

WAIT_SECONDS = 120  # for another process's write


_OPEN: "weakref.WeakSet[Database]" = weakref.WeakSet()


class Database:
    """Safe to share between threads, and to open in several processes. Readers never wait for a writer.

    `kind` says in a word what the file holds, such as "study". `schema` is SQL, split at semicolons.
    """

    def __init__(self, path: Path, kind: str, schema: str, *, version: int = 1, create: bool = True) -> None:
        self.path, self._kind = Path(path).absolute(), kind
        self._idle: list[sqlite3.Connection] = []
        self._threads = threading.Lock()
        # SQLite would queue writers itself, but by sleeping, and up to 3.51.2 with a race in its log.
        self._processes = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        weakref.finalize(self, _close_all, self._idle)
        _OPEN.add(self)
        try:
            self._open(schema, version, create)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. Rows can be indexed by column name."""
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """One transaction: all of it is on the disk when the block ends, and none if the block raises."""
        with self._writer() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")

    def backup(self, path: Path) -> None:
        """A consistent copy, taken while others write. It appears whole or not at all."""
        draft = path.with_suffix(".partial")
        with storage_errors(path), replacing(path, draft), self._connection() as connection:
            connection.execute("VACUUM INTO ?", [str(draft.absolute())])

    def close(self) -> None:
        """Let go of the file, which Windows needs before it can be moved. Using it again reopens it."""
        _close_all(self._idle)

    def _open(self, schema: str, version: int, create: bool) -> None:
        with storage_errors(self.path):
            if not (self.path.is_file() and self._is_set_up(version)):
                if not create:
                    raise NotFoundError(
                        f"There is no {self._kind} in {self.path.parent}. Check the path, or create one."
                    )
                self._set_up(schema, version)
        with self._connection() as connection:
            logged = connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
        if not logged:
            with self._writer() as connection:
                connection.execute("PRAGMA journal_mode = WAL")

    def _is_set_up(self, version: int) -> bool:
        with self.read() as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                return False
            signature = connection.execute("PRAGMA application_id").fetchone()[0]
            found = connection.execute("PRAGMA user_version").fetchone()[0]
        if signature != self._signature():
            raise StorageError(f"{self.path} is not a {self._kind} of dod's. It was left as it is.")
        if found > version:
            raise StorageError(
                f"{self.path} has format {found}, and this version of dod reads up to format {version}. "
                "Upgrade dod; the file was left as it is."
            )
        return True

    def _set_up(self, schema: str, version: int) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.write() as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():  # or another process did
                for statement in schema.split(";"):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {self._signature()}")
                connection.execute(f"PRAGMA user_version = {version}")

    def _signature(self) -> int:
        return zlib.crc32(f"dod {self._kind}".encode()) >> 1

    @contextmanager
    def _writer(self) -> Iterator[sqlite3.Connection]:
        with (
            self._threads,
            storage_errors(self.path),
            self._processes.acquire(WAIT_SECONDS, poll_interval=0.001),
            self._connection() as connection,
        ):
            yield connection

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with storage_errors(self.path):
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                connection.rollback()
                self._idle.append(connection)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # macOS otherwise stops at the drive's cache
        except sqlite3.Error:
            connection.close()
            raise
        connection.row_factory = sqlite3.Row
        return connection


def _close_all(connections: list[sqlite3.Connection]) -> None:
    with suppress(IndexError):  # not a test of the length, as another thread may take the last one
        while True:
            connections.pop().close()


def _close_before_fork() -> None:
    """A child would inherit connections without their file locks, and could then lose what it writes."""
    for database in list(_OPEN):
        database.close()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_close_before_fork)
