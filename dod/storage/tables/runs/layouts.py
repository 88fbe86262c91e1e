"""Long tables, a sheet a run, and conditions kept apart from the curves."""

import re
from dataclasses import replace
from itertools import zip_longest
from pathlib import PurePath

import numpy as np
import pandas as pd

from dod.errors import InputError
from dod.storage.tables.headers import key, matching, split_unit
from dod.storage.tables.limits import check_shape
from dod.storage.tables.notes import Caution, listed
from dod.storage.tables.runs import wide
from dod.storage.tables.runs.pieces import Piece, named_runs, run_header, run_key, unnamed_runs
from dod.storage.tables.runs.roles import Wanted
from dod.storage.tables.sheets.table import Table, table_of_frame
from dod.storage.tables.sheets.times import time_column

KIND_HEADERS = ("response", "variable", "analyte", "species", "compound")
VALUE_HEADERS = ("value", "result", "concentration")
_NUMBER = re.compile(r"[-+]?[\d.,]+(?![\d.,/:-])")  # but not a date
_INLINE_FACT = re.compile(r"([^\W\d][^:=,;]*)[:=]\s*(\S.*?)(?:[,;] |$)")


def pieces_of(tables: list[Table], conditions: list[Table], wanted: Wanted) -> list[Piece]:
    """First the curves in `tables`, then any conditions above them, on other sheets or in `conditions`."""
    beside = [_conditions(table, wanted) for table in conditions]
    timed = [(table, _time_header(table, wanted)) for table in tables]
    curves = [(table, time) for table, time in timed if time]
    if not curves:
        if not (pieces := wide.row_a_run(tables[0], wanted)):
            raise _no_time(tables[0], wanted)
        return pieces + beside
    for table in (table for table, time in timed if not time):
        if run_header(table, wanted) or any(table.find(factor.name) for factor in wanted.factors or []):
            beside.append(_conditions(table, wanted))
        else:
            wanted.notes.append(Caution(f"{table.name} has no time column, and is left out."))
    listed_runs = {run_key(label) for piece in beside for label in piece.labels.dropna()}
    pieces = [p for table, time in curves for p in _curves(table, time, wanted, listed_runs, len(curves) > 1)]
    return sorted(pieces + beside, key=lambda piece: piece.time is None)


def _time_header(table: Table, wanted: Wanted) -> str | None:
    """A factor such as `hold time` is not the time column."""
    if wanted.time is not None:
        return table.find(wanted.time)
    taken = {header for name in wanted.names() for header in matching(name, table.headers)}
    return time_column(replace(table, frame=table.frame.drop(columns=list(taken))))


def _no_time(table: Table, wanted: Wanted) -> InputError:
    missing = f"column {wanted.time!r}" if wanted.time else "time column. Name it with the time option"
    return InputError(f"{table.name} has no {missing}. Its columns are {listed(table.headers, 30)}.")


def _conditions(table: Table, wanted: Wanted) -> Piece:
    """With no run column, the first column names the runs."""
    run = run_header(table, wanted) or table.headers[0]
    if any(table.find(name) == run for name in wanted.names()):
        raise InputError(f"{table.name} does not say which run each row is for. Add a column called run.")
    if any(table.find(response.name) for response in wanted.responses or []):
        wanted.notes.append(
            Caution(f"{table.name} has no time column, so only conditions are taken from it.")
        )
    return Piece(table, table.labels(run), None, run)


def _curves(table: Table, time: str, wanted: Wanted, listed_runs: set[str], several: bool) -> list[Piece]:
    table = _with_column_a_response(table, wanted)
    if run := run_header(table, wanted):
        labels = named_runs(table, run, time, wanted)
        return [Piece(table, labels, time, run), *_facts_above(table, labels, wanted)]
    if wanted.run is not None and not (several or listed_runs):
        table.column(wanted.run)
    if pieces := wide.column_a_run_and_response(table, time, wanted, listed_runs):
        return pieces
    if response := wide.response_of_columns(table, time, wanted, listed_runs, several):
        return wide.column_a_run(table, time, response, wanted, listed_runs)
    # Named after the sheet or the file, they cannot be mistaken for the runs 1, 2, 3 of another table.
    numbers, name = unnamed_runs(table, time, wanted), (table.grid.sheet or PurePath(table.name).stem).strip()
    labels = pd.Series([name] * len(numbers))
    if numbered := bool(numbers.max() > 1):
        labels = f"{name} " + numbers.astype(str)
        wanted.notes.append(f"{table.name} names no runs: one ends where conditions change or time restarts.")
    return [Piece(table, labels, time, numbered=numbered), *_facts_above(table, labels, wanted)]


def _facts_above(table: Table, labels: pd.Series, wanted: Wanted) -> list[Piece]:
    """Conditions over the header, which hold for every run on the sheet."""
    facts = {
        name: value for name, value in _facts(table.above, wanted) if _is_factor(name, table, wanted, value)
    }
    if not facts:
        return []
    wanted.notes.append(f"Read from above the header: {listed(list(facts))}.")
    runs = labels.drop_duplicates().reset_index(drop=True)
    frame = pd.DataFrame(facts, index=runs.index)
    return [Piece(table_of_frame(frame, f"{table.name}, above the header", wanted.decimal), runs, None)]


def _is_factor(name: str, table: Table, wanted: Wanted, value: str) -> bool:
    if wanted.factors is None:
        return bool(_NUMBER.match(value)) and not matching(name, table.headers)
    return any(matching(factor.name, [name]) and not table.find(factor.name) for factor in wanted.factors)


def _facts(rows: list[list[str]], wanted: Wanted) -> list[tuple[str, str]]:
    """`pH = 7` in one cell, a name beside its value, or a row of names over a row of values."""
    facts = []
    for row, under in zip_longest(rows, rows[1:], fillvalue=list[str]()):
        cells = [cell.lstrip("# ")[:200] for cell in row if cell]
        if inline := [pair for cell in cells for pair in _INLINE_FACT.findall(cell)]:
            facts += inline
        elif _is_over_values(cells, [cell for cell in under if cell], wanted):
            facts += [(name, value) for name, value in zip(row, under, strict=True) if name and value]
        elif len(cells) == 3:  # a name, its value and a unit
            facts.append((f"{cells[0].rstrip(':=')} ({cells[2]})", cells[1]))
        else:
            facts += zip(cells[::2], cells[1::2], strict=False)
    return [(name.strip(":= "), value) for name, value in facts if re.match(r"\s*[^\W\d]", name)]


def _is_over_values(cells: list[str], under: list[str], wanted: Wanted) -> bool:
    if not under or any(map(_NUMBER.match, cells)):
        return False
    if any(matching(name, under) for name in wanted.names()):
        return False
    names = sum(bool(matching(name, cells)) for name in wanted.names())
    return names > 1 or len(cells) > 2 or bool(_NUMBER.match(under[0]))


def _with_column_a_response(table: Table, wanted: Wanted) -> Table:
    """From a table with one column of values, and another that says what each is a value of."""
    kinds = [h for h in table.headers if key(h) in KIND_HEADERS and not table.is_numeric(h)]
    values = [h for h in table.headers if key(split_unit(h)[0]) in VALUE_HEADERS]
    if not kinds or not values or any(matching(name, kinds + values) for name in wanted.names()):
        return table
    names, numbers, unit = table.labels(kinds[0]), table.numbers(values[0]), table.units.get(values[0])
    if len(set(map(key, wanted.names()))) == len(wanted.names()):  # or else letter case tells them apart
        names = table.levels(kinds[0])
    if (nameless := names.isna() & ~np.isnan(numbers)).any():
        raise InputError(
            f"{table.where(nameless.argmax())}: column {kinds[0]!r} is empty. Name the response."
        )
    responses = [name for name in names.dropna().unique() if name not in table.frame]
    check_shape(table.name, len(numbers), len(responses))
    columns = pd.DataFrame({name: np.where(names == name, numbers, np.nan) for name in responses})
    frame = pd.concat([table.frame.drop(columns=[kinds[0], values[0]]), columns], axis=1)
    units = {name: own for name in responses if (own := split_unit(name)[1] or unit)}
    return replace(table, frame=frame, units=table.units | units)
