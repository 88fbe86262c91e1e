import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client

from dod import parallel
from dod.errors import ConflictError, InputError, LimitError, StorageError
from dod.kinetics import Network, sweep
from dod.kinetics.sweeps import cube

DECAY = Network({"initial": {"A mol/L": 1.0}, "reactions": [{"equation": "A mol/L -> 温度", "k": 0.3}]})
SETTINGS = {"times": [0, 1, 2], "runs": 50, "vary": {"k1": {"low": 0.01, "high": 1, "scale": "log"}}}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(cube, "CHUNK_RUNS", 16)


def assert_decays(path, runs):
    found = xr.open_zarr(path).load()
    assert found.sizes["run"] == runs and (found.status == 1).all()
    expected = np.exp(-found.condition.sel(factor="k1") * found.time)
    np.testing.assert_allclose(found.concentration.sel(species="A mol/L"), expected, rtol=1e-5)
    return found


def test_a_sweep_spreads_its_runs_over_the_ranges(tmp_path, monkeypatch):
    monkeypatch.setattr(cube, "ENOUGH_TASKS", 2)  # so that a task has three chunks
    done = sweep(DECAY, tmp_path / "cube.zarr", **SETTINGS)
    assert (done.runs, done.status) == (50, {"ok": 50})
    constants = assert_decays(done.path, 50).condition.values
    assert len(np.unique(constants)) == 50 and np.mean(constants < 0.1) == pytest.approx(0.5, abs=0.1)


def test_a_grid_and_a_table_give_their_runs_in_order(tmp_path):
    grid = {"k1": [0.1, 0.2, 0.3], "温度": list(range(7))}
    found = assert_decays(sweep(DECAY, tmp_path / "a", times=[1], grid=grid, fixed={"A mol/L": 1}).path, 21)
    assert found.condition.values.tolist() == [[k, start, 1] for k in grid["k1"] for start in range(7)]
    table = pd.DataFrame({"k1": np.linspace(0, 1, 40)})
    found = assert_decays(sweep(DECAY, tmp_path / "b", table, times=[1]).path, 40)
    np.testing.assert_array_equal(found.condition, table)


def test_a_studys_sweep_keeps_its_constraints_levels_and_profiles(tmp_path):
    factors = {
        "a": {"low": 0, "high": 1},
        "solvent": {"levels": ["THF", "MeCN"]},
        "u": {"low": 0, "high": 1, "profile": "steps", "knots": 2},
    }
    mechanism = {"reactions": [{"equation": "-> P", "rate": "a * u * (1 + (solvent == MeCN))"}]}
    spec = {"name": "s", "time": {"end": 2, "samples": 3}, "constraints": ["a <= 0.4"], "factors": factors}
    network = Network.from_spec(spec | {"responses": ["P"], "mechanism": mechanism})
    found = xr.open_zarr(sweep(network, tmp_path / "cube", runs=20).path).load()
    assert found.factor.values.tolist() == ["a", "solvent", "u[1]", "u[2]"]
    assert json.loads(found.levels) == {"solvent": ["THF", "MeCN"]}
    a, solvent, first, second = found.condition.values.T
    assert a.max() <= 0.4
    np.testing.assert_allclose(found.concentration[:, -1, 0], a * (first + second) * (1 + solvent))


def test_failed_runs_are_counted(tmp_path):
    network = Network({"initial": {"A": 1}, "reactions": [{"equation": "2 A -> 3 A", "k": 1}]})
    done = sweep(network, tmp_path / "cube", times=[1], grid={"k1": [2] * 16 + [0.1]})
    assert done.status == {"ok": 1, "blew up": 16}
    assert np.isnan(xr.open_zarr(done.path).concentration.values.ravel()).tolist() == [True] * 16 + [False]


def interrupted(out):
    def stop(name, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), parallel.using(progress=stop):
        sweep(DECAY, out, **SETTINGS)
    return out.with_name(f"{out.name}.unfinished")


def test_an_unfinished_cube_does_not_open_and_resumes_to_the_same_result(tmp_path):
    draft = interrupted(tmp_path / "cube")
    assert not (tmp_path / "cube").exists()
    with pytest.raises(FileNotFoundError):
        xr.open_zarr(draft)
    (draft / "status" / "1").write_bytes(b"")  # as a power cut may leave it
    totals = set()
    with parallel.using(progress=lambda name, done, total: totals.add(total)):
        resumed = sweep(DECAY, tmp_path / "cube", **SETTINGS)
    assert totals == {3} and not draft.exists()
    assert sweep(DECAY, tmp_path / "cube", **SETTINGS) == resumed
    xr.testing.assert_identical(
        xr.open_zarr(resumed.path), xr.open_zarr(sweep(DECAY, tmp_path / "whole", **SETTINGS).path)
    )


def test_workers_write_the_same_cube(tmp_path):
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with Client(
        n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", set_as_default=False, **local
    ) as client:
        with parallel.using(client):
            shared = sweep(DECAY, tmp_path / "shared", **SETTINGS)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) == 4
    xr.testing.assert_identical(
        xr.open_zarr(shared.path), xr.open_zarr(sweep(DECAY, tmp_path / "own", **SETTINGS).path)
    )


def test_nothing_else_is_overwritten_or_mixed_in(tmp_path):
    (tmp_path / "notes").mkdir()
    interrupted(tmp_path / "cube")
    for out in ("notes", "cube"):
        with pytest.raises(ConflictError, match="not from this sweep"):
            sweep(DECAY, tmp_path / out, **SETTINGS, seed=1)


def test_a_cube_of_format_1_opens_and_a_newer_draft_is_left_alone(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "sweep-format-1.zarr"
    assert assert_decays(stored, 4).attrs["format"] == 1
    draft = shutil.copytree(stored, tmp_path / "cube.unfinished")
    (draft / "status" / ".zattrs").write_text('{"format": 2}', encoding="utf-8")
    with pytest.raises(StorageError, match="newer"):
        sweep(DECAY, tmp_path / "cube", **SETTINGS)
    assert_decays(draft, 4)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"runs": None}, InputError, "how many runs"),
        ({"vary": {}}, InputError, "Nothing varies"),
        ({"times": None}, InputError, "Give the times"),
        ({"grid": {"k1": [1]}}, InputError, "only one"),
        ({"fixed": {"k1": 1}}, InputError, "two ways"),
        ({"fixed": {"k2": 1}}, InputError, "unknown name 'k2'"),
        ({"outputs": ["Z"]}, InputError, "unknown output 'Z'"),
        ({"runs": 10**10}, LimitError, "runs"),
        ({"runs": 10**9, "times": list(range(10_000))}, LimitError, "GB free"),
    ],
)
def test_a_faulty_sweep_is_refused_before_anything_is_written(tmp_path, change, error, message):
    with pytest.raises(error, match=message):
        sweep(DECAY, tmp_path / "cube", **SETTINGS | change)
    assert not list(tmp_path.glob("cube*"))
