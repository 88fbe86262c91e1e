"""The same two runs, laid out in the ways that people keep them."""

import io
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
import xlwt

from dod.errors import InputError
from dod.spec import load_spec
from dod.storage.tables import Upload, read_conditions, read_curve, read_runs

SPEC = {
    "name": "s",
    "time": {"end": 2, "unit": "h"},
    "factors": {
        "temperature": {"low": 50, "high": 90, "unit": "degC"},
        "solvent": {"levels": ["THF", "MeCN"]},
    },
    "responses": {"product": {"unit": "mol/L"}},
}
HEADER = "run,temperature,solvent,time,product\n"
LONG = (
    HEADER
    + "a,50,THF,0,0\na,50,THF,1,0.5\na,50,THF,2,0.75\nb,70,MeCN,0,0\nb,70,MeCN,1,0.8\nb,70,MeCN,2,0.9\n"
)
CONDITIONS = "run,temperature,solvent\nB,70,MeCN\nA,50,THF\n"
WIDE = "time,a,b\n0,0,0\n1,0.5,0.8\n2,0.75,0.9\n"
A, B = "time,product\n0,0\n1,0.5\n2,0.75\n", "time,product\n0,0\n1,0.8\n2,0.9\n"
STACKED = f"Screen\n\nRun a\ntemperature,50\nsolvent,THF\n{A}\nRun b\ntemperature,solvent\n70,MeCN\n\n{B}"
EXPECTED = [
    ({"temperature": 50, "solvent": "THF"}, {"time": [0, 1, 2], "product": [0, 0.5, 0.75]}),
    ({"temperature": 70, "solvent": "MeCN"}, {"time": [0, 1, 2], "product": [0, 0.8, 0.9]}),
]


def csv(text):
    return Upload("t.csv", text.encode())


def book(**sheets):
    workbook, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, text in sheets.items():
        sheet = workbook.create_sheet(title)
        for line in text.splitlines():
            sheet.append([float(c) if c.replace(".", "").isdigit() else c or None for c in line.split(",")])
    workbook.save(content)
    return Upload("t.xlsx", content.getvalue())


def read(source, changes=None, **options):
    return read_runs(
        csv(source) if isinstance(source, str) else source, load_spec(SPEC | (changes or {})), **options
    )


def without_first_column(text):
    return "".join(line.partition(",")[2] + "\n" for line in text.splitlines())


LAYOUTS = {
    "long": lambda: read(LONG),
    "frame": lambda: read(pd.read_csv(io.StringIO(LONG)).set_index(["run", "time"])),
    "interleaved": lambda: read(
        pd.read_csv(io.StringIO(LONG)).sort_values("time", ascending=False, kind="stable")
    ),
    "other spelling": lambda: read(
        LONG.replace(HEADER, "Batch ID,TEMPERATURE [°C], Solvent,Time_h,Product (M)\n").replace("THF", "thf")
    ),
    "no run column": lambda: read(without_first_column(LONG)),
    "said once": lambda: read(
        LONG.replace("\na,50,THF,1", "\n,,,1")
        .replace("a,50,THF,2", ",,,2")
        .replace("b,70,MeCN,1", ",,,1")
        .replace("b,70,MeCN,2", ",,,2")
    ),
    "second table": lambda: read(
        LONG.replace("temperature,solvent,", "").replace("50,THF,", "").replace("70,MeCN,", ""),
        conditions=csv(CONDITIONS),
    ),
    "column a run": lambda: read(WIDE, conditions=csv(CONDITIONS)),
    "column a run and response": lambda: read(
        WIDE.replace("a,b", "a product,Product_b (M)"), conditions=csv(CONDITIONS)
    ),
    "conditions over columns": lambda: read("temperature,50,70\nsolvent,THF,MeCN\n" + WIDE),
    "conditions under the header": lambda: read(
        WIDE.replace("b\n", "b\ntemperature,50,70\nsolvent,THF,MeCN\n")
    ),
    "row a run": lambda: read(
        "run,temperature,solvent,0,60 min,2 h\na,50,THF,0,0.5,0.75\nb,70,MeCN,0,0.8,0.9\n"
    ),
    "row a run, with names": lambda: read(
        "temperature,solvent,Product 0h (mM),Product at 60 min (mM),Product_2h (mM)\n"
        "50,THF,0,500,750\n70,MeCN,0,800,900\n"
    ),
    "row a value": lambda: read(
        LONG.replace("\n", ",product\n").replace("product,product", "value,response")
    ),
    "sheet of conditions": lambda: read(book(about="Made on Monday", plan=CONDITIONS, a=A, b=B)),
    "sheet a response": lambda: read(book(product=WIDE, plan=CONDITIONS)),
    "first row": lambda: read(
        book(
            a=A.replace("product\n0,0", "product,temperature,solvent\n0,0,50,THF"),
            b=B.replace("product\n0,0", "product,temperature,solvent\n0,0,70,MeCN"),
        )
    ),
    "beside names": lambda: read(
        book(a="Temperature:,50\nSolvent:,THF\n\n" + A, b="Temperature,343.15,K\nSolvent,MeCN\n" + B)
    ),
    "under names": lambda: read(
        book(a="temperature,solvent\n50,THF\n\n" + A, b="solvent,temperature\nMeCN,70\n\n" + B)
    ),
    "stacked blocks": lambda: read(STACKED),
    "in a title": lambda: read(
        book(a="temperature = 50 °C; solvent = THF\n" + A, b="temperature: 70,solvent: MeCN\n" + B)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_runs(layout):
    assert [(run.conditions, run.data) for run in LAYOUTS[layout]().runs] == EXPECTED


def test_units_are_converted_and_said():
    imported = read("run,Temperature (K),solvent,Time (min),PRODUCT (MM)\na,343.15,THF,90,250\n")
    assert imported.runs[0].conditions["temperature"] == 70
    assert imported.runs[0].data == {"time": [1.5], "product": [0.25]}
    assert "Column 'Temperature (K)' is converted from K to degC." in imported.notes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("product\n", "product (g/L)\n", "g/L, which cannot be converted to mol/L"),
        ("product\n", "product (9**9**9**9)\n", "cannot be converted"),
        ("time", "time (m)", "cannot be converted to h"),
        ("product", "prodcut", "no column for product"),
        ("temperature", "heat", "no column for the factor 'temperature'"),
        ("time", "when", "no time column"),
        ("a,50,THF,1", "a,500,THF,1", "line 3: '500' .* differs from 50.0, given earlier for run 'a'"),
        ("b,70", "a,70", "line 5: .* a name of its own"),
        ("a,50,THF,1", "a,50,DMF,1", "line 3: 'DMF' .* levels of 'solvent': THF, MeCN"),
        ("a,50,THF,1", ",50,THF,1", "line 3: column 'run' is empty"),
        ("a,50,THF,1", "A,50,THF,1", "line 3: 'A' .* letter case"),
        ("THF,1", "THF,", "line 3: a measurement has no time"),
        ("THF,1", "THF,-1", "line 3: '-1' .* negative"),
        ("b,70", "b,", "run 'b' has no value for 'temperature'"),
    ],
)
def test_refusals_name_line_value_and_remedy(old, new, message):
    with pytest.raises(InputError, match=message):
        read(LONG.replace(old, new))


def test_two_plates_do_not_merge_their_wells():
    with pytest.raises(InputError, match="same times in .*'one' and in .*'two'"):
        read(book(one=WIDE, two=WIDE), conditions=csv(CONDITIONS))


def test_replicates_with_no_names_stay_apart():
    rows = without_first_column(LONG).splitlines(keepends=True)
    assert [(run.conditions, run.data) for run in read("".join(rows[:4] + rows[1:4])).runs] == EXPECTED[
        :1
    ] * 2


def test_a_sample_added_late_does_not_start_a_run():
    runs = read("temperature,solvent,time,product\n50,THF,0,0\n50,THF,2,0.75\n50,THF,1,0.5\n").runs
    assert [(run.conditions, run.data) for run in runs] == EXPECTED[:1]


def test_repeated_assays_are_all_kept():
    assert read(LONG + "a,50,THF,1,0.6\n").runs[0].data == {
        "time": [0, 1, 1, 2],
        "product": [0, 0.5, 0.6, 0.75],
    }


@pytest.mark.parametrize(
    ("readings", "setting", "word"), [((69, 70, 72.5), 70.5, "mean"), ((90, 70, 55), 90, "earliest")]
)
def test_a_factor_that_drifts(readings, setting, word):
    imported = read(HEADER + "".join(f"a,{value},THF,{time},1\n" for time, value in enumerate(readings)))
    assert imported.runs[0].conditions["temperature"] == setting
    assert any("'temperature'" in note and word in note for note in imported.notes)


def test_a_starting_amount_is_both_factor_and_response():
    imported = read_runs(csv("run,time,A\n1,0,2\n1,1,1\n2,0,3\n2,1,2\n"), factors="A", responses="A")
    assert [run.conditions for run in imported.runs] == [{"initial A": 2}, {"initial A": 3}]


@pytest.mark.parametrize(
    "header", ["achieved temperature", "Temperature actual (°C)", "temperature (achieved)"]
)
def test_results_of_known_runs_need_no_conditions(header):
    text = f"run,time,product,{header},state\nr1,1,0.5,70.3,\nr2,1,,,Failed\nr3,1,,,\n"
    imported = read(text, known={"r1", "r2", "r3"})
    assert [(run.label, run.conditions, run.achieved, run.state) for run in imported.runs] == [
        ("r1", {}, {"temperature": 70.3}, None),
        ("r2", {}, {}, "failed"),
    ]
    assert "Left out because nothing was measured: runs r3." in imported.notes


@pytest.mark.parametrize(
    "text",
    [
        'run,feed,time,product\na,"[0, 2, 1]",1,0.5\n',
        "run,feed_1,feed 2,Feed3,time,product\na,0,2,1,1,0.5\n",
        "run,feed,time,product\na,0,0,0\na,1,0.5,\na,1.5,1.5,\na,1,2,1\n",
    ],
)
def test_profiles(text):
    feed = {"factors": {"feed": {"low": 0, "high": 2, "profile": "linear", "knots": 3}}}
    assert read(text, feed).runs[0].conditions == {"feed": [0, 2, 1]}


def test_names_that_differ_only_in_case_keep_their_own_columns():
    imported = read(LONG.replace("product", "a"), {"responses": ["A", "a"]})
    assert list(imported.runs[0].data) == ["time", "a"]


def test_one_curve_and_a_list_of_conditions():
    spec = load_spec(SPEC)
    assert read_curve(csv("Time (min),Product\n120,0.75\n0,0\n60,0.5\n"), spec) == EXPECTED[0][1]
    assert read_conditions(csv(CONDITIONS), spec) == [EXPECTED[1][0], EXPECTED[0][0]]
    with pytest.raises(InputError, match="did you mean 'product'"):
        read_curve(csv("time,prodcut\n0,1\n"), spec)
    with pytest.raises(InputError, match="line 3: .*'temperature'"):
        read_conditions(csv(CONDITIONS.replace("50", "")), spec)


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("a,50,THF,1,0.5", "a,50,THF,0.5", "Cells are missing from line 3"),
        ("b,70", "b,343", "'temperature' is 343, far outside 50 to 90"),
        ("THF,2", "THF,120", "'time' is 120"),
        ("0.75", "n.d.", "line 4: a cell such as 'n.d.'"),
    ],
)
def test_doubts_reach_a_caller_who_reads_no_notes(caplog, old, new, note):
    caplog.set_level("WARNING")  # what Python shows by default
    read(LONG).logged()
    assert not caplog.records
    read(LONG.replace(old, new)).logged()
    assert note in caplog.text


def test_clock_times_need_a_study_with_a_unit():
    with pytest.raises(InputError, match="time a unit"):
        read(HEADER + "a,50,THF,0:30:00,1\n", {"time": {"end": 2}})


def test_cells_that_hold_something_other_than_they_show(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["temperature", "solvent", "time", "product (%)"], [50, "THF", 1, 0.12]):
        workbook.active.append(row)
    workbook.active["D2"].number_format = "0%"
    workbook.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", {"responses": {"product": {"unit": "%"}}}).runs[0].data["product"] == [
        12
    ]
    workbook.active.append([50, "THF", 2, 24])
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="line 3: '24' .* among percentages"):
        read(tmp_path / "t.xlsx", {"responses": {"product": {"unit": "%"}}})
    workbook.active["D2"] = "=C2/2"
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="D2 has never been calculated"):
        read(tmp_path / "t.xlsx")


def test_blocks_are_named_by_their_headings_and_a_slip_does_not_start_one():
    assert [run.label for run in read(STACKED).runs] == ["a", "b"]
    assert [run.label for run in read(STACKED.replace("Run b", "Run a")).runs] == ["t 1", "t 2"]
    with pytest.raises(InputError, match="line 8: 'l' "):
        read(STACKED.replace("1,0.5", "l,0.5"))


def with_percentages_in_xls(rows):
    workbook, content = xlwt.Workbook(), io.BytesIO()
    sheet = workbook.add_sheet("a")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, xlwt.easyxf(num_format_str="0%" if type(cell) is float else "0"))
    workbook.save(content)
    return content.getvalue()


def with_percentages_in_ods(rows):
    kinds = {float: "percentage", int: "float"}
    written = "".join(
        "<table:table-row>"
        + "".join(
            f'<table:table-cell office:value-type="{kinds[type(cell)]}" office:value="{cell}"/>'
            if type(cell) in kinds
            else f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>'
            for cell in cells
        )
        + "</table:table-row>"
        for cells in rows
    )
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    with ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="a">{written}</table:table>'
        archive.writestr("content.xml", f"<office:body {' '.join(spaces)}>{sheet}</office:body>")
    return content.getvalue()


@pytest.mark.parametrize("write", [with_percentages_in_xls, with_percentages_in_ods])
def test_a_percentage_counts_for_its_column_only_under_the_header(write):
    rows = [["purity", 0.99], ["solvent", "temperature", "time", "product (%)"], ["THF", 50, 1, 0.12]]
    [run] = read(Upload("t", write(rows)), {"responses": {"product": {"unit": "%"}}}).runs
    assert (run.conditions["temperature"], run.data["product"]) == (50, [12])


def test_a_second_spelling_neither_splits_a_run_nor_hides_a_reading():
    assert [
        (r.conditions, r.data) for r in read(without_first_column(LONG).replace("THF,0", "thf,0")).runs
    ] == EXPECTED
    by_value = LONG.replace("\n", ",product\n").replace("product,product", "value,response")
    assert [(r.conditions, r.data) for r in read(by_value.replace("5,product", "5,Product")).runs] == EXPECTED


def test_starting_amounts_that_differ_are_pointed_out():
    text = "run,T,time,A,B\n1,50,0,2,0\n1,50,1,1,1\n2,60,0,4,0.1\n2,60,1,2,2\n"
    assert [note[:30] for note in read_runs(csv(text)).notes if "starts" in note] == [
        "'A' starts anywhere from 2 to "
    ]
    assert not any("starts" in note for note in read_runs(csv(text), factors="T,A", responses="A,B").notes)


def test_a_row_a_run_with_two_responses_and_units_in_its_cells():
    imported = read_runs(
        csv(
            "Entry,T,Yield (1 h),Yield (2 h),Yield (4 h),ee_1h,ee_2h,ee_4h\n"
            "1,50,10%,20%,30%,99,98,97\n2,60,20%,40%,60%,95,,90\n"
        )
    )
    assert (imported.factors, imported.units) == (["T"], {"time": "h", "Yield": "%"})
    assert imported.runs[1].data == {"time": [1, 2, 4], "Yield": [20, 40, 60], "ee": [95, None, 90]}


def test_percentages_far_down_a_run_sheet():
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["temperature", "solvent", "time", "product"], *([50, "THF", n / 100] for n in range(150))):
        workbook.active.append(row)
    workbook.active.cell(151, 4, 0.5).number_format = "0%"
    workbook.save(content)
    [run] = read(Upload("t", content.getvalue()), {"responses": {"product": {"unit": "%"}}}).runs
    assert run.data["product"] == [50]


def test_pages_of_one_run_are_not_blocks():
    page = "time,product,temperature,solvent\n{},0.5,50,THF\n"
    [run] = read(f"{page.format(0)}\n# page 2\n{page.format(1)}").runs
    assert run.data["time"] == [0, 1]
