import json
import runpy
from pathlib import Path

import httpx
import pandas as pd
import pytest
from typer.testing import CliRunner

from dod.errors import InputError
from dod_api import Client
from dod_api.cli import app
from dod_api.demo import serving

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
    with serving(tmp_path / "data", None) as url, Client(url) as client:
        request = {"target": "flux", "models": ["polynomial"]}
        job = client.jobs.wait(client.jobs.submit("compare", request, {"table": membranes}).id)
        assert job.result["models"][0]["accuracy"]["test"]["r2"] > 0.99

        rows = pd.DataFrame({"pressure (kPa)": [30, None], "温度": 20, "membrane": "PES"})
        predicted = client.jobs.predict(job.id, rows)
        assert predicted.values[0] == pytest.approx(9, abs=0.15) and "filled in 1 of 2" in predicted.notes[0]
        with pytest.raises(InputError, match="pressure"):
            client.jobs.predict(job.id, rows.fillna(float("inf")))

        def upload(model):
            files = {"model": model, "table": ("runs.csv", membranes.to_csv(index=False).encode("utf-8"))}
            return httpx.post(f"{url}/v1/models/predictions", files=files, trust_env=False, timeout=60)

        saved = client.jobs.download(job.id, "winner.dod", tmp_path / "winner.dod").read_bytes()
        assert upload(saved).json()["values"] == pytest.approx(membranes.flux.tolist(), abs=0.4)
        assert upload(b"junk").status_code == 422


def test_the_daqu_example(capsys):
    result = runpy.run_path(str(EXAMPLES / "daqu_acidity.py"))["main"](folds=2)
    assert [rows.count for rows in result.parts.values()] == [120, 40, 11]
    assert result.models[-1].name == "pls"
    assert "simulated" in capsys.readouterr().out.lower()


def test_the_membrane_example(capsys):
    before, after = runpy.run_path(str(EXAMPLES / "membrane_fouling.py"))["main"]()
    assert after < before / 2
    assert "simulated" in capsys.readouterr().out.lower()
