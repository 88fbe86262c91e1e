import json
import shutil
import zipfile
from pathlib import Path

import httpx
import psutil
import pytest
from typer.testing import CliRunner

import dod
from dod_api import Client, cli
from dod_api.demo import serving
from dod_api.routes import jobs as routes
from dod_cluster.folder import DataFolder
from dod_cluster.jobs import ledger, runner
from dod_cluster.jobs.record import follow
from dod_cluster.jobs.runner import Runner
from tests.waiting import alive, until

RESULT = {"squares": [0, 1, 4, 9], "undefined": None}


def held_at_the_gate(folder):
    """The process that is waiting there."""
    mark = until(lambda: next(folder.glob("2-by-*"), None))
    mark.unlink()
    return psutil.Process(int(mark.name.rpartition("-")[2]))


def test_a_bad_request_is_refused_before_anything_is_recorded(jobs, monkeypatch):
    with pytest.raises(dod.NotFoundError, match="Choose from"):
        jobs.submit("os", {})
    with pytest.raises(dod.InputError, match="count"):
        jobs.submit("toy", {"count": "many"})
    with pytest.raises(dod.InputError, match="did you mean 'table'"):
        jobs.submit("toy", {}, {"../table": ("a.csv", b"")})
    monkeypatch.setattr(ledger, "MOST_WAITING", 1)
    first = jobs.submit("toy", {})
    with pytest.raises(dod.LimitError):
        jobs.submit("toy", {})
    assert (
        [path.name for path in jobs.data.jobs.iterdir() if path.is_dir()] == jobs.unfinished() == [first.id]
    )


def test_a_key_submits_once(jobs):
    first, again = (jobs.submit("toy", {}, {"table": ("../../x.CSV", b"1")}, key="k") for _ in range(2))
    assert first == again
    assert first.inputs == {"table": "table.csv"}
    with pytest.raises(dod.ConflictError):
        jobs.submit("toy", {}, {"table": ("x.csv", b"2")}, key="k")


def test_a_job_ends_the_same_after_its_process_is_killed_and_its_runner_restarts(jobs, tmp_path):
    job = jobs.submit("toy", {"gate": True})
    with Runner(jobs, None).in_background():
        held_at_the_gate(tmp_path).kill()
        second = held_at_the_gate(tmp_path)
    assert not alive(second)
    assert (jobs.get(job.id).state, jobs.get(job.id).progress.total) == ("running", 4)
    (tmp_path / "open").touch()
    with Runner(jobs, None).in_background(), Runner(jobs, None).in_background():
        assert follow(jobs.get, job.id).result == RESULT
    assert len(list(tmp_path.glob("3-by-*"))) == 1  # only one of the two runners took it


def test_cancel_stops_a_job_that_never_looks_up(jobs, tmp_path):
    job = jobs.submit("toy", {"gate": True})
    with Runner(jobs, None).in_background():
        process = held_at_the_gate(tmp_path)
        jobs.cancel(job.id)
        until(lambda: not alive(process))
    assert jobs.advance(job.id, state="done").state == "cancelled"
    with pytest.raises(dod.ConflictError):
        jobs.file(job.id, "cube")


def test_only_a_job_that_has_ended_is_deleted_and_only_once_its_process_has_stopped(jobs, tmp_path):
    job, other = jobs.submit("toy", {"gate": True}), jobs.submit("toy", {})
    with Runner(jobs, None, only=job.id).in_background():
        process = held_at_the_gate(tmp_path)
        with pytest.raises(dod.ConflictError, match="cancel it"):
            jobs.delete(job.id)
        jobs.cancel(job.id)
        assert jobs.delete(job.id).state == "cancelled"
        assert not alive(process)
    for name in (job.id, ".."):
        with pytest.raises(dod.NotFoundError):
            jobs.delete(name)
    assert [path.name for path in jobs.data.jobs.iterdir() if path.is_dir()] == [other.id]


def test_failures_are_recorded(jobs, monkeypatch):
    monkeypatch.setattr(runner, "MOST_CRASHES", 1)
    submitted = [jobs.submit("toy", {"fault": fault}) for fault in ("input", "crash")]
    with Runner(jobs, None).in_background():
        refused, crashed = (follow(jobs.get, job.id) for job in submitted)
    assert (refused.state, refused.error) == ("failed", "that will not do")
    assert "died" in crashed.error


def test_a_job_over_http(jobs, tmp_path, monkeypatch):
    monkeypatch.setattr(routes.router, "routes", list(routes.router.routes))
    routes.add_kind("toy")
    with serving(tmp_path, None) as url, Client(url) as client:
        job = client.jobs.submit("toy", {}, {"table": ("runs.csv", b"a,b")})
        assert (job := client.jobs.wait(job.id)).result == RESULT
        client.jobs.download(job.id, "cube", tmp_path / "cube.zip")
        assert zipfile.ZipFile(tmp_path / "cube.zip").read("chunk") == b"a,b"
        files = f"{url}/v1/jobs/{job.id}/files"
        assert httpx.get(f"{files}/cube/chunk").content == b"a,b"
        assert httpx.get(f"{files}/cube/%2E%2E/%2E%2E/inputs/table.csv").status_code == 404
        reply = httpx.post(f"{url}/v1/jobs/toy", json={"gate": True})
        assert reply.status_code == 202
        assert httpx.post(f"{url}{reply.headers['location']}/cancel").json()["state"] == "cancelled"
        assert [job.state for job in client.jobs.recent()] == ["cancelled", "done"]
        retries = [
            httpx.delete(f"{url}/v1/jobs/{job.id}", headers={"Idempotency-Key": "k"}) for _ in range(2)
        ]
        assert [reply.json()["result"] for reply in retries] == [RESULT] * 2
        client.jobs.delete(client.jobs.recent()[0].id)
        assert not client.jobs.recent()


def test_a_job_on_the_command_line(jobs, tmp_path):
    def run(*words):
        return json.loads(
            CliRunner().invoke(cli.app, ["jobs", *words, "--data", str(tmp_path), "--json"]).stdout
        )

    (tmp_path / "request.toml").write_text("count = 2", encoding="utf-8")
    job = run("submit", "toy", str(tmp_path / "request.toml"), "--no-wait")
    assert [listed["state"] for listed in run("list")["jobs"]] == ["queued"]
    assert run("resume", job["id"], "--workers", "0")["result"]["squares"] == [0, 1]
    CliRunner().invoke(cli.app, ["jobs", "delete", job["id"], "--data", str(tmp_path)])
    assert run("list") == {"jobs": []}


def test_a_ledger_of_format_1_opens(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "server-1", tmp_path, dirs_exist_ok=True)
    jobs = ledger.Jobs(DataFolder(tmp_path))
    assert jobs.get(jobs.recent()[0].id).result == RESULT
