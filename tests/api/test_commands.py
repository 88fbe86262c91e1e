import json
import sys

import pandas as pd
import pytest

import dod
from dod_api import cli


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command in an empty folder, and returns its output, or its error message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def run(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["dod", *words])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capsys.readouterr()
        assert ended.value.code == fails, err
        return err if fails else out

    return run


@pytest.fixture
def study(run, spec, tmp_path):
    spec["factors"]["[bold]solvent"] = {"levels": ["THF", "[/red]"]}
    (tmp_path / "spec.json").write_text(json.dumps(spec), encoding="utf-8")
    run("create", "spec.json", "--out", "here")
    return dod.Study.open("here")


def test_ask_shows_names_as_written_and_holds_pins(run, study):
    shown = run("ask", "here", "-n", "2", "--pin", "[bold]solvent=[/red]", "--pin", "rate=0.25")
    assert "[bold]solvent" in shown
    assert shown.count("[/red]") == 2
    assert [run.conditions["rate"] for run in study.runs()] == [0.25, 0.25]


def test_a_unit_is_shown_even_if_the_name_holds_its_letters(run, spec):
    spec["time"]["unit"] = "s"
    spec["factors"] |= {
        "weight": {"low": 1, "high": 2, "unit": "g"},
        "acid_mM": {"low": 1, "high": 2, "unit": "mM"},
    }
    dod.Study.create(spec, "here").close()
    shown = run("ask", "here")
    assert "weight (g)" in shown and "Sample times (s)" in shown
    assert "acid_mM" in shown and "(mM)" not in shown


def test_json_is_the_apis(run, study):
    asked = json.loads(run("ask", "here", "--reactors", "R1,R2", "--json"))
    assert asked == json.loads(run("runs", "here", "--json"))
    assert [run["reactor"] for run in asked["runs"]] == ["R1", "R2"]
    assert json.loads(run("status", "here", "--json")) == study.status().model_dump()


def test_a_sheet_that_cannot_be_written_costs_no_runs(run, study):
    run("ask", "here", "--out", "sheet.csv")
    assert "exists" in run("ask", "here", "--out", "sheet.csv", fails=True)
    assert set(pd.read_csv("sheet.csv")["run"]) == {run.id for run in study.runs()}


def test_predictions_agree_on_the_screen_in_json_and_in_a_file(run, study, carry_out):
    carry_out(study, 8)
    point = {"rate": 0.5, "温度": 30, "[bold]solvent": "THF"}
    pd.DataFrame([point]).to_csv("points.csv", index=False)
    expected = study.predict([point], [2])["value"].item()
    command = "predict", "here", "points.csv", "--times", "2"
    assert f"{expected:.4g}" in run(*command)
    assert json.loads(run(*command, "--json"))["value"] == [[[expected]]]
    run(*command, "--out", "curves.csv")
    assert pd.read_csv("curves.csv")["value"].item() == pytest.approx(expected)
    assert study.status().message in run("status", "here")


def test_runs_can_be_cancelled_excluded_and_backed_up(run, study):
    first, second = study.ask(2)
    run("cancel", "here", first.id)
    run("exclude", "here", second.id)
    run("backup", "here", "copy")
    run("exclude", "here", second.id, "--undo")
    assert [run.state for run in dod.Study.open("copy").runs()] == ["cancelled", "excluded"]
    assert [run.state for run in study.runs()] == ["cancelled", "pending"]


def test_a_fault_is_one_message(run, study):
    assert run("status", "nowhere", fails=True).startswith("Error: There is no study in")
    assert "FACTOR=VALUE" in run("ask", "here", "--pin", "rate", fails=True)
    assert "did you mean 'rate'" in run("ask", "here", "--pin", "rat=1", fails=True)


def test_serve_explains_what_stops_it(run, url, study):
    assert "is taken" in run("serve", "--port", url.rpartition(":")[2], fails=True)
    assert "is one study" in run("serve", "--data", "here", fails=True)
    assert "private key" in run("serve", "--certificate", "spec.json", fails=True)


def test_the_demo_reaches_its_accuracy_and_spares_an_earlier_study(run, study):
    result = json.loads(run("demo", "--out", "here", "--json"))
    assert (result["study"], study.runs()) == ("here-2", [])
    assert "depends most on" in (dod.Study.open("here-2").folder / "report.html").read_text("utf-8")
    assert result["status"]["reason"] == "accuracy"
    assert result["true_error"] < 1.5 * result["status"]["accuracy"]
    assert {run.reactor for run in dod.Study.open("here-2").runs()} == {f"R{n}" for n in range(1, 9)}


def test_simulate_takes_a_level_with_an_equals_sign(run, spec, tmp_path):
    spec["factors"] = {"solvent": {"levels": ["CC(C)=O", "CCO"]}}
    spec["responses"] = ["A"]
    spec["mechanism"] = {"initial": {"A": 1}, "reactions": [{"equation": "A -> B", "k": 1}]}
    (tmp_path / "spec.json").write_text(json.dumps(spec), encoding="utf-8")
    answer = json.loads(run("simulate", "spec.json", "--set", "solvent=CC(C)=O", "--times", "1", "--json"))
    assert answer["runs"][0]["conditions"] == {"solvent": "CC(C)=O"}
