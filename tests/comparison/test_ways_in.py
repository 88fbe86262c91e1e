import json
import runpy
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from dod.errors import InputError
from dod_api.cli import app
from dod_api.server.app import create_app
from dod_cluster.jobs.record import Job, follow

EXAMPLES = Path(__file__).parents[2] / "examples"


def dod(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def test_compare_then_apply(membranes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    membranes.to_csv("runs.csv", index=False, encoding="utf-8")
    request = ("compare", "runs.csv", "--target", "flux", "--models", "pls,polynomial")
    assert "Winner: polynomial (degree 2" in dod(*request)
    assert json.loads(dod(*request, "--json"))["winner"] == "polynomial"
    assert {path.name for path in Path("runs-comparison-2").iterdir()} >= {"winner.dod", "parity.html"}

    dod("apply", "runs-comparison/winner.dod", "runs.csv", "--out", "predicted.csv")
    written = pd.read_csv("predicted.csv", encoding="utf-8-sig")
    assert written["predicted flux"].to_numpy() == pytest.approx(membranes.flux, abs=0.4)
    with pytest.raises(InputError, match="overwrite"):
        dod("apply", "runs-comparison/winner.dod", "runs.csv", "--out", "runs.csv")


def test_the_job_and_its_predictions(membranes, tmp_path):
    table = {"table": ("runs.csv", membranes.to_csv(index=False).encode("utf-8"))}
    request = {"request": json.dumps({"target": "flux", "models": ["polynomial"]})}
    with TestClient(create_app(tmp_path), base_url="http://localhost") as http:
        submitted = http.post("/v1/jobs/compare", data=request, files=table)
        assert submitted.status_code == 202
        url = submitted.headers["Location"]
        job = follow(lambda _: Job(**http.get(url).json()), "")
        assert job.result["models"][0]["accuracy"]["test"]["r2"] > 0.99

        row = {"pressure (kPa)": 30, "温度": 20, "membrane": "PES"}
        assert http.post(f"{url}/predictions", json={"rows": [row]}).json()["values"] == [
            pytest.approx(9, abs=0.15)
        ]
        saved = http.get(f"{url}/files/winner.dod").content
        answer = http.post("/v1/models/predictions", files={"model": saved, **table}).json()
        assert answer["values"] == pytest.approx(membranes.flux.tolist(), abs=0.4)
        assert http.post("/v1/models/predictions", files={"model": b"junk", **table}).status_code in (
            400,
            422,
        )


def test_the_daqu_example(capsys):
    result = runpy.run_path(str(EXAMPLES / "daqu_acidity.py"))["main"](folds=2)
    assert [rows.count for rows in result.parts.values()] == [120, 40, 11]
    assert result.models[-1].name == "pls"
    assert "simulated" in capsys.readouterr().out.lower()


def test_the_membrane_example(capsys):
    before, after = runpy.run_path(str(EXAMPLES / "membrane_fouling.py"))["main"]()
    assert after < before / 2
    assert "simulated" in capsys.readouterr().out.lower()
