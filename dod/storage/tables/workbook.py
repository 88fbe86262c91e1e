"""The sheets of an Excel workbook as grids of cells."""

import io
import re
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dod.errors import InputError
from dod.storage.tables.grid import Grid, grid_of_values
from dod.storage.tables.headers import key
from dod.storage.tables.limits import check_limit, check_shape


def read_workbook(name: str, content: bytes, sheet: str | None) -> list[Grid]:
    """The named sheet, or else every visible one."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        check_limit(name, "sheets", len(book.sheet_names))
        grids = []
        for title in _chosen(name, book, sheet):
            rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
            if rows:
                grids.append(grid_of_values(f"{name}, sheet {title!r}", list(zip(*rows, strict=True)), title))
    except CalamineError as error:
        raise InputError(f"{name} cannot be opened ({error}). Save it as xlsx with no password.") from error
    return grids


def _chosen(name: str, book: CalamineWorkbook, sheet: str | None) -> list[str]:
    if sheet is None:
        return [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
    found = [title for title in book.sheet_names if title == sheet]
    found = found or [title for title in book.sheet_names if key(title) == key(sheet)]
    if len(found) != 1:
        raise InputError(f"{name} has no sheet {sheet!r}. Its sheets are {', '.join(book.sheet_names)}.")
    return found


def check_extent(name: str, archive: ZipFile) -> None:
    """Calamine allocates a sheet's whole rectangle, so one cell in a far corner would exhaust memory."""
    cells = 0
    for member in archive.namelist():
        if "sheet" in member.lower():
            xml = archive.read(member)
            letters = set(re.findall(rb"""\sr=["']([A-Za-z]+)\d""", xml))
            rows = max(map(int, set(re.findall(rb"""\sr=["'][A-Za-z]*(\d{1,12})""", xml))), default=0)
            columns = max(map(_column_number, letters), default=0)
            check_shape(name, rows, columns)
            cells += rows * columns
    check_limit(name, "cells", cells)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))
