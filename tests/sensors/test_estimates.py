import json

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

from dod.pls import QPLS
from dod.sensors import SoftSensor, simulate_plant
from dod.sensors.features.history import History
from dod.sensors.quality.bias import Bias
from dod.sensors.tables.batches import Batch

TIME = "time (h)"
GROUPS = ["logs", "lags", "summaries", "stages", "trajectory"]


def at_samples(estimates, labs):
    return labs.merge(estimates, left_on=["batch", TIME], right_on=["batch", "time"], suffixes=("_lab", ""))


def test_it_learns_an_integral_that_no_reading_shows(sensor, new_tanks):
    found = at_samples(sensor.estimate(*new_tanks), new_tanks[1])
    assert np.sqrt(np.mean((found.made - found.made_lab) ** 2)) < 0.06
    for name in ("made", "luck"):
        assert 0.88 < found[f"{name}_lab"].between(found[f"{name}_lower"], found[f"{name}_upper"]).mean() < 1


def test_the_summary_is_json_and_says_what_cannot_be_predicted(sensor):
    summary = json.loads(json.dumps(sensor.summary.model_dump(), allow_nan=False))
    made, luck = summary["qualities"]
    assert summary["unpredictable"] == ["luck"]
    assert "luck cannot be predicted" in luck["statement"]
    held = made["during"]["held_out"]
    assert made["during"]["rmse"] == pytest.approx(
        np.sqrt(np.mean(np.subtract(held["measured"], held["estimated"]) ** 2))
    )


@pytest.mark.parametrize("align", ["phase", "indicator", "warp", "clock"])
def test_changing_the_future_changes_no_estimate(tank, new_batch, align):
    settings = {"features": GROUPS, "per_phase": True, "align": align, "indicator": "level", "lab_delay": 0.3}
    sensor = SoftSensor("pls", quality=["made"], **settings).fit(*tank)
    logs, labs = new_batch
    logs.loc[20:45, "feed"] = np.nan  # a gap that only the future closes
    now = labs[TIME].iloc[2] + 0.2  # this sample has been taken, and its result is still to come
    past = logs[TIME] <= now
    before = sensor.estimate(logs, labs)
    logs.loc[~past, ["feed", "温度", "level"]] *= -3
    labs.loc[labs.index[2:], "made"] += 5
    after = sensor.estimate(logs, labs)
    pd.testing.assert_frame_equal(before[past], after[past])
    pd.testing.assert_frame_equal(before[past], sensor.estimate(logs[past], labs[:2]))
    assert (before.made != after.made)[~past].all()


@given(st.lists(st.integers(1, 149), max_size=5, unique=True), st.integers(0, 99))
def test_readings_in_any_portions_give_the_same_features(sensor, cuts, seed):
    rng, plant = np.random.default_rng(seed), sensor.model.plant
    times, readings = rng.uniform(0.01, 0.3, 150).cumsum(), rng.uniform(0, 2, (150, 5))
    readings[rng.random(readings.shape) < 0.2] = np.nan
    whole, streamed = History.of(plant, Batch("", times, readings)), History(plant)
    for rows in np.split(np.arange(150), sorted(cuts)):
        streamed.append(times[rows], readings[rows])
        for group in ["current", *GROUPS]:
            np.testing.assert_allclose(streamed.features(group, rows), whole.features(group, rows), atol=1e-9)


def test_window_means_on_uneven_times(sensor):
    readings = np.tile([[1.0], [2], [np.nan], [5]], 5)
    history = History.of(sensor.model.plant, Batch("", np.array([0.0, 1, 3, 4]), readings))
    means = history.window_means(np.array([3]), np.array([0.5, 2, 6]))[0, :, 0]
    np.testing.assert_allclose(means, [5, (0.5 * 5 + 2) / 1.5, (2 * 2 + 2 * 1) / 4])


def test_time_warping_finds_a_step_whenever_it_comes(tank, new_tanks):
    plant = SoftSensor(quality=[]).fit(tank[0].drop(columns=["step", "level"])).model.plant
    hot = np.argmax(plant.alignment.reference[:, 1] > 0) / (len(plant.alignment.reference) - 1)
    for _, log in new_tanks[0].groupby("batch"):
        history = History.of(
            plant, Batch("", log[TIME].to_numpy(), log[["feed", "温度", "stirrer_sp"]].to_numpy())
        )
        row = (log.step == "react").argmax()
        assert history.progress[row - 1] < hot <= history.progress[row + 5]


def test_the_correction_is_the_gaussian_conditional_mean():
    bias = Bias(spread=2.0, offset=0.3, drift=0.5, memory=4.0)
    ages, errors = np.array([1.0, 2.5, 6]), np.array([0.5, -0.2, 0.4])
    shared = 0.3 + 0.5 * np.exp(-np.abs(np.subtract.outer([0, *ages], [0, *ages])) / 4)
    weights = np.linalg.solve(shared[1:, 1:] + 0.2 * np.eye(3), shared[0, 1:])
    mean, sd = bias.correction(np.array([[*ages, np.nan]]), np.array([[*errors, np.nan]]))
    assert mean[0] == pytest.approx(weights @ errors, rel=0.005)
    assert sd[0] == pytest.approx(2 * np.sqrt(1 - weights @ shared[0, 1:]), rel=0.005)


def test_one_lab_value_corrects_a_large_shift_once_it_has_arrived(sensor, new_batch):
    logs, labs = new_batch
    shift = sensor.estimate(logs, labs[:1].assign(made=labs.made + 2)).made - sensor.estimate(logs).made
    arrived = logs[TIME] >= labs[TIME][0] + 0.3 - 1e-9
    assert (shift[~arrived] == 0).all()
    np.testing.assert_allclose(shift[arrived], 2, atol=0.2)


def test_forecasts_sharpen_as_the_batch_goes_on(sensor, new_tanks):
    logs, labs = new_tanks
    final = labs.groupby("batch", sort=False).made.last().to_numpy()
    early, late = (sensor.forecast(logs[logs[TIME] <= hours]) for hours in (0.5, 5))
    done = sensor.forecast(logs, done=True)
    errors = [np.sqrt(np.mean((each.made - final) ** 2)) for each in (early, late, done)]
    assert errors[0] > errors[1] > 3 * errors[2]
    assert np.mean((late.made_lower < final) & (final < late.made_upper)) >= 0.8


def test_a_forecast_stands_when_a_later_checkpoint_tells_nothing():
    doses = np.random.default_rng(0).uniform(1, 2, 12)
    logs = pd.DataFrame({"batch": np.repeat(range(12), 51), "time": np.tile(range(51), 12)})
    logs["dose"] = doses[logs.batch] * (logs.time >= 5)
    ended = (logs.batch >= 6) & (logs.time > 30)  # too many for the last checkpoint to be learned
    sensor = SoftSensor("pls", align="clock").fit(
        logs[~ended], pd.DataFrame({"batch": range(12), "y": doses})
    )
    np.testing.assert_allclose(sensor.forecast(logs[logs.time < 40]).y, doses, atol=0.02)
    assert [stop.predictable for stop in sensor.summary.qualities[0].forecasts] == [False] + [True] * 4


@pytest.mark.parametrize(("tag", "change"), [("温度", 4), ("stirrer_sp", 0.05), ("feed", 10)])
def test_a_fault_is_flagged_with_its_tag(sensor, new_batch, tag, change):
    logs = new_batch[0]
    logs.loc[45:, tag] += change
    found = sensor.estimate(logs)
    assert not found.unusual[:45].any()
    assert found.unusual[53:].all()
    assert found.tags.iloc[-1].split(", ")[0] == tag


def test_a_loggers_error_code_is_flagged_and_does_not_spoil_the_batch(sensor, new_batch):
    logs = new_batch[0]
    clean = sensor.estimate(logs)
    logs.loc[20, "feed"] = -9999
    found = sensor.estimate(logs)
    assert found.tags[20].startswith("feed")
    assert abs(found.made - clean.made)[40:].max() < 1


def test_bands_widen_where_no_lab_value_was_ever_taken(sensor, new_batch):
    found = sensor.estimate(new_batch[0])
    widths = found.made_upper - found.made_lower
    assert widths[0] > 5 * widths[30]


def test_the_choice_is_the_same_on_dask(tank):
    def choice():
        return SoftSensor(quality=["made"], features=["summaries"]).fit(
            tank[0], tank[1].groupby("batch").head(4)
        )

    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, host="127.0.0.1", protocol="tcp", **loopback
        ) as cluster,
        Client(cluster),
    ):
        on_cluster = choice().summary
        assert any("choose-sensor" in name for name in cluster.scheduler.task_prefixes)
    assert on_cluster == choice().summary


def test_normal_batches_are_seldom_flagged(sensor, new_tanks):
    assert sensor.estimate(new_tanks[0]).unusual.mean() < 0.02


def test_a_short_gap_is_bridged_and_a_dead_tag_is_named(sensor, new_batch):
    logs = new_batch[0]
    logs.loc[10:12, "feed"] = logs.loc[40:, "温度"] = np.nan
    found = sensor.estimate(logs)
    assert found.made.notna().all()
    assert (found.missing[:40] == "").all()
    assert (found.missing[46:] == "温度").all() and found.unusual[46:].all()


@pytest.mark.parametrize("regressor", ["kriging", "polynomial", QPLS(update="none")])
def test_any_of_our_estimators_can_be_the_regressor_and_be_saved(tank, new_batch, regressor, tmp_path):
    logs, labs = tank
    during = labs.groupby("batch").head(4)
    SoftSensor(regressor, quality=["made"], features=["summaries"], per_phase=False).fit(logs, during).save(
        tmp_path
    )
    found = at_samples(SoftSensor.load(tmp_path).estimate(new_batch[0]), new_batch[1][:4])
    np.testing.assert_allclose(found.made, found.made_lab, atol=0.5)


def test_a_continuous_run_uses_lags_and_late_lab_values():
    rng = np.random.default_rng(0)
    feed, unseen = rng.normal(size=500), np.sin(np.arange(500) / 9) + np.sin(np.arange(500) / 23)
    table = pd.DataFrame({"feed": feed, "y": np.roll(feed, 2) + 2 * unseen})
    sensor = SoftSensor("pls", quality=["y"], lab_delay=3).fit(table[:350])
    found = sensor.estimate(table)
    assert sensor.summary.validation == "in time order"
    assert np.std((found.y - table.y)[350:]) < 0.4 * table.y.std()
    changed = sensor.estimate(table.assign(y=table.y + (table.index >= 400)))
    assert np.flatnonzero(~np.isclose(changed.y, found.y))[0] == 403


def test_bands_widen_when_late_lab_values_show_larger_errors():
    rng = np.random.default_rng(0)
    feed, noise = rng.normal(size=(2, 900))
    table = pd.DataFrame({"feed": feed, "y": feed + noise * np.where(np.arange(900) < 500, 0.1, 0.3)})
    found = SoftSensor("pls", quality="y", features=[], lab_delay=5).fit(table[:300]).estimate(table)
    widths = found.y_upper - found.y_lower
    assert widths[700:].median() / widths[300:505].median() == pytest.approx(3, rel=0.25)
    assert 0.92 < table.y.between(found.y_lower, found.y_upper)[550:].mean() < 0.98


def test_the_simulated_plant_is_of_the_stated_size():
    logs, labs = simulate_plant(5, seconds=300)
    assert (len(logs.columns[3:]), logs.columns.str.endswith("_sp").sum()) == (34, 11)
    assert logs.groupby("batch")[TIME].max().between(39.9, 70).all()
    samples = labs.groupby("batch")
    assert samples.size().between(15, 20).all() and samples[TIME].min().between(8, 10).all()
    assert (samples.acid_number.last() < samples.acid_number.first() / 2).all()


def test_the_faulty_sbr_batches_are_flagged(public_data):
    logs = pd.read_csv(public_data / "plant" / "sbr_trajectories.csv")
    checked = logs.batch_id.between(30, 37)
    found = SoftSensor(time="sample", quality=[]).fit(logs[~checked]).estimate(logs[checked])
    flagged = found[found.unusual]
    assert set(flagged.batch) == {"34", "37"}
    assert flagged[flagged.batch == "34"].time.min() > 100  # its fault starts halfway


def test_the_debutanizer_is_twice_as_good_as_its_spread(public_data):
    path = public_data / "tables" / "debutanizer.txt"
    table = pd.DataFrame(np.loadtxt(path, skiprows=2, encoding="utf-8"), columns=[*"abcdefg", "y"])
    sensor = SoftSensor("pls", quality=["y"], lab_delay=8).fit(table[:1197])
    assert "last 4 lab values are inputs, each from 8" in sensor.summary.qualities[0].statement
    errors = (sensor.estimate(table).y - table.y)[1197:]
    assert np.sqrt(np.mean(errors**2)) < table.y[1197:].std() / 2
