"""Tables from a path, an upload or a DataFrame."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from dod.errors import InputError
from dod.storage.tables.files.delimited import read_delimited
from dod.storage.tables.files.grid import Grid
from dod.storage.tables.files.packed import read_packed
from dod.storage.tables.files.unpacking import SIGNATURES
from dod.storage.tables.files.upload import Upload
from dod.storage.tables.limits import check_limit, check_shape
from dod.storage.tables.notes import listed
from dod.storage.tables.sheets.blocks import blocks
from dod.storage.tables.sheets.outline import Outline, find_outline
from dod.storage.tables.sheets.table import Table, table_of_frame, table_of_grid

Source: TypeAlias = str | os.PathLike[str] | Upload | pd.DataFrame | Mapping[str, Any]


def read_table(source: Source, *, sheet: str | None = None, decimal: str | None = None) -> Table:
    """One table. `decimal` ("." or ",") is needed only where the file itself leaves it open."""
    tables = read_sheets(source, sheet=sheet, decimal=decimal)
    # A sheet with no numbers is a cover or a page of remarks.
    tables = [table for table in tables if any(map(table.is_numeric, table.headers))] or tables
    if len(tables) > 1:
        sheets = listed([str(table.grid.sheet) for table in tables])
        raise InputError(f"The workbook has several tables. Choose one with the sheet option: {sheets}.")
    return tables[0]


def read_sheets(
    source: Source, *, sheet: str | None = None, decimal: str | None = None, by_block: bool = False
) -> list[Table]:
    """Every table with rows in it: one for a file or a sheet, or `by_block` for each run stacked on it."""
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    name, parts = _open(source, sheet)
    tables = []
    for part in parts:
        if isinstance(part, pd.DataFrame):
            check_shape(name, *part.shape)
            tables.append(table_of_frame(part, name, decimal))
        else:
            tables += [_table(outline, decimal) for outline in _outlines(part, by_block)]
    if not (with_rows := [table for table in tables if table.frame.size]):
        raise InputError(f"{name} has no rows of data. It needs a header and at least one row under it.")
    return with_rows


def _open(source: Source, sheet: str | None) -> tuple[str, list[Grid] | list[pd.DataFrame]]:
    if isinstance(source, pd.DataFrame | Mapping | list):
        try:
            return "The table", [pd.DataFrame(source)]
        except ValueError as error:
            raise InputError(f"The columns do not make a table: {error}.") from error
    if not isinstance(source, Upload | str | os.PathLike):
        raise InputError(f"A table is a DataFrame or the path of a file, not a {type(source).__name__}.")
    name, content = source if isinstance(source, Upload) else Upload.of_file(Path(source))
    check_limit(name, "bytes", len(content))
    if content.startswith(SIGNATURES):
        return name, read_packed(name, content, sheet)
    return name, [read_delimited(name, content)]


def _outlines(grid: Grid, by_block: bool) -> list[Outline]:
    grids = (by_block and blocks(grid)) or [grid]
    return [outline for outline in map(find_outline, grids) if outline]


def _table(outline: Outline, decimal: str | None) -> Table:
    table = table_of_grid(outline.body, outline.headers, decimal)
    return replace(table, notes=outline.body.notes + outline.notes + table.notes, above=outline.above)
