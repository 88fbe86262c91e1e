import numpy as np
import pandas as pd
import pytest

import dod
from dod.errors import ConflictError, InputError
from dod.sensors import LiveSensor, SoftSensor

TIME = "time (h)"


def quick(**settings):
    return SoftSensor(
        "pls", **{"quality": ["made"], "features": ["summaries"], "per_phase": False} | settings
    )


@pytest.fixture(scope="module")
def expected(tank):
    return quick(lab_delay=0.3).fit(*tank).estimate(*tank).made


def dated(table):
    start = pd.Timestamp("2025-03-01") + pd.to_timedelta(table.batch.str[1:].astype(int), "D")
    return table.drop(columns=TIME).assign(timestamp=start + pd.to_timedelta(table[TIME], "h").dt.round("s"))


def test_timestamps_in_files_and_in_a_stream(tank, expected, tmp_path):
    paths = tmp_path / "logs.csv", tmp_path / "labs.xlsx"
    logs, labs = map(dated, tank)
    logs.to_csv(paths[0], sep=";", decimal=",", index=False)
    labs.to_excel(paths[1], index=False)
    sensor = quick(lab_delay="18 min").fit(*paths)
    found = sensor.estimate(*paths)
    np.testing.assert_allclose(found.made, expected, atol=1e-4)
    sensor.save(tmp_path / "sensor")
    with LiveSensor(tmp_path / "sensor") as live:
        latest = live.read("b0", logs[:9].astype({"timestamp": str}))
    assert (latest.time, latest.quality["made"].value) == (
        found.time[8].isoformat(),
        pytest.approx(found.made[8]),
    )


def test_lab_times_in_another_unit_and_stamped_on_arrival(tank, expected):
    logs, labs = tank
    late = labs.drop(columns=TIME).assign(**{"time (min)": labs[TIME] * 60 + 18})
    sensor = quick(lab_delay=0.3, lab_stamp="arrived").fit(logs, late)
    np.testing.assert_allclose(sensor.estimate(logs, late).made, expected, atol=1e-6)


@pytest.mark.parametrize("held", [False, True])
def test_lab_values_inside_the_log(tank, expected, held):
    table = tank[0].merge(tank[1].drop(columns="luck"), how="left")
    if held:  # as a historian writes them
        table["made"] = table.groupby("batch").made.ffill()
    np.testing.assert_allclose(quick(lab_delay=0.3).fit(table).estimate(table).made, expected, atol=1e-6)


def test_rows_in_any_order_and_twice(sensor, new_batch):
    logs, labs = new_batch
    shuffled = pd.concat([logs, logs[:5]]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(sensor.estimate(shuffled, labs[::-1]), sensor.estimate(logs, labs))


def test_units_do_not_matter(tank, expected):
    logs, labs = tank[0].assign(feed=tank[0].feed * 1e-6), tank[1].assign(made=tank[1].made * 1e3)
    np.testing.assert_allclose(
        quick(lab_delay=0.3).fit(logs, labs).estimate(logs, labs).made, 1e3 * expected, rtol=1e-6
    )


def test_final_values_with_conditions_gaps_and_a_constant(tank):
    logs, labs = tank
    finals = labs.groupby("batch", sort=False).last().drop(columns=TIME).reset_index()
    finals = finals.assign(grade=finals.luck, purity=finals.luck * 2, same=3.0, rare=[1.0] + [np.nan] * 15)
    finals.loc[3, "purity"] = np.nan
    sensor = SoftSensor("pls", quality=["purity", "same", "rare"], conditions=["grade"]).fit(logs, finals)
    assert sensor.summary.unpredictable == ["same", "rare"]
    start = sensor.forecast(logs.groupby("batch").head(1), finals[["batch", "grade"]])
    np.testing.assert_allclose(start.purity, 2 * finals.grade, atol=0.1)
    assert (start.same == 3).all()


def test_what_does_not_match_is_noted(tank):
    logs, labs = tank
    strays = pd.DataFrame({"batch": ["x9", "b1"], TIME: [1, -5], "made": 7.0})
    notes = quick().fit(logs.assign(operator="A"), pd.concat([labs, strays])).summary.notes
    assert [word in " ".join(notes) for word in ("operator", "x9", "nothing was logged")] == [True] * 3


def test_error_codes_and_mistyped_lab_values_are_left_out_of_training(tank, expected):
    logs, labs = (table.copy() for table in tank)
    logs.loc[[40, 500], "feed"] = -9999
    labs.loc[20, "made"] *= 10
    sensor = quick(lab_delay=0.3).fit(logs, labs)
    np.testing.assert_allclose(sensor.estimate(*tank).made, expected, atol=0.1)
    codes, typos = sensor.summary.notes
    assert "feed" in codes and "-9999" in codes and "in b3" in typos
    assert sensor.cube().reading.min() == -9999


def test_a_switch_is_a_tag_however_it_is_written(tank, tmp_path):
    logs = tank[0].assign(pump=tank[0].feed > 1.5)
    words = logs.assign(pump=np.where(logs.pump, "ON", "Off"))
    sensor = quick().fit(words, tank[1])
    assert "pump" in sensor.summary.tags
    found = sensor.estimate(logs[:30])
    pd.testing.assert_frame_equal(found, sensor.estimate(words[:30]))
    sensor.save(tmp_path)
    with LiveSensor(tmp_path) as live:
        assert live.read("b", words[:30]).quality["made"].value == pytest.approx(found.made[29])


def test_numbers_that_count_rows_are_neither_tags_nor_qualities(tank):
    logs, labs = tank[0].reset_index(), tank[1].drop(columns="luck").rename_axis("Sample ID").reset_index()
    summary = quick(quality=None).fit(logs, labs).summary
    assert "index" not in summary.tags and [quality.name for quality in summary.qualities] == ["made"]


def test_samples_along_a_batch_do_not_pass_for_final_values(tank):
    logs, labs = tank
    for renamed in labs.rename(columns={TIME: "age"}), dated(labs).rename(columns={"timestamp": "taken"}):
        with pytest.raises(InputError, match="rises within every batch"):
            quick(quality="luck").fit(logs, renamed.drop(columns="made"))
    replicates = labs[["batch", "luck"]].assign(replicate=labs.groupby("batch").cumcount())
    assert "averaged" in quick(quality="luck").fit(logs, replicates).summary.notes[0]


def test_a_lab_table_without_the_qualities_is_refused(sensor, new_batch):
    with pytest.raises(InputError, match="none of the lab's columns"):
        sensor.estimate(new_batch[0], new_batch[1].set_axis(["batch", TIME, "a", "b"], axis=1))


def test_a_studys_own_runs(tmp_path):
    factors = {"rate": {"low": 0.3, "high": 1}, "solvent": {"levels": ["THF", "MeCN"]}}
    spec = {"name": "s", "time": {"end": 4}, "factors": factors, "responses": {"heat": {}, "product": {}}}
    times = np.linspace(0, 4, 21)
    with dod.Study.create(spec, tmp_path / "study") as study:
        for run in study.ask(8):
            product = 1 - np.exp(-run.conditions["rate"] * times)
            study.tell(run.id, {"time": times, "heat": 5 * product + 20})
            study.tell(run.id, {"time": times[5::5], "product": product[5::5]}, done=True)
        found = quick(quality=["product"]).fit(study).estimate(study)
    np.testing.assert_allclose(found["product"][-16:], product[5:], atol=0.01)


def test_the_logs_are_kept_as_a_zarr_cube(sensor, tank, tmp_path):
    sensor.save(tmp_path)
    reading = SoftSensor.load(tmp_path).cube().reading.sel(batch="b2", tag="温度").dropna("sample")
    log = tank[0][tank[0].batch == "b2"]
    np.testing.assert_array_equal([reading.time, reading], [log[TIME], log["温度"]])
    with pytest.raises(ConflictError, match="already a sensor"):
        sensor.save(tmp_path)


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"quality": ["maid"]}, None, "no column 'maid'"),
        ({"align": "indicator", "indicator": "stirrer_sp"}, None, "ends where it starts"),
        ({"lab_dely": 1}, None, "did you mean 'lab_delay'"),
        ({"lab_delay": "soon"}, None, "soon"),
        ({}, lambda logs: logs.assign(feed=logs.feed.where(logs.index != 4, np.inf)), "line 5.*not finite"),
        ({}, lambda logs: logs[logs.batch.isin(["b0", "b1"])], "at least 3"),
        ({}, lambda logs: logs.assign(batch="x" + logs.batch), "same batch names"),
        ({}, lambda logs: logs.drop(columns="batch"), "keeps starting again"),
        ({}, lambda logs: logs[logs.batch == "b0"].drop(columns="batch"), "several batches"),
        ({}, lambda logs: logs.drop(columns=TIME), "the logs have none"),
        ({}, dated, "another clock"),
        ({}, lambda logs: logs.melt(["batch", TIME], ["feed", "level"], "tag"), "a row for each 'tag'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tank, settings, change, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(change(tank[0]) if change else tank[0], tank[1])


def test_a_historians_statuses_are_gaps(tank, tmp_path):
    logs, labs = tank
    logs = logs.replace({"react": "Shutdown"}).assign(valve=np.where(logs.level > 0.5, "ON", "OFF"))
    worded, empty = logs.astype(object), logs.astype(object)
    for row, tag, word in [(0, "feed", "Bad"), (5, "feed", "I/O Timeout"), (6, "valve", "SHUTDOWN")]:
        worded.loc[row, tag], empty.loc[row, tag] = word, None
    worded.to_csv(tmp_path / "logs.csv", index=False)
    sensor = quick().fit(tmp_path / "logs.csv", labs)
    assert "valve" in sensor.summary.tags
    assert any("'feed'" in note and "'Bad' is a logger's status" in note for note in sensor.summary.notes)
    expected = quick().fit(empty, labs).estimate(empty).made
    np.testing.assert_allclose(sensor.estimate(worded).made, expected)
    sensor.save(tmp_path / "sensor")
    with LiveSensor(tmp_path / "sensor") as live:
        assert live.read("b0", worded[:7]).quality["made"].value == pytest.approx(expected[6])
