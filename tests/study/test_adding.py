import pandas as pd
import pytest

from dod import ConflictError, InputError, Study


def test_a_table_added_twice_is_there_once(study, table, tmp_path):
    first = study.add(table())
    revision = study.revision
    table().to_csv(tmp_path / "runs.csv", index=False)
    assert study.add(tmp_path / "runs.csv") == first == study.runs()
    assert [(run.id, run.state) for run in first] == [(label, "done") for label in "1234"]
    assert study.revision == revision


def test_replicates_are_never_merged(study, table):
    study.add(table([0.5, 0.5], slopes=[1, 1]))
    for _ in range(2):  # another day's table, with the same labels
        study.add(table([0.5, 0.9], slopes=[1.1, 2]))
    assert [(run.id, run.label) for run in study.runs()] == [
        ("1", "1"),
        ("2", "2"),
        ("1~2", "1"),
        ("2~2", "2"),
    ]
    assert study.run("1").data["y"][-1] == 1


def test_runs_with_no_names_are_not_doubled_when_their_table_is_sorted_or_renamed(study, table, tmp_path):
    first = study.add(table([0, 0.5, 0.5], slopes=[1, 2, 2]).drop(columns="run"))
    later = table([0.9, 0.5, 0.5, 0.5, 0, 0], slopes=[3, 2, 2, 2, 1.1, 1 + 1e-15])
    later.drop(columns="run").to_csv(tmp_path / "runs (2).csv", index=False)
    again = study.add(tmp_path / "runs (2).csv")
    assert [run in first for run in again] == [False, True, True, False, False, True]
    assert len(study.runs()) == 6


def test_a_grown_table_adds_only_what_is_new(study, table):
    study.add(table([0, 1]).query("time < 1"))
    study.add(table([0, 1, 0.5]).assign(z=7))
    assert [(len(run.curve("y")[0]), len(run.curve("z")[0])) for run in study.runs()] == [(5, 5)] * 3


def test_an_edited_value_refuses_the_whole_table_until_it_is_called_a_correction(study, table):
    study.add(table([0, 1]))
    edited = pd.concat([table([0, 1, 0.5]).query("run == 3"), table([0, 1])], ignore_index=True)
    edited.loc[14, "y"] = 9
    with pytest.raises(ConflictError, match="Run '2' already has 'y' = 2.0"):
        study.add(edited)
    assert len(study.runs()) == 2
    study.add(edited, replace=True)
    assert [run.data["y"][-1] for run in study.runs()] == [1, 9, 1.5]


def test_a_corrected_condition_does_not_double_its_run(study, table):
    study.add(table([0.5], slopes=[2]))
    (run,) = study.add(table([0.05], slopes=[2]), replace=True)
    assert (len(study.runs()), run.actual) == (1, {"x": 0.05})


def test_a_sheet_of_proposed_runs_tells_them(study):
    a, b = study.ask(2)
    sheet = pd.DataFrame({"run": [a.id, b.id], "time": 1, "x": [a.conditions["x"], 0.123], "y": [5, 6]})
    study.add(sheet)
    study.add(sheet[["run", "time"]].assign(z=1))
    assert [(run.id, run.state, run.achieved, run.data) for run in study.runs()] == [
        (a.id, "done", {}, {"time": [1], "y": [5], "z": [1]}),
        (b.id, "done", {"x": 0.123}, {"time": [1], "y": [6], "z": [1]}),
    ]


def test_an_excluded_run_stays_so_when_its_table_comes_again(study, table):
    study.add(table())
    study.exclude(2)
    assert [run.state for run in study.add(table())] == ["done", "excluded", "done", "done"]


def test_an_odd_label_is_kept_and_its_id_fits_a_url(study, table):
    (run,) = study.add(table([0]).assign(run="../lot #7/a"))
    assert (run.id, run.label) == ("run__lot_7_a", "../lot #7/a")
    assert study.run(run.label) == run


def test_a_table_that_lacks_a_factor_is_not_taken_for_earlier_runs(spec, table, tmp_path):
    study = Study.create(spec | {"factors": {name: {"low": 0, "high": 1} for name in "xw"}}, tmp_path)
    before = study.add(table([0, 1]).assign(w=0))
    with pytest.raises(InputError, match="'w'"):
        study.add(table([0.2, 0.4]).assign(time=lambda frame: frame["time"] + 0.1))
    assert study.runs() == before


def test_a_bad_row_adds_nothing(study, table):
    with pytest.raises(InputError):
        study.add(table([0, 1, float("nan")], slopes=[1, 2, 3]))
    assert study.runs() == []


def test_new_bounds_and_responses_lose_nothing(study, spec, table):
    before = study.add(table())
    elsewhere = Study.open(study.folder)
    study.update(spec | {"factors": {"x": {"low": 0.5, "high": 2}}, "responses": ["w"]})
    assert elsewhere.runs() == before
    assert all(0.5 <= run.conditions["x"] <= 2 for run in elsewhere.ask(3))
    assert elsewhere.tell("1", {"time": [1], "w": [1]}).added == 1
    assert study.cube()["response"].values.tolist() == ["w", "y"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "other"}, "keeps its name"),
        ({"factors": {"w": {"low": 0, "high": 1}}}, "added or removed"),
        ({"responses": {"y": {"unit": "kg"}}}, "cannot become kg"),
        ({"factors": {"x": {"low": 0.1, "high": 1, "scale": "log"}}}, "past run does not fit"),
        ({"factors": {"x": {"low": 0, "high": 1, "profile": "steps"}}}, "must stay"),
    ],
)
def test_an_update_cannot_change_what_past_runs_mean(study, spec, table, change, words):
    study.add(table())
    before = study.spec
    with pytest.raises(ConflictError, match=words):
        study.update(spec | change)
    assert study.spec == before
