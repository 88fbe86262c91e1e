import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, RepeatedKFold, TimeSeriesSplit

from dod.errors import InputError
from dod.pls import PLS


def table(rows, columns, targets=1, seed=0):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, 3))
    x = latent @ rng.normal(size=(3, columns)) + 0.3 * rng.normal(size=(rows, columns))
    y = latent @ rng.normal(size=(3, targets)) + 0.3 * rng.normal(size=(rows, targets))
    return x * rng.uniform(0.5, 5, columns) + 100, y * rng.uniform(0.5, 5, targets) - 7


def reference(count, scale):
    return PLSRegression(count, scale=scale, tol=1e-24, max_iter=5000)


def test_gasoline_matches_the_manual_of_r_pls(public_data):
    data = pd.read_csv(public_data / "tables" / "gasoline.csv")
    x, y = data.drop(columns="octane"), data["octane"]
    search = PLS(scale=False, max_components=10, cv="loo").fit(x[:50], y[:50])
    assert [float(f"{value:.4g}") for value in search.rmsecv_[:, 0]] == [
        1.357, 0.2966, 0.2524, 0.2476, 0.2398, 0.2319, 0.2386, 0.2316, 0.2449, 0.2673,
    ]  # fmt: skip
    assert search.n_components_ == 8
    errors = [PLS(count, scale=False).fit(x[:50], y[:50]).predict(x[50:]) - y[50:] for count in range(1, 11)]
    assert [round(np.sqrt(np.mean(error**2)), 4) for error in errors] == [
        1.1696, 0.2445, 0.2341, 0.3287, 0.2780, 0.2703, 0.3301, 0.3571, 0.4090, 0.6116,
    ]  # fmt: skip


@given(st.integers(8, 40), st.integers(4, 40), st.integers(1, 3), st.booleans())
def test_the_model_is_scikit_learns(rows, columns, targets, scale):
    x, y = table(rows, columns, targets)
    ours, theirs = PLS(3, scale=scale).fit(x, y), reference(3, scale).fit(x, y)
    for name in ("coef_", "x_weights_", "x_loadings_", "x_rotations_", "y_loadings_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    np.testing.assert_allclose(ours.transform(x), theirs.x_scores_, atol=1e-6)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-6)


@pytest.mark.parametrize(
    "cv", [KFold(4), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), TimeSeriesSplit(2)]
)
@pytest.mark.parametrize("shape", [(22, 40, 1), (22, 40, 2), (30, 6, 2), (301, 5, 2)])
@pytest.mark.parametrize("scale", [True, False])
def test_press_equals_refitting_every_fold(cv, shape, scale):
    x, y = table(*shape)
    x[:, 0] = np.arange(len(x)) == len(x) - 1  # constant in any fold that holds out the last row
    errors = [
        np.vstack([reference(count, scale).fit(x[a], y[a]).predict(x[b]) - y[b] for a, b in cv.split(x)])
        for count in (1, 2, 3)
    ]
    search = PLS(scale=scale, max_components=3, cv=cv).fit(x, y)
    np.testing.assert_allclose(search.rmsecv_, np.sqrt(np.mean(np.square(errors), axis=1)), rtol=1e-6)


def test_small_tables_leave_one_out_and_groups_stay_together():
    x, y = table(24, 8)
    np.testing.assert_allclose(PLS().fit(x, y).press_, PLS(cv=LeaveOneOut()).fit(x, y).press_)
    groups = np.arange(24) % 4
    np.testing.assert_allclose(PLS().fit(x, y, groups).press_, PLS(cv=GroupKFold(4)).fit(x, y, groups).press_)


@pytest.mark.parametrize("shape", [(30, 6), (12, 50), (900, 6)])
@pytest.mark.parametrize("scale", [True, False])
def test_components_are_capped_at_the_rank(shape, scale):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])) + 50, rng.normal(size=shape[0])
    with pytest.warns(UserWarning, match="n_components=5 was capped at 2"):
        model = PLS(5, scale=scale, cv=4).fit(x, y)
    np.testing.assert_allclose(model.predict(x), PLS(2, scale=scale).fit(x, y).predict(x), atol=1e-9)
    np.testing.assert_allclose(model.press_[2:], model.press_[1])


def test_vip_t2_and_spe_have_their_textbook_sums():
    x, y = table(60, 8)
    model, theirs = PLS(3).fit(x, y), reference(3, True).fit(x, y)
    explained = np.sum(theirs.x_scores_**2, axis=0) * theirs.y_loadings_[0] ** 2
    np.testing.assert_allclose(model.vip_**2, 8 * theirs.x_weights_**2 @ explained / explained.sum())
    assert model.t2(x).sum() == pytest.approx(3 * 59)
    off_plane = (x - theirs.inverse_transform(theirs.x_scores_)) / x.std(axis=0, ddof=1)
    np.testing.assert_allclose(model.spe(x), np.sum(off_plane**2, axis=1))


def test_limits_pass_95_percent_of_new_rows_and_catch_a_broken_sensor():
    x, y = table(4000, 8)
    model, new = PLS(3).fit(x[:1000], y[:1000]), x[1000:]
    assert np.mean(model.t2(new) < model.t2_limit()) == pytest.approx(0.95, abs=0.02)
    assert np.mean(model.spe(new) < model.spe_limit(x[:1000])) == pytest.approx(0.95, abs=0.02)
    new[0, 5] += 5 * x[:, 5].std()
    assert model.spe(new[:1]) > model.spe_limit(x[:1000], 0.999)
    assert model.spe_contributions(new[:1]).argmax() == 5


@pytest.mark.parametrize(
    "settings",
    [{"n_components": 0}, {"n_components": 1.5}, {"cv": 1}, {"cv": "all"}, {"cv": [([0, 1], [1])]}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        PLS(**settings).fit(*table(10, 3))
