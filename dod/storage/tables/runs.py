"""Runs from a table, in any layout. Nothing is returned unless all of it can be read."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_args

import numpy as np

from dod.errors import InputError
from dod.records.run import State
from dod.spec import Spec
from dod.storage.tables import roles, settings
from dod.storage.tables.guessing import with_roles
from dod.storage.tables.headers import ACHIEVED, key, matching, words
from dod.storage.tables.layouts import pieces_of
from dod.storage.tables.limits import check_limit
from dod.storage.tables.measurements import Data, data_of_each_run
from dod.storage.tables.notes import Caution, listed, log_notes
from dod.storage.tables.pieces import Piece, Rows, run_key
from dod.storage.tables.roles import Names, Quantity, Wanted
from dod.storage.tables.sources import Source, read_sheets
from dod.storage.tables.table import Table
from dod.storage.tables.times import elapsed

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


@dataclass(frozen=True)
class Imported:
    runs: list[ImportedRun]
    notes: list[str]  # how the table was read, in sentences
    units: dict[str, str]  # of "time", the factors and the responses, where known
    factors: list[str]
    responses: list[str]
    roles: dict[str, str]  # for each header that was used, the option that would name it

    def logged(self) -> Self:
        """For callers who show no notes: those on values that were changed or left out are warnings."""
        log_notes(self.notes)
        return self


def read_runs(
    source: Source,
    spec: Spec | None = None,
    *,
    run: str | None = None,
    time: str | None = None,
    factors: Names = None,
    responses: Names = None,
    block: str | None = None,
    conditions: Source | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    known: Container[str] = (),
) -> Imported:
    """The options name columns. With a spec, values come in its names and units.

    `conditions` is a second table with a row for each run. Runs in `known` need no conditions.
    """
    wanted = Wanted(run, time, block, roles.named(factors), roles.named(responses), decimal=decimal)
    if spec is not None:
        wanted = replace(
            wanted, factors=roles.factors_of(spec), responses=roles.responses_of(spec, responses)
        )
        wanted = replace(wanted, time_unit=spec.time.unit)
    tables = read_sheets(source, sheet=sheet, decimal=decimal)
    beside = [] if conditions is None else read_sheets(conditions, decimal=decimal)
    wanted.notes.extend(note for table in tables + beside for note in table.notes)
    pieces = pieces_of(tables, beside, wanted)
    labels, parts, wanted = _placed(pieces, wanted)
    if spec is None:
        wanted = with_roles(pieces, wanted)
    wanted.notes.extend(_columns_in_words(pieces, wanted))
    runs = _assembled(parts, labels, wanted, known)
    wanted.notes.extend(_far_outside(spec, runs) if spec else [])
    units = {"time": wanted.time_unit} | {quantity.name: quantity.unit for quantity in wanted.quantities()}
    return Imported(
        runs,
        list(dict.fromkeys(wanted.notes)),
        {name: unit for name, unit in units.items() if unit},
        [factor.name for factor in wanted.factors or []],
        [response.name for response in wanted.responses or []],
        _roles_of_headers(pieces, wanted),
    )


def _roles_of_headers(pieces: list[Piece], wanted: Wanted) -> dict[str, str]:
    found: dict[str | None, str] = {}
    for piece in pieces:
        found |= {piece.run: "run", piece.time: "time", piece.table.find(wanted.block or "block"): "block"}
        for role, quantities in {"factors": wanted.factors, "responses": wanted.responses}.items():
            found |= {roles.header_of(piece.table, each.name, wanted): role for each in quantities or []}
    return {header: role for header, role in found.items() if header}


def _placed(pieces: list[Piece], wanted: Wanted) -> tuple[list[str], list[Rows], Wanted]:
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


def _columns_in_words(pieces: list[Piece], wanted: Wanted) -> list[str]:
    first, sheets = pieces[0], {piece.table.grid.sheet for piece in pieces if piece.time}
    notes = [f"Curves are read from {len(sheets)} sheets."] if len(sheets) > 1 else []
    notes += [f"Runs are named by column {first.run!r}."] if first.run else []
    unit = f", taken in {wanted.time_unit}" if wanted.time_unit else ", which gives no unit"
    notes.append(f"Time is column {first.time!r}{unit}.")
    for table in (piece.table for piece in pieces):
        for quantity in wanted.quantities():
            header = roles.header_of(table, quantity.name, wanted)
            own = table.units.get(header) if header != quantity.name and header else None
            if own and not quantity.unit:
                notes.append(
                    Caution(
                        f"Column {header!r} is taken as it is: the study gives {quantity.name!r} no unit."
                    )
                )
            elif own and key(own) != key(str(quantity.unit)):
                notes.append(f"Column {header!r} is converted from {own} to {quantity.unit}.")
    used = {*wanted.names(), wanted.block or "block", "state", "reactor"}
    taken = {
        first.run,
        first.time,
        *(header for name in used for header in matching(name, first.table.headers)),
    }
    unused = [h for h in first.table.headers if h not in taken and not set(ACHIEVED) & set(words(h))]
    has_knots = any(factor.knots for factor in wanted.factors or [])
    return notes + ([f"Not used: {listed(unused)}."] if unused and not has_knots else [])


def _assembled(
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
            raise _no_condition([part.table for part in parts], label, missing[0])
        runs.append(ImportedRun(label, conditions, data.get(index, {}), actual, **_of_run(books, index)))
    if not runs:
        raise InputError(f"{parts[0].table.name} has no measurements. Fill in the cells of the responses.")
    if unmeasured:
        wanted.notes.append(Caution(f"Left out because nothing was measured: runs {listed(unmeasured)}."))
    return runs


def _far_outside(spec: Spec, runs: list[ImportedRun]) -> list[Caution]:
    """Old runs may lie outside the study. Far outside, a unit that no header states is the likelier cause."""
    ranges = {name: f.bounds for name, f in spec.factors.items() if not (f.categorical or f.profile)}
    values = {name: [run.conditions[name] for run in runs if name in run.conditions] for name in ranges}
    ranges["time"], values["time"] = (0, spec.time.end), [run.data["time"][-1] for run in runs if run.data]
    cautions = []
    for name, (low, high) in ranges.items():
        if far := [value for value in values[name] if not 2 * low - high <= value <= 2 * high - low]:
            cautions.append(
                Caution(f"{name!r} is {far[0]:g}, far outside {low:g} to {high:g}. Check its unit.")
            )
    return cautions


def _of_run(columns: dict[str, settings.Settings], index: int) -> dict[str, Any]:
    return {name: values[index] for name, values in columns.items() if index in values}


def _no_condition(tables: list[Table], label: str, factor: str) -> InputError:
    if any(table.find(factor) for table in tables):
        return InputError(f"{tables[-1].name}: run {label!r} has no value for {factor!r}. Give it one.")
    return InputError(
        f"{tables[0].name} has no column for the factor {factor!r}, which the new run {label!r} needs. "
        f"Add one, or give a table of conditions. Its columns are {listed(tables[0].headers, 30)}."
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
    # A column of states that has none of ours is about something else.
    if (
        header
        and name == "state"
        and not table.labels(header).dropna().str.lower().isin(get_args(State)).any()
    ):
        return None
    return header
