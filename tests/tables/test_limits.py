import io
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pandas as pd
import pytest

from dod.errors import LimitError
from dod.storage.tables import Upload, read_runs, read_table
from dod.storage.tables.limits import LIMITS


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (b"1\n" * 5_000_001, "rows"),
        (b"1," * 20_000 + b"1\n", "columns"),
        (b"1,2\n" * 10_000 + b"," * 10_000, "cells"),
    ],
    ids=["rows", "columns", "cells"],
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
    monkeypatch.setitem(LIMITS, "bytes when unpacked", 50_000)
    with ZipFile(tmp_path / "t.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 50_001)
    with pytest.raises(LimitError, match="when unpacked"):
        read_table(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_bytes(b"1" * 5001)
    with pytest.raises(LimitError, match="5,001 bytes"):
        read_table(tmp_path / "t.csv")


def test_too_many_runs():
    with pytest.raises(LimitError, match="runs"):
        read_runs(pd.DataFrame({"run": range(100_001), "time": 0, "y": 1}))
