"""The same decisions from Python, the command line, HTTP and a gest-api driver."""

import json

import numpy as np
import pytest
from gest_api.vocs import VOCS
from typer.testing import CliRunner

from dod import InputError, NotFoundError, Study
from dod.generator import StudyGenerator, vocs_of
from dod_api import Client
from dod_api.cli import app
from dod_api.demo import serving

TIMES = np.linspace(0, 10, 11)
SPEC = {
    "name": "coupling",
    "time": {"end": 10},
    "factors": {"heat": {"low": 0.1, "high": 1}, "solvent": {"levels": ["THF", "MeCN"]}},
    "responses": {"product": {"low": 0}},
    "goal": {"maximize": "product(10)", "subject_to": "product(2) <= 0.6"},
    "model": {"kind": "fpca"},
}


def react(point, times=TIMES):
    size = 0.8 if point["solvent"] in ("THF", 0) else 1  # a generator gives the position
    return {"time": times.tolist(), "product": (size * (1 - np.exp(-point["heat"] * times))).tolist()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study.create(SPEC, tmp_path_factory.mktemp("data") / "coupling")
    for run in study.ask(12):
        study.tell(run.id, react(run.conditions), done=True)
    (run,) = study.ask(1)
    study.tell(run.id, react(run.conditions, TIMES[:3]))
    return study


def test_forecasts_reuse_the_studys_model_of_the_same_runs(study, tmp_path, monkeypatch):
    copy = Study.open(study.backup(tmp_path / "copy"))
    copy.tell(copy.runs()[-1].id, done=True)
    (run,) = copy.ask(1)
    monkeypatch.delattr("dod.models.fit")
    before = copy.forecast(run.id).responses["product"]
    copy.tell(run.id, react(run.conditions, TIMES[:3]))
    after = copy.forecast(run.id).responses["product"]
    assert after.expected == before.expected and after.forecast != before.forecast


def test_the_client_gets_what_python_gets(study):
    run = study.runs()[-1].id
    calls = [
        lambda s: s.best(),
        lambda s: s.best({"minimize": "time_to(product, 0.5)"}),
        lambda s: s.design_space("product(10) >= 0.7", 0.8, conditions=[{"heat": 0.5, "solvent": "THF"}]),
        lambda s: s.sensitivity([1, 10]),
        lambda s: s.forecast(run, [5, 10], ["product(10) >= 0.5"]),
    ]
    with serving(study.folder.parent, None) as url:
        remote = Client(url).study("coupling")
        for call in calls:
            assert call(remote) == call(study)
        with pytest.raises(InputError, match="did you mean 'product'"):
            remote.best({"maximize": "prodcut(10)"})
        with pytest.raises(NotFoundError):
            remote.forecast("nobody")


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("best", "MeCN"),
        ("design-space", "keep within"),
        ("sensitivity", "depends on heat"),
        ("forecast", "95% band"),
    ],
)
def test_commands_show_tables_and_give_the_same_json(study, command, shown):
    run = [study.runs()[-1].id] if command == "forecast" else []
    arguments = [command, str(study.folder), *run]
    assert shown in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    printed = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert printed == getattr(study, command.replace("-", "_"))(*run).model_dump(mode="json")


def test_a_generator_records_lists_rows_failures_and_runs_of_the_drivers_own(tmp_path):
    feed = {"feed": {"low": 0, "high": 2, "profile": "steps", "knots": 2}}
    study = Study.create(SPEC | {"factors": SPEC["factors"] | feed}, tmp_path)
    generator = StudyGenerator(vocs_of(study.spec), study)
    whole, in_rows, failed = generator.suggest(3)
    assert set(whole) == {"heat", "solvent", "feed_1", "feed_2", "_id"}
    own = {"heat": 0.5, "solvent": 0, "feed_1": 0.25, "feed_2": 1.5}

    def rows(point):
        return [point | {"time": t, "product": y} for t, y in zip(*react(point).values(), strict=True)]

    generator.ingest([whole | react(whole), *rows(in_rows), failed, *rows(own), own | react(own)])
    runs = study.runs()
    assert [run.state for run in runs] == ["done", "done", "failed", "done", "done"]
    assert [runs[i].data for i in (0, 1, 3, 4)] == [react(point) for point in (whole, in_rows, own, own)]
    assert runs[3].conditions == {"heat": 0.5, "solvent": "THF", "feed": [0.25, 1.5]}
    with pytest.raises(ValueError, match="no run 'stranger'"):
        generator.ingest([own | {"_id": "stranger"}])
    with pytest.raises(ValueError, match="must be the study's"):
        StudyGenerator(VOCS(variables={"pressure": [0, 1]}), study)


def test_xopt_drives_a_study_to_its_goal(tmp_path):
    xopt = pytest.importorskip(
        "xopt", reason="Xopt needs torch, so it is installed only with the benchmarks' peers"
    )
    study = Study.create(SPEC, tmp_path)
    generator = StudyGenerator(vocs_of(study.spec), study)
    driver = xopt.Xopt(generator=generator, evaluator=xopt.Evaluator(function=lambda point: react(point)))
    for _ in range(14):
        driver.step()
    assert [run.state for run in study.runs()] == ["done"] * 14
    assert study.best().conditions == {"heat": pytest.approx(-np.log(0.4) / 2, abs=0.04), "solvent": "MeCN"}
