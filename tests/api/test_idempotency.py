import asyncio
import shutil
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI, UploadFile

from dod.errors import InputError
from dod_api.server.bodies import Bodies
from dod_api.server.idempotency import Idempotency, Replies
from dod_api.server.problems import handle_errors

KEY = {"Idempotency-Key": "one"}


def counting_server(folder, calls):
    """Routes that know nothing of keys."""
    app = FastAPI()

    @app.post("/count", status_code=201)
    async def count(body: dict):
        calls.append(body)
        await asyncio.sleep(0.05)
        if body.get("fail") == len(calls):
            raise InputError("not this time")
        return len(calls)

    @app.post("/file")
    async def file(table: UploadFile):
        calls.append(table.filename)
        return len(calls)

    handle_errors(app)
    app.add_middleware(Idempotency, Replies(folder / "replies.sqlite"))
    app.add_middleware(Bodies)
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost", headers=KEY)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_any_post_acts_once_even_if_retries_overtake_it_or_the_server_restarts(tmp_path):
    calls = []
    http = counting_server(tmp_path, calls)
    replies = await asyncio.gather(*(http.post("/count", json={}) for _ in range(5)))
    replies.append(await counting_server(tmp_path, calls).post("/count", json={}))
    assert [(reply.status_code, reply.json()) for reply in replies] == [(201, 1)] * 6
    assert (await http.post("/count", json={"other": 1})).status_code == 409
    assert len(calls) == 1


@pytest.mark.anyio
async def test_a_failure_can_be_tried_again(tmp_path):
    http = counting_server(tmp_path, [])
    assert [(await http.post("/count", json={"fail": 1})).status_code for _ in range(2)] == [422, 201]


@pytest.mark.anyio
async def test_a_form_is_the_same_request_under_a_new_boundary(tmp_path):
    http = counting_server(tmp_path, [])
    assert [(await http.post("/file", files={"table": ("a.csv", b"1")})).json() for _ in range(2)] == [1, 1]


@pytest.mark.anyio
async def test_replies_of_format_1_are_still_given(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "server-1" / "_server" / "replies.sqlite", tmp_path)
    calls = []
    assert (await counting_server(tmp_path, calls).post("/count", json={})).json() == 1
    assert not calls


def test_the_oldest_replies_make_room_for_new_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("dod_api.server.idempotency.MOST_BYTES", 500_000)
    replies = Replies(tmp_path / "replies.sqlite")
    for number in range(40):
        replies.keep(str(number), "", {"status": 200, "headers": []}, bytes(100_000))
    assert [number for number in range(40) if replies.find(str(number))] == [35, 36, 37, 38, 39]


def test_a_study_changes_once_for_each_key_and_url(http, spec):
    created = [
        http.post("/v1/studies", json=spec, headers={"Idempotency-Key": spec["name"]}) for _ in range(2)
    ]
    assert [reply.status_code for reply in created] == [201, 201]
    path = f"/v1/studies/{spec['name']}"
    first, again = (http.post(f"{path}/proposals", json={"count": 2}, headers=KEY).json() for _ in range(2))
    assert first == again
    assert http.post(f"{path}/proposals", json={"count": 3}, headers=KEY).status_code == 409
    for run in first["runs"] * 2:
        report = {"data": {"time": [1], "A mol/L": [1]}}
        assert (
            http.post(f"{path}/runs/{run['id']}/measurements", json=report, headers=KEY).json()["added"] == 1
        )
    assert [run["data"]["time"] for run in http.get(f"{path}/runs").json()["runs"]] == [[1], [1]]
