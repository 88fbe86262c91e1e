"""One table, typed, which can still say where each cell came from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dod.errors import InputError
from dod.storage.tables.files.grid import Grid, as_text, grid_of_values, matches
from dod.storage.tables.headers import COMMON_UNIT, distinct, key, matching, split_unit
from dod.storage.tables.notes import Caution, lines_in_words, listed
from dod.storage.tables.sheets.cells import NotNumbers, Numbers, as_fractions, decimal_mark, read_numbers


@dataclass(frozen=True)
class Table:
    """`frame` has the headers as written. A column is float if every cell is a number or a gap."""

    frame: pd.DataFrame
    units: dict[str, str]
    notes: list[str]
    grid: Grid
    written: dict[str, pa.Array]  # the cells of the columns that came as text
    faults: dict[str, NotNumbers]  # why each column of text is not one of numbers
    above: list[list[str]] = field(default_factory=list)  # rows over the header, in the order of the columns

    @property
    def name(self) -> str:
        return self.grid.name

    @property
    def headers(self) -> list[str]:
        return self.frame.columns.tolist()

    def find(self, name: str) -> str | None:
        """The header that means `name`, regardless of letter case, spacing and unit."""
        found = matching(name, self.headers)
        if len(found) == 1 and f"{found[0]} #2" in self.frame:
            found.append(f"{found[0]} #2")
        if len(found) > 1:
            raise InputError(
                f"{self.name} has several columns for {name!r}: {listed(found)}. Rename all but one."
            )
        return found[0] if found else None

    def column(self, name: str) -> str:
        """As `find`, for a column that must be there."""
        header = self.find(name)
        if header is None:
            raise InputError(
                f"{self.name} has no column {name!r}. Its columns are {listed(self.headers, 30)}."
            )
        return header

    def is_numeric(self, header: str) -> bool:
        return self.frame[header].dtype.kind in "fiu"

    def holds_numbers(self, header: str) -> bool:
        """Whether it is meant to. One mistyped cell does not make labels of numbers: `numbers` refuses it."""
        if header not in self.faults:
            return self.is_numeric(header)
        cells = self.written[header].drop_null()[:1000]
        return 2 * matches(cells, rf"[<>+-]?\d[\d.,]*(?:e[+-]?\d+)? ?(?-i:{COMMON_UNIT})?").sum() > len(cells)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """(rows,) finite numbers, with NaN for gaps; anything else is refused with its line."""
        header = self.column(name)
        if fault := self.faults.get(header):
            raise self.error(header, fault.row, fault.reason)
        if self.frame[header].dtype.kind not in "fiub":
            raise self.error(header, 0, "is not a number. Name a column of numbers.")
        values = self.frame[header].to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise self.error(
                header, np.isinf(values).argmax(), "is not finite. Correct it, or leave the cell empty."
            )
        return values

    def labels(self, name: str) -> pd.Series:
        """The cells as written, so that runs 1.1 and 1.10 stay apart. An empty cell is missing."""
        header = self.column(name)
        if header in self.written:
            return self.written[header].to_pandas()
        codes, values = self.frame[header].factorize()
        return pd.Series(np.array([*map(as_text, values), None], object)[codes])

    def levels(self, name: str) -> pd.Series:
        """As `labels`, each as it was first spelled: THF and thf are one level, but Co and CO are two."""
        codes, cells = self.labels(name).factorize()
        first: dict[str, str] = {}
        spellings = [first.setdefault(key(cell) if len(cell) > 2 else cell, cell) for cell in cells]
        return pd.Series(np.array([*spellings, None], object)[codes], dtype=object)

    def take(self, rows: NDArray[np.intp], headers: list[str]) -> "Table":
        def only(entries: dict[str, Any]) -> dict[str, Any]:
            return {header: entries[header] for header in headers if header in entries}

        return Table(
            self.frame[headers].iloc[rows].reset_index(drop=True),
            only(self.units),
            [],
            replace(self.grid, columns=[], lines=self.grid.lines[rows]),
            {header: cells.take(rows) for header, cells in only(self.written).items()},
            only(self.faults),
        )

    def where(self, row: int | np.integer) -> str:
        return f"{self.name}, line {self.grid.lines[row]}"

    def error(self, header: str, row: int | np.integer, reason: str) -> InputError:
        cell = self.labels(header).fillna("").iloc[row]
        return InputError(f"{self.where(row)}: {cell[:60]!r} in column {header!r} {reason}")


def table_of_grid(grid: Grid, headers: list[str], decimal: str | None = None) -> Table:
    mark = decimal or (decimal_mark(grid) if headers else None)
    notes = ["Numbers have a decimal comma."] if mark == "," else []
    columns, units, faults, percent = {}, {}, {}, grid.shown_as_percent()
    for index, (header, text) in enumerate(zip(headers, grid.columns, strict=True)):
        numbers = read_numbers(text, grid.stored[:, index], mark, grid.usual_mark)
        unit = split_unit(header)[1]
        if isinstance(numbers, Numbers) and percent[:, index].any():
            numbers = as_fractions(numbers, percent[:, index])
        if isinstance(numbers, Numbers):
            columns[header], unit = numbers.values, numbers.unit or unit
            notes += _censoring_notes(grid, index, header, numbers)
        else:
            columns[header], faults[header] = text.to_pandas(), numbers
        if unit:
            units[header] = unit
    return Table(
        pd.DataFrame(columns), units, notes, grid, dict(zip(headers, grid.columns, strict=True)), faults
    )


def _censoring_notes(grid: Grid, index: int, header: str, numbers: Numbers) -> list[str]:
    treatments = (
        (numbers.below, "is below a detection limit, and counts as half of that limit"),
        (
            numbers.unquantified,
            "gives no number, and is a gap, not zero. Write it as <limit to have it count",
        ),
        (numbers.statuses, "is a logger's status, and counts as a gap"),
    )
    sheet = f" of sheet {grid.sheet!r}" if grid.sheet else ""
    return [
        Caution(
            f"Column {header!r}{sheet}, {lines_in_words(grid.lines[rows])}: "
            f"a cell such as {grid.columns[index][rows[0]].as_py()!r} {treatment}."
        )
        for rows, treatment in treatments
        if len(rows)
    ]


def table_of_frame(frame: pd.DataFrame, name: str, decimal: str | None = None) -> Table:
    """Columns that already hold numbers or times are taken as they are; only text is examined."""
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    frame.columns = distinct([as_text(header).strip() for header in frame.columns])
    written = [header for header, dtype in frame.dtypes.items() if dtype.kind not in "fiubmM"]
    grid = grid_of_values(name, [_cells_of(frame[header]) for header in written])
    text = table_of_grid(replace(grid, lines=np.arange(1, len(frame) + 1)), written, decimal)
    for header in written:
        frame[header] = text.frame[header]
    units = {header: unit for header in frame.columns if (unit := split_unit(header)[1])}
    return replace(text, frame=frame, units=units | text.units)


def _cells_of(column: pd.Series) -> Any:
    if pd.api.types.infer_dtype(column) != "string":
        return column.to_numpy(object, na_value=None)
    return pa.table({"cells": column})["cells"].combine_chunks().cast(pa.string())
