import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from dod.errors import ConflictError, InputError, NotFoundError
from dod.sensors import LiveSensor, SoftSensor
from dod.sensors.features.history import History
from dod.sensors.settings import Settings
from dod_api import Client
from dod_api.cli import app
from dod_api.demo import serving

TIME = "time (h)"
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "sensor-format-1"


@pytest.fixture(scope="module")
def saved(sensor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensor")
    sensor.save(folder)
    return folder


@pytest.fixture
def live(saved, tmp_path):
    with LiveSensor(shutil.copytree(saved, tmp_path / "sensor")) as live:
        yield live


def test_streaming_equals_the_table_of_estimates(sensor, live, new_batch):
    logs, labs = new_batch
    expected = sensor.estimate(logs, labs)
    for row, reading in enumerate(logs.to_dict("records")):
        latest = live.read("b", reading)
        if len(arrived := labs[(labs[TIME] + 0.3 - reading[TIME]).abs() < 1e-9]):
            latest = live.correct("b", arrived)
        made = latest.quality["made"]
        found = [made.value, made.lower, made.upper, latest.novelty]
        assert found == pytest.approx(
            expected.loc[row, ["made", "made_lower", "made_upper", "novelty"]].tolist()
        )
    final = live.read("b", {"time": []}, done=True).final
    assert final["made"].value == pytest.approx(sensor.forecast(logs, done=True).made[0])
    assert (final["made"].predictable, final["luck"].predictable) == (True, False)


def test_order_repeats_threads_and_a_restart_change_nothing(live, new_batch):
    logs, labs = new_batch
    live.read("plain", logs)
    expected = live.correct("plain", labs)
    parts = [logs[30:], logs[:35].drop(columns="feed"), logs[[TIME, "feed"]], logs[10:20]] * 2
    with LiveSensor(live.folder) as other, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda sensor, part: sensor.read("messy", part), [live, other] * 4, parts))
        other.correct("messy", labs[3:])
        live.correct("messy", labs)
    with LiveSensor(live.folder) as restarted:
        for found in (live.estimate("messy"), restarted.estimate("messy")):
            assert (found.readings, found.labs_used) == (len(logs), 12)
            assert found.quality["made"].value == pytest.approx(expected.quality["made"].value, abs=1e-9)


def test_a_late_reading_is_worked_in_without_reading_the_batch_again(tank, tmp_path, monkeypatch):
    SoftSensor("pls", quality="made", features=["stages"], align="warp").fit(*tank).save(tmp_path)
    logs = tank[0][tank[0].batch == tank[0].batch.value_counts().idxmax()]
    with LiveSensor(tmp_path) as live:
        expected, appended, append = live.read("plain", logs), [], History.append
        live.read("late", logs.drop(index=logs.index[[60, -3]]))
        monkeypatch.setattr(History, "append", lambda *args: (appended.append(len(args[1])), append(*args)))
        live.read("late", logs[60:61])
        found = live.read("late", logs[-3:-2])
    assert appended == [len(logs) - 61, 3]
    assert found.quality["made"].value == pytest.approx(expected.quality["made"].value)


def test_another_value_for_a_moment_needs_replace(live, new_batch):
    logs = new_batch[0]
    before = live.read("b", logs[:20])
    with pytest.raises(ConflictError, match="replace"):
        live.read("b", {"time": [9, 0.5], "feed": [1, 6]})
    assert live.estimate("b") == before
    assert (
        live.read("b", {"time": 0.5, "feed": 6}, replace=True).quality["made"].value
        > before.quality["made"].value + 0.3
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"feed": 1}, "no `time`"),
        ({"time": [1, 2, 3], "feed": [1, 1e999, 3]}, "Value 2 of 'feed'"),
        ({"time": [1, 2], "feed": [1]}, "1 values for 2 times"),
        ({"time": 1, "fead": 1}, "did you mean 'feed'"),
        ({"time": "noon", "feed": 1}, "A time is 'noon'"),
        ({"time": [1, 1], "feed": [1, 2]}, "twice"),
        ({"time": []}, "no rows"),
        ([{"time": 1, "feed": 1}], "by column"),
    ],
)
def test_a_bad_upload_stores_nothing(live, data, message):
    with pytest.raises(InputError, match=message):
        live.read("b", data)
    with pytest.raises(NotFoundError):
        live.estimate("b")


def test_a_forgotten_batch_starts_afresh_in_every_process(live, new_batch):
    live.read("b", new_batch[0][:20])
    with LiveSensor(live.folder) as other:
        other.forget("b")
        assert other.batches() == []
        other.read("b", new_batch[0][:5])
    assert live.estimate("b").readings == 5


def test_it_warns_before_the_first_sample_of_training(live, new_batch):
    assert "made, luck" in live.read("b", new_batch[0][:2]).warning
    assert live.read("b", new_batch[0][:30]).warning is None


def test_it_warns_of_a_lab_value_unlike_any_in_training(live, new_batch):
    live.read("b", new_batch[0][:30].assign(stirrer_sp=[0.1, pd.NA] * 15))
    assert live.correct("b", {"time": 1, "made": 7}).warning is None
    assert "check it: made" in live.correct("b", {"time": 2, "made": 70}).warning


def test_an_unknown_phase_is_taken_and_flagged(live, new_batch):
    latest = live.read("b", new_batch[0][:50].replace({"step": {"react": "purge"}}))
    assert latest.unusual and "step" in latest.tags and "step" in latest.warning


def test_training_anew_keeps_the_stream(live, tank, new_batch):
    before = live.read("b", new_batch[0]).quality["made"].value
    doubled = tank[1].assign(made=2 * tank[1].made)
    SoftSensor("pls", quality=["made"], features=["summaries"]).fit(tank[0], doubled).save(
        live.folder, replace=True
    )
    assert live.estimate("b").quality["made"].value == pytest.approx(2 * before, rel=0.02)


def test_a_sensor_of_format_1_opens(tmp_path):
    """It learned y = 2 x + 1, and has been sent x = 3."""
    with LiveSensor(shutil.copytree(FORMAT_1, tmp_path / "sensor")) as live:
        assert live.estimate("b").quality["y"].value == pytest.approx(7)
    assert SoftSensor.load(live.folder).cube().sizes["tag"] == 1


def test_over_http(tank, new_batch, tmp_path):
    logs, labs = new_batch
    logs.loc[5, "feed"] = float("nan")
    with serving(tmp_path, None) as url, Client(url) as client:
        remote = client.sensor("tank")
        with pytest.raises(NotFoundError, match="no sensor"):
            remote.estimate("2025/17")
        summary = remote.train(*tank, regressor="pls", quality=["made"], features=["summaries"])
        assert (remote.summary, client.sensors()) == (summary, ["tank"])
        blind = remote.read("2025/17", logs)
        assert blind.quality["made"].value == pytest.approx(labs.made.iloc[-1], abs=0.2)
        lab = {"time": labs[TIME].iloc[4], "made": labs.made.iloc[4] + 1}
        corrected, again = (remote.correct("2025/17", lab) for _ in range(2))
        assert corrected == again == remote.estimate("2025/17")
        assert corrected.quality["made"].value == pytest.approx(labs.made.iloc[-1] + 1, abs=0.2)
        with pytest.raises(InputError, match="Value 1 of 'feed'"):
            remote.read("2025/17", {"time": 99, "feed": [{}]})
        remote.read("trial", {"time": 0, "feed": 1})
        remote.forget("trial")
        assert remote.batches() == ["2025/17"]
    with LiveSensor(tmp_path / "_sensors" / "tank") as restarted:
        assert restarted.estimate("2025/17") == corrected


def test_on_the_command_line(tmp_path, monkeypatch):
    def run(words):
        result = CliRunner().invoke(app, ["sensor", *words.split()], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    tables = "simulated_logs.csv simulated_labs.csv"
    assert "simulated" in run("example . --batches 6 --seconds 600")
    trained = run(
        f"train {tables} --out s --quality viscosity --lab-delay 20min --regressor pls --features logs"
    )
    assert "viscosity has an RMSE" in trained
    assert json.loads(run("show s --json"))["lab_delay"] == pytest.approx(1 / 3)
    assert "B06" in run(f"estimate s {tables} --out estimates.csv")
    assert "viscosity_upper" in Path("estimates.csv").read_text(encoding="utf-8")
    assert len(json.loads(run(f"forecast s {tables} --done --json"))) == 6
    for command, table in zip(("estimate", "forecast"), map(Path, tables.split()), strict=True):
        before = table.read_bytes()
        with pytest.raises(InputError, match="overwrite an input"):
            run(f"{command} s {tables} --out {table}")
        assert table.read_bytes() == before


def test_default_settings_are_written_without_a_warning():
    assert Settings().model_dump(warnings="error")["lab_delay"] == 0
