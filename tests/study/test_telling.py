import math
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dod import ConflictError, InputError, NotFoundError, Study


@pytest.fixture
def run(study):
    return study.ask()[0].id


def test_pieces_gaps_and_late_assays_make_one_run(study, run):
    assert study.tell(run, {"time": [0.5, 0], "y": [2, 1]}).state == "running"
    assert study.tell(run, {"time": 1, "y": 3, "z": None}, done=True).state == "done"
    study.tell(run, pd.DataFrame({"time": [0.7, 1], "y": [math.nan, 3], "z": [pd.NA, 9]}))
    study.tell(run, {"time": [0.7], "z": [8]})
    stored = Study.open(study.folder).run(run)
    assert stored.state == "done"
    assert stored.data == {"time": [0, 0.5, 0.7, 1], "y": [1, 2, None, 3], "z": [None, None, 8, 9]}
    assert [part.tolist() for part in stored.curve("z")] == [[0.7, 1], [8, 9]]


def test_a_frame_may_have_its_own_units(study, run):
    study.tell(run, pd.DataFrame({"Time (min)": [30], "y": [1]}))
    assert study.run(run).data == {"time": [0.5], "y": [1]}


def test_a_value_sent_again_changes_nothing_even_through_a_spreadsheet(study, run):
    study.tell(run, {"time": [0.1 * 3], "y": [1 / 3]})
    revision = study.revision
    receipt = study.tell(run, {"time": [0.3], "y": [0.333333333333333]})
    assert (receipt.added, receipt.repeated, study.revision) == (0, 1, revision)


def test_another_value_for_a_time_is_refused_whole_until_it_is_called_a_correction(study, run):
    study.tell(run, {"time": [0, 1], "z": [1, 2]})
    before, corrected = study.run(run), {"time": [1, 2], "y": [7, 7], "z": [5, 6]}
    with pytest.raises(ConflictError, match="'z' = 2.0 at time 1.0, and not 5.0"):
        study.tell(run, corrected, done=True)
    assert study.run(run) == before
    assert study.tell(run, corrected, replace=True).replaced == 1
    assert study.run(run).data["z"] == [1, 5, 6]
    with closing(sqlite3.connect(study.folder / "ledger.sqlite")) as db:
        assert db.execute("SELECT response, time, value FROM corrections").fetchall() == [("z", 1, 2)]


def test_repeated_assays_are_all_kept_and_never_doubled(study, run):
    for values in [2], [2, 2, 3], [3, 2, 2], [3]:
        study.tell(run, {"time": [1] * len(values), "y": values})
    study.tell(run, {"time": [1], "z": [5]})
    assert study.run(run).data == {"time": [1, 1, 1], "y": [2, 2, 3], "z": [5, None, None]}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 600), st.integers(1, 400), st.integers(1, 3)), min_size=1, max_size=8)
)
def test_any_order_of_pieces_gives_what_a_dict_would_hold(study, pieces):
    run, expected = study.ask()[0].id, {}
    study.cancel(run)  # so that the starting design lasts, and nothing is fitted
    for start, length, stride in pieces:
        times = np.arange(start, start + length, stride)[::-1]
        study.tell(run, {"time": times, "y": times + stride}, replace=True)
        expected.update(zip(times, times + stride, strict=True))
    assert list(zip(*study.run(run).curve("y"), strict=True)) == sorted(expected.items())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"time": [0, 1, 2], "z": [1, 1, 1], "y": [1, 1e999, 3]}, "'y' at position 1"),
        (pd.DataFrame({"time": [0, 1], "y": [1, -math.inf]}), "'y' at position 1"),
        ({"time": [0, 1], "y": [1, "n.d."]}, "'y' at position 1"),
        ({"time": [0], "y": [10**400]}, "'y' at position 0"),
        ({"time": [0, None], "y": [1, 2]}, "time of 'y' at position 1"),
        ({"time": [-1], "y": [1]}, "0 or more"),
        ({"time": [0, 1], "y": [1]}, "2 times but 1 values"),
        ({"y": [1]}, "'time'"),
        ({"time": [0], "y": [1], "Z": [1]}, "did you mean 'z'"),
        (pd.DataFrame({"time": [0], "y": [1], "zz": [1]}), "did you mean 'z'"),
        (pd.DataFrame({"run": [1, 2], "time": [0, 1], "y": [1, 2]}), "several runs"),
        ({"time": np.array([1], "timedelta64[h]"), "y": [1]}, "'time'"),
    ],
)
def test_bad_measurements_are_refused_whole(study, run, data, words):
    with pytest.raises(InputError, match=words):
        study.tell(run, data, done=True)
    assert (study.run(run).state, study.run(run).data) == ("pending", {"time": []})


def test_the_text_false_does_not_end_a_run(study):
    (run,) = study.ask()
    with pytest.raises(InputError, match="True or False"):
        study.tell(run.id, done="false")
    assert study.run(run.id).state == "pending"


def test_requested_and_achieved_stay_apart(study):
    run = study.ask(pinned={"x": 1})[0].id
    study.tell(run, achieved={"x": np.float32(1.25)}, block="Monday")
    stored = study.run(run)
    assert (stored.conditions, stored.actual, stored.block) == ({"x": 1}, {"x": 1.25}, "Monday")
    with pytest.raises(InputError, match="unknown factor"):
        study.tell(run, achieved={"pressure": 1})


def test_late_reports_do_not_undo_an_ending(study, run):
    study.tell(run, state="infeasible")
    assert study.tell(run, {"time": [0], "y": [1]}, done=True).state == "infeasible"
    assert study.tell(run, state="running").state == "infeasible"
    assert study.exclude(run).state == study.tell(run, done=True).state == "excluded"
    assert study.include(run).state == "infeasible"
    assert study.tell(run, state="failed").state == "failed"
    with pytest.raises(ConflictError, match="already failed"):
        study.cancel(run)
    with pytest.raises(InputError, match="did you mean 'failed'"):
        study.tell(run, state="fail")
    with pytest.raises(NotFoundError):
        study.tell("nobody")


def test_a_key_repeats_its_answer_after_a_restart_and_serves_one_request(study, run):
    first = study.tell(run, {"time": [0], "y": [1]}, key="k")
    study.tell(run, {"time": [0], "y": [2]}, replace=True)
    assert Study.open(study.folder).tell(run, {"time": [0], "y": [1]}, key="k") == first
    assert study.run(run).data["y"] == [2]
    with pytest.raises(ConflictError, match="another request"):
        study.tell(run, {"time": [1], "y": [1]}, key="k")


def test_a_refused_request_does_not_use_up_its_key(study, run):
    with pytest.raises(NotFoundError):
        study.tell("nobody", key="k")
    assert study.tell(run, done=True, key="k").state == "done"


def test_an_upload_writes_as_little_to_a_long_curve_as_to_a_short_one(study, run):
    study.tell(run, {"time": np.arange(200_000), "y": np.zeros(200_000)})
    study.close()  # empties the log, which then holds only the next uploads
    study.tell(run, {"time": [200_000], "y": [1]})
    study.tell(run, {"time": [1000.5], "y": [1]})
    assert 0 < (study.folder / "ledger.sqlite-wal").stat().st_size < 100_000


def test_a_masked_value_is_a_gap(study):
    [run] = study.ask(1)
    study.tell(run.id, {"time": [0, 1], "y": np.ma.array([1, -999], mask=[False, True])})
    assert study.run(run.id).data == {"time": [0], "y": [1]}
