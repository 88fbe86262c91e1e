"""Tables with a column for each run, as plate readers write, or a row for each run."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from dod.storage.tables.headers import LONGEST_HEADER, TIME_UNITS, matching, split_unit
from dod.storage.tables.notes import Caution, listed
from dod.storage.tables.runs.pieces import Piece, run_header, run_key
from dod.storage.tables.runs.roles import Wanted
from dod.storage.tables.sheets.table import Table, table_of_frame, table_of_grid

WELL = r"[A-Pa-p]\d\d?"
RUN_LIKE = rf"{WELL}|(?i:run|r|batch|exp|experiment|reactor)?[ _#-]?\d+"
_TIME_ALONE = re.compile(r"(?:(?:t|[Tt]ime) ?= ?)?(\d[\d.,:]*(?:[eE][+-]\d+)?(?: ?[a-z]{1,7})?)")
_RESPONSE_AT_TIME = re.compile(  # Yield 2 h (%), yield_30min, Yield (2 h)
    rf"(.+?)[ _@(]+(?:at |after )?(\d[\d.,]* ?(?:{'|'.join(TIME_UNITS)}))\)?( ?[(\[].*)?"
)
UNNAMED_RESPONSE = "value"


def response_of_columns(
    table: Table, time: str, wanted: Wanted, listed_runs: set[str], several: bool
) -> str | None:
    """If each column is a run, the one response that they hold."""
    others = [split_unit(header)[0] for header in table.headers if header != time]
    are_runs = any(run_key(name) in listed_runs for name in others) or _are_mostly(RUN_LIKE, others)
    if wanted.responses is None:
        return ((several and table.grid.sheet) or UNNAMED_RESPONSE) if are_runs else None
    if any(table.find(response.name) for response in wanted.responses):
        return None
    for response in wanted.responses:
        if matching(response.name, [table.grid.sheet or ""]):
            return response.name
    # A misspelt response must not turn the other columns into runs.
    are_runs = are_runs or bool(_split_off_settings(table, time, wanted)[1])
    return wanted.responses[0].name if are_runs and len(wanted.responses) == 1 else None


def _are_mostly(pattern: str, headers: list[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(pattern, header)) for header in headers) > max(len(headers), 2)


def column_a_run(
    table: Table, time: str, response: str, wanted: Wanted, listed_runs: set[str]
) -> list[Piece]:
    table, settings = _split_off_settings(table, time, wanted)
    others = [header for header in table.headers if header != time]
    runs = _run_columns(others, listed_runs)
    if left_out := [header for header in others if header not in runs]:
        wanted.notes.append(Caution(f"Not taken for runs, and left out: columns {listed(left_out)}."))
    wanted.notes.append(f"{table.name} has a column for each run, which holds {response!r}.")
    sheet = table.grid.sheet or ""
    sheet_unit = split_unit(sheet)[1] if matching(response, [sheet]) else None
    by_unit: dict[str | None, dict[str, str]] = {}
    for header, label in runs.items():
        unit = sheet_unit if label == header else table.units.get(header, sheet_unit)
        by_unit.setdefault(unit, {})[header] = label
    pieces = [_stacked(table, time, columns, response, unit) for unit, columns in by_unit.items()]
    for factor in wanted.factors or []:
        if factor.name.casefold() == "well" and not listed_runs:
            settings[factor.name] = table.headers
    if settings:
        frame = pd.DataFrame(settings, index=table.headers).loc[list(runs)]
        conditions = table_of_frame(frame, table.name, wanted.decimal)
        pieces.append(Piece(conditions, pd.Series(list(runs.values())), None))
    return pieces


def column_a_run_and_response(table: Table, time: str, wanted: Wanted, listed_runs: set[str]) -> list[Piece]:
    """Headers such as `R1 product` and `product_R2`. Empty if the table is not so."""
    groups: dict[tuple[str, str | None], dict[str, str]] = {}
    for response in wanted.responses or []:
        name = re.escape(response.name)
        for header in [] if table.find(response.name) else table.headers:
            found = re.fullmatch(rf"(?i)(.+?)[ _.:-]+{name}|{name}[ _.:-]+(.+)", split_unit(header)[0])
            label = (found[1] or found[2]) if found else ""
            if label and (run_key(label) in listed_runs or re.fullmatch(RUN_LIKE, label)):
                groups.setdefault((response.name, table.units.get(header)), {})[header] = label
    if groups:
        wanted.notes.append(f"{table.name} has a column for each run and response.")
    return [_stacked(table, time, columns, response, unit) for (response, unit), columns in groups.items()]


def _run_columns(headers: list[str], listed_runs: set[str]) -> dict[str, str]:
    """The label of each column that is a run. A plate reader also logs its own temperature."""
    labels = {header: split_unit(header)[0] for header in headers}
    if len(set(labels.values())) < len(labels):  # what looked like units tells the runs apart
        labels = {header: header for header in headers}
    if listed_runs & set(map(run_key, labels.values())):
        return {header: label for header, label in labels.items() if run_key(label) in listed_runs}
    if _are_mostly(WELL, list(labels.values())):
        return {header: label for header, label in labels.items() if re.fullmatch(WELL, label)}
    return labels


def _stacked(table: Table, time: str, columns: dict[str, str], response: str, unit: str | None) -> Piece:
    """The columns one under another."""
    values = np.concatenate([table.numbers(header) for header in columns])
    long = table.take(np.tile(np.arange(len(table.frame)), len(columns)), [time])
    long = replace(long, frame=long.frame.assign(**{response: values}))
    long.units.update({response: unit} if unit else {})
    return Piece(
        long, pd.Series(list(columns.values())).repeat(len(table.frame)).reset_index(drop=True), time
    )


def _split_off_settings(table: Table, time: str, wanted: Wanted) -> tuple[Table, dict[str, list[str]]]:
    """Rows over or just under the header that give a condition for each column."""
    position, width = table.headers.index(time), len(table.headers)
    rows = [row[:width] for row in table.above]
    if not table.is_numeric(time) and len(table.written) == width == len(table.grid.columns):
        is_name = table.labels(time).fillna("").str.fullmatch(r"[^\W\d][^:]*:?")
        count = int(is_name.to_numpy(bool).argmin())
        rows += [table.grid.row(index) for index in range(count)]
        body = table.grid.take(np.arange(count, len(table.frame)))
        table = table_of_grid(body, table.headers, wanted.decimal)
    settings = {row[position].rstrip(":"): row for row in rows if row[position] and sum(map(bool, row)) > 2}
    if wanted.factors is not None:
        named = {name for factor in wanted.factors for name in matching(factor.name, settings)}
        settings = {name: row for name, row in settings.items() if name in named}
        wanted.notes.extend(
            f"Row {row[position]!r} is no factor, and is left out."
            for row in rows[len(table.above) :]
            if row[position].rstrip(":") not in named
        )
    return table, settings


def row_a_run(table: Table, wanted: Wanted) -> list[Piece]:
    """Times run across the header. Empty if the table is not so."""
    if not (responses := _times_across(table, wanted)):
        return []
    run = run_header(table, wanted)
    labels = table.labels(run) if run else pd.Series(table.frame.index + 1).astype(str)
    if labels.isna().any():
        raise table.error(str(run), labels.isna().argmax(), "is no name for a run. Give it one.")
    pieces = []
    for response, times in responses.items():
        long = _row_by_row(table, response, times, wanted)
        pieces.append(Piece(long, labels.repeat(len(times)).reset_index(drop=True), "time"))
        wanted.notes.append(f"{table.name} has a row for each run: {response!r} at the times in the header.")
    measured = [header for times in responses.values() for header in times]
    return [*pieces, Piece(replace(table, frame=table.frame.drop(columns=measured)), labels, None, run)]


def _times_across(table: Table, wanted: Wanted) -> dict[str, dict[str, str]]:
    """For each response with three or more, its columns and the time that each of their headers gives."""
    names = [response.name for response in wanted.responses or []] or [UNNAMED_RESPONSE]
    responses: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for header in table.headers:
        if found := _TIME_ALONE.fullmatch(header):
            responses[names[0] if len(names) == 1 else ""][header] = found[1]
        elif found := _RESPONSE_AT_TIME.fullmatch(header[:LONGEST_HEADER]):
            responses[found[1] + (found[3] or "")][header] = found[2]
    return {name: times for name, times in responses.items() if len(times) >= 3 and name not in ("", "time")}


def _row_by_row(table: Table, response: str, times: dict[str, str], wanted: Wanted) -> Table:
    values = np.column_stack([table.numbers(header) for header in times])
    curves = pd.DataFrame({"time": np.tile(list(times.values()), len(values)), response: values.ravel()})
    long = table_of_frame(curves, table.name, wanted.decimal)
    grid = replace(long.grid, lines=table.grid.lines.repeat(len(times)))
    # The cells' own unit counts, as in 12%, but not what only looks like one in the header.
    own = [unit for header in times if (unit := table.units.get(header)) and unit != split_unit(header)[1]]
    return replace(long, units=long.units | ({response: own[0]} if own else {}), grid=grid)
