import shutil
import warnings
from pathlib import Path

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

    def full_disk(path):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("zarr.consolidate_metadata", full_disk)
        assert len(study.add(table([0, 1]))) == study.cube().sizes["run"] == 2
        with pytest.raises(StorageError, match="No space"):
            study.publish_cube()
    assert published(study).sizes["run"] == 1
    assert xr.open_zarr(study.publish_cube()).sizes["run"] == 2


def test_at_each_step_of_publishing_the_cube_is_the_old_one_or_the_new(study, table, monkeypatch):
    """Each step is what a kill would leave behind, and what a reader at that instant finds."""
    study.add(table([0]))
    old, lazy, seen = study.cube(), xr.open_zarr(study.folder / "cube.zarr"), []
    rename = Path.replace

    def watched(file, target):
        rename(file, target)
        if target.parent in (study.folder / "cube.zarr", study.folder / "cube.zarr" / "time"):
            seen.append(published(study))

    monkeypatch.setattr(Path, "replace", watched)
    study.add(table([0, 1]))
    after_chunk, after_metadata, after_index = seen
    assert after_chunk.identical(old) and after_metadata.identical(old) and lazy.identical(old)
    assert after_index.identical(study.cube()) and not after_index.identical(old)


def test_a_lazy_reader_gets_the_values_that_it_opened_or_an_error(study, table):
    study.add(table())
    old, lazy = study.cube(), xr.open_zarr(study.folder / "cube.zarr")
    for correction in (7, 8):  # the shape stays, so it cannot give the change away
        study.tell("4", {"time": [1], "y": [correction]}, replace=True)
        study.publish_cube()
        if correction == 7:
            assert lazy["value"].compute().equals(old["value"])
    for part in (lazy["value"], lazy["value"][0], lazy["state"]):
        with pytest.raises(ValueError, match="checksum"):
            part.compute()


def test_a_cube_of_another_layout_gives_way(study, table, monkeypatch):
    study.add(table([0]))
    shutil.rmtree(study.folder / "cube.zarr")
    cube.write_zarr(xr.Dataset({"stale": ("x", [1])}), study.folder / "cube.zarr")
    assert study.cube().identical(published(study))
    monkeypatch.setattr(cube, "SMALL", 0)
    monkeypatch.setattr(cube, "SPARSEST", 0)
    study.add(table([0, 1]))
    assert study.cube().identical(published(study)) and "assays" not in published(study)
    assert [path.name for path in study.folder.iterdir() if path.is_dir()] == ["cube.zarr"]
