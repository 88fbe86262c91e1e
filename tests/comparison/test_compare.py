import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from dod.comparison import Predictor, adapt, compare, contenders
from dod.comparison.contest import Contest, Runner
from dod.errors import InputError
from dod.report.parity import comparison
from dod.surrogates import Kriging, Polynomial

TWO = ["pls", "polynomial"]


def test_a_messy_table_is_ranked_and_its_winner_saved(membranes, tmp_path):
    membranes.loc[3, "温度"], membranes.loc[4, "flux"] = np.nan, np.nan
    result, winner = compare(membranes, "flux", models=TWO, external=membranes[40:])
    assert result.inputs == ["pressure (kPa)", "温度", "membrane"]
    assert [entry.name for entry in result.models] == ["polynomial", "pls"]
    assert {part: rows.count for part, rows in result.parts.items()} == {
        "training": 44,
        "test": 15,
        "external": 20,
    }
    assert all(word in " ".join(result.notes) for word in ("Sample ID", "name", "pH", "温度", "no flux"))

    winner.save(tmp_path / "winner.dod")
    tested = membranes.iloc[result.parts["test"].rows, ::-1]
    values = Predictor.load(tmp_path / "winner.dod").predict(tested).values
    assert values == pytest.approx(result.models[0].predicted["test"])
    assert result.models[0].accuracy["test"].rmse == pytest.approx(
        np.sqrt(np.mean((values - tested.flux) ** 2))
    )


def test_a_level_is_known_in_any_case(membranes):
    _, winner = compare(membranes, "flux", models="polynomial")
    found = winner.predict({"pressure (kPa)": 30, "温度": 20, "membrane": ["PES", "pes", "steel"]})
    assert found.values[0] == found.values[1] != found.values[2]


def test_a_number_that_would_overflow_is_refused(membranes):
    _, winner = compare(membranes, "flux", models="polynomial")
    with pytest.raises(InputError, match="is past 1e"):
        winner.predict({"pressure (kPa)": [1e308], "温度": 20, "membrane": "PES"})


def test_a_target_of_text_is_refused(membranes):
    with pytest.raises(InputError, match="predict numbers"):
        compare(membranes, "membrane")


def test_all_models_enter_by_default(membranes):
    result, _ = compare(membranes[:24], "flux", folds=2)
    assert {entry.name for entry in result.models} >= {"kriging", "rbf", "rbf-network", "bpnn", "svr", "qpls"}
    assert result.skipped == {}
    errors = [entry.cross_validation.rmse for entry in result.models if entry.name != "average"]
    assert errors == sorted(errors)
    assert result.models[0].accuracy["test"].r2 > 0.98
    assert "`pressure (kPa)`" in next(entry.formula for entry in result.models if entry.name == "gep")


def test_close_leaders_are_averaged(membranes, monkeypatch):
    few = {"a": partial(Polynomial, 2, 0), "b": partial(Polynomial, 2, 1e-6), "c": partial(Polynomial, 1)}
    monkeypatch.setattr(contenders, "CONTENDERS", few)
    result, winner = compare(membranes, "flux")
    average, first, second, _ = (np.array(entry.predicted["test"]) for entry in result.models)
    assert (winner.name, sorted(result.models[0].settings["of"])) == ("average", ["a", "b"])
    assert average == pytest.approx((first + second) / 2, rel=1e-12)


def test_a_power_law_over_decades_is_won_on_logarithms(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(10 ** rng.uniform([3, 0], [6, 2], (40, 2)), columns=["Re", "Pr"])
    table["Nu"] = 0.023 * table.Re**0.8 * table.Pr**0.4 * rng.lognormal(0, 0.01, 40)
    assert {"log-kriging", "log-input-kriging"} < set(contenders.entrants(None, table.to_numpy(), table.Nu))
    _, winner = compare(table, "Nu", models=["kriging", "log-kriging"])
    winner.save(tmp_path / "winner.dod")
    low, still = Predictor.load(tmp_path / "winner.dod").predict({"Re": [2000, 0], "Pr": [2, 2]}).values
    assert low == pytest.approx(0.023 * 2000**0.8 * 2**0.4, rel=0.03) and still > 0
    negative, _ = compare(table.assign(Nu=-table.Nu), "Nu", models=["pls", "log-kriging"])
    assert "above zero" in negative.skipped["log-kriging"]


def test_a_close_runner_joins_the_average_only_if_it_helps():
    misses = {"best": [1, 1], "alike": [1.1, 1.1], "opposite": [-1.2, -1.2], "far": [-2, -2]}
    runners = [Runner(name, None, np.array(miss)) for name, miss in misses.items()]
    assert Contest(np.zeros(2), runners, {}).average()[0].members == ("best", "opposite")


def test_test_rows_steer_nothing_and_are_never_dropped(membranes):
    clean, _ = compare(membranes, "flux", models=TWO)
    spoiled = clean.parts["test"].rows[0]
    membranes.loc[spoiled, "flux"] = 500
    result, _ = compare(membranes, "flux", models=TWO)
    assert [(outlier.row, outlier.dropped) for outlier in result.outliers] == [(spoiled, False)]
    assert result.models[0].predicted == clean.models[0].predicted
    assert result.models[0].cross_validation == clean.models[0].cross_validation
    assert result.models[0].accuracy["test"].rmse > 100


def test_a_gross_error_in_training_is_dropped_and_reported(membranes):
    spoiled = compare(membranes, "flux", models=TWO)[0].parts["training"].rows[5]
    membranes.loc[spoiled, "flux"] = 500
    result, _ = compare(membranes, "flux", models=TWO)
    assert [(o.row, o.column, o.value, o.dropped) for o in result.outliers] == [(spoiled, "flux", 500, True)]
    assert result.models[0].accuracy["test"].r2 > 0.99
    assert compare(membranes, "flux", models=TWO, screen=False)[0].outliers == []


def test_by_group_a_model_cannot_win_by_recalling_its_group():
    rng, lot = np.random.default_rng(0), np.repeat(np.arange(16), 5)
    x = rng.random(16)[lot] + rng.normal(0, 1e-4, 80)
    table = pd.DataFrame({"lot": lot, "x": x, "y": rng.normal(size=16)[lot]})
    result, _ = compare(table, "y", group="lot", models=["rbf"])
    assert set(lot[result.parts["training"].rows]).isdisjoint(lot[result.parts["test"].rows])
    assert result.models[0].cross_validation.r2 < 0.3


def test_labels_are_no_inputs_but_quantities_with_like_names_are(membranes):
    counter, readings = np.arange(60), np.random.default_rng(0).permutation(900)[:60]
    labels = {"batch": counter // 5, "PlateID": counter // 8, "No.": counter, "": counter}
    quantities = {"NO": readings, "melt index": readings[::-1], "exposure": counter, "acid": counter % 7}
    result, _ = compare(membranes[["flux"]].assign(**labels, **quantities), "flux", models=["pls"])
    assert result.inputs == list(quantities)


def test_replicates_stay_together(membranes):
    result, _ = compare(pd.concat([membranes[:30]] * 2, ignore_index=True), "flux", models=["pls"])
    assert {row % 30 for row in result.parts["test"].rows}.isdisjoint(result.parts["training"].rows)


def test_time_order_comes_from_a_column_or_from_the_look_of_a_log(membranes):
    dated = membranes.assign(day=pd.date_range("2024-01-01", periods=60)[::-1].strftime("%Y-%m-%d"))
    assert sorted(compare(dated, "flux", time="day", models=["pls"])[0].parts["test"].rows) == list(range(15))
    log = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)).cumsum(axis=0), columns=list("abcy"))
    assert compare(log, "y", models=["pls"])[0].split == "time"
    grid = pd.DataFrame(np.indices((6, 6, 6)).reshape(3, -1).T, columns=list("abc")).eval("y = 9 * a + b + c")
    assert compare(grid, "y", models=["pls"])[0].split == "kennard-stone"


def test_pca_narrows_the_inputs(membranes):
    table = membranes.assign(twin=2 * membranes["温度"] + 1)
    assert len({"温度", "twin"} & set(compare(table, "flux", models=TWO, pca=0.95)[0].inputs)) == 1


def test_what_is_subsampled_or_skipped_is_said(membranes, monkeypatch):
    monkeypatch.setitem(contenders._ROW_LIMITS, "kriging", 20)
    monkeypatch.setitem(contenders.CONTENDERS, "rbf", lambda: Kriging(kernel="broken"))
    result, _ = compare(membranes, "flux", models=["kriging", "rbf"])
    assert "Fitted to 20 of the 45 training rows, to save time: kriging." in result.notes
    assert "broken" in result.skipped["rbf"]


def test_a_constant_target_gives_null_not_nan(membranes):
    result, _ = compare(membranes.assign(flux=0.0), "flux", models=TWO)
    assert json.loads(result.model_dump_json())["models"][0]["accuracy"]["test"]["r2"] is None
    assert "nothing to predict" in result.notes[-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "flow"}, "no column 'flow'"),
        ({"target": "membrane"}, "number"),
        ({"inputs": ["flux"]}, "is the target"),
        ({"inputs": ["pH"]}, "no column that can be an input"),
        ({"models": ["svm"]}, "unknown model"),
        ({"split": "group"}, "needs the column"),
        ({"group": "membrane"}, "fewer than 3 groups"),
        ({"test_share": 1.5}, "test_share"),
    ],
)
def test_bad_requests_are_refused(membranes, settings, message):
    with pytest.raises(InputError, match=message):
        compare(membranes, **{"target": "flux", **settings})


def test_a_mistyped_number_is_refused_with_its_line(membranes):
    with pytest.raises(InputError, match="line 1.*'2o.5'"):
        compare(membranes.assign(温度=["2o.5", *membranes["温度"][1:].astype(str)]), "flux")


def test_predictions_say_what_is_doubtful(membranes):
    _, winner = compare(membranes, "flux", models=TWO)
    rows = {
        "pressure (kPa)": [30, 300, 30, None],
        "温度": [20, 20, 20, None],
        "membrane": ["PES", "PES", "new", None],
    }
    predictions = winner.predict(rows)
    assert predictions.values[0] == pytest.approx(9, abs=0.15)
    assert 6 < predictions.values[2] < 9
    assert (predictions.values[3], predictions.outside) == (None, [1, 2])
    assert "unknown level" in predictions.notes[0]
    with pytest.raises(InputError, match="no column"):
        winner.predict(membranes.drop(columns="温度"))
    with pytest.raises(InputError, match="bar"):
        winner.predict(membranes.rename(columns={"pressure (kPa)": "pressure (bar)"}))


def test_parity_plots_hold_the_result_and_keep_names_as_text(membranes):
    result, _ = compare(membranes.rename(columns={"flux": "<b>J"}), "<b>J", models=TWO)
    first, second = (chart.figure() for chart in comparison(result)[1].charts)
    assert list(first.data[2].x) == result.parts["test"].measured
    assert list(second.data[2].y) == result.models[1].predicted["test"]
    assert first.layout.xaxis.title.text == "measured &lt;b&gt;J"


def hill(point):
    if point[0] > 2.9:
        raise RuntimeError("the simulator crashed")
    return np.sin(2 * point[0]) * point[1] / 1000


def test_the_adaptive_loop_reaches_its_accuracy_despite_failures():
    found = adapt(hill, [(0, 3), (1000, 3000)], 0.01, estimator=Kriging())
    fresh = np.random.default_rng(1).uniform([0, 1000], [2.9, 3000], (300, 2))
    truth = np.array([hill(point) for point in fresh])
    assert found.converged
    assert np.std(found.model.predict(fresh) - truth) < 0.01 * truth.std()
    assert np.isnan(found.y).sum() == len(found.failures) == np.sum(found.x[:, 0] > 2.9) > 0


def test_the_adaptive_loop_keeps_to_its_budget():
    rng = np.random.default_rng(0)
    found = adapt(lambda point: rng.normal(), [(0, 1)], estimator=Kriging(), max_evaluations=50)
    assert not found.converged
    assert 40 < len(found.y) <= 50
