"""Each kind of store, marked as a later version's. Studies, saved models and sweeps have their own tests."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dod.errors import DodError
from dod.sensors import SoftSensor
from dod.sensors.streaming.live import LiveSensor
from dod.storage import archive
from dod_api.server.app import create_app

FIXTURES = Path(__file__).parents[1] / "fixtures"


def mark_as_newer(path):
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 2")
    elif path.suffix == ".dod":
        with pytest.MonkeyPatch.context() as patch:
            content = archive.load(path, object)
            patch.setattr(archive, "FORMAT", 2)
            archive.save(content, path)
    else:
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 2}), encoding="utf-8")


def estimate(folder):
    with LiveSensor(folder) as live:
        live.estimate("b")


@pytest.mark.parametrize(
    ("fixture", "file", "use"),
    [
        ("server-1", "_jobs/jobs.sqlite", create_app),
        ("server-1", "_server/replies.sqlite", create_app),
        ("sensor-format-1", "stream.sqlite", estimate),
        ("sensor-format-1", "model.dod", estimate),
        ("sensor-format-1", "summary.dod", lambda folder: SoftSensor.load(folder).summary),
        ("sensor-format-1", "logs.zarr/.zattrs", lambda folder: SoftSensor.load(folder).cube()),
    ],
)
def test_it_is_refused_untouched(tmp_path, fixture, file, use):
    path = shutil.copytree(FIXTURES / fixture, tmp_path / fixture) / file
    mark_as_newer(path)
    before = path.read_bytes()
    with pytest.raises(DodError, match="format 2.*Upgrade dod"):
        use(tmp_path / fixture)
    assert path.read_bytes() == before
