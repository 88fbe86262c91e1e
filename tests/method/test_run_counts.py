"""The arithmetic behind the benchmark's headline figures."""

import numpy as np
import pytest

from benchmarks.campaigns import ACCURACIES, truth_of
from benchmarks.runs_needed import Saving, stopping_outcome

RUNS = np.arange(8, 68, 4)


def test_predicting_the_mean_curve_scores_one():
    truth = truth_of("network")
    assert truth.error({name: true.mean(axis=0) for name, true in truth.curves.items()}) == pytest.approx(1)


def test_runs_needed_are_exact_for_a_power_law():
    assert Saving.of(RUNS, RUNS**-1.5, aim=18**-1.5).factor == pytest.approx(48 / 18)


def test_runs_needed_are_never_extrapolated():
    assert str(Saving.of(RUNS, 1 / RUNS, aim=1)) == ">6.00x"
    assert str(Saving.of(RUNS, 1 / RUNS, aim=0.001)) == "<0.75x"
    assert str(Saving.mean([Saving(6, ">"), Saving(1.5)])) == ">3.00x"


def test_a_lucky_dip_does_not_count_as_reaching_the_error():
    assert Saving.of(RUNS[:4], np.array([0.3, 0.05, 0.2, 0.1]), aim=0.1).factor == pytest.approx(48 / 20)


@pytest.mark.parametrize(
    "reasons, expected",
    [
        (["accuracy", "accuracy", "accuracy"], {"said": True, "right": False}),
        (["learning", "learning", "accuracy"], {"right": True, "delay": 2, "overdue": False}),
        (["learning", "learning", "learning"], {"said": False, "overdue": True}),
        (["noise", "learning", "accuracy"], {"said": False, "too_soon": True}),
    ],
)
def test_the_first_advice_to_stop_is_the_one_judged(reasons, expected):
    steps = zip([8, 12, 24], [2, 0.9, 0.5], reasons, strict=True)
    records = [{"runs": n, "error": share * ACCURACIES[0], "reasons": [reason]} for n, share, reason in steps]
    assert expected.items() <= stopping_outcome(records, 0).items()
