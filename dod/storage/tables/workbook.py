"""The sheets of an Excel workbook as grids of cells."""

import io
import re
import warnings
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dod.errors import InputError
from dod.storage.tables.grid import Grid, grid_of_values
from dod.storage.tables.headers import key
from dod.storage.tables.limits import check_limit, check_shape
from dod.storage.tables.notes import listed

_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_PERCENT_STYLE = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[0#.]+ ?%')
_SHARED_CELL = re.compile(rb"""t\s*=\s*["']s["'](?:[^<>]{0,99}><v>(\d{1,9})</v></c>)?""")
FORMAT_ROWS = 100


def read_xlsx(name: str, members: dict[str, bytes], sheet: str | None) -> list[Grid]:
    sheets = [xml for xml in members.values() if b"sheetData" in xml]
    check_limit(name, "cells", sum(_checked_cells(name, xml) for xml in sheets))
    for member, xml in members.items():
        if "sharedstrings" in member.lower() and xml:
            check_limit(name, "bytes when unpacked", _shared_text(xml, sheets))
    content = _packed(members)
    grids = read_workbook(name, content, sheet)
    if _PERCENT_STYLE.search(members.get("xl/styles.xml", b"")):
        return _with_fractions(grids, content)
    return grids


def read_workbook(name: str, content: bytes, sheet: str | None) -> list[Grid]:
    """The named sheet, or else every visible one."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    check_limit(name, "sheets", len(book.sheet_names))
    titles = _chosen(name, book, sheet)
    sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    rows = {title: cells.to_python(skip_empty_area=False) for title, cells in sheets.items()}
    others = [title for title in book.sheet_names if title not in titles]
    notes = [f"Hidden sheets and charts are left out: {listed(others)}."] if others and sheet is None else []
    return [
        replace(
            grid_of_values(f"{name}, sheet {title!r}", list(zip(*cells, strict=True))),
            sheet=title,
            notes=notes,
        )
        for title, cells in rows.items()
        if cells
    ]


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
        raise InputError(f"{name} has no sheet {sheet!r}. Its sheets are {listed(book.sheet_names, 30)}.")
    return found


def _checked_cells(name: str, xml: bytes) -> int:
    """Calamine allocates a sheet's whole rectangle, so one cell in a far corner would exhaust memory."""
    letters = set(re.findall(rb"""\sr=["']([A-Za-z]+)\d""", xml))
    rows = max(map(int, set(re.findall(rb"""\sr=["'][A-Za-z]*(\d{1,12})""", xml))), default=0)
    columns = max(map(_column_number, letters), default=0)
    check_shape(name, rows, columns)
    if b"<f>" in xml and (cell := _UNCALCULATED.search(xml)):  # it would read as a gap
        raise InputError(
            f"{name}: the formula in cell {cell[1].decode()} has never been calculated. "
            "Open the workbook in a spreadsheet program and save it."
        )
    return rows * columns


def _shared_text(strings: bytes, sheets: list[bytes]) -> int:
    """A workbook stores each text once, and Calamine copies it into every cell that shows it."""
    uses = Counter(number for xml in sheets for number in _SHARED_CELL.findall(xml))
    sizes = {
        b"%d" % i: sum(map(len, text.itertext())) for i, text in enumerate(ElementTree.fromstring(strings))
    }
    longest = max(sizes.values(), default=0)
    return sum(count * sizes.get(number, longest) for number, count in uses.items())


def _packed(members: dict[str, bytes]) -> bytes:
    """Calamine gets only what we have checked: it would unpack a member beyond its declared size."""
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for member, xml in members.items():
            archive.writestr(member, xml)
    return content.getvalue()


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def _with_fractions(grids: list[Grid], content: bytes) -> list[Grid]:
    """A cell that shows 12% holds 0.12, whatever its header says. Calamine does not see formats."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # of Excel's features that openpyxl could not save again
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        marked = []
        for grid in grids:
            rows = book[grid.sheet].iter_rows(max_row=FORMAT_ROWS, max_col=len(grid.columns))
            numbers = (cell for row in rows for cell in row if isinstance(cell.value, int | float))
            shown = {cell.column - 1 for cell in numbers if re.match(r"[0#.]+ ?%", cell.number_format)}
            marked.append(replace(grid, fractions=frozenset(shown)))
    return marked
