"""One setting for each run and factor, from cells that may repeat it, wobble about it or log it."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dod.errors import InputError
from dod.storage.tables.headers import key
from dod.storage.tables.notes import Caution, listed
from dod.storage.tables.runs.pieces import Rows
from dod.storage.tables.runs.roles import (
    Quantity,
    Wanted,
    achieved_header,
    header_of,
    numbers_in,
    starting_value_of,
)
from dod.storage.tables.sheets.table import Table

# Readings of a factor that stay within this share of its range are wobble about one setting.
WOBBLE = 0.1
Finder = Callable[[Table, str, Wanted], str | None]
Column = tuple[Rows, str]
Settings = dict[int, Any]  # by the index of the run; a run that gives none is left out


def requested(parts: list[Rows], factor: Quantity, labels: list[str], wanted: Wanted) -> Settings:
    return settings_in(parts, factor, labels, wanted, header_of) or _starting_values(parts, factor, wanted)


def achieved(parts: list[Rows], factor: Quantity, labels: list[str], wanted: Wanted) -> Settings:
    return settings_in(parts, factor, labels, wanted, achieved_header)


def settings_in(
    parts: list[Rows], factor: Quantity, labels: list[str], wanted: Wanted, find: Finder
) -> Settings:
    columns = [(part, header) for part in parts if (header := find(part.table, factor.name, wanted))]
    if factor.basis:
        spread = _knot_columns(parts, factor, labels, wanted, find)
        return spread or _profiles(columns, factor, labels, wanted)
    if not columns:
        return {}
    if factor.span is None and not all(part.table.holds_numbers(header) for part, header in columns):
        factor = replace(factor, is_label=True)
    stated = [(part, header) for part, header in columns if part.times is None]
    values = _one_for_each_run(stated, factor, labels, wanted) if stated else {}
    # What a table of conditions states outranks what was logged beside the curves.
    logged = [
        (replace(part, runs=np.where(np.isin(part.runs, list(values)), -1, part.runs)), header)
        for part, header in columns
        if part.times is not None
    ]
    if stated and logged:
        wanted.notes.append(f"{factor.name!r} is taken from the conditions, not from beside the curves.")
    return values | (_one_for_each_run(logged, factor, labels, wanted) if logged else {})


def _starting_values(parts: list[Rows], factor: Quantity, wanted: Wanted) -> Settings:
    """For a factor such as `initial A`, the earliest reading in column A."""
    measured = starting_value_of(factor.name)
    timed = [part for part in parts if measured and part.times is not None and not factor.levels]
    columns = [(part, header) for part in timed if (header := part.table.find(str(measured)))]
    if not columns:
        return {}
    wanted.notes.append(f"{factor.name!r} is each run's earliest reading of {measured!r}.")
    return _earliest(_cells(columns, factor, numbers_in))


def _cells(
    columns: list[Column], factor: Quantity, read: Callable[[Table, str, Quantity], Any]
) -> pd.DataFrame:
    """The run, time and value of every filled cell, indexed by the column's position and the row."""
    frames = []
    for part, header in columns:
        times = np.nan if part.times is None else part.times
        frame = pd.DataFrame({"run": part.runs, "time": times, "value": read(part.table, header, factor)})
        frames.append(frame[(part.runs >= 0) & frame["value"].notna()])
    return pd.concat(frames, keys=range(len(frames)))


def _refusal(columns: list[Column], cell: tuple[int, int], reason: str) -> InputError:
    part, header = columns[cell[0]]
    return part.table.error(header, cell[1], reason)


def _one_for_each_run(columns: list[Column], factor: Quantity, labels: list[str], wanted: Wanted) -> Settings:
    is_text = factor.is_label or bool(factor.levels)
    cells = _cells(columns, factor, _levels if is_text else numbers_in)
    first = cells.drop_duplicates("run").set_index("run")["value"]
    odd = cells["value"] != cells["run"].map(first)
    if not odd.any():
        return first.to_dict()
    if not is_text and cells["time"].notna().all():
        if values := _from_changing(cells, first, factor, wanted):
            return values
        odd = (cells["value"] - cells["run"].map(first)).abs()
    run = cells["run"][odd.idxmax()]
    reason = f"differs from {first[run]}, given earlier for run {labels[run]!r}."
    raise _refusal(columns, odd.idxmax(), f"{reason} Correct it, or give each run a name of its own.")


def _from_changing(cells: pd.DataFrame, first: pd.Series, factor: Quantity, wanted: Wanted) -> Settings:
    """Empty if the changes look like a slip, or like two runs under one name."""
    by_run = cells.groupby("run")["value"]
    counts, change = by_run.nunique(), (by_run.max() - by_run.min()).max()
    span = factor.span or max(np.ptp(cells["value"]), 0.2 * first.abs().min())
    if change <= WOBBLE * span:
        wanted.notes.append(
            Caution(f"{factor.name!r} wobbles within runs, by up to {change:.3g}: the mean is used.")
        )
        return by_run.mean().where(counts > 1, first).to_dict()
    # A reagent that is used up changes in most runs, and step by step.
    if (counts > 2).mean() > 0.5:
        wanted.notes.append(
            Caution(f"{factor.name!r} changes during runs: the earliest value is taken as its setting.")
        )
        return _earliest(cells)
    return {}


def _earliest(cells: pd.DataFrame) -> Settings:
    return cells.sort_values("time", kind="stable").groupby("run")["value"].first().to_dict()


def _levels(table: Table, header: str, factor: Quantity) -> NDArray[Any]:
    if not factor.levels:
        return table.levels(header).to_numpy()
    codes, cells = table.labels(header).factorize()
    rows = np.flatnonzero(codes >= 0)[np.unique(codes[codes >= 0], return_index=True)[1]]
    numbers = numbers_in(table, header, factor) if table.is_numeric(header) else np.full(len(codes), np.nan)
    levels = []
    for cell, row in zip(cells, rows, strict=True):
        levels.append(_level(cell, numbers[row], factor))
        if levels[-1] is None:
            known = listed([str(level) for level in factor.levels])
            raise table.error(header, row, f"is not one of the levels of {factor.name!r}: {known}.")
    return np.array([*levels, None], object)[codes]


def _level(cell: str, number: float, factor: Quantity) -> str | float | None:
    for is_same in (
        lambda level: level == cell,
        lambda level: not isinstance(level, str) and abs(level - number) <= 1e-9 * abs(level),
        lambda level: key(str(level)) == key(cell),
    ):
        if len(found := list(filter(is_same, factor.levels))) == 1:
            return found[0]
    return None


def _knot_columns(
    parts: list[Rows], factor: Quantity, labels: list[str], wanted: Wanted, find: Finder
) -> Settings:
    """A profile spread over the columns feed_1, feed_2 and so on."""
    columns = [replace(factor, name=name, basis=None) for name in factor.knot_names()]
    knots = [settings_in(parts, column, labels, wanted, find) for column in columns]
    return {run: [knot[run] for knot in knots] for run in knots[0] if all(run in knot for knot in knots)}


def _profiles(columns: list[Column], factor: Quantity, labels: list[str], wanted: Wanted) -> Settings:
    """A profile in one column: as a list of its knots, as one constant, or as readings over time."""
    if not columns or factor.basis is None:
        return {}
    are_numbers = all(part.table.holds_numbers(header) for part, header in columns)
    profiles = {}
    for run, cells in _cells(columns, factor, numbers_in if are_numbers else _lists).groupby("run"):
        if cells["value"].nunique() == 1:
            profiles[run] = np.array(cells["value"].iloc[0]).tolist()
            continue
        is_logged = are_numbers and cells["time"].notna().all()
        if not is_logged or np.linalg.matrix_rank(basis := factor.basis(cells["time"])) < factor.knots:
            reason = f"does not settle the {factor.knots} knots of run {labels[run]!r}."
            raise _refusal(columns, cells.index[-1], f"{reason} List them, as [1, 2, ...].")
        profiles[run] = np.linalg.lstsq(basis, cells["value"])[0].round(12).tolist()
        wanted.notes.append(f"The knots of {factor.name!r} are fitted to its readings by least squares.")
    return profiles


def _lists(table: Table, header: str, factor: Quantity) -> pd.Series:
    codes, cells = table.labels(header).factorize()
    lists: list[tuple[float, ...] | float | None] = []
    for code, cell in enumerate(cells):
        try:
            knots = factor.converted(np.array(json.loads(cell), float), table, header)
        except (json.JSONDecodeError, TypeError, OverflowError, RecursionError):
            knots = np.array(np.nan)
        if knots.shape not in ((), (factor.knots,)) or not np.isfinite(knots).all():
            raise table.error(header, (codes == code).argmax(), f"is not a list of {factor.knots} numbers.")
        lists.append(tuple(knots) if knots.ndim else float(knots))
    return pd.Series([*lists, None], dtype=object).iloc[codes].reset_index(drop=True)
