import io
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlwt

from dod.errors import LimitError
from dod.storage.tables import Upload, read_runs, read_table
from dod.storage.tables.limits import LIMITS


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"1\n" * 5_000_001, "rows"),
        (b"1," * 20_000 + b"1\n", "columns"),
        (b"1,2\n" * 10_000 + b"," * 10_000, "cells"),
        (b"1,2\n" * 400 + b"," * 20_000, "columns"),
    ],
    ids=["rows", "columns", "cells", "a late line"],
)
def test_text_past_a_limit(content, what):
    with pytest.raises(LimitError, match=what):
        read_table(Upload("t.csv", content))


def test_one_cell_in_a_far_corner():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(content)
    with pytest.raises(LimitError, match="cells"):
        read_table(Upload("t.xlsx", content.getvalue()))


def test_sizes_packed_and_unpacked(monkeypatch, tmp_path):
    monkeypatch.setitem(LIMITS, "bytes", 5000)
    with ZipFile(tmp_path / "t.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " ")
        archive.getinfo("xl/workbook.xml").file_size = 500_000_001
    with pytest.raises(LimitError, match="500,000,001 bytes when unpacked"):
        read_table(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_bytes(b"1" * 5001)
    with pytest.raises(LimitError, match="5,001 bytes"):
        read_table(tmp_path / "t.csv")


def repeated_in_xls(text, rows):
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("runs")
    for row, cell in enumerate(["note"] + [text] * rows):
        sheet.write(row, 0, cell)
    book.save(content)
    return content.getvalue()


def repeated_in_a_workbook(text, rows):
    book, content, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.save(content)
    cells = "".join(
        f'<row r="{i}"><c r="A{i}" t="s"><v>{min(i - 1, 1)}</v></c></row>' for i in range(1, rows + 2)
    )
    strings = "".join(f"<si><t>{each}</t></si>" for each in ("note", text, "unused" * 2000))
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst>{strings}</sst>",
    }
    with ZipFile(content) as old, ZipFile(changed, "w", ZIP_DEFLATED) as new:
        for member, xml in ({name: old.read(name) for name in old.namelist()} | parts).items():
            new.writestr(member, xml)
    return changed.getvalue()


def repeated_in_parquet(text, rows):
    column, content = pa.DictionaryArray.from_arrays([0] * rows, [text]), io.BytesIO()
    pyarrow.parquet.write_table(pa.table({"note": column}), content)
    return content.getvalue()


@pytest.mark.parametrize(
    "write",
    [
        repeated_in_a_workbook,
        repeated_in_xls,
        repeated_in_parquet,
    ],
    ids=["shared strings", "xls", "category"],
)
def test_a_text_that_is_stored_once_counts_for_every_cell(monkeypatch, write):
    monkeypatch.setitem(LIMITS, "bytes when unpacked", 500_000)
    assert read_table(Upload("t", write("short", 1000))).frame["note"].tolist() == ["short"] * 1000
    with pytest.raises(LimitError, match="when unpacked"):
        read_table(Upload("t", write("x" * 1000, 1000)))


@pytest.mark.parametrize(("limit", "value"), [("bytes of memory", 100_000_000), ("seconds", 0)])
def test_unpacking_is_stopped_at_its_limits(monkeypatch, limit, value):
    monkeypatch.setitem(LIMITS, limit, value)
    with pytest.raises(LimitError, match=f"too large when unpacked.* {value:,} {limit}"):
        read_table(Upload("t", repeated_in_xls("x" * 30_000, 20_000)))
    assert not [child for child in psutil.Process().children() if "unpacking" in str(child.cmdline())]


def test_too_many_runs():
    with pytest.raises(LimitError, match="runs"):
        read_runs(pd.DataFrame({"run": range(100_001), "time": 0, "y": 1}))
