import csv
import io

import openpyxl
import pandas as pd
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st

import dod
from dod.storage.tables import Upload, read_table, table_bytes

SPEC = {
    "name": "odd",
    "time": {"end": 2, "unit": "h", "samples": [1, 2]},
    "factors": {
        "温度": {"low": 50, "high": 90, "unit": "degC"},
        "=state": {"levels": ["=1+1", "'=x", "-", "007", "NA", "a;b,c"]},
        "block": {"levels": [True, False]},
        "feed": {"low": 0, "high": 2, "unit": "mL/(L h)", "profile": "linear", "knots": 2},
    },
    "responses": {"A mol/L": {"unit": "mol/L"}, "yield (crude)": {"unit": "%"}, "@b": {}},
}


def recorded(study):
    fields = {"state", "conditions", "achieved", "block", "reactor", "data"}
    return [run.model_dump(include=fields) for run in study.runs() if run.state != "pending"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = dod.Study.create(SPEC, tmp_path_factory.mktemp("exported") / "study")
    runs = study.ask(reactors=[f"+R{number}" for number in range(8)])
    for run in runs[:6]:
        data = {
            "time": [0, 1 / 3, 1 / 3],
            "A mol/L": [-1e-9, 0.1 + 0.2, 1.234],
            "yield (crude)": [None, 5, None],
        }
        study.tell(run.id, data, done=run is not runs[2], block="=day 1")
    study.tell(runs[0].id, achieved={"温度": 70.25, "feed": [0.5, 1.5]})
    study.exclude(runs[1].id)
    study.tell(runs[6].id, state="infeasible")
    return study


@pytest.mark.parametrize("name", ["runs.csv", "runs.xlsx", "runs.zarr.zip"])
def test_an_export_reads_back_the_same(study, tmp_path, name):
    study.export(tmp_path / name)
    copy = dod.Study.create(SPEC, tmp_path / "copy")
    copy.add(tmp_path / name)
    assert recorded(copy) == recorded(study)
    before = study.runs()
    study.add(tmp_path / name)
    assert study.runs() == before


def test_plain_xarray_opens_the_zipped_cube(study, tmp_path):
    with zarr.storage.ZipStore(study.export(tmp_path / "cube.zip"), mode="r") as store:
        xr.testing.assert_identical(xr.open_zarr(store).load(), study.cube())


def test_no_cell_is_a_formula(study, tmp_path):
    sheet = openpyxl.load_workbook(study.export(tmp_path / "runs.xlsx")).active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n", "b"}
    text = study.export(tmp_path / "runs.csv").read_text(encoding="utf-8-sig")
    cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
    assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-1e-09"}


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@given(
    labels=st.lists(
        st.text("=+-@'\",;|# aé温1.", min_size=1, max_size=6).map(str.strip).filter(bool),
        min_size=1,
        max_size=4,
    )
)
def test_any_text_comes_back(kind, labels):
    frame = pd.DataFrame({"run": labels, "time": range(len(labels)), "y": 0.5})
    assert read_table(Upload("t", table_bytes(frame, kind))).labels("run").tolist() == labels
