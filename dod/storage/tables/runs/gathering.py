"""Runs from pieces of tables: which rows each has, and what they say of it."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from dod.errors import InputError
from dod.records.run import State
from dod.storage.tables.headers import key, matching
from dod.storage.tables.limits import check_limit
from dod.storage.tables.notes import Caution, listed
from dod.storage.tables.runs import settings
from dod.storage.tables.runs.measurements import Data, data_of_each_run
from dod.storage.tables.runs.pieces import Piece, Rows, run_key
from dod.storage.tables.runs.roles import Quantity, Wanted
from dod.storage.tables.sheets.table import Table
from dod.storage.tables.sheets.times import elapsed

# A run in one of these states is worth recording even if nothing was measured.
TELLING_STATES = ("failed", "infeasible", "excluded")


@dataclass(frozen=True)
class ImportedRun:
    label: str
    conditions: dict[str, Any]
    data: Data  # as in `Run.data`, but empty if nothing was measured
    achieved: dict[str, Any] = field(default_factory=dict)
    block: str | None = None
    reactor: str | None = None
    state: State | None = None


def placed(pieces: list[Piece], wanted: Wanted) -> tuple[list[str], list[Rows], Wanted]:
    """The runs' labels, and each row's run and time. With no unit of time given, the first sheet's holds."""
    exact: dict[str, int] = {}
    parts = []
    for piece in pieces:
        codes, own = piece.labels.factorize()
        check_limit(piece.table.name, "runs", len(own))
        if piece.time is None:
            parts.append(Rows(piece.table, _joined(piece, own.tolist(), exact, wanted)[codes], None))
            continue
        runs = np.array([*(exact.setdefault(label, len(exact)) for label in own), -1])[codes]
        times = elapsed(piece.table, piece.time, runs, wanted.time_unit)
        if (early := times.values < 0).any():
            raise piece.table.error(
                piece.time, early.argmax(), "is negative. Count time from the run's start."
            )
        if times.absolute:
            wanted.notes.append(f"Column {piece.time!r} holds clock times: each run starts at its earliest.")
        wanted = replace(wanted, time_unit=times.unit)
        parts.append(Rows(piece.table, runs, times.values))
    return list(exact), parts, wanted


def _joined(piece: Piece, labels: list[str], exact: dict[str, int], wanted: Wanted) -> np.ndarray:
    """The run of each label in a table of conditions, and a last -1 for its blank cells."""
    loose = {} if all(label in exact for label in labels) else {run_key(a): i for a, i in exact.items()}
    runs = [exact.get(label, loose.get(run_key(label), -1)) for label in labels]
    if unused := [label for label, run in zip(labels, runs, strict=True) if run < 0]:
        wanted.notes.append(f"{piece.table.name} has conditions for runs with no curve: {listed(unused)}.")
    return np.array([*runs, -1])


def gathered(
    parts: list[Rows], labels: list[str], wanted: Wanted, known: Container[str]
) -> list[ImportedRun]:
    data = data_of_each_run(parts, labels, wanted)
    requested = {f.name: settings.requested(parts, f, labels, wanted) for f in wanted.factors or []}
    achieved = {f.name: settings.achieved(parts, f, labels, wanted) for f in wanted.factors or []}
    books = _books(parts, labels, wanted)
    runs, unmeasured = [], []
    for index, label in enumerate(labels):
        if index not in data and books["state"].get(index) not in TELLING_STATES:
            unmeasured.append(label)
            continue
        actual = _of_run(achieved, index)
        conditions = _of_run(requested, index) if label in known else actual | _of_run(requested, index)
        if label not in known and (missing := [name for name in requested if name not in conditions]):
            raise _no_condition(parts, index, label, missing[0])
        runs.append(ImportedRun(label, conditions, data.get(index, {}), actual, **_of_run(books, index)))
    if not runs:
        raise InputError(f"{parts[0].table.name} has no measurements. Fill in the cells of the responses.")
    if unmeasured:
        wanted.notes.append(Caution(f"Left out because nothing was measured: runs {listed(unmeasured)}."))
    return runs


def _of_run(columns: dict[str, settings.Settings], index: int) -> dict[str, Any]:
    return {name: values[index] for name, values in columns.items() if index in values}


def _no_condition(parts: list[Rows], run: int, label: str, factor: str) -> InputError:
    if any(part.table.find(factor) for part in parts):
        table = [part.table for part in parts if run in part.runs][-1]
        return InputError(f"{table.name}: run {label!r} has no value for {factor!r}. Give it one.")
    table = parts[0].table
    return InputError(
        f"{table.name} has no column for the factor {factor!r}, which the new run {label!r} needs. "
        f"Add one, or give a table of conditions. Its columns are {listed(table.headers, 30)}."
    )


def _books(parts: list[Rows], labels: list[str], wanted: Wanted) -> dict[str, settings.Settings]:
    """The block, reactor and state of each run."""
    if wanted.block and not any(part.table.find(wanted.block) for part in parts):
        parts[0].table.column(wanted.block)
    entries = {
        "block": Quantity("block", is_label=True),
        "reactor": Quantity("reactor", is_label=True),
        "state": Quantity("state", levels=get_args(State)),
    }
    return {name: settings.settings_in(parts, q, labels, wanted, _book_header) for name, q in entries.items()}


def _book_header(table: Table, name: str, wanted: Wanted) -> str | None:
    if name == "block" and wanted.block:
        return table.find(wanted.block)
    spellings = [f"run{name}", *([name] if not matching(name, wanted.names()) else [])]
    spellings += ["status"] if name == "state" and not matching("status", wanted.names()) else []
    header = next((h for spelling in spellings for h in table.headers if key(h) == spelling), None)
    if header and name == "state":
        is_ours = table.labels(header).dropna().str.lower().isin(get_args(State))
        return header if is_ours.any() else None  # with none of our states, it is about something else
    return header
