"""The commands and routes that take or give tables."""

import io
import json

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import dod
from dod_api.cli import app
from dod_api.server.app import create_app

PAST = "run,x,Time (h),y\n" + "".join(f"{x},{x},{t},{x * t}\n" for x in range(1, 7) for t in range(4))
SPEC = {
    "name": "quick",
    "time": {"end": 180, "unit": "min", "samples": [60, 180]},
    "factors": {"x": {"low": 1, "high": 6}},
    "responses": ["y"],
    "model": {"kind": "fpca"},
}


def command(line):
    return CliRunner().invoke(app, line, catch_exceptions=False).stdout


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "past.csv").write_text(PAST, encoding="utf-8")
    (tmp_path / "spec.json").write_text(json.dumps(SPEC), encoding="utf-8")
    return tmp_path


def test_fit_says_how_it_read_and_how_well_it_predicts(folder):
    output = command("fit past.csv --factors x --responses y --out studies/new")
    assert "Time is column 'Time (h)'" in output and "cross-validated" in output
    assert [run.conditions["x"] for run in dod.Study.open("studies/new").runs()] == [1, 2, 3, 4, 5, 6]
    with pytest.raises(dod.ConflictError, match="exists"):
        command("fit past.csv --out studies/new")
    with pytest.raises(dod.ConflictError, match="needs a folder"):
        command("fit past.csv --out past.csv")


def test_a_failed_fit_leaves_nothing(folder, monkeypatch):
    with pytest.raises(dod.InputError, match="no column 'z'"):
        command("fit past.csv --responses z --out studies/new")
    monkeypatch.setattr(dod.Study, "model", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        command("fit past.csv --out studies/new")
    assert not (folder / "studies").exists()


def test_a_run_sheet_goes_out_and_comes_back(folder):
    assert json.loads(command("fit past.csv --spec spec.json --out s --json"))["status"]["runs"] == {
        "done": 6
    }
    study = dod.Study.open("s")
    first, second, third = study.ask(3)
    command("export s sheet.xlsx --run-sheet")
    sheet = pd.read_excel("sheet.xlsx", engine="calamine").assign(
        y=[1, 2, 3, "4x", None, None], x=lambda s: s["x"].astype(float)
    )
    sheet.loc[:1, "x"] = 2.5
    sheet.to_excel("sheet.xlsx", index=False)
    before = study.revision
    with pytest.raises(dod.InputError, match="line 5: '4x'"):
        command("tell s sheet.xlsx")
    assert study.revision == before

    sheet.replace("4x", 4).to_excel("sheet.xlsx", index=False)
    assert "Recorded 2 known runs as done." in command("tell s sheet.xlsx")
    first, second, third = (study.run(run.id) for run in (first, second, third))
    assert (first.achieved, first.data) == ({"x": 2.5}, {"time": [60, 180], "y": [1, 2]})
    assert (second.achieved, second.state, third.state) == ({}, "done", "pending")
    with pytest.raises(dod.InputError, match="may hold results"):
        command("export s sheet.xlsx")

    (folder / f"{third.id}.csv").write_text("time (h),y\n1,7\n", encoding="utf-8")
    command(f"tell s {third.id}.csv --running")
    assert (study.run(third.id).state, study.run(third.id).data) == ("running", {"time": [60], "y": [7]})


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with TestClient(create_app(tmp_path_factory.mktemp("served")), base_url="http://localhost") as client:
        yield client


def upload(http, path, text=PAST, **form):
    return http.post(f"/v1/{path}", files={"table": ("past.csv", text.encode())}, data=form)


def test_a_preview_shows_columns_even_when_no_study_comes_of_them(http):
    seen = upload(http, "tables/previews").json()
    assert (seen["runs"], list(seen["spec"]["factors"]), seen["problem"]) == (6, ["x"], None)
    seen = upload(http, "tables/previews", PAST.replace("Time", "when")).json()
    assert "no time column" in seen["problem"]
    assert seen["columns"][2] == {
        "header": "when (h)",
        "unit": "h",
        "numeric": True,
        "cells": list("01230123"),
    }


def test_a_study_from_a_table_and_back(http):
    assert upload(http, "tables/studies", name="made", spec=json.dumps(SPEC)).status_code == 201
    assert upload(http, "tables/studies", name="made").status_code == 409
    assert http.get("/v1/studies/made/run-sheet").status_code == 409
    added = upload(http, "studies/made/imports", PAST + "7,3.5,1,3.5\n").json()["runs"]
    assert [run["id"] for run in added if run["new"]] == ["7"]
    reply = http.get("/v1/studies/made/export", params={"format": "xlsx"})
    assert reply.headers["content-disposition"].endswith("made.xlsx")
    assert pd.read_excel(io.BytesIO(reply.content), engine="calamine").iloc[-1].tolist() == [
        7,
        "done",
        3.5,
        60,
        3.5,
    ]


@pytest.mark.parametrize(
    "form", [{"name": "../out"}, {"name": "bad", "spec": '"spec.json"'}, {"name": "bad", "time": "z"}]
)
def test_a_refused_upload_makes_no_study(http, form):
    assert upload(http, "tables/studies", **form).status_code == 422
    assert http.get("/v1/studies/bad").status_code == 404
