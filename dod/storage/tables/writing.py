"""Tables as CSV or xlsx, such that a spreadsheet runs none of their text and our reader gets it all back."""

import io
import math
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from dod.errors import InputError, LimitError
from dod.storage.disk import write_file
from dod.storage.tables.files.delimited import FORMULA_START

EXCEL_ROWS = 1_048_575
_RISKY = re.compile(FORMULA_START)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """The name's ending chooses the format."""
    write_file(path, table_bytes(frame, Path(path).suffix.lower().lstrip(".")))


def table_bytes(frame: pd.DataFrame, kind: str) -> bytes:
    if kind == "csv":
        return _csv(frame)
    if kind == "xlsx":
        return _xlsx(frame)
    raise InputError(f"A table cannot be written as {kind!r}. End the file's name with .csv or .xlsx.")


def _csv(frame: pd.DataFrame) -> bytes:
    frame = frame.rename(columns=_as_text)
    for header, dtype in frame.dtypes.items():
        if dtype.kind not in "fiubmM":
            frame[header] = frame[header].map(_as_text)
    # Excel takes a file for UTF-8 only if it starts with the byte-order mark.
    return frame.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _RISKY.match(cell) else cell


def _xlsx(frame: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    if len(frame) > EXCEL_ROWS:
        raise LimitError(
            f"The table has {len(frame):,} rows, and a sheet holds {EXCEL_ROWS:,}. Write it as CSV."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("runs")
    sheet.freeze_panes = "A2"
    for number, header in enumerate(frame.columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = max(len(str(header)) + 3, 11)
    for row in [frame.columns, *frame.to_numpy(object, na_value=None)]:
        sheet.append([_cell(sheet, value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _cell(sheet: Any, value: Any) -> Any:
    """Left to itself, openpyxl stores "=..." as a formula and drops a float's last digit."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and _is_short(value)):
        return value
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
    cell.data_type = "n" if isinstance(value, float) and math.isfinite(value) else "s"
    return cell


def _is_short(number: float) -> bool:
    """Whether the 16 digits that openpyxl writes are all that it has."""
    return math.isfinite(number) and float(f"{number:.16g}") == number
