import inspect
import socket
import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dod
from dod_api import Client
from dod_api.client import RemoteStudy, ServerError

ONLY_IN_A_FOLDER = {"create", "open", "publish_cube"}


def test_it_has_the_studys_methods_with_the_same_parameters():
    for name, method in inspect.getmembers(dod.Study, inspect.isfunction):
        if not name.startswith("_") and name not in ONLY_IN_A_FOLDER:
            ours, theirs = (inspect.signature(m).parameters for m in (getattr(RemoteStudy, name), method))
            assert list(ours) == list(theirs), name


def test_a_study_over_http_answers_as_one_in_a_folder(client, spec, carry_out, tmp_path):
    remote, local = client.create(spec), dod.Study.create(spec, tmp_path)
    past = pd.DataFrame(
        {"run": "day 1/a", "rate": 0.4, "温度": 25, "time": [0, 2, 4], "A mol/L": [0, 0.3, None]}
    )
    wider = {**spec, "factors": {**spec["factors"], "rate": {"low": 0.1, "high": 1}}}
    curve = pd.DataFrame({"time": [1.0, 2.0], "A mol/L": [0.2, np.nan]})
    nullable = pd.Series([None, 0.3], dtype="Float64")
    steps = [
        lambda study: carry_out(study, 8),
        lambda study: study.add(past),
        lambda study: study.exclude("day 1/a"),
        lambda study: study.include("day 1/a"),
        lambda study: study.run("day 1/a"),
        lambda study: study.update(wider).model_dump(),
        lambda study: study.ask(reactors=["R1", "R2"], pinned={"温度": np.float64(30)}),
        lambda study: study.tell(study.runs()[-1].id, curve, achieved={"rate": 0.33}, block="plate 1"),
        lambda study: study.tell(study.runs()[-1].id, {"time": range(3, 5), "A mol/L": nullable}, block=7),
        lambda study: study.cancel(study.runs()[-2].id),
        lambda study: study.ask(reactors=range(2)),
        lambda study: study.forecasts(),
        lambda study: study.contents().findings,
        lambda study: dod.Study.open(study.backup(tmp_path / type(study).__name__)).runs(),
        lambda study: (study.runs(), study.silent(0), study.status(), study.revision),
    ]
    for step in steps:
        assert step(remote) == step(local)
    points = pd.DataFrame({"rate": [0.3, 0.9], "温度": [22, 38]})
    xr.testing.assert_identical(*(s.predict(points, np.arange(3), 0.8, noise=True) for s in (remote, local)))
    for given in (points.iloc[0].to_dict(), points.assign(note="x"), []):
        xr.testing.assert_identical(remote.predict(given, 2), local.predict(given, 2))
    xr.testing.assert_identical(remote.model().predict(points), local.predict(points))
    xr.testing.assert_identical(remote.cube(), local.cube())
    assert spec["name"] in client.studies()


def test_a_calibration_runs_as_a_job(client, spec):
    scheme = {"initial": {"R": "温度 / 40"}, "reactions": [{"equation": "R -> P"}]}
    study = client.create(spec | {"responses": {"P": {}}, "mechanism": scheme})
    for run in study.ask(3):
        times = np.array(run.sample_times)
        study.tell(
            run.id, {"time": times, "P": run.conditions["温度"] / 40 * (1 - np.exp(-0.7 * times))}, done=True
        )
    (constant,) = study.calibrate(starts=2).constants.values()
    assert constant.value == pytest.approx(0.7, rel=1e-3)


def test_it_raises_the_librarys_errors(client, spec):
    study = client.create(spec)
    with pytest.raises(dod.NotFoundError):
        client.study("absent").status()
    with pytest.raises(dod.ConflictError):
        client.create(spec)
    with pytest.raises(dod.ConflictError, match="no measurements"):
        study.calibrate()
    with pytest.raises(dod.InputError, match="'A mol/L' at position 1"):
        study.tell(study.ask()[0].id, {"time": [0, 1], "A mol/L": np.array([1, np.inf])})


class LosesReplies(httpx.HTTPTransport):
    """Every request arrives, but only each third reply comes back."""

    sent = 0

    def handle_request(self, request):
        reply = super().handle_request(request)
        reply.read()
        self.sent += 1
        if self.sent % 3 == 1:
            raise httpx.ReadError("lost")
        return reply if self.sent % 3 == 0 else httpx.Response(502)


def test_lost_replies_double_nothing(url, spec):
    study = Client(url, transport=LosesReplies()).create(spec)
    (run,) = study.ask()
    assert study.tell(run.id, {"time": [1], "A mol/L": [2]}).added == 1
    assert [run.data for run in study.runs()] == [{"time": [1], "A mol/L": [2]}]


class CutsDownloads(httpx.HTTPTransport):
    def handle_request(self, request):
        def half():
            yield b"run,"
            raise httpx.ReadError("cut")

        return httpx.Response(200, content=half())


def test_a_download_that_is_cut_leaves_the_earlier_file(tmp_path):
    (file := tmp_path / "runs.csv").write_bytes(b"earlier")
    with pytest.raises(ServerError, match="No answer"):
        Client("127.0.0.1", patience=0, transport=CutsDownloads()).study("any").export(file)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("url", ["", "http://", "ftp://localhost", "localhost:99999", "local host"])
def test_a_misspelt_address_is_refused_before_any_call(url):
    with pytest.raises(dod.InputError, match="not a server's address"):
        Client(url)


def test_it_gives_up_on_a_server_that_is_not_there():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ServerError, match="No answer"):
            Client(f"127.0.0.1:{unheard.getsockname()[1]}", patience=0.1).studies()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from dod_api import Client", "dask distributed zarr sklearn pandas xarray scipy fastapi"),
        ("import dod_api.cli", "numpy pydantic httpx fastapi rich"),
    ],
)
def test_imports_stay_light(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not set(loaded.split()) & set(unwanted.split())
