"""From pieces to values: a curve for each run and response, and one setting for each run and factor."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dod.errors import InputError
from dod.storage.tables.cells import GAP
from dod.storage.tables.headers import key
from dod.storage.tables.outline import listed
from dod.storage.tables.roles import Quantity, Wanted, header_of, starting_value_of
from dod.storage.tables.table import Table
from dod.storage.tables.units import convert

# Readings of a factor that stay within this share of its range are wobble about one setting.
WOBBLE = 0.1
Finder = Callable[[Table], str | None]


@dataclass(frozen=True)
class Rows:
    """A piece whose rows have been placed."""

    table: Table
    runs: NDArray[np.intp]  # (rows,) index of the run; -1 for a row of none
    times: NDArray[np.float64] | None  # (rows,) in the study's unit; None in a table of conditions


def numbers_in(table: Table, header: str, quantity: Quantity) -> NDArray[np.float64]:
    values, unit = table.numbers(header), table.units.get(header)
    if unit and quantity.unit and not (header == quantity.name and header.endswith(unit)):
        return convert(values, unit, quantity.unit, f"{table.name}: column {header!r}")
    return values


def curves(parts: list[Rows], wanted: Wanted) -> pd.DataFrame:
    """A column for each response that is found, indexed by run and time, in order."""
    frames = []
    for part in parts:
        if part.times is None:
            continue
        found = {
            q.name: (q, h) for q in wanted.responses or [] if (h := header_of(part.table, q.name, wanted))
        }
        frame = pd.DataFrame({name: numbers_in(part.table, h, q) for name, (q, h) in found.items()})
        measured = frame.notna().any(axis=1).to_numpy()
        if not measured.any():
            continue
        if (untimed := measured & np.isnan(part.times)).any():
            raise InputError(f"{part.table.where(untimed.argmax())}: a measurement has no time. Give it one.")
        frame.index = pd.MultiIndex.from_arrays([part.runs, part.times])
        frames.append(frame[measured])
    if not frames:
        return pd.DataFrame(index=pd.MultiIndex.from_arrays([[], []]))
    joined = pd.concat(frames)
    if joined.index.is_unique:
        return joined.sort_index()
    repeats = joined.groupby(level=[0, 1])
    if count := int((repeats.count() > 1).any(axis=1).sum()):
        wanted.notes.append(
            f"At {count:,} times a run has several readings of a response, which are averaged."
        )
    return repeats.mean()


def settings(
    parts: list[Rows], factor: Quantity, find: Finder, labels: list[str], notes: list[str]
) -> dict[int, Any]:
    """The factor's value in each run that gives one. A table of conditions outranks readings beside the curves."""
    if factor.knots:
        return _profiles(parts, factor, find)
    found = [(part, header) for part in parts if (header := find(part.table))]
    is_text = (
        factor.is_label
        or bool(factor.levels)
        or (factor.span is None and any(_is_text(p.table, h) for p, h in found))
    )
    values: dict[int, Any] = {}
    for timed in (True, False):
        cells = [
            _cells(
                part,
                header,
                _levels(part.table, header, factor) if is_text else numbers_in(part.table, header, factor),
            )
            for part, header in found
            if (part.times is not None) == timed
        ]
        if cells:
            values |= _one_for_each_run(pd.concat(cells, ignore_index=True), factor, is_text, labels, notes)
    return values


def first_values(parts: list[Rows], factor: Quantity, notes: list[str]) -> dict[int, Any]:
    """For a factor such as `initial A`, the earliest reading in column A."""
    measured = starting_value_of(factor.name)
    cells = [
        _cells(part, header, numbers_in(part.table, header, factor))
        for part in parts
        if measured and part.times is not None and (header := part.table.find(measured))
    ]
    if not cells:
        return {}
    notes.append(f"{factor.name!r} is each run's earliest reading of {measured!r}.")
    return _earliest(pd.concat(cells)).to_dict()


def _is_text(table: Table, header: str) -> bool:
    """Levels, as opposed to numbers of which one is mistyped."""
    if table.is_numeric(header):
        return False
    cells = table.labels(header).dropna().drop_duplicates()
    return 2 * cells.str.fullmatch(rf"(?i)[<>]?[\d.,e+-]+|{GAP}").sum() <= len(cells) - 1 or len(cells) < 3


def _cells(part: Rows, header: str, values: Any) -> pd.DataFrame:
    times = np.nan if part.times is None else part.times
    frame = pd.DataFrame({"run": part.runs, "time": times, "value": values, "part": np.array([part])[0]})
    return frame[(part.runs >= 0) & frame["value"].notna()].reset_index(names="row").assign(header=header)


def _levels(table: Table, header: str, factor: Quantity) -> NDArray[Any]:
    codes, cells = table.labels(header).factorize()
    if not factor.levels:
        spellings: dict[str, str] = {}
        chosen = [spellings.setdefault(cell.casefold() if len(cell) > 2 else cell, cell) for cell in cells]
        return np.array([*chosen, None], object)[codes]
    numbers = numbers_in(table, header, factor) if table.is_numeric(header) else np.full(len(codes), np.nan)
    rows = np.flatnonzero(codes >= 0)[np.unique(codes[codes >= 0], return_index=True)[1]]
    levels = [_level(cell, numbers[row], factor) for cell, row in zip(cells, rows, strict=True)]
    if None in levels:
        known = listed([str(level) for level in factor.levels])
        raise table.error(header, rows[levels.index(None)], f"is not a level of {factor.name!r}: {known}.")
    return np.array([*levels, None], object)[codes]


def _level(cell: str, number: float, factor: Quantity) -> str | float | None:
    for is_same in (
        lambda level: isinstance(level, str) and level == cell,
        lambda level: not isinstance(level, str) and np.isclose(level, number, rtol=1e-9, atol=0),
        lambda level: key(str(level)) == key(cell) and (isinstance(level, str) or np.isnan(number)),
    ):
        if len(found := list(filter(is_same, factor.levels))) == 1:
            return found[0]
    return None


def _one_for_each_run(
    cells: pd.DataFrame, factor: Quantity, is_text: bool, labels: list[str], notes: list[str]
) -> dict[int, Any]:
    by_run = cells.groupby("run")["value"]
    first, counts = by_run.first(), by_run.nunique()
    if (counts <= 1).all():
        return first.to_dict()
    if not is_text and cells["time"].notna().all():
        low, high = by_run.min(), by_run.max()
        span = factor.span or max(high.max() - low.min(), 0.2 * first.abs().min())
        if (high - low).max() <= WOBBLE * span:
            notes.append(
                f"{factor.name!r} wobbles within runs, by up to {(high - low).max():.3g}: the mean is used."
            )
            return by_run.mean().where(counts > 1, first).to_dict()
        # A reagent that is used up changes in most runs, and step by step; a slip or a reused label does not.
        is_logged = (counts > 1).mean() > 0.5 and counts.max() > 2
        if is_logged and (cells.groupby("run")["time"].diff().dropna() >= 0).all():
            notes.append(
                f"{factor.name!r} changes during runs: each run's earliest value is taken as its setting."
            )
            return _earliest(cells).to_dict()
        cells = cells[cells["run"] == (high - low).idxmax()]
    odd = cells[cells["value"] != cells["run"].map(first)].iloc[0]
    raise odd["part"].table.error(
        odd["header"],
        odd["row"],
        f"differs from {first[odd['run']]}, given earlier for run {labels[odd['run']]!r}. "
        "Correct it, or give each run a name of its own.",
    )


def _earliest(cells: pd.DataFrame) -> pd.Series:
    return cells.sort_values("time", kind="stable").groupby("run")["value"].first()


def _profiles(parts: list[Rows], factor: Quantity, find: Finder) -> dict[int, Any]:
    """A profile in one cell, as a list of its knots."""
    values: dict[int, Any] = {}
    for part in parts:
        if header := find(part.table):
            for cell in (
                _cells(part, header, part.table.labels(header)).drop_duplicates(["run", "value"]).itertuples()
            ):
                knots = _knots(cell.value, factor.knots)
                if knots is None or values.setdefault(cell.run, knots) != knots:
                    columns = f"{factor.name}_1 to {factor.name}_{factor.knots}"
                    reason = f"is not the run's one list of {factor.knots} knots. Write [1, 2, ...], or use columns {columns}."
                    raise part.table.error(header, cell.row, reason)
                values[cell.run] = knots
    return {run: _converted_knots(parts, factor, find, knots) for run, knots in values.items()}


def _converted_knots(parts: list[Rows], factor: Quantity, find: Finder, knots: list[float]) -> list[float]:
    table, header = next((part.table, header) for part in parts if (header := find(part.table)))
    if factor.unit and header in table.units:
        return convert(
            np.array(knots), table.units[header], factor.unit, f"{table.name}: column {header!r}"
        ).tolist()
    return knots


def _knots(cell: str, count: int) -> list[float] | None:
    try:
        knots = np.array(json.loads(cell[:10_000]), float)
    except (ValueError, TypeError, RecursionError):
        return None
    return knots.tolist() if knots.shape == (count,) and np.isfinite(knots).all() else None


def knots_of(factor: Quantity) -> list[Quantity]:
    """A profile spread over columns: feed_1, feed_2 and so on."""
    return [replace(factor, name=f"{factor.name}_{knot + 1}", knots=0) for knot in range(factor.knots)]
