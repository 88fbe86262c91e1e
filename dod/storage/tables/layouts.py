"""Whatever its layout, a sheet becomes pieces: rows that each belong to one run."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dod.errors import InputError
from dod.storage.tables.headers import key, matching, split_unit, words
from dod.storage.tables.outline import listed
from dod.storage.tables.roles import BOOKKEEPING, Wanted, header_of
from dod.storage.tables.table import Table, table_of_frame, table_of_grid
from dod.storage.tables.times import read_times, time_column

_NUMBERED = "(?:id|no|nr|number|name|label|#)?"
RUN_HEADERS = (f"run{_NUMBERED}", f"batch{_NUMBERED}")
# These name runs in some tables, and whole campaigns or single samples in others.
POSSIBLE_RUN_HEADERS = f"(?:experiment|exp|trial|well|reactor|vessel|flask|vial|id){_NUMBERED}"
WELL = r"[A-Pa-p]\d\d?"


@dataclass(frozen=True)
class Piece:
    table: Table
    labels: pd.Series  # (rows,) the run of each row
    time: str | None  # the time column; None in a table of conditions
    run: str | None = None  # the column that the labels come from


def pieces_of(tables: list[Table], wanted: Wanted, conditions: list[Table]) -> list[Piece]:
    """The curves in `tables`, and any conditions beside them, above them or in `conditions`."""
    pieces = [_conditions(table, wanted, required=True) for table in conditions]
    timed = [(table, _time_header(table, wanted, alone=len(tables) == 1)) for table in tables]
    if not any(time for _, time in timed):
        return _row_a_run(tables[0], wanted) + [piece for piece in pieces if piece]
    pieces += [_conditions(table, wanted, required=False) for table, time in timed if time is None]
    listed_runs = {run_key(label) for piece in pieces if piece for label in piece.labels.dropna()}
    curves = [(table, time) for table, time in timed if time]
    for table, time in curves:
        pieces += _curves(table, time, wanted, listed_runs, several=len(curves) > 1)
    return sorted((piece for piece in pieces if piece), key=lambda piece: piece.time is None)


def run_key(label: str) -> str:
    """`A01`, `a1` and `A 1` are one run when a table of conditions is joined to the curves."""
    return re.sub(r"(?<![\d.])0+(?=\d)|\.0+$", "", key(label))


def _time_header(table: Table, wanted: Wanted, alone: bool) -> str | None:
    if wanted.time is not None:
        return table.column(wanted.time) if alone else table.find(wanted.time)
    taken = {header for name in wanted.names() for header in matching(name, table.headers)}
    return time_column(replace(table, frame=table.frame.drop(columns=list(taken))))


def _run_header(table: Table, wanted: Wanted) -> str | None:
    if wanted.run is not None:
        return table.find(wanted.run)
    taken = {table.find(name) for name in [*wanted.names(), wanted.block or "block"]}
    free = [header for header in table.headers if header not in taken]
    for pattern in RUN_HEADERS:
        if found := [header for header in free if re.fullmatch(pattern, key(header))]:
            return table.column(found[0])
    possible = [header for header in free if re.fullmatch(POSSIBLE_RUN_HEADERS, key(header))]
    found = [header for header in possible if table.frame[header].nunique() > 1]
    if len(found) > 1:
        raise InputError(f"{table.name}: runs could be named by {listed(found)}. Choose with the run option.")
    return found[0] if found else None


def _conditions(table: Table, wanted: Wanted, required: bool) -> Piece | None:
    run = _run_header(table, wanted)
    if run is None and not (required or any(map(table.find, wanted.names()))):
        wanted.notes.append(f"{table.name} has no time column, and is left out.")
        return None
    run = run or table.headers[0]
    return Piece(table, table.labels(run), None, run)


def _curves(table: Table, time: str, wanted: Wanted, listed_runs: set[str], several: bool) -> list[Piece]:
    table = _with_column_a_response(table, wanted)
    if run := _run_header(table, wanted):
        return [Piece(table, _labels(table, run, time, wanted), time, run)]
    if wanted.run is not None:
        table.column(wanted.run)
    if response := _response_of_columns(table, time, wanted, listed_runs, several):
        return _column_a_run(table, time, response, wanted, listed_runs)
    label = (table.grid.sheet or "1").strip()
    labels = pd.Series([label] * len(table.frame))
    if (numbers := _unnamed_runs(table, time, wanted)).max() > 1:
        labels = (f"{label} " if several else "") + numbers.astype(str)
        wanted.notes.append(
            f"{table.name} has no run column: a run ends where conditions change or time restarts."
        )
    return [Piece(table, labels, time), *_facts_above(table, labels, wanted)]


def _labels(table: Table, run: str, time: str, wanted: Wanted) -> pd.Series:
    labels = table.labels(run)
    blank = labels.isna() & table.frame[time].notna()
    if not blank.any():
        return labels
    # Merged cells, and people who name a run once, leave the rest of its rows blank.
    if labels.dropna().duplicated().any() or labels.ffill()[blank].isna().any():
        raise InputError(
            f"{table.where(blank.argmax())}: column {run!r} is empty. Say which run the row is of."
        )
    wanted.notes.append(f"An empty cell in column {run!r} continues the run above it.")
    return labels.ffill()


def _unnamed_runs(table: Table, time: str, wanted: Wanted) -> pd.Series:
    """Numbers the runs of a table that has no run column."""
    times = pd.Series(read_times(table, time).values).ffill()
    factors = [h for factor in wanted.factors or [] if (h := header_of(table, factor.name, wanted))]
    _refuse_hidden_runs(table, {time, *factors})
    if not (times.diff() <= 0).any():
        return pd.Series(1, times.index)
    settings = table.frame[factors].ffill()
    group = settings.groupby(factors, sort=False, dropna=False).ngroup() if factors else times.isna() * 0
    if 2 * group.nunique() > len(group):  # the factors are readings, which change from row to row
        group = group * 0
    restarts = (times.groupby(group).diff() < 0).groupby(group).cumsum()
    return times.groupby([group, restarts], sort=False).ngroup() + 1


def _refuse_hidden_runs(table: Table, spoken_for: set[str]) -> None:
    for header in table.headers:
        if header in spoken_for or table.is_numeric(header) or BOOKKEEPING & set(words(header)):
            continue
        column = table.frame[header]
        if column.notna().all() and 1 < column.nunique() <= len(column) / 2:
            raise InputError(
                f"{table.name} has no column called run, and {header!r} may be one. "
                "Name the column of runs with the run option."
            )


def _facts_above(table: Table, labels: pd.Series, wanted: Wanted) -> list[Piece]:
    """Conditions over the header: `pH = 7` in a cell, a name beside its value, or names over their values."""
    facts: dict[str, str] = {}
    for index, row in enumerate(table.above):
        under = table.above[index + 1] if index + 1 < len(table.above) else [""] * len(row)
        for cell, beside, below in zip(row, [*row[1:], ""], under, strict=True):
            name, _, inline = re.sub(r"\s*[:=]\s*", "=", cell.lstrip("# "), count=1).partition("=")
            if name and any(matching(factor.name, [name]) for factor in wanted.factors or []):
                beside_is_name = any(matching(factor.name, [beside]) for factor in wanted.factors or [])
                row_of_names = not any(re.match(r"[-+]?\d", other) for other in row) and re.search(
                    r"\d", "".join(under)
                )
                facts[name] = inline or (below if beside_is_name or not beside or row_of_names else beside)
    if not facts:
        return []
    runs = labels.drop_duplicates().reset_index(drop=True)
    frame = pd.DataFrame(facts, index=runs.index)
    return [Piece(table_of_frame(frame, f"{table.name}, above the header", wanted.decimal), runs, None)]


def _with_column_a_response(table: Table, wanted: Wanted) -> Table:
    """A table with one column of values and another that says what each is a value of."""
    kinds = [h for h in table.headers if key(h) in ("response", "variable", "analyte", "species", "compound")]
    values = [h for h in table.headers if key(split_unit(h)[0]) in ("value", "result", "concentration")]
    if (
        not kinds
        or not values
        or table.is_numeric(kinds[0])
        or any(matching(n, kinds + values) for n in wanted.names())
    ):
        return table
    names, numbers, unit = table.labels(kinds[0]), table.numbers(values[0]), table.units.get(values[0])
    responses = [name for name in names.dropna().unique()[:200] if name not in table.headers]
    columns = {name: np.where(names == name, numbers, np.nan) for name in responses}
    frame = pd.concat([table.frame.drop(columns=[kinds[0], values[0]]), pd.DataFrame(columns)], axis=1)
    units = {name: own for name in responses if (own := split_unit(name)[1] or unit)}
    return replace(table, frame=frame, units=table.units | units)


def _response_of_columns(
    table: Table, time: str, wanted: Wanted, listed_runs: set[str], several: bool
) -> str | None:
    """If each column is a run, the one response that they hold."""
    others = [header for header in table.headers if header != time]
    if wanted.responses is None:
        are_runs = any(run_key(h) in listed_runs for h in others) or _are_mostly(
            f"{WELL}|(?i:run|r).?\\d+|\\d+", others
        )
        return ((table.grid.sheet if several else None) or "value") if are_runs else None
    if any(table.find(response.name) for response in wanted.responses):
        return None
    for response in wanted.responses:
        if matching(response.name, [table.grid.sheet or ""]):
            return response.name
    # A misspelt response must not turn the other columns into runs.
    has_factors = any(table.find(factor.name) for factor in wanted.factors or [])
    is_wide = len(others) > 1 and (not has_factors or any(run_key(h) in listed_runs for h in others))
    return wanted.responses[0].name if is_wide and len(wanted.responses) == 1 else None


def _are_mostly(pattern: str, headers: list[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(pattern, header)) for header in headers) > max(len(headers), 2)


def _column_a_run(
    table: Table, time: str, response: str, wanted: Wanted, listed_runs: set[str]
) -> list[Piece]:
    table, settings = _split_off_settings(table, time, wanted)
    others = [header for header in table.headers if header != time]
    runs = {header: split_unit(header)[0] for header in others}
    if listed_runs & set(map(run_key, runs.values())):
        runs = {header: label for header, label in runs.items() if run_key(label) in listed_runs}
    elif _are_mostly(WELL, others):
        runs = {header: label for header, label in runs.items() if re.fullmatch(WELL, label)}
    if len(set(runs.values())) < len(runs):  # what looked like units tells the runs apart
        runs = {header: header for header in runs}
    if left_out := [header for header in others if header not in runs]:
        wanted.notes.append(f"Not taken for runs, and left out: columns {listed(left_out)}.")
    wanted.notes.append(f"{table.name} has a column for each run, which holds {response!r}.")
    pieces = [
        Piece(_one_column(table, time, header, response), pd.Series([label] * len(table.frame)), time)
        for header, label in runs.items()
    ]
    if settings:
        frame = pd.DataFrame(settings, index=table.headers).loc[list(runs)]
        pieces.append(
            Piece(table_of_frame(frame, table.name, wanted.decimal), pd.Series(list(runs.values())), None)
        )
    return pieces


def _one_column(table: Table, time: str, header: str, response: str) -> Table:
    frame = pd.DataFrame({time: table.frame[time], response: table.numbers(header)})
    units = {name: table.units[own] for name, own in ((time, time), (response, header)) if own in table.units}
    return replace(table, frame=frame, units=units)


def _split_off_settings(table: Table, time: str, wanted: Wanted) -> tuple[Table, dict[str, list[str]]]:
    """Rows over or just under the header that give a condition for each column."""
    position, width = table.headers.index(time), len(table.headers)
    rows = [row[:width] for row in table.above]
    if not table.is_numeric(time) and len(table.written) == width:
        count = int(
            table.labels(time).str.match(r"[^\W\d][^:]*:?$").fillna(False).astype(bool).cumprod().sum()
        )
        rows += [table.grid.row(index) for index in range(count)]
        table = table_of_grid(
            table.grid.take(np.arange(count, len(table.frame))), table.headers, wanted.decimal
        )
    return table, {
        row[position].rstrip(":"): row for row in rows if row[position] and sum(map(bool, row)) > 2
    }


def _row_a_run(table: Table, wanted: Wanted) -> list[Piece]:
    """Times run across the header. This is the last layout tried, so a table that is not so is refused."""
    times = [header for header in table.headers if re.fullmatch(r"\d[\d.,:]*(?: ?[a-z]{1,7})?", header)]
    if len(times) < 3 or len(wanted.responses or []) > 1:
        if wanted.time is not None:
            table.column(wanted.time)
        raise InputError(
            f"{table.name} has no time column. Name it with the time option. The columns are {listed(table.headers, 30)}."
        )
    response = wanted.responses[0].name if wanted.responses else "value"
    run = _run_header(table, wanted)
    labels = table.labels(run) if run else pd.Series(table.frame.index + 1).astype(str)
    values = np.column_stack([table.numbers(header) for header in times])
    curves = pd.DataFrame({"time": np.tile(times, len(values)), response: values.ravel()})
    long = table_of_frame(curves, table.name, wanted.decimal)
    long = replace(long, grid=replace(long.grid, lines=table.grid.lines.repeat(len(times))))
    wanted.notes.append(
        f"{table.name} has a row for each run, which holds {response!r} at the times in the header."
    )
    return [
        Piece(long, labels.repeat(len(times)).reset_index(drop=True), "time"),
        Piece(replace(table, frame=table.frame.drop(columns=times)), labels, None, run),
    ]
