import json
import logging
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import xarray as xr

import dod
from dod_api.server import bodies
from tests.waiting import until

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def path(http, spec):
    assert http.post("/v1/studies", json=spec).status_code == 201
    return f"/v1/studies/{spec['name']}"


@pytest.fixture
def run(http, path):
    return f"{path}/runs/{http.post(f'{path}/proposals').json()['runs'][0]['id']}"


def refused(reply, status, words):
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert reply.json()["status"] == status
    assert words in reply.json()["detail"]


def test_measurements_come_back_in_the_shape_they_were_sent(http, path, run):
    data = {"time": [0.0, 1.0], "A mol/L": [0.0, 0.5]}
    receipt = http.post(f"{run}/measurements", json={"data": data, "done": True}).json()
    assert (receipt["state"], receipt["added"]) == ("done", 2)
    assert http.get(run).json()["data"] == data
    overview = http.get(path).json()
    assert overview["status"]["runs"] == {"done": 1}
    assert overview["spec"]["time"]["end"] == 4


def test_eight_callers_at_once_get_eight_different_runs(http, path):
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda _: http.post(f"{path}/proposals", json={}).json()["runs"][0], range(8)))
    assert len({run["id"] for run in runs}) == len({json.dumps(run["conditions"]) for run in runs}) == 8


def test_runs_can_be_listed_by_state_and_by_silence(http, path, run):
    http.post(f"{path}/proposals", json={"count": 2})
    http.post(f"{run}/cancel")

    def count(**query):
        return len(http.get(f"{path}/runs", params=query).json()["runs"])

    assert (count(), count(state="cancelled"), count(silent=0), count(silent=3600)) == (3, 1, 2, 0)


def test_errors_name_their_cause(http, path, run, spec):
    refused(http.get("/v1/studies/absent"), 404, "no study named 'absent'")
    refused(http.get(f"{path}/runs/absent"), 404, "absent")
    refused(http.get("/nowhere"), 404, "Not Found")
    refused(http.post("/v1/studies", json=spec), 409, "already")
    refused(http.post("/v1/studies", json={**spec, "time": {"ends": 3}}), 422, "did you mean 'end'")
    refused(http.post(f"{path}/proposals", json={"cuont": 2}), 422, "did you mean 'count'")
    refused(http.post(f"{path}/proposals", json={"count": 10**9}), 413, "at most")
    refused(http.post(f"{path}/predictions", json={"conditions": []}), 409, "no measurements")
    refused(http.post(f"{path}/predictions", json={"conditions": [{}] * 10**5}), 413, "fewer at a time")
    refused(http.post(f"{run}/measurements", data={"done": "true"}), 422, "Content-Type: application/json")


def test_an_infinity_is_refused_by_name_and_nan_is_a_gap(http, run):
    body = '{"data": {"time": [0, 1, 2], "A mol/L": [1, %s, 3]}}'
    refused(
        http.post(f"{run}/measurements", content=body % "1e999", headers=JSON), 422, "'A mol/L' at position 1"
    )
    assert http.post(f"{run}/measurements", content=body % "NaN", headers=JSON).json()["added"] == 2


def test_an_unmeasured_response_is_null_in_a_prediction(http, client, spec, carry_out):
    spec["responses"]["B"] = {}
    carry_out(client.create(spec), 4)
    request = {"conditions": [{"rate": 0.5, "温度": 30}], "times": [2]}
    reply = http.post(f"/v1/studies/{spec['name']}/predictions", json=request)
    assert "NaN" not in reply.text
    assert reply.json()["value"] == [[[pytest.approx(0.47, abs=0.1), None]]]


@pytest.mark.parametrize("body", ["{", "[" * 100_000, '{"block": "\\ud800"}', b"\xff\xfe"], ids=range(4))
def test_broken_json_is_refused(http, run, body):
    refused(http.post(f"{run}/measurements", content=body, headers=JSON), 422, "not valid JSON")


def test_a_large_body_is_refused_whether_or_not_it_states_its_length(http, run, monkeypatch):
    monkeypatch.setattr(bodies, "LARGEST_JSON", 1000)
    refused(http.post(f"{run}/measurements", content=b" " * 2000, headers=JSON), 413, "larger than")
    refused(
        http.post(f"{run}/measurements", content=iter([b" " * 600] * 2), headers=JSON), 413, "larger than"
    )


def test_large_bodies_wait_their_turn_and_small_ones_pass(http, run, monkeypatch):
    monkeypatch.setattr(bodies, "MOST_HELD", 0)
    refused(http.post(f"{run}/measurements", content=b"{}" + b" " * 2**21, headers=JSON), 503, "Try again")
    assert http.post(f"{run}/measurements", json={}).status_code == 200


@pytest.mark.parametrize("name", ["../out", "a/b", "a\\b", "..", "_jobs", "NUL", ""])
def test_no_name_leads_out_of_the_data_folder(http, data, spec, name):
    refused(http.post("/v1/studies", json={**spec, "name": name}), 422, "name")
    assert not (data.parent / "out").exists()


def test_text_in_a_body_is_never_taken_for_a_path(http, run, spec, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({**spec, "name": "from-a-file"}), encoding="utf-8")
    (tmp_path / "run.csv").write_text("time,A mol/L\n0,1\n", encoding="utf-8")
    assert http.post("/v1/studies", json=str(tmp_path / "spec.json")).status_code == 422
    assert http.post(f"{run}/measurements", json={"data": str(tmp_path / "run.csv")}).status_code == 422


def test_a_form_field_is_never_taken_for_a_path(http, spec, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(spec), encoding="utf-8")
    (tmp_path / "run.csv").write_text("run,time,rate,温度,A mol/L\n1,0,0.5,30,1\n", encoding="utf-8")
    table, path = {"table": (tmp_path / "run.csv").read_bytes()}, str(tmp_path / "run.csv")
    form = {"name": spec["name"], "spec": json.dumps(str(tmp_path / "spec.json"))}
    for reply in (
        http.post("/v1/tables/studies", data=form, files=table),
        http.post("/v1/tables/previews", data={"table": path}),
        http.post("/v1/tables/previews", data={"conditions": path}, files=table),
        http.post("/v1/jobs/compare", files={"table": (None, path), "request": (None, '{"target": "rate"}')}),
        http.post("/v1/jobs/sweep", json={"sbml": path}),
    ):
        assert reply.status_code == 422, reply.request.url


def test_a_newer_study_is_listed_with_its_fault_and_spoils_no_other(http, data, spec, path):
    dod.Study.create({**spec, "name": "newer"}, data / "newer").close()
    with closing(sqlite3.connect(data / "newer" / "ledger.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    listed = {entry["name"]: entry for entry in http.get("/v1/studies").json()["studies"]}
    assert "Upgrade dod" in listed["newer"]["error"]
    assert listed[spec["name"]] == {"name": spec["name"], "revision": 1, "error": None}


def test_a_backup_restored_while_serving_is_what_later_uploads_go_to(http, data, spec, run, tmp_path):
    folder = data / spec["name"]
    dod.Study.open(folder).backup(tmp_path / "copy")
    http.post(f"{run}/measurements", json={"data": {"time": [1], "A mol/L": [1]}})
    folder.rename(tmp_path / "old")
    shutil.move(tmp_path / "copy", folder)
    http.post(f"{run}/measurements", json={"data": {"time": [2], "A mol/L": [2]}})
    assert dod.Study.open(folder).runs()[0].data["time"] == [2]


def test_a_silent_reactor_holds_nobody_up_and_may_still_report(client, spec):
    study = client.create(spec)
    lost, other = study.ask(reactors=["R1", "R2"])
    study.tell(other.id, {"time": [1], "A mol/L": [1]}, done=True)
    assert [run.id for run in study.silent(0)] == [lost.id]
    assert study.ask(reactors=["R2"])[0].conditions != lost.conditions
    study.cancel(lost.id)
    assert study.ask(reactors=["R1"])[0].id != lost.id
    assert study.tell(lost.id, {"time": [1], "A mol/L": [2]}, done=True).state == "done"


def test_commands_ask_and_back_up_while_the_server_asks_and_records(client, data, spec, tmp_path):
    study = client.create(
        {**spec, "design": {"start": "latin-hypercube", "size": 500}, "stop": {"max_runs": 1000}}
    )
    folder, (first,) = data / spec["name"], study.ask()

    def command(*words):
        return subprocess.run(
            [sys.executable, "-m", "dod_api", *words], capture_output=True, check=True
        ).stdout

    served, count = [first], 0
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(command, "ask", folder, "-n", "3", "--json")
        copied = pool.submit(command, "backup", folder, tmp_path / "copy")
        while not copied.done():
            study.tell(first.id, {"time": [count], "A mol/L": [count]})
            count += 1
            served += study.ask() if count % 10 == 0 else []
            time.sleep(0.02)
    ids = [run.id for run in served] + [run["id"] for run in json.loads(asked.result())["runs"]]
    assert sorted(ids) == sorted(run.id for run in study.runs())
    assert study.run(first.id).data["A mol/L"] == list(range(count))
    kept = dod.Study.open(tmp_path / "copy").run(first.id).data["A mol/L"]
    assert kept == list(range(len(kept)))


def test_the_cube_follows_the_ledger_unasked(http, data, spec, run):
    http.post(f"{run}/measurements", json={"data": {"time": [1], "A mol/L": [0.25]}})
    cube = data / spec["name"] / "cube.zarr"
    until(lambda: (cube / "value").exists() and xr.open_zarr(cube).sizes["time"])
    assert xr.open_zarr(cube)["value"].values.tolist() == [[[0.25]]]


def test_a_request_is_logged_with_its_id_and_counted_by_route(http, run, caplog):
    with caplog.at_level(logging.INFO, "dod.server"):
        assert http.get(run, headers={"X-Request-ID": "R7.42"}).headers["x-request-id"] == "R7.42"
        assert " " not in http.get(run, headers={"X-Request-ID": "two words"}).headers["x-request-id"]
        metrics = http.get("/metrics").text
    assert "R7.42 GET" in caplog.text
    assert (
        'dod_requests_total{method="GET",route="/v1/studies/{name}/runs/{run_id:path}",status="200"}'
        in metrics
    )


def test_the_docs_load_nothing_from_elsewhere(http):
    assert "://" not in http.get("/docs").text
    assert http.get("/static-offline-docs/swagger-ui-bundle.js").status_code == 200
