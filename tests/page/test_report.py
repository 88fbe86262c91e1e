"""What the sections say, against a process whose truth is known."""

import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from dod import Study
from dod.errors import InputError
from dod.records.decisions import percent
from dod.report import words
from dod.report.components import components
from dod.report.influence import influence
from dod.report.profiler import profile
from dod.report.recipe import recipe
from dod.report.validation import validation
from dod.report.window import window
from dod_api.cli import app

TIMES = np.linspace(0, 1, 9)


def study_of(folder, factors, curve, runs, **more):
    spec = {
        "name": "s",
        "time": {"end": 1},
        "factors": factors,
        "responses": ["y"],
        "model": {"kind": "fpca"},
    }
    study = Study.create(spec | {"design": {"size": max(runs, 1)}} | more, folder)
    for run in study.ask(runs) if runs else ():
        study.tell(run.id, {"time": TIMES, **curve(**run.conditions)}, done=True)
    return study


def named(chart, name):
    return next(trace for trace in chart.data if trace.get("name") == name)


UNIT = {"low": 0, "high": 1}


@pytest.fixture(scope="module")
def contents(odd):
    return odd.contents()


def test_the_findings_name_the_cause_its_direction_and_the_recipe(contents):
    text = " ".join(contents.findings)
    assert "It has 20 finished runs." in text
    assert re.search(r"A mol/L depends most on 温度 \(\d+%\) and <b> \(\d+%\)\.", text)
    assert "Higher 温度 gives more A mol/L." in text
    assert re.search(r"The best recipe is 温度 (39|40) °C, <b> </script>", text)


def test_the_report_opens_with_its_findings_and_keeps_names_as_text(contents):
    page = contents.html().partition("</main>")[0]
    assert page.index("Findings") < page.index("<figure>")
    assert not re.search("<img|<b>|<i>", page)
    assert page.count("</script>") == page.count("<figure>")


def test_python_gets_every_chart_as_a_valid_figure_with_named_axes(contents):
    figures = contents.figures()
    assert len(figures) == contents.html().count("<figure>")
    assert all(f.layout.xaxis.title.text and f.layout.yaxis.title.text for f in figures.values())
    layout = figures["Measured curves / A mol/L"].layout
    assert (layout.xaxis.title.text, layout.yaxis.title.text) == ("time (h)", "A mol/L")


def test_a_notebook_shows_the_status(odd):
    shown = odd._repr_html_()
    assert "温度 &amp; co" in shown and "Curve error" in shown and "<img" not in shown


def test_the_map_shows_where_the_limit_holds(odd):
    chart = window(odd.spec, odd.design_space(axes=["温度", "<b>"])).charts[0]
    heat, chances = np.array(chart.data[0]["x"]), np.array(chart.data[0]["z"])
    assert chances[:, heat < 39].min() > 0.9 and chances[:, heat > 41].max() < 0.1
    assert max(filter(None, named(chart, "safe window")["x"])) == pytest.approx(39.5, abs=1.5)
    over_time = window(odd.spec, odd.design_space(axes=["温度"])).charts[0]
    assert np.array(over_time.data[0]["z"])[[0, -1], -1].tolist() == [1, 0]


def test_the_map_has_a_named_cell_for_every_level_of_a_long_list(tmp_path):
    levels = [f"solvent {number}" for number in range(25)]
    study = study_of(tmp_path, {"a": UNIT, "b": {"levels": levels}}, lambda a, b: {"y": a * TIMES}, 8)
    cells = window(study.spec, study.design_space("y(1) <= 0.5")).charts[0].data[0]
    assert [row[0] for row in cells["text"]] == [f"a 0, b {level}" for level in levels]


def test_compromises_that_differ_in_when_they_stop_say_so(tmp_path):
    study = study_of(tmp_path, {"a": {"levels": [1, 2]}}, lambda a: {"y": a * TIMES}, 2)
    best = study.best({"maximize": "y(time)", "minimize": "time"})
    recipes = [row[-1] for row in recipe(study.model(), best)[1].tables[0].rows]
    assert len(set(recipes)) == len(recipes) > 4


def test_components_recover_the_one_way_in_which_curves_differ(tmp_path):
    study = study_of(tmp_path, {"idle": UNIT, "a": UNIT}, lambda idle, a: {"y": 1 + a * TIMES}, 12)
    overview, first = components(study.model(), "y")
    assert overview.tables[0].rows == [["1", ">99%", ">99%", "a"]]
    shape = named(overview.charts[1], "component 1")
    np.testing.assert_allclose(shape["y"], 3**0.5 * np.array(shape["x"]), atol=0.01)
    dots = first.charts[1].data[-1]
    np.testing.assert_allclose(dots["y"], (dots["x"] - np.mean(dots["x"])) / 3**0.5, atol=0.01)


def test_a_bad_run_is_named_until_it_is_excluded(tmp_path):
    study = study_of(tmp_path, {"a": UNIT}, lambda a: {"y": a * TIMES}, 16)
    study.add([{"run": "bad", "a": 0.5, "time": t, "y": 1.2 * t} for t in TIMES])
    (section,) = validation(study.model(), study.runs(), "y")
    assert section.tables[0].rows[0][0] == "bad" and "Run bad is missed" in section.findings[1]
    study.exclude("bad")
    assert len(validation(study.model(), study.runs(), "y")[0].findings) == 1


def test_no_cause_is_claimed_for_curves_that_no_factor_explains(tmp_path):
    rng = np.random.default_rng(0)
    study = study_of(tmp_path, {"a": UNIT}, lambda a: {"y": rng.random() * TIMES}, 12)
    assert "not predicted well enough" in influence(study.model(), "y")[0].findings[0]


def test_the_profiler_shows_the_studys_own_prediction(odd):
    conditions = {"温度": 33, "<b>": "</script>", "feed": [0.2, 0.9]}
    shown = profile(odd.model(), ["A mol/L"], conditions, time=2)
    curve = named(shown.charts[0], "predicted")
    expected = odd.predict([conditions], curve["x"]).sel(point=0, response="A mol/L")
    np.testing.assert_allclose(curve["y"], expected["value"])
    np.testing.assert_allclose(
        named(shown.charts[0], "95&#37; band")["y"], np.r_[expected["upper"], expected["lower"][::-1]]
    )
    assert [dial.label for dial in shown.dials] == ["温度 (°C)", "<b>", "feed at 0 h", "feed at 4 h"]
    assert np.ptp(shown.dials[0].value) > 5 * np.ptp(shown.dials[2].value)


def test_the_rest_of_a_mixture_gives_way_to_a_slider(tmp_path):
    factors = dict.fromkeys("abc", UNIT)
    model = study_of(
        tmp_path, factors, lambda a, b, c: {"y": a * TIMES}, 8, constraints=["a + b + c == 1"]
    ).model()
    moved = profile(model, ["y"]).conditions | {"a": 0.8}
    shown = profile(model, ["y"], moved, moved="a")
    assert shown.feasible and shown.conditions["a"] == 0.8
    assert sum(shown.conditions.values()) == pytest.approx(1)
    assert not profile(model, ["y"], moved).feasible


@pytest.mark.parametrize("runs", [0, 1, 2, 3])
def test_a_young_study_has_a_report(tmp_path, runs):
    factors = {"a": UNIT | {"profile": "legendre", "knots": 2}, "only": {"levels": ["one"]}}
    goal = {"maximize": ["y(1)"], "subject_to": ["y(1) <= -5"]}
    study = study_of(tmp_path, factors, lambda a, only: {"y": a[0] * TIMES}, runs, goal=goal)
    assert f"It has {runs} finished run" in study.report().read_text(encoding="utf-8")


def test_many_responses_are_cut_short_in_the_open(tmp_path):
    names = [f"y{number}" for number in range(26)]
    study = study_of(tmp_path, {"a": UNIT}, lambda a: dict.fromkeys(names, a * TIMES), 2, responses=names)
    assert "Only the first 24 responses" in study.contents().findings[-1]


def test_the_command_writes_the_report_and_spares_other_files(tmp_path):
    study_of(tmp_path, {"a": UNIT}, lambda a: {"y": a * TIMES}, 4)
    told = json.loads(CliRunner().invoke(app, ["report", str(tmp_path), "--json"]).stdout)
    assert told["findings"][0] in (tmp_path / "report.html").read_text(encoding="utf-8")
    refused = CliRunner().invoke(app, ["report", str(tmp_path), "--out", str(tmp_path / "runs.csv")])
    assert isinstance(refused.exception, InputError) and not (tmp_path / "runs.csv").exists()


def test_rounding_never_promises_certainty():
    assert [percent(share) for share in (0.999, 0.9, 0.021, 0)] == [">99%", "90%", "2.1%", "0%"]
    assert [words.number(value) for value in (999.7, 0.012345, -0.0, None)] == ["1,000", "0.0123", "0", "–"]
