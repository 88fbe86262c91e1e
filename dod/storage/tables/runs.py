"""Runs from a table, in any layout. Nothing is returned unless all of it can be read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dod.errors import InputError
from dod.storage.tables import readings, roles
from dod.storage.tables.headers import key, plain_name
from dod.storage.tables.layouts import Piece, pieces_of, run_key
from dod.storage.tables.limits import check_limit
from dod.storage.tables.outline import listed
from dod.storage.tables.readings import Rows
from dod.storage.tables.roles import Quantity, Wanted
from dod.storage.tables.sources import Source, read_sheets
from dod.storage.tables.times import elapsed

if TYPE_CHECKING:
    from dod.spec import Spec

STATES = ("pending", "running", "done", "failed", "infeasible", "excluded", "cancelled")
Names = Sequence[str] | str | None


@dataclass(frozen=True)
class ImportedRun:
    label: str
    conditions: dict[str, Any]
    data: dict[str, list[float | None]]  # "time" and each response, in order of time; empty if none
    block: str | None = None
    achieved: dict[str, Any] = field(default_factory=dict)
    state: str | None = None


@dataclass(frozen=True)
class Imported:
    runs: list[ImportedRun]
    notes: list[str]  # how the table was read, in sentences
    units: dict[str, str]  # of "time", the factors and the responses, where known
    factors: list[str]
    responses: list[str]


def read_runs(
    source: Source,
    spec: "Spec | None" = None,
    *,
    run: str | None = None,
    time: str | None = None,
    factors: Names = None,
    responses: Names = None,
    block: str | None = None,
    conditions: Source | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    known: Collection[str] = (),
) -> Imported:
    """The options name columns. With a spec, values come in its names and units.

    `conditions` is a second table with a row for each run. Runs in `known` need no conditions.
    """
    wanted = Wanted(run, time, block, roles.named(factors), roles.named(responses), decimal=decimal)
    if spec is not None:
        declared = roles.factors_of(spec), roles.responses_of(spec, responses)
        wanted = Wanted(run, time, block, *declared, spec.time.unit, decimal, declared=True)
    tables = read_sheets(source, sheet=sheet, decimal=decimal)
    beside = [] if conditions is None else read_sheets(conditions, decimal=decimal)
    wanted.notes.extend(note for table in tables + beside for note in table.notes)
    pieces = pieces_of(tables, wanted, beside)
    labels, parts, wanted = _placed(pieces, wanted)
    if spec is None:
        wanted = _with_roles(pieces, wanted)
    wanted.notes.extend(_columns_in_words(pieces, wanted))
    runs = _assembled(parts, labels, wanted, known)
    quantities = [Quantity("time", wanted.time_unit), *(wanted.factors or []), *(wanted.responses or [])]
    return Imported(
        runs,
        list(dict.fromkeys(wanted.notes)),
        {quantity.name: quantity.unit for quantity in quantities if quantity.unit},
        [factor.name for factor in wanted.factors or []],
        [response.name for response in wanted.responses or []],
    )


def _placed(pieces: list[Piece], wanted: Wanted) -> tuple[list[str], list[Rows], Wanted]:
    """The runs' labels, and for each row its run and its time. Curves come before conditions."""
    labels = (
        pd.concat([piece.labels.drop_duplicates() for piece in pieces if piece.time])
        .dropna()
        .unique()
        .tolist()
    )
    check_limit(pieces[0].table.name, "runs", len(labels))
    exact = {label: index for index, label in enumerate(labels)}
    loose = {run_key(label): index for label, index in exact.items()} if not pieces[-1].time else {}
    parts = []
    for piece in pieces:
        codes, own = piece.labels.factorize()
        runs = np.array([*(exact.get(label, loose.get(run_key(label), -1)) for label in own), -1])[codes]
        if piece.time is None:
            parts.append(Rows(piece.table, runs, None))
            if unused := piece.labels[runs < 0].dropna().tolist():
                wanted.notes.append(
                    f"{piece.table.name} has conditions for runs with no curve: {listed(unused)}."
                )
            continue
        times = elapsed(piece.table, piece.time, runs, wanted.time_unit)
        if (times.values < 0).any():
            raise piece.table.error(
                piece.time, (times.values < 0).argmax(), "is before the run's start, which is 0."
            )
        if times.absolute:
            wanted.notes.append(f"Column {piece.time!r} holds clock times: each run starts at its first row.")
        wanted = replace(wanted, time_unit=times.unit)
        parts.append(Rows(piece.table, runs, times.values))
    return labels, parts, wanted


def _with_roles(pieces: list[Piece], wanted: Wanted) -> Wanted:
    """Without a spec: checks the columns that were named, and chooses those that were not."""
    tables = [piece.table for piece in pieces]
    for name in wanted.names():
        if not any(table.find(name) for table in tables):
            tables[0].column(name)
    factors, responses = wanted.factors, wanted.responses
    if factors is None or responses is None:
        guessed = roles.guess_roles(pieces, [*wanted.names(), wanted.block or "block"])
        factors = roles.named(guessed[0]) if factors is None else factors
        responses = roles.named(guessed[1]) if responses is None else responses
    responses = [roles.as_found(tables, response) for response in responses or []]
    if not responses:
        raise InputError(f"{tables[0].name} has no column that changes with time. Name the responses.")
    measured = {response.name for response in responses}
    factors = [roles.as_found(tables, factor) for factor in factors or []]
    factors = [replace(f, name=f"initial {f.name}") if f.name in measured else f for f in factors]
    return replace(wanted, factors=factors, responses=responses)


def _columns_in_words(pieces: list[Piece], wanted: Wanted) -> list[str]:
    first, sheets = pieces[0], {piece.table.grid.sheet for piece in pieces if piece.time}
    runs = f"Runs are named by column {first.run!r}, and time" if first.run else "Time"
    notes = [f"Each of {len(sheets)} sheets is read."] if len(sheets) > 1 else []
    notes.append(
        f"{runs} is column {first.time!r}" + (f", taken in {wanted.time_unit}." if wanted.time_unit else ".")
    )
    for piece in pieces:
        for quantity in (wanted.factors or []) + (wanted.responses or []):
            header = roles.header_of(piece.table, quantity.name, wanted)
            unit = piece.table.units.get(header or "")
            if header and unit and quantity.unit and key(unit) != key(quantity.unit):
                notes.append(f"Column {header!r} is converted from {unit} to {quantity.unit}.")
            elif header and unit and not quantity.unit and plain_name(header) != header != quantity.name:
                notes.append(
                    f"Column {header!r} is taken as it stands: {quantity.name!r} has no unit to convert to."
                )
    return notes


def _assembled(
    parts: list[Rows], labels: list[str], wanted: Wanted, known: Collection[str]
) -> list[ImportedRun]:
    data = _data(parts, wanted)
    set_to = {factor.name: _setting(parts, factor, labels, wanted, False) for factor in wanted.factors or []}
    achieved = {factor.name: _setting(parts, factor, labels, wanted, True) for factor in wanted.factors or []}
    blocks, states = _blocks(parts, labels, wanted), _states(parts, labels, wanted)
    runs, unmeasured = [], []
    for index, label in enumerate(labels):
        if index not in data and states.get(index) not in ("failed", "infeasible", "excluded"):
            unmeasured.append(label)
            continue
        actual = {name: values[index] for name, values in achieved.items() if index in values}
        conditions = actual | {name: values[index] for name, values in set_to.items() if index in values}
        if label not in known and (missing := [name for name in set_to if name not in conditions]):
            raise _no_condition(parts, label, missing[0], is_absent=not set_to[missing[0]])
        runs.append(
            ImportedRun(label, conditions, data.get(index, {}), blocks.get(index), actual, states.get(index))
        )
    if not runs:
        raise InputError(f"{parts[0].table.name} has no measurements. Fill in the cells of the responses.")
    if unmeasured:
        wanted.notes.append(f"Left out because nothing was measured: runs {listed(unmeasured)}.")
    return runs


def _no_condition(parts: list[Rows], label: str, factor: str, is_absent: bool) -> InputError:
    table = parts[0].table
    if is_absent and not any(part.table.find(factor) for part in parts):
        return InputError(
            f"{table.name} has no column for the factor {factor!r}, which run {label!r} needs. Add one, or give a "
            f"table of conditions. The columns are {listed(table.headers, 30)}."
        )
    return InputError(
        f"{table.name}: run {label!r} has no value for {factor!r}. Give it one, or remove the run."
    )


def _data(parts: list[Rows], wanted: Wanted) -> dict[int, dict[str, list[float | None]]]:
    names = [response.name for response in wanted.responses or []]
    timed = [part.table for part in parts if part.times is not None]
    absent = [name for name in names if not any(roles.header_of(table, name, wanted) for table in timed)]
    if absent == names:
        raise InputError(
            f"{timed[0].name} has no column for {listed(names)}. Its columns are {listed(timed[0].headers, 30)}."
        )
    if absent:
        wanted.notes.append(f"There is no column for {listed(absent)}.")
    frame = readings.curves(parts, wanted)
    columns = {"time": frame.index.get_level_values(1).tolist()}
    columns |= {name: frame[name].to_numpy(object, na_value=None).tolist() for name in frame.columns}
    runs, starts, counts = np.unique(frame.index.get_level_values(0), return_index=True, return_counts=True)
    return {
        int(run): {name: values[start : start + count] for name, values in columns.items()}
        for run, start, count in zip(runs, starts, counts, strict=True)
    }


def _setting(
    parts: list[Rows], factor: Quantity, labels: list[str], wanted: Wanted, achieved: bool
) -> dict[int, Any]:
    find = partial(roles.achieved_header if achieved else roles.header_of, name=factor.name, wanted=wanted)
    knots = [_setting(parts, knot, labels, wanted, achieved) for knot in readings.knots_of(factor)]
    if any(knots):
        return {run: [knot[run] for knot in knots] for run in knots[0] if all(run in knot for knot in knots)}
    values = readings.settings(parts, factor, find, labels, wanted.notes)
    return values if values or achieved else readings.first_values(parts, factor, wanted.notes)


def _blocks(parts: list[Rows], labels: list[str], wanted: Wanted) -> dict[int, str]:
    name = wanted.block or "block"
    if wanted.block and not any(part.table.find(name) for part in parts):
        parts[0].table.column(name)
    if not wanted.block and key(name) in map(key, wanted.names()):
        return {}
    return readings.settings(parts, Quantity(name, is_label=True), lambda table: table.find(name), labels, [])


def _states(parts: list[Rows], labels: list[str], wanted: Wanted) -> dict[int, str]:
    """A column called state that holds anything else is about something else."""

    def find(table: Any) -> str | None:
        header = table.find("state") or table.find("status")
        is_ours = header and table.labels(header).dropna().str.lower().isin(STATES).any()
        return header if is_ours and key(header) not in map(key, wanted.names()) else None

    return readings.settings(parts, Quantity("state", levels=STATES), find, labels, [])
