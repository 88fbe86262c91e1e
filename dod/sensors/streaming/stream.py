"""The readings and lab values streamed to a sensor. What a call has added is on the disk when it returns.

A value is known by its batch, time and name. So sending it again changes nothing, with or without a key.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from dod.errors import ConflictError, InputError, NotFoundError
from dod.storage.database import Database

Rows = Mapping[float, dict[str, Any]]  # values by time and name
READINGS, LABS = "readings", "labs"
RECENT_LABS = 500

SCHEMA = """
CREATE TABLE batches (name TEXT PRIMARY KEY, done INTEGER NOT NULL, rewrites INTEGER NOT NULL);
CREATE TABLE moments (
    batch TEXT NOT NULL, kind TEXT NOT NULL, time REAL NOT NULL, content TEXT NOT NULL,
    PRIMARY KEY (batch, kind, time)
) WITHOUT ROWID
"""


@dataclass
class Snapshot:
    done: bool
    rewrites: int  # rises when past readings change; it starts at random, so a reused name does not match
    readings: Rows
    labs: Rows


@dataclass
class Rewrite:
    number: int  # the batch's `rewrites`, with this one
    since: float  # the earliest time that it changed


class Stream:
    def __init__(self, path: Path) -> None:
        self._database = Database(path, "sensor stream", SCHEMA)

    def add(
        self, batch: str, kind: str, rows: Rows, *, done: bool = False, replace: bool = False
    ) -> Rewrite | None:
        """Store the values, and tell if they changed past readings."""
        with self._database.write() as connection:
            new = connection.execute(
                "INSERT OR IGNORE INTO batches VALUES (?, 0, abs(random() / 2))", [batch]
            )
            if new.rowcount and not rows:
                raise InputError(f"The data have no rows, and batch {batch!r} has none yet. Send a reading.")
            if done:
                connection.execute("UPDATE batches SET done = 1 WHERE name = ?", [batch])
            query = "SELECT max(time) FROM moments WHERE batch = ? AND kind = ?"
            (latest,) = connection.execute(query, [batch, kind]).fetchone()
            changed = [time for time in rows if _merge(connection, (batch, kind, time), rows[time], replace)]
            if kind == LABS or latest is None or min(changed, default=inf) > latest:
                return None
            (count,) = connection.execute("SELECT rewrites FROM batches WHERE name = ?", [batch]).fetchone()
            connection.execute("UPDATE batches SET rewrites = ? WHERE name = ?", [count + 1, batch])
            return Rewrite(count + 1, min(changed))

    def read(self, batch: str, rewrites: int = -1, after: float = -inf) -> Snapshot:
        """All of a batch; but only its readings `after` a time if it still has this count of `rewrites`."""
        with self._database.read() as connection:
            found = connection.execute(
                "SELECT done, rewrites FROM batches WHERE name = ?", [batch]
            ).fetchone()
            if found is None:
                raise NotFoundError(f"Nothing has been sent for batch {batch!r}. Send its readings first.")
            since = after if found["rewrites"] == rewrites else -inf
            readings = _moments(connection, batch, READINGS, since)
            labs = _moments(connection, batch, LABS, most=RECENT_LABS)
            return Snapshot(bool(found["done"]), found["rewrites"], readings, labs)

    def forget(self, batch: str) -> None:
        with self._database.write() as connection:
            connection.execute("DELETE FROM moments WHERE batch = ?", [batch])
            connection.execute("DELETE FROM batches WHERE name = ?", [batch])

    def batches(self) -> list[str]:
        with self._database.read() as connection:
            return [name for (name,) in connection.execute("SELECT name FROM batches ORDER BY rowid")]

    def close(self) -> None:
        self._database.close()


def _moments(connection: Connection, batch: str, kind: str, after: float = -inf, most: int = -1) -> Rows:
    query = "SELECT time, content FROM moments WHERE batch = ? AND kind = ? AND time > ?"
    rows = connection.execute(f"{query} ORDER BY time DESC LIMIT ?", [batch, kind, after, most]).fetchall()
    return {time: json.loads(content) for time, content in reversed(rows)}


def _merge(
    connection: Connection, moment: tuple[str, str, float], values: dict[str, Any], replace: bool
) -> bool:
    """Add the values to those of their moment, and say whether that changed anything."""
    found = connection.execute(
        "SELECT content FROM moments WHERE (batch, kind, time) = (?, ?, ?)", moment
    ).fetchone()
    old = json.loads(found["content"]) if found else {}
    for name in () if replace else old.keys() & values.keys():
        if old[name] != values[name]:
            raise ConflictError(
                f"{name!r} is already {old[name]!r} at that time, not {values[name]!r}. "
                "Nothing was stored. To correct it, send it with replace."
            )
    if found and old | values == old:
        return False
    connection.execute(
        "INSERT OR REPLACE INTO moments VALUES (?, ?, ?, ?)", [*moment, json.dumps(old | values)]
    )
    return True
