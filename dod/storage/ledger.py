"""The record of one study: a SQLite file from which everything else can be rebuilt.

Every change raises the study's `revision`. One that a model could notice also raises its `data_revision`.
"""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any, TypeVar

import numpy as np

from dod.errors import ConflictError, InputError, NotFoundError
from dod.records.run import Run
from dod.spec import Spec, load_spec
from dod.storage import readings
from dod.storage.database import Database
from dod.storage.uploads import Curves, to_columns

FILE = "ledger.sqlite"
KEYS_KEPT = 1_000_000
MAX_KEY = 255

Reply = TypeVar("Reply")

SCHEMA = """
CREATE TABLE study (revision INTEGER NOT NULL, data_revision INTEGER NOT NULL);
INSERT INTO study VALUES (0, 0);
CREATE TABLE specs (revision INTEGER PRIMARY KEY, spec TEXT NOT NULL);
CREATE TABLE runs (
  number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, label TEXT, reactor TEXT,
  state TEXT NOT NULL, excluded INTEGER NOT NULL DEFAULT 0, block TEXT,
  conditions TEXT NOT NULL, achieved TEXT NOT NULL DEFAULT '{}',
  revision INTEGER NOT NULL, heard_at REAL NOT NULL);
CREATE INDEX runs_by_label ON runs (label) WHERE label IS NOT NULL;
CREATE INDEX open_runs ON runs (reactor) WHERE state IN ('pending', 'running') AND NOT excluded;
CREATE TABLE proposals (number INTEGER PRIMARY KEY REFERENCES runs, proposal TEXT NOT NULL);
CREATE TABLE chunks (
  number INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, response TEXT NOT NULL,
  start REAL NOT NULL, readings BLOB NOT NULL);
CREATE INDEX chunks_by_time ON chunks (run, response, start);
CREATE TABLE corrections (
  run INTEGER NOT NULL REFERENCES runs, response TEXT NOT NULL, time REAL NOT NULL, value REAL NOT NULL,
  replaced_at REAL NOT NULL);
CREATE TABLE requests (
  number INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, digest BLOB NOT NULL, reply TEXT NOT NULL)
"""
IS_OPEN = "state IN ('pending', 'running') AND NOT excluded"


@dataclass(frozen=True)
class Snapshot:
    """The study at one moment. Its runs are shared between snapshots: never hand them to a user."""

    spec: Spec
    runs: list[Run]
    revision: int
    data_revision: int
    spec_revision: int


@dataclass(frozen=True)
class Request:
    """An idempotency key, and a digest of what was asked under it."""

    key: str
    digest: bytes

    @classmethod
    def of(cls, key: str | None, *asked: Any) -> "Request | None":
        if key is None:
            return None
        if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY and key.isprintable()):
            raise InputError(f"An idempotency key is one line of 1 to {MAX_KEY} characters.")
        text = json.dumps(asked, sort_keys=True, default=_digestible)
        return cls(key, hashlib.sha256(text.encode()).digest()[:16])


class Page:
    """The ledger, open in one transaction."""

    def __init__(self, db: Connection, spec_at: Callable[[Connection], Spec]) -> None:
        self.db, self._spec_at, self.now = db, spec_at, time.time()
        self.revision, self.data_revision = db.execute("SELECT revision, data_revision FROM study").fetchone()
        self._next = self.revision + 1

    @cached_property
    def spec(self) -> Spec:
        return self._spec_at(self.db)

    def advance(self, *, data: bool) -> int:
        """Note that this transaction changes the study, and perhaps its `data`. Returns its revision."""
        self.revision, self.data_revision = self._next, self._next if data else self.data_revision
        self.db.execute(
            "UPDATE study SET revision = ?, data_revision = ?", [self.revision, self.data_revision]
        )
        return self.revision

    def row(self, run_id: object) -> Row:
        """The run with this id, or else the only one with this label."""
        name = str(run_id).encode("utf-8", "replace").decode("utf-8")
        rows = self.rows("id = ?", name) or self.rows("label = ?", name)
        if len(rows) != 1:
            raise NotFoundError(f"The study {self.spec.name!r} has no run with the id {name!r:.150}.")
        return rows[0]

    def rows(self, where: str = "TRUE", *values: object) -> list[Row]:
        return self.db.execute(f"SELECT * FROM runs WHERE {where} ORDER BY number", values).fetchall()

    def run(self, row: Row) -> Run:
        proposal = self.db.execute(
            "SELECT proposal FROM proposals WHERE number = ?", [row["number"]]
        ).fetchone()
        return Run.model_construct(
            **(json.loads(proposal[0]) if proposal else {"sample_times": []}),
            **{name: row[name] for name in ("id", "label", "reactor", "block")},
            state="excluded" if row["excluded"] else row["state"],
            conditions=json.loads(row["conditions"]),
            achieved=json.loads(row["achieved"]),
            data=to_columns(self.curves(row)),
        )

    def curves(self, row: Row) -> Curves:
        """In the spec's order, and then those of responses that the spec no longer has."""
        curves = readings.load(self.db, row["number"])
        return {name: curves[name] for name in (*self.spec.responses, *curves) if name in curves}

    def held(self, reactors: Sequence[str]) -> dict[str, Run]:
        """The open run of each of these reactors that has one."""
        found = ((reactor, self.rows(f"reactor = ? AND {IS_OPEN}", reactor)) for reactor in reactors)
        return {reactor: self.run(rows[0]) for reactor, rows in found if rows}

    def reply_to(self, request: Request | None) -> Any:
        """What this request was answered before; None if it is new."""
        row = request and self.db.execute("SELECT * FROM requests WHERE key = ?", [request.key]).fetchone()
        if not request or not row:
            return None
        if row["digest"] != request.digest:
            raise ConflictError("That idempotency key was used for another request; use a new one.")
        return json.loads(row["reply"])


class Ledger:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.database = Database(folder / FILE, "study", SCHEMA, create=create)
        self._spec: tuple[str, Spec] | None = None
        self._loading = threading.Lock()
        self._latest: Snapshot | None = None

    def read(self, look: Callable[[Page], Reply]) -> Reply:
        with self.database.read() as db:
            return look(Page(db, self._spec_at))

    def change(self, make: Callable[[Page], Reply], request: Request | None = None) -> Reply:
        """Make a change, unless this request already did. `make` gives a JSON reply, or None to wait."""
        with self.database.write() as db:
            page = Page(db, self._spec_at)
            if (reply := page.reply_to(request)) is not None:
                return reply
            reply = make(page)
            if request and reply is not None:
                row = (request.key, request.digest, json.dumps(reply))
                number = db.execute("INSERT INTO requests VALUES (NULL, ?, ?, ?)", row).lastrowid or 0
                db.execute("DELETE FROM requests WHERE number <= ?", [number - KEYS_KEPT])
            return reply

    def snapshot(self) -> Snapshot:
        """The study as it is now. Only the runs that changed since the last one are read."""
        with self._loading:
            self._latest = latest = self.read(self._brought_up_to_date)
            return latest

    def _brought_up_to_date(self, page: Page) -> Snapshot:
        last = self._latest
        if last and last.revision == page.revision:
            return last
        last = last if last and last.spec is page.spec else None
        runs = list(last.runs) if last else []
        for row in page.rows("revision > ?", last.revision if last else 0):
            at = row["number"] - 1  # runs count from 1, and none is deleted
            runs[at : at + 1] = [page.run(row)]
        spec_revision = page.db.execute("SELECT max(revision) FROM specs").fetchone()[0]
        return Snapshot(page.spec, runs, page.revision, page.data_revision, spec_revision)

    def _spec_at(self, db: Connection) -> Spec:
        row = db.execute("SELECT spec FROM specs ORDER BY revision DESC LIMIT 1").fetchone()
        if row is None:  # its creation was cut short
            raise NotFoundError(f"There is no study in {self.database.path.parent}.")
        known = self._spec
        if known is None or known[0] != row[0]:
            known = self._spec = row[0], load_spec(json.loads(row[0]))
        return known[1]


def _digestible(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.astype("<f8").tobytes()).hexdigest()
    return vars(value)
