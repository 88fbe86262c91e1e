import json

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import dod
from dod.errors import InputError
from dod_api.cli import app
from dod_cluster.folder import DataFolder
from dod_cluster.kinds import Workspace, find_kind

SCHEME = """
[mechanism]
initial = { A = "start" }
reactions = [{ equation = "A -> B", k = 0.3 }]
"""
SPEC = {
    "name": "decay",
    "time": {"end": 4, "samples": 5},
    "factors": {"start": {"low": 1, "high": 2, "unit": "mol/L"}},
    "responses": ["A"],
    "mechanism": {"initial": {"A": "start"}, "reactions": [{"equation": "A -> B"}]},
}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scheme.toml").write_text(SCHEME, encoding="utf-8")
    (tmp_path / "runs.csv").write_text("start (mmol/L);k1\n1500;0,1\n2000;0,2\n", encoding="utf-8")
    folder = DataFolder(tmp_path / "data")
    with dod.Study.create(SPEC, folder.study("decay")) as study:
        for run in study.ask(2):
            times = np.arange(9) / 2
            study.tell(
                run.id, {"time": times, "A": run.conditions["start"] * np.exp(-0.3 * times)}, done=True
            )
    return folder


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_simulate_shows_a_table_or_json(data):
    words = "simulate", "scheme.toml", "--set", "start=2", "--grid", "k1=0.1,0.2", "--times", "0:10:3"
    assert "0.7358" in command(*words)
    answer = json.loads(command(*words, "--json"))
    assert answer["times"] == [0, 5, 10] and answer["runs"][1]["conditions"] == {"k1": 0.2, "start": 2}
    assert answer["runs"][1]["values"][1] == pytest.approx([2 / np.e, 2 - 2 / np.e])


def test_simulate_writes_a_cube_with_a_studys_fitted_constants(data):
    assert "30 runs (30 ok)" in command("simulate", data.study("decay"), "--runs", 30, "--out", "cube.zarr")
    cube = xr.open_zarr("cube.zarr")
    expected = cube.condition.sel(factor="start") * np.exp(-0.3 * cube.time)
    np.testing.assert_allclose(cube.concentration.sel(species="A"), expected, rtol=1e-3)


@pytest.mark.parametrize(
    "words", [["--vary", "k1=1"], ["--set", "k1"], ["--times", "0:1"], ["--set", "start=x"]]
)
def test_simulate_refuses_options_that_it_cannot_read(data, words):
    with pytest.raises(InputError, match="Write|one number"):
        command("simulate", "scheme.toml", "--times", "1", *words)


def test_the_command_and_the_job_calibrate_alike(data, tmp_path):
    kind = find_kind("calibrate")
    found = kind.run(kind.request(study="decay"), Workspace(tmp_path, {}, data))
    assert found.values == pytest.approx({"k1": 0.3}, rel=1e-3)
    assert json.loads(command("calibrate", data.study("decay"), "--json")) == found.model_dump()
    assert "A -> B" in command("calibrate", data.study("decay"))


def test_the_sweep_job_reads_a_table_in_the_studys_units(data, tmp_path):
    kind, workspace = find_kind("sweep"), Workspace(tmp_path, {"conditions": tmp_path / "runs.csv"}, data)
    done = kind.run(kind.request(study="decay", times=[10]), workspace)
    found = xr.open_zarr(tmp_path / done.path).concentration[:, 0, 0]
    np.testing.assert_allclose(found, [1.5 * np.exp(-1), 2 * np.exp(-2)], rtol=1e-5)
    with pytest.raises(InputError, match="exactly one"):
        kind.run(kind.request(times=[10]), workspace)
