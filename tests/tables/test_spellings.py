"""One table, saved in the ways that people and their programs save it."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dod.errors import InputError
from dod.storage.tables import Upload, elapsed, read_table

CLEAN = "run,T (°C),c (µM)\na,50,0.5\nb,70.5,1250.25\nc,90,-3\n"
GERMAN = "run;T (°C);c (µM)\na;50;0,5\nb;70,5;1.250,25\nc;90;-3\n"


def table(text, encoding="utf-8", **options):
    return read_table(Upload("t.csv", text.encode(encoding)), **options)


def column(*cells, header="y", separator=",", **options):
    rows = "".join(f'r{row}{separator}"{cell}"\n' for row, cell in enumerate(cells))
    return table(f"run{separator}{header}\n{rows}", **options)


def assert_is_clean(read):
    assert read.frame.to_dict("list") == {
        "run": list("abc"),
        "T (°C)": [50, 70.5, 90],
        "c (µM)": [0.5, 1250.25, -3],
    }
    assert read.units == {"T (°C)": "°C", "c (µM)": "µM"}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "sep=;\n" + GERMAN,
        GERMAN.replace(";", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("-3", "−3").replace("1250", "1 250"),
        "Screen 4, second try\nOperator:,someone\n\n" + CLEAN,
        "Screen 4,,\n,settings,results\n" + CLEAN,
        CLEAN + "Mean,70.2,416\n\nExported on Monday\n",
        CLEAN.replace("b,", "# the pump stuck\nb,"),
        CLEAN.replace("b,", "run,T (°C),c (µM)\nb,"),
        CLEAN.replace("run,T (°C),c (µM)", "run,T,c\n,°C,[µM]"),
    ],
)
def test_ordinary_variants_give_the_clean_table(text):
    assert_is_clean(table(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(encoding):
    assert_is_clean(table(CLEAN, encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("header", ["µ", "°", "T (°C)", "c (µM)", "µg/m³", "Lösung ±", "µµ°°"])
def test_one_odd_letter_in_a_short_file(header, encoding):
    assert table(f"t,{header}\n1,2\n", encoding).headers == ["t", header]


def test_parquet_and_xlsx_are_known_by_their_content():
    frame = pd.read_csv(io.StringIO(CLEAN))
    book = io.BytesIO()
    frame.to_excel(book, index=False, startrow=2, startcol=1)
    assert_is_clean(read_table(Upload("misnamed.csv", book.getvalue())))
    assert_is_clean(read_table(Upload("data", frame.to_parquet())))


def test_a_stored_number_is_never_taken_for_thousands():
    assert read_table(pd.DataFrame({"y": [1.234, "0,5", None]})).numbers("y")[:2].tolist() == [1.234, 0.5]


def test_a_frame_is_left_as_it_was():
    frame = pd.DataFrame({"y": ["0,5", "2"], 3: [1, 2]})
    assert read_table(frame).frame.to_dict("list") == {"y": [0.5, 2], "3": [1, 2]}
    assert frame.to_dict("list") == {"y": ["0,5", "2"], 3: [1, 2]}


def test_bare_numbers_take_names_from_a_title():
    read = table("  Data of a column (u,v,y).\n\n  1.0e-001  2  3\n  4  5  6\n  7  8  9\n")
    assert read.frame.to_dict("list") == {"u": [0.1, 4, 7], "v": [2, 5, 8], "y": [3, 6, 9]}


@given(
    st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 2)), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_grouped_thousands(values, marks):
    cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    assert column(*cells, separator=";").numbers("y").tolist() == values


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_a_mark_that_reads_either_way_is_refused_until_named(cell, separator):
    with pytest.raises(InputError, match=f"line 3: '{cell}' .* decimal option"):
        column("7", cell, separator=separator).numbers("y")
    other = "." if "," in cell else ","
    assert column("7", cell, separator=separator, decimal=cell[1]).numbers("y")[1] == 1.234
    assert column("7", cell, separator=separator, decimal=other).numbers("y")[1] == 1234


def test_detection_limits_are_neither_zero_nor_dropped_in_silence():
    read = column("n.d.", "<0.05", "0.3", "n/a", ">2")
    np.testing.assert_array_equal(read.numbers("y"), [np.nan, 0.025, 0.3, np.nan, np.nan])
    assert any("line 3" in note and "'<0.05'" in note and "half" in note for note in read.notes)
    assert any("lines 2, 6" in note and "'n.d.'" in note and "gap" in note for note in read.notes)


def test_a_unit_in_every_cell():
    read = column("50 °C", "70.5°C", "")
    assert (read.numbers("y")[:2].tolist(), read.units) == ([50, 70.5], {"y": "°C"})


def test_labels_stay_as_written():
    assert column("1.1", "1.10", "007").labels("y").tolist() == ["1.1", "1.10", "007"]
    assert column("None", "NA", "salt").frame["y"].tolist() == ["None", "NA", "salt"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,y\n0,1\n1,l.5\n2,3\n", "line 3: 'l.5' in column 'y' is not a number"),
        ("t,y\n0,1\n1,1e999\n2,3\n", "line 3: '1e999' in column 'y' is not finite"),
        ("t,y\n0,1\n1,2,5\n2,3\n", "line 3: '5' stands beyond the last header"),
        ('t,y,note\n0,1,\n1,2,"leak\n2,3,\n', "line 3: a quote"),
        ("t,y,y\n0,1,2\n", "several columns for 'y'"),
        ("t,y\n", "no rows"),
        ("", "no rows"),
        ("PK\x03\x04 and no more", "damaged"),
        ("PAR1 and no more", "damaged"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        table(text).numbers("y")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Time (min)", ["0", "90", "1560"]),
        ("time_s", ["0", "5400", "93600"]),
        ("t / h", ["0", "1.5", "26"]),
        ("Time", ["0:00:00", "1:30:00", "26:00:00"]),
        ("Time", ["00:00:00", "01:30:00", "1.02:00:00"]),
        ("Time", ["0 days 00:00:00", "0 days 01:30:00", "1 days 02:00:00"]),
        ("Time (h:mm)", ["0:00", "1:30", "26:00"]),
        ("Time (mm:ss)", ["0:00", "90:00", "1560:00"]),
        ("Time", ["0", "90 min", "26 h"]),
        ("Time", ["2025-01-31 09:00", "2025-01-31 10:30", "2025-02-01 11:00"]),
        ("Time", ["2025-03-29T09:00:00+01:00", "2025-03-29T10:30:00+01:00", "2025-03-30T12:00:00+02:00"]),
        ("Time", ["31/01/2025 09:00", "31/01/2025 10:30", "01/02/2025 11:00"]),
        ("Time", ["1/31/25 9:00 PM", "1/31/25 10:30 PM", "2/1/25 11:00 PM"]),
        ("Time", ["01.02.2025 09:00", "01.02.2025 10:30", "02.02.2025 11:00"]),
        ("time [s since Epoch]", ["1631779754", "1631785154", "1631873354"]),
        ("timestamp", ["45000.25", "45000.3125", "45001.33333333333"]),
    ],
)
def test_times(header, cells):
    np.testing.assert_allclose(elapsed(column(*cells, header=header), header, unit="h").values, [0, 1.5, 26])


def test_a_date_column_carries_clock_times_past_midnight():
    read = table("date,time,y\n2025-01-31,23:00:00,1\n2025-02-01,01:30:00,2\n")
    assert elapsed(read, "time", unit="h").values.tolist() == [0, 2.5]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2025 09:00", "02/02/2025 09:00"], "line 2: .* day or the month first"),
        (["0:00", "1:30"], r"line 2: .* \(h:mm\) or \(mm:ss\)"),
        (["09:00:00", "10:30:00"], "line 2: .* time of day or a duration"),
        (["0:00:00", "later"], "line 3: 'later' .* not a time"),
        (["0", "1", "2..5"], "line 4: '2..5'"),
    ],
)
def test_times_that_read_either_way_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        elapsed(column(*cells, header="time"), "time")
