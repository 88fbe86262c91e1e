import warnings

import numpy as np
import pytest
import xarray as xr

from dod import StorageError, Study
from dod.storage import cube


def published(study):
    with warnings.catch_warnings(action="error"):
        return xr.open_zarr(study.folder / "cube.zarr").load()


def test_plain_xarray_reads_names_units_conditions_and_states(spec, tmp_path):
    factors = {
        "温度": {"low": 0, "high": 90, "unit": "degC"},
        "solvent": {"levels": ["THF", "a/b"]},
        "feed": {"low": 0, "high": 2, "profile": "linear", "knots": 2},
    }
    study = Study.create(
        spec | {"factors": factors, "responses": {"A mol/L": {"unit": "M"}, "z": {}}}, tmp_path
    )
    assert study.cube().identical(published(study))
    a, b = study.ask(2, pinned={"solvent": "a/b", "feed": [0.5, 2]})
    study.tell(a.id, {"time": [0, 1, 1], "A mol/L": [0, 2, 4]}, achieved={"温度": 91}, done=True)
    study.tell(b.id, {"time": [0.5], "z": [7]})
    assert study.cube().identical(stored := published(study))
    first = stored.sel(run=a.id, response="A mol/L")
    np.testing.assert_equal(first["value"].values, [0, np.nan, 3])
    np.testing.assert_equal(first["condition"].values, [91, np.nan, 0.5, 2])
    assert first["assays"].values.tolist() == [1, 0, 2]
    assert first["requested"].sel(factor="温度") == a.conditions["温度"]
    assert (first["level"].sel(factor="solvent"), first["unit"], stored["time"].attrs["unit"]) == (
        "a/b",
        "M",
        "h",
    )
    assert stored["factor"].values.tolist() == ["温度", "solvent", "feed[1]", "feed[2]"]
    assert stored["state"].values.tolist() == ["done", "running"]


def test_it_follows_a_table_an_exclusion_and_the_end_of_a_block(study, table):
    study.add(table())
    assert published(study)["value"].sel(run="4", time=1, response="y") == 2
    study.exclude("4")
    assert published(study)["state"].sel(run="4") == "excluded"
    with study:
        study.tell("1", {"time": [2], "z": [5]})
    assert published(study)["value"].sel(run="1", time=2, response="z") == 5


def test_runs_with_their_own_times_take_no_more_room_than_their_readings(study, monkeypatch):
    monkeypatch.setattr(cube, "SMALL", 100)
    for i, run in enumerate(study.ask(10)):
        study.tell(run.id, {"time": np.arange(20 - i) + i / 10, "y": np.arange(20 - i) + i / 10})
    study.publish_cube()
    stored = published(study)
    assert stored["value"].sizes == {"reading": 155}
    last = stored.isel(reading=stored["run_index"] == 9)
    assert last["value"].values.tolist() == last["time"].values.tolist() == study.run(run.id).data["y"]


def test_a_failed_write_leaves_the_old_cube_and_the_new_runs(study, table, monkeypatch):
    study.add(table([0]))

    def full_disk(dataset, path, **options):
        path.mkdir()
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(cube, "write_zarr", full_disk)
        assert len(study.add(table([0, 1]))) == study.cube().sizes["run"] == 2
        with pytest.raises(StorageError, match="No space"):
            study.publish_cube()
    assert published(study).sizes["run"] == 1
    assert xr.open_zarr(study.publish_cube()).sizes["run"] == 2


def test_a_kill_between_the_renames_is_mended(study, table):
    study.add(table())
    (study.folder / "cube.zarr").rename(study.folder / ".cube.zarr.retired")
    (study.folder / ".cube.zarr.draft").mkdir()
    assert study.cube().identical(published(study))
    assert [path.name for path in study.folder.iterdir() if path.is_dir()] == ["cube.zarr"]


def test_a_lazy_reader_of_a_replaced_cube_gets_an_error_and_not_gaps(study, table):
    study.add(table([0]))
    lazy = xr.open_zarr(study.folder / "cube.zarr")
    study.add(table([0, 1]))
    with pytest.raises(ValueError, match="reshape|larger than"):  # the wording depends on the version of zarr
        lazy["value"].load()
