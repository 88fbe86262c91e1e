"""Which run each row belongs to."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dod.errors import InputError
from dod.storage.tables.headers import POSSIBLE_RUN_HEADERS, RUN_HEADERS, key, words
from dod.storage.tables.notes import listed
from dod.storage.tables.runs.roles import BOOKKEEPING, Wanted, header_of
from dod.storage.tables.sheets.table import Table
from dod.storage.tables.sheets.times import read_times


@dataclass(frozen=True)
class Piece:
    """Rows that each belong to one run. Every layout comes down to pieces."""

    table: Table
    labels: pd.Series  # (rows,) the run of each row
    time: str | None  # the time column; None in a table of conditions
    run: str | None = None  # the column that the labels come from
    numbered: bool = False  # the labels only count the runs, so another table may count them otherwise


@dataclass(frozen=True)
class Rows:
    """A piece with its labels and times turned into numbers."""

    table: Table
    runs: NDArray[np.intp]  # (rows,) index of the run; -1 for a row of none
    times: NDArray[np.float64] | None  # (rows,) in the study's unit; None in a table of conditions


def run_key(label: str) -> str:
    """`A01`, `a1` and `A 1` are one run when a table of conditions is joined to the curves."""
    return re.sub(r"(?<![\d.])0+(?=\d)|\.0+$", "", key(label))


def run_header(table: Table, wanted: Wanted) -> str | None:
    if wanted.run is not None:
        return table.find(wanted.run)
    taken = {table.find(name) for name in [*wanted.names(), wanted.block or "block"]}
    free = [header for header in table.headers if header not in taken]
    for pattern in RUN_HEADERS:
        if found := [header for header in free if re.fullmatch(pattern, key(header))]:
            return table.column(found[0])
    possible = [header for header in free if re.fullmatch(POSSIBLE_RUN_HEADERS, key(header))]
    found = [header for header in possible if 1 < table.frame[header].nunique() < len(table.frame)]
    if len(found) > 1:
        raise InputError(f"{table.name}: runs could be named by {listed(found)}. Choose with the run option.")
    return found[0] if found else None


def named_runs(table: Table, run: str, time: str, wanted: Wanted) -> pd.Series:
    labels = table.labels(run)
    if table.is_numeric(run) and labels.str.endswith(".0").any():  # as pandas writes whole numbers
        labels = labels.str.removesuffix(".0")
    blank = labels.isna() & table.frame[time].notna()
    if blank.any():
        # Merged cells, and people who name a run once, leave the rest of its rows blank.
        if labels.dropna().duplicated().any() or labels.ffill()[blank].isna().any():
            raise InputError(f"{table.where(blank.argmax())}: column {run!r} is empty. Name the row's run.")
        wanted.notes.append(f"An empty cell in column {run!r} continues the run above it.")
        labels = labels.ffill()
    _refuse_near_twins(table, run, labels)
    return labels


def _refuse_near_twins(table: Table, run: str, labels: pd.Series) -> None:
    """One `R1` among the rows of `r1` would otherwise become a run of its own."""
    counts = labels.value_counts()
    twins = counts[counts.index.str.casefold().duplicated() & (counts == 1)]
    if len(twins):
        row = (labels == twins.index[0]).argmax()
        raise table.error(run, row, "differs from another run's name only in letter case. Spell them alike.")


def unnamed_runs(table: Table, time: str, wanted: Wanted) -> pd.Series:
    """Numbers the runs of a table with no run column: one ends where conditions change or time restarts."""
    times = pd.Series(read_times(table, time).values).ffill()
    factors = [header for factor in wanted.factors or [] if (header := header_of(table, factor.name, wanted))]
    _refuse_hidden_runs(table, {time, *factors})
    group = pd.Series(0, times.index)
    if not (times.diff() <= 0).any():
        return group + 1
    if factors:
        cells = pd.DataFrame({h: table.frame[h] if table.is_numeric(h) else table.levels(h) for h in factors})
        settings = cells.ffill().groupby(list(cells), sort=False, dropna=False).ngroup()
        # Factors that change from row to row are readings, and say nothing of where a run ends.
        group = settings if 2 * settings.nunique() <= len(settings) else group
    restarts = (times.groupby(group).diff() < 0).groupby(group).cumsum()
    runs = times.groupby([group, restarts], sort=False)
    is_unsorted = runs.size().min() < 2 or runs.min().max() > 0.75 * times.min() + 0.25 * times.max()
    return (group if is_unsorted else runs.ngroup()) + 1


def _refuse_hidden_runs(table: Table, spoken_for: set[str]) -> None:
    for header in table.headers:
        if header in spoken_for or table.holds_numbers(header) or BOOKKEEPING & set(words(header)):
            continue
        column = table.frame[header]
        if column.notna().all() and 1 < column.nunique() <= len(column) / 2:
            raise InputError(
                f"{table.name} has no column called run, and {header!r} may be one. "
                "Name the column of runs with the run option; or, if that one is a factor, name it as one."
            )
