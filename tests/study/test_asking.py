import gc
import multiprocessing
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import pandas as pd
import pytest

import dod.models
from dod import ConflictError, InputError, LimitError, Study


@pytest.fixture
def fits(monkeypatch):
    """Counts fits, and holds each at `gate` while that is cleared."""

    class Fits:
        count, started, gate, real = 0, threading.Event(), threading.Event(), dod.models.fit

    def fit(spec, runs):
        Fits.count += 1
        Fits.started.set()
        assert Fits.gate.wait(60)
        return Fits.real(spec, runs)

    Fits.gate.set()
    monkeypatch.setattr(dod.models, "fit", fit)
    return Fits


def distinct(asks):
    runs = [run for some in asks for run in some]
    return len({run.id for run in runs}), len({run.conditions["x"] for run in runs})


@pytest.mark.parametrize("full", [False, True])
def test_eight_threads_get_eight_runs_from_one_fit(study, table, fits, full):
    if full:
        study.add(table())
    with ThreadPoolExecutor(8) as pool:
        assert distinct(pool.map(lambda _: study.ask(), range(8))) == (8, 8)
    assert fits.count == full


def test_eight_askers_in_other_processes_get_eight_runs(study):
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        assert distinct(pool.map(Study.ask, [study] * 8)) == (8, 8)
    assert len(study.runs()) == 8


def test_racing_retries_get_one_run(study):
    with ThreadPoolExecutor(8) as pool:
        asks = [pool.submit(Study.open(study.folder).ask, key="k") for _ in range(4)]
        asks += [pool.submit(Study.open(study.folder).ask, reactors=["R1"]) for _ in range(4)]
    assert distinct(ask.result() for ask in asks) == (2, 2) and len(study.runs()) == 2
    with pytest.raises(ConflictError, match="another request"):
        study.ask(2, key="k")


def test_a_reactor_gets_its_open_run_back_until_it_ends(study):
    a, b = study.ask(reactors=["R1", "R2"])
    study.tell(a.id, {"time": [0], "y": [1]})
    study.tell(b.id, state="failed")
    second, first = Study.open(study.folder).ask(reactors=["R2", "R1"])
    assert (first.id, first.data["y"], second.reactor) == (a.id, [1], "R2")
    assert second.id != b.id


def test_a_reactor_that_never_reports_can_be_found_and_freed(study):
    lost, alive = study.ask(reactors=["R1", "R2"])
    study.tell(alive.id, done=True)
    assert (study.silent(0), study.silent(3600)) == ([lost], [])
    with pytest.raises(InputError, match="number of seconds"):
        study.silent(pd.Timedelta(hours=1))
    study.cancel(lost.id)
    assert study.ask(reactors=["R1"])[0].id != lost.id
    assert study.tell(lost.id, {"time": [1], "y": [1]}, done=True).state == "done"  # it came back after all


def test_including_a_run_does_not_give_a_reactor_two(study):
    (first,) = study.ask(reactors=["R1"])
    study.exclude(first.id)
    (second,) = study.ask(reactors=["R1"])
    assert study.include(first.id).state == "cancelled"
    assert study.ask(reactors=["R1"]) == [second]


def test_a_pin_is_exact_and_keeps_the_constraint(spec, tmp_path):
    factors = {name: {"low": 0, "high": 1} for name in "abc"}
    study = Study.create(spec | {"factors": factors, "constraints": ["a + b + c == 1"]}, tmp_path)
    for run in study.ask(5, pinned={"a": 1 / 3}):
        assert run.conditions["a"] == 1 / 3 and sum(run.conditions.values()) == pytest.approx(1, abs=1e-11)


@pytest.mark.parametrize(
    ("ask", "error"),
    [
        ({"count": 0}, InputError),
        ({"count": 1.5}, InputError),
        ({"count": 10**9}, LimitError),
        ({"reactors": ["R1", "R1"]}, InputError),
        ({"reactors": []}, InputError),
        ({"count": 2, "reactors": ["R1"]}, InputError),
        ({"pinned": {"x": 5}}, InputError),
        ({"pinned": {"w": 0}}, InputError),
        ({"pinned": pd.Series({"x": 0.5})}, InputError),
    ],
)
def test_a_bad_ask_records_nothing(study, ask, error):
    with pytest.raises(error):
        study.ask(**ask)
    assert study.runs() == []


def test_a_failed_fit_gives_a_marked_proposal_and_keeps_the_data(study, table, fits):
    before = study.add(table())
    fits.real = lambda spec, runs: 1 / 0
    (run,) = study.ask()
    assert "space-filling" in run.reason and "the fit failed: division by zero" in run.reason
    assert study.runs() == [*before, run]
    assert not study.status().stop


def test_a_fit_holds_up_no_upload_and_no_reactor_that_has_a_run(study, table, fits):
    (held,) = study.ask(reactors=["R1"])
    study.add(table())
    fits.gate.clear()
    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(study.ask), pool.submit(study.model)]
        assert fits.started.wait(60)
        try:
            assert study.tell(held.id, {"time": [0], "y": [0]}).added == 1
            assert study.ask(reactors=["R1"])[0].id == held.id
            assert not any(call.done() for call in waiting)
        finally:
            fits.gate.set()
    assert len(waiting[0].result()) == 1


def test_asking_and_cancelling_need_no_new_fit_and_little_memory(study, table, fits):
    study.add(table())
    study.cancel(study.ask()[0].id)
    tracemalloc.start()
    for _ in range(20):
        study.cancel(study.ask()[0].id)
    gc.collect()
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert fits.count == 1 and grown < 20 * 20_000


def test_no_answer_is_stale_whoever_made_the_change(study, spec, table):
    study.add(table(slopes=[1, 2, 1.5, 3]))
    other = Study.open(study.folder)
    changes = [
        partial(other.add, table([0.8], slopes=[0.5])),
        partial(other.tell, "2", {"time": [0.9], "y": [2.5]}),
        partial(other.tell, "2", {"time": [0.9], "y": [1.8]}, replace=True),
        partial(other.tell, "3", achieved={"x": 0.5}),
        partial(other.exclude, "3"),
        partial(other.include, "3"),
        partial(other.update, spec | {"responses": {"y": {"high": 1.2}}}),
    ]
    before = study.predict([{"x": 0.45}])
    for change in changes:
        change()
        after = study.predict([{"x": 0.45}])
        assert after.equals(
            dod.models.fit(study.spec, study.runs()).predict([{"x": 0.45}], None, 0.95, False)
        )
        assert not after.equals(before)
        before = after


def test_a_restart_does_not_change_the_proposals(study, table, tmp_path):
    study.add(table())
    study.ask()
    restarted = Study.open(study.backup(tmp_path / "copy"))
    assert restarted.ask(3) == study.ask(3)


def test_editing_a_run_that_was_handed_out_does_not_touch_the_study(study):
    (run,) = study.ask()
    x = run.conditions.pop("x")
    study.runs()[0].conditions.clear()
    assert study.ask()[0].conditions["x"] != x == study.run(run.id).conditions["x"]
