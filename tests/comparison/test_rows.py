"""Folds, splits, screening, selection of inputs and the figures of accuracy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from dod.comparison import measure, screen, select_inputs, split_rows
from dod.designs.folds import held_out, make_folds, thin
from dod.designs.kennard_stone import kennard_stone
from dod.errors import InputError

GROUPS = st.lists(st.sampled_from("abcdefgh"), min_size=2, max_size=40).filter(lambda g: len(set(g)) > 1)


@given(GROUPS, st.integers(2, 10))
def test_folds_check_each_row_once_and_never_split_a_group(groups, count):
    folds, labels = make_folds(len(groups), count, groups=groups), np.array(groups)
    assert sorted(np.concatenate([check for _, check in folds])) == list(range(len(groups)))
    assert all(set(labels[fit]).isdisjoint(labels[check]) for fit, check in folds)


@given(st.integers(2, 60), st.integers(2, 10))
def test_folds_in_time_order_never_see_the_future(rows, count):
    folds = make_folds(rows, count, ordered=True)
    assert all(fit.max() < check.min() for fit, check in folds)
    values = held_out(lambda fit, check: check, folds, rows)
    assert np.isnan(values[0])
    assert values[-1] == rows - 1


def test_thinning_does_not_fall_in_step_with_a_cycle():
    kept = thin(np.arange(4000), 1000)
    assert np.all(np.diff(kept) > 0)
    assert np.bincount(kept % 4).min() > 200


def test_kennard_stone_matches_prospectr(public_data):
    points, order = (
        np.loadtxt(public_data / f"reference/kennard_stone_{name}.csv", delimiter=",", skiprows=1)
        for name in ("points", "order")
    )
    picked = (kennard_stone(points, 50) + 1).tolist()
    assert (set(picked[:2]), picked[2:]) == (set(order[:2]), order[2:].tolist())


@given(st.integers(0, 1000))
def test_kennard_stone_always_takes_the_furthest_row(seed):
    x = np.random.default_rng(seed).integers(0, 4, (15, 2))  # with duplicates and ties
    order, distance = kennard_stone(x, 15), cdist(x, x)
    assert sorted(order) == list(range(15))
    assert distance[order[0], order[1]] == distance.max()
    for k in range(2, 15):
        assert distance[order[k], order[:k]].min() == distance[:, order[:k]].min(axis=1).max()


def test_splits():
    x, groups = np.random.default_rng(0).random((160, 2)), np.arange(160) // 8
    training, test = split_rows(x * [1, 1e6])
    assert set(training) == set(kennard_stone(scale(x), 120))
    assert len(test) == 40
    assert split_rows(x, "time")[1].tolist() == list(range(120, 160))
    training, test = split_rows(x, "group", groups=groups)
    assert len(test) == 40
    assert set(groups[training]).isdisjoint(groups[test])


def honest_tables(rows):
    rng = np.random.default_rng(rows)
    u, g, e = rng.random((rows, 3)), rng.normal(size=(rows, 3)), rng.normal(size=rows)
    return {
        "exponential": (u, np.exp(8 * u[:, 0] * u[:, 1])),
        "log-normal noise": (u, np.exp(3 * u[:, 0] + e)),
        "log-normal inputs": (np.exp(1.5 * g), np.exp(1.5 * g[:, 0]) + 0.1 * e),
        "a narrow peak": (u, np.exp(-30 * np.sum((u[:, :2] - 0.5) ** 2, axis=1)) + 0.01 * e),
        "a cliff": (u, (u[:, 0] + u[:, 1] > 1.3) + 0.02 * e),
        "a pole": (u, 1 / (0.02 + u[:, 0]) + 0.1 * e),
        "cubic": (g, g[:, 0] ** 3 + g[:, 1] + 0.1 * e),
        "uneven noise": (u, u[:, 0] + u[:, 1] ** 2 * e),
        "a rare level": (np.column_stack([u, np.arange(rows) == 3]), u[:, 0] + 0.1 * e),
    }


@pytest.mark.parametrize("rows", [40, 150])
def test_screening_keeps_skewed_and_nonlinear_tables_whole(rows):
    assert [name for name, table in honest_tables(rows).items() if screen(*table)] == []


def test_screening_finds_typing_errors():
    x = np.random.default_rng(0).uniform(1, 3, (100, 3))
    y = np.exp(x[:, 0]) * x[:, 1] + np.random.default_rng(1).normal(0, 0.3, 100)
    true, y[7], y[50], x[20, 2] = y[7], y[7] * 10, -999, x[20, 2] * 100
    found = screen(x, y)
    assert [(outlier.row, outlier.column) for outlier in found] == [(7, None), (20, 2), (50, None)]
    assert found[0].expected == pytest.approx(true, rel=0.2)


def test_pca_takes_one_of_each_pair_of_twins():
    rng = np.random.default_rng(0)
    x = (np.repeat(rng.normal(size=(50, 3)), 2, axis=1) + 0.2 * rng.normal(size=(50, 6))) * 10.0 ** np.arange(
        6
    )
    selection = select_inputs(x)
    assert selection.shares == pytest.approx(PCA().fit(scale(x)).explained_variance_ratio_)
    assert sorted(j // 2 for j in selection.selected) == [0, 1, 2]
    assert sorted(selection.ranking) == list(range(6))
    with pytest.raises(InputError, match="varies"):
        select_inputs(np.ones((5, 2)))


def test_accuracy():
    y, guess = np.array([1.0, 2, 4, -5]), np.array([1.5, 2, 3, -5.5])
    accuracy = measure(y, guess)
    assert accuracy.r2 == pytest.approx(metrics.r2_score(y, guess))
    assert accuracy.rmse == pytest.approx(metrics.root_mean_squared_error(y, guess))
    assert accuracy.mre == pytest.approx(metrics.mean_absolute_percentage_error(y, guess))
    assert accuracy.rmae == pytest.approx(1 / 15**0.5)
    assert measure([0, 0], [1, 1]).model_dump() == {
        "rows": 2,
        "r2": None,
        "rmse": 1,
        "rmae": None,
        "mre": None,
    }
