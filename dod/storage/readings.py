"""Curves in the ledger, as short chunks in order of time.

An upload rewrites only the chunks that it overlaps, so it costs the same however long the curve is. Loading
reads one row for a hundred readings. A chunk is (time, value) pairs of little-endian doubles.
"""

from dataclasses import dataclass
from itertools import groupby, zip_longest
from sqlite3 import Connection

import numpy as np

from dod.arrays import Array
from dod.storage.uploads import Curves, in_order, numbered

CHUNK = 120  # readings; two chunks fill a page
SAME = 1e-12  # relative: a number that went through a spreadsheet's 15 digits is still the same number

_WRITE_CHUNK = """INSERT INTO chunks VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (number) DO UPDATE SET start = excluded.start, readings = excluded.readings"""


@dataclass(frozen=True)
class Overlap:
    """How new readings of one response compare with those recorded. Readings are rows of time and value."""

    response: str
    chunks: list[int]  # the rows that were read
    kept: Array  # recorded, and not contradicted
    contradicted: Array  # recorded, at times for which other values were sent
    new: Array  # sent, and not yet recorded
    repeated: int  # how many were sent, and already recorded


def overlap(db: Connection, run: int, response: str, sent: Array) -> Overlap:
    rows = db.execute(
        """SELECT number, readings FROM chunks WHERE run = :run AND response = :response AND start <= :last
           AND start >= coalesce(
             (SELECT max(start) FROM chunks WHERE run = :run AND response = :response AND start < :first), 0)
           ORDER BY start, number""",
        {
            "run": run,
            "response": response,
            "first": sent[0, 0] * (1 - SAME),
            "last": sent[-1, 0] * (1 + SAME),
        },
    ).fetchall()
    chunks, stored = [row[0] for row in rows], _unpack([row[1] for row in rows])
    if not rows or stored[-1, 0] < sent[0, 0] * (1 - SAME):
        return Overlap(response, chunks, stored, stored[:0], sent, 0)
    sent = np.column_stack([_as_recorded(sent[:, 0], stored[:, 0]), sent[:, 1]])
    found, confirmed = _pair_up(sent, stored)
    # At one time, sending more values than are recorded, or fewer, is no contradiction. Other values are.
    wrong = ~confirmed & np.isin(stored[:, 0], sent[~found, 0])
    return Overlap(response, chunks, stored[~wrong], stored[wrong], sent[~found], int(found.sum()))


def store(db: Connection, run: int, change: Overlap, now: float) -> None:
    """Write the new readings. What they contradict moves to the table of corrections."""
    if not len(change.new):
        return
    merged = in_order(np.concatenate([change.kept, change.new])).astype("<f8", copy=False)
    # Equal parts, so that filling in the middle of a curve leaves no trail of tiny chunks.
    parts = [merged] if len(merged) <= CHUNK else np.array_split(merged, -(-len(merged) // CHUNK))
    for number, part in zip_longest(change.chunks, parts):
        if part is None:
            db.execute("DELETE FROM chunks WHERE number = ?", [number])
        else:
            db.execute(_WRITE_CHUNK, [number, run, change.response, part[0, 0], part.tobytes()])
    for time, value in change.contradicted.tolist():
        db.execute("INSERT INTO corrections VALUES (?, ?, ?, ?, ?)", [run, change.response, time, value, now])


def load(db: Connection, run: int) -> Curves:
    rows = db.execute(
        "SELECT response, readings FROM chunks WHERE run = ? ORDER BY response, start, number", [run]
    )
    return {name: _unpack([row[1] for row in group]) for name, group in groupby(rows, lambda row: row[0])}


def any_stored(db: Connection, run: int) -> bool:
    return db.execute("SELECT 1 FROM chunks WHERE run = ? LIMIT 1", [run]).fetchone() is not None


def _unpack(blobs: list[bytes]) -> Array:
    return in_order(np.frombuffer(b"".join(blobs), "<f8").reshape(-1, 2))


def _as_recorded(times: Array, recorded: Array) -> Array:
    """`times`, with each that is the same as a recorded time replaced by it."""
    nearest = recorded[np.minimum(np.searchsorted(recorded, times * (1 - SAME)), len(recorded) - 1)]
    return np.where(_same(times, nearest) & ~np.isin(times, recorded), nearest, times)


def _pair_up(sent: Array, stored: Array) -> tuple[Array, Array]:
    """For the readings of each, whether the other has a partner of that time and value. Each pairs once."""
    both = np.concatenate([sent, stored])
    order = np.lexsort(both.T[::-1])
    ordered = both[order]
    starts = (np.diff(ordered[:, 0]) != 0) | ~_same(ordered[1:, 1], ordered[:-1, 1])
    kind = np.concatenate([[0], np.cumsum(starts)])  # equal for equal readings
    is_sent = order < len(sent)
    ours, theirs = numbered(kind[is_sent]), numbered(kind[~is_sent])
    paired = np.empty(len(both), dtype=bool)
    paired[order[is_sent]], paired[order[~is_sent]] = np.isin(ours, theirs), np.isin(theirs, ours)
    return paired[: len(sent)], paired[len(sent) :]


def _same(a: Array, b: Array) -> Array:
    return np.abs(a - b) <= SAME * np.abs(a)
