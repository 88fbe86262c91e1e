"""The process that opens one workbook or Parquet file for packed.py. It imports only what that file needs."""

import io
import os
import pickle
import re
import sys
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dod.errors import DodError, InputError
from dod.storage.tables.headers import key
from dod.storage.tables.limits import check_limit, check_shape, too_large
from dod.storage.tables.notes import listed

PARQUET, ZIP, XLS = SIGNATURES = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
RUNS_IN_ARCHIVE = "runs.csv"  # of an exported cube
FORMAT_CELLS = 200_000  # of an xlsx sheet, in which we look for percentages: openpyxl is slow

_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_PERCENT_STYLE = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[0#.]+ ?%')
_PERCENT_FORMAT = re.compile(r"[0#.]+ ?%")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

Cells = set[tuple[int, int]]  # each a line and a column, counted from 1 and from 0


class Workbook(NamedTuple):
    rows: dict[str, list[list[Any]]]  # by sheet
    hidden: list[str]
    percentages: dict[str, Cells]  # cells that show 12% and hold 0.12; Calamine does not see formats


def main() -> None:
    """Answers with a `Workbook`, an Arrow table, the bytes of a CSV file, or a refusal."""
    name, content, sheet = pickle.load(sys.stdin.buffer)
    try:
        answer = _opened(name, content, sheet)
    except BaseException as error:  # on a damaged file these libraries raise anything, even Rust's panics
        answer = refusal(name, error)
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()
    os._exit(0)  # Arrow's threads can abort an orderly exit, and a crash counts as a file too large


def refusal(name: str, error: BaseException) -> DodError:
    if isinstance(error, DodError):
        return error
    if isinstance(error, MemoryError) or "limit exceeded" in str(error):  # Calamine's own, on cells
        return too_large(name)
    return InputError(f"{name} is damaged or locked ({error!s:.200}). Save it again, with no password.")


def _opened(name: str, content: bytes, sheet: str | None) -> Any:
    if content.startswith(PARQUET):
        return _parquet(name, content)
    if content.startswith(XLS):  # or an xlsx with a password
        return Workbook(*_sheets(name, content, sheet), _xls_percentages(content))
    archive = ZipFile(io.BytesIO(content))
    check_limit(name, "bytes when unpacked", sum(member.file_size for member in archive.infolist()))
    if RUNS_IN_ARCHIVE in archive.namelist():
        return archive.read(RUNS_IN_ARCHIVE)
    if "xl/workbook.xml" in archive.namelist():
        _refuse_uncalculated(name, archive)
        return Workbook(*_sheets(name, content, sheet), _xlsx_percentages(content, archive))
    if "content.xml" in archive.namelist():
        return Workbook(*_sheets(name, content, sheet), _ods_percentages(archive))
    raise InputError(f"{name} is an archive, but not an xlsx or ods workbook. Save it as xlsx or CSV.")


def _parquet(name: str, content: bytes) -> Any:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(content))
    check_shape(name, file.metadata.num_rows, file.metadata.num_columns)
    table = file.read(use_threads=False)
    for index, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):  # a repeated text is spelled out here, under the limits
            table = table.set_column(index, field.name, table[index].cast(field.type.value_type))
        elif "dictionary<" in str(field.type):
            raise InputError(f"{name}: column {field.name!r} is nested. Leave it out, or flatten it.")
    check_limit(name, "bytes when unpacked", table.nbytes)
    table.validate(full=True)
    return table


def _sheets(name: str, content: bytes, sheet: str | None) -> tuple[dict[str, list[list[Any]]], list[str]]:
    """The rows of the named sheet or else of every visible one, and the titles of those passed over."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    check_limit(name, "sheets", len(book.sheet_names))
    rows, count = {}, 0
    for title in _visible(book) if sheet is None else [_title(name, book, sheet)]:
        cells = book.get_sheet_by_name(title, load_merged_cells=False)
        last_row, last_column = cells.end or (0, 0)
        check_shape(name, last_row + 1, last_column + 1)
        check_limit(name, "cells", count := count + (last_row + 1) * (last_column + 1))
        rows[title] = cells.to_python(skip_empty_area=False)
    return rows, [title for title in book.sheet_names if title not in rows and sheet is None]


def _visible(book: CalamineWorkbook) -> list[str]:
    shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    return [entry.name for entry in book.sheets_metadata if (entry.typ, entry.visible) == shown]


def _title(name: str, book: CalamineWorkbook, sheet: str) -> str:
    found = [title for title in book.sheet_names if title == sheet]
    found = found or [title for title in book.sheet_names if key(title) == key(sheet)]
    if len(found) != 1:
        raise InputError(f"{name} has no sheet {sheet!r}. Its sheets are {listed(book.sheet_names, 30)}.")
    return found[0]


def _refuse_uncalculated(name: str, archive: ZipFile) -> None:
    """Such a formula, which a script wrote, would read as a gap."""
    for xml in (archive.read(member) for member in archive.namelist() if member.startswith("xl/worksheets/")):
        if b"<f>" in xml and (cell := _UNCALCULATED.search(xml)):
            raise InputError(
                f"{name}: the formula in cell {cell[1].decode()} has never been calculated. "
                "Open the workbook in a spreadsheet program and save it."
            )


def _xlsx_percentages(content: bytes, archive: ZipFile) -> dict[str, Cells]:
    if "xl/styles.xml" not in archive.namelist() or not _PERCENT_STYLE.search(archive.read("xl/styles.xml")):
        return {}
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs declare them wrongly
    return {
        sheet.title: {
            (cell.row, cell.column - 1)
            for cell in islice(chain.from_iterable(sheet.iter_rows()), FORMAT_CELLS)
            if isinstance(cell.value, int | float) and _PERCENT_FORMAT.match(cell.number_format)
        }
        for sheet in book.worksheets
    }


def _xls_percentages(content: bytes) -> dict[str, Cells]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=sys.stderr)
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    return {
        sheet.name: {
            (row + 1, column)
            for row in range(sheet.nrows)
            for column, cell in enumerate(sheet.row(row))
            if cell.ctype == xlrd.XL_CELL_NUMBER and _PERCENT_FORMAT.match(formats[cell.xf_index])
        }
        for sheet in book.sheets()
    }


def _ods_percentages(archive: ZipFile) -> dict[str, Cells]:
    if b'"percentage"' not in (xml := archive.read("content.xml")):
        return {}
    return {
        sheet.attrib[f"{_ODS_TABLE}name"]: {
            (row_index + 1, column)
            for rows, row in _spans(sheet.iter(f"{_ODS_TABLE}table-row"), "rows")
            for columns, cell in _spans(iter(row), "columns")
            if cell.get(_ODS_TYPE) == "percentage"
            for row_index, column in product(rows, columns)
        }
        for sheet in ElementTree.fromstring(xml).iter(f"{_ODS_TABLE}table")
    }


def _spans(elements: Iterator[ElementTree.Element], of: str) -> Iterator[tuple[range, ElementTree.Element]]:
    """In an ods file, one element stands for a stretch of equal rows or columns."""
    span = range(0)
    for element in elements:
        span = range(span.stop, span.stop + int(element.get(f"{_ODS_TABLE}number-{of}-repeated", 1)))
        yield span, element
