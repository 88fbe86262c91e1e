import multiprocessing
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from dod import ConflictError, NotFoundError, StorageError, Study
from dod.storage.database import Database

STREAM = """
import itertools, sys
from dod import Study
study = Study.open(sys.argv[1])
for i in itertools.count(int(sys.argv[3])):
    study.tell(sys.argv[2], {"time": [i], "y": [i], "z": [-i]}, key=f"{sys.argv[2]} {i}")
    print(i, "scipy" in sys.modules or "pandas" in sys.modules, flush=True)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_what_was_acknowledged_survives_a_kill_of_two_writers(study):
    acknowledged = {run.id: 0 for run in study.ask(2)}
    study.close()
    for uploads in (7, 130):
        commands = {
            run: [sys.executable, "-c", STREAM, study.folder, run, str(i)] for run, i in acknowledged.items()
        }
        writers = {
            run: subprocess.Popen(c, stdout=subprocess.PIPE, encoding="utf-8") for run, c in commands.items()
        }
        lines = {run: [writer.stdout.readline() for _ in range(uploads)] for run, writer in writers.items()}
        for run, writer in writers.items():
            writer.kill()
            last, heavy = "".join([*lines[run], writer.communicate()[0]]).split("\n")[-2].split()
            acknowledged[run] = int(last)  # which the next writer sends again
            assert heavy == "False"
    for run in Study.open(study.folder).runs():
        count = len(run.data["time"])
        assert count - acknowledged[run.id] in (1, 2)
        assert run.data == {"time": [*range(count)], "y": [*range(count)], "z": [*range(0, -count, -1)]}


def _stream_after_the_parent_closes(folder, run_id, opened, closed):
    study = Study.open(folder)
    study.tell(run_id, {"time": [0], "y": [0]})
    opened.set()
    closed.wait(60)
    study.tell(run_id, {"time": [1], "y": [1]})


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_loses_nothing(study):
    (run,) = study.ask()
    fork = multiprocessing.get_context("fork")
    opened, closed = fork.Event(), fork.Event()
    child = fork.Process(target=_stream_after_the_parent_closes, args=(study.folder, run.id, opened, closed))
    child.start()
    opened.wait(60)
    study.close()
    closed.set()
    child.join()
    assert study.run(run.id).data["y"] == [0, 1]


def test_a_full_disk_refuses_the_upload_and_keeps_the_rest(study):
    (run,) = study.ask()
    study.tell(run.id, {"time": [0], "y": [1]})
    database, large = study._ledger.database, {"time": np.arange(1, 10_000), "y": np.ones(9999)}
    with database.read() as db:  # the one connection, which the next call will use
        db.execute("PRAGMA max_page_count = 20")
    with pytest.raises(StorageError, match="full.*Nothing was changed"):
        study.tell(run.id, large, done=True, key="k")
    assert (study.run(run.id).state, study.run(run.id).data["y"]) == ("running", [1])
    study.close()  # a new connection has no such limit
    assert study.tell(run.id, large, done=True, key="k").added == 9999


def test_a_backup_taken_during_uploads_is_a_whole_study(study, tmp_path):
    (run,) = study.ask(key="k")
    finished = threading.Event()

    def stream():
        for i in range(1, 10_000):
            study.tell(run.id, {"time": [i], "y": [i], "z": [i]})
            if finished.is_set():
                return

    study.tell(run.id, {"time": [0], "y": [0], "z": [0]})
    with ThreadPoolExecutor(1) as pool:
        streaming = pool.submit(stream)
        copies = [Study.open(study.backup(tmp_path / f"copy {i}")) for i in range(5)]
        finished.set()
        streaming.result()
    for copy in copies:
        data = copy.run(run.id).data
        assert data["y"] == data["z"] == list(range(len(data["time"])))
        assert copy.ask(key="k") == [run]
    with pytest.raises(ConflictError, match="already a study"):
        copies[0].backup(study.folder)


def test_a_newer_format_is_refused_untouched(study, spec):
    study.close()
    with closing(sqlite3.connect(study.folder / "ledger.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    before = contents(study.folder)
    for attempt in (lambda: Study.open(study.folder), lambda: Study.create(spec, study.folder)):
        with pytest.raises(StorageError, match="format 2.*Upgrade dod"):
            attempt()
    assert contents(study.folder) == before


def test_other_files_are_refused_untouched(tmp_path):
    Database(tmp_path / "ledger.sqlite", "queue", "CREATE TABLE jobs (id)").close()
    with pytest.raises(StorageError, match="not a study"):
        Study.open(tmp_path)
    (tmp_path / "ledger.sqlite").write_bytes(b"run,time\n" * 100)
    with pytest.raises(StorageError, match="backup"):
        Study.open(tmp_path)
    assert (tmp_path / "ledger.sqlite").read_bytes() == b"run,time\n" * 100


def test_a_folder_holds_one_study(spec, tmp_path):
    with pytest.raises(NotFoundError):
        Study.open(tmp_path / "new")
    assert not (tmp_path / "new").exists()
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(Study.create, spec, tmp_path / "new", key=str(i)) for i in range(4)]
    errors = [type(attempt.exception()) for attempt in attempts]
    assert errors.count(ConflictError) == 3
    assert Study.create(spec, tmp_path / "new", key=str(errors.index(type(None)))).revision == 1


def test_format_1_opens(tmp_path):
    """The fixture is simulated, and must never be made again."""
    study = Study.open(
        shutil.copytree(Path(__file__).parents[1] / "fixtures" / "study-1", tmp_path / "study")
    )
    past, proposed, excluded = study.runs()
    assert (past.label, past.state, past.block) == ("lot 7", "done", "Monday")
    assert past.conditions == {"温度": 60, "solvent": "THF", "feed": [0, 1]}
    assert past.data == {"time": [0, 1, 1], "A mol/L": [0, 0.5, 0.6], "pH": [7, None, None]}
    assert (proposed.state, proposed.achieved, excluded.state) == ("running", {"温度": 70.25}, "excluded")
    assert study.ask(reactors=["R1"]) == [proposed]
    assert (
        study.tell(proposed.id, {"time": [0], "pH": [6.5]}, achieved={"温度": 70.25}, key="first").added == 1
    )
    assert study.tell(proposed.id, {"time": [0, 1], "pH": [6.5, 6]}).added == 1


def test_a_backup_cannot_land_on_its_own_ledger(study):
    with pytest.raises(ConflictError, match="already a study"):
        study.backup(study.folder / "new" / "..")
