import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from dod import pls
from dod.errors import InputError, LimitError
from dod.storage import archive

EVERY = pytest.mark.parametrize("kind", pls.VARIANTS.values(), ids=pls.VARIANTS)
CURVED = pytest.mark.parametrize("kind", [pls.QPLS, pls.LocalLinearPLS, pls.SplinePLS, pls.NNPLS])


def uniform(rows, columns):
    return np.random.default_rng(0).uniform(-1, 1, (rows, columns))


def noise(size):
    return np.random.default_rng(1).normal(size=size)


def error(model, x, y, train=100):
    """On the rows past `train`, relative to the spread of y."""
    return np.sqrt(np.mean((model.fit(x[:train], y[:train]).predict(x[train:]) - y[train:]) ** 2)) / y.std()


@EVERY
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_estimator_checks(kind):
    check_estimator(kind())


@EVERY
@pytest.mark.filterwarnings("error")
def test_what_does_not_vary(kind):
    x = np.column_stack([uniform(20, 2), np.full(20, 0.1)])
    np.testing.assert_allclose(kind().fit(x, np.full(20, 0.3)).predict(x), 0.3)
    np.testing.assert_allclose(kind().fit(x[:, 2:], x[:, 0]).predict(x[:, 2:]), x[:, 0].mean())
    np.testing.assert_allclose(kind().fit(x[:1], x[:1, 0]).predict(x), x[0, 0])
    assert kind().fit(x, np.column_stack([x[:, 0], x[:, 2]])).predict(x)[:, 1] == pytest.approx(0.1)


@EVERY
def test_replicates_are_averaged(kind):
    assert 0.999 < kind().fit([[0], [0.5], [0.5], [1]], [0, 1, 1.1, 2]).predict([[0.5]])[0] < 1.1


@EVERY
def test_units_do_not_matter_and_saving_changes_nothing(kind):
    x = uniform(30, 3)
    y = np.column_stack([x[:, 0] + x[:, 1] ** 2, x[:, 2]]) + 0.1 * noise((30, 2))
    model = archive.from_bytes(archive.to_bytes(kind(scale=True).fit(x, y)), kind)
    rescaled = kind(scale=True).fit(x * 1e-6, y * [1e3, 1e-3])
    np.testing.assert_allclose(rescaled.predict(x * 1e-6) / [1e3, 1e-3], model.predict(x), atol=1e-4)


def test_variable_selection_finds_the_few_that_matter():
    x = uniform(300, 120)
    y = x[:, :3] @ [1, -1, 1] + 0.05 * noise(300)
    model = pls.IVSPLS()
    assert error(model, x, y) < error(pls.PLS(), x, y) / 3
    assert np.flatnonzero(model.x_weights_[:, 0]).tolist() == [0, 1, 2]
    assert model.x_loadings_[:, 0].all()


def test_wavelets_lose_nothing_when_all_are_kept_and_little_when_few_are():
    amounts = uniform(200, 4)
    peaks = np.exp(-(((np.arange(256) - np.array([[60], [90], [130], [200]])) / 14) ** 2))
    x, y = amounts @ peaks + 0.002 * noise((200, 256)), amounts[:, 1]
    whole = pls.WaveletPLS(4, n_coefficients=256).fit(x, y)
    np.testing.assert_allclose(whole.predict(x), pls.PLS(4, scale=False).fit(x, y).predict(x), atol=1e-9)
    model = pls.WaveletPLS()
    assert error(model, x, y) < 0.005
    assert len(model.kept_) < 64


def test_multiblock_is_pls_on_block_scaled_inputs():
    x = uniform(50, 7)
    y = x[:, 0] + x[:, 3] + 0.1 * noise(50)
    model = pls.MultiblockPLS(3, blocks=[2, 5]).fit(x, y)
    scaled = x / x.std(axis=0, ddof=1) / np.sqrt([2] * 2 + [5] * 5)
    np.testing.assert_allclose(model.predict(x), pls.PLS(3, scale=False).fit(scaled, y).predict(scaled))
    mixed = np.einsum("bna,ba->na", model.block_scores(x), model.super_weights_)
    np.testing.assert_allclose(mixed, model.transform(x), atol=1e-12)


@pytest.mark.parametrize("kind", [pls.MultiblockPLS, pls.HierarchicalPLS])
def test_block_importances_point_at_the_block_that_matters(kind):
    x = pd.DataFrame(uniform(300, 5), columns=list("abcde"))
    model = kind(blocks={"idle": ["a", "c", "e"], "feed": ["b", "d"]})
    assert error(model, x, x["b"] - 2 * x["d"] + 0.02 * noise(300)) < 0.05
    assert model.block_names_ == ["idle", "feed"]
    assert model.block_importances_.sum() == pytest.approx(1)
    assert model.block_importances_[1] > 0.9


def test_hierarchical_press_is_not_flattered_by_block_scores_that_saw_the_targets():
    model = pls.HierarchicalPLS(blocks=[100, 100]).fit(uniform(40, 200), noise(40))
    assert model.rmsecv_.min() > 0.8 * noise(40).std()


def test_expansions_recover_their_own_terms():
    x = uniform(200, 3) + 1.5
    model = pls.ExpandedPLS()
    assert error(model, x, x[:, 0] * x[:, 1] + x[:, 2] ** 2 + np.log(x[:, 0])) < 1e-6
    assert model.terms_ == ["squares", "products", "logs"]
    assert np.isfinite(model.predict([[0, -1, 1]]))


def test_inlr_finds_a_product_of_latent_variables_from_squares_alone():
    latent = uniform(200, 2)
    x = latent @ noise((2, 8))
    assert error(pls.INLR(degree=2), x, latent[:, 0] * latent[:, 1]) < 1e-6
    assert pls.INLR().fit(x, x[:, 0] ** 3).degree_ == 3


def test_kernel_pls_equals_the_dual_formula_of_rosipal_and_trejo():
    x = uniform(30, 3)
    y = np.sin(3 * x[:, 0]) * x[:, 1]
    centre = np.eye(30) - 1 / 30
    kernel = centre @ np.exp(-0.7 * np.sum((x[:, None] - x) ** 2, axis=2)) @ centre
    left = y - y.mean()
    for _ in range(4):
        scores = kernel @ left
        deflate = np.eye(30) - np.outer(scores, scores) / (scores @ scores)
        kernel, left = deflate @ kernel @ deflate, deflate @ left
    np.testing.assert_allclose(
        pls.KernelPLS(4, gamma=0.7, scale=False).fit(x, y).predict(x), y - left, atol=1e-8
    )


def test_kernel_pls_tunes_itself_to_a_smooth_surface():
    x = uniform(300, 2)
    assert error(pls.KernelPLS(), x, np.sin(3 * x[:, 0]) * x[:, 1]) < 0.03


@CURVED
def test_updating_turns_the_weights_to_the_hidden_direction(kind):
    x, direction = uniform(300, 4), np.array([0.8, -0.6, 0, 0])
    y = (x @ direction + 0.3) ** 2
    errors = {update: error(kind(1, update=update), x, y) for update in ("none", "newton", "error")}
    assert max(errors["newton"], errors["error"]) < min(0.03, errors["none"] / 5)
    model = kind().fit(x, y)
    found = model.x_weights_[:, 0] * model.x_factors_
    assert model.update_ == "error"
    assert abs(found @ direction) / np.linalg.norm(found) > 0.9999


@pytest.mark.parametrize("kind", [pls.LocalLinearPLS, pls.SplinePLS, pls.NNPLS])
def test_flexible_inner_models_follow_a_step_that_a_parabola_cannot(kind):
    x = uniform(300, 3)
    y = np.tanh(3 * (x[:, 0] + x[:, 1]))
    assert error(kind(), x, y) < error(pls.QPLS(), x, y) / 5


def test_a_straight_inner_model_gives_linear_pls():
    class Line:
        def fit(self, t, u, start):
            return np.polyfit(t, u, 1)

        def evaluate(self, parameters, t):
            return np.polyval(parameters, t)

    class Straight(pls.NonlinearPLS):
        inner = Line()

    x, y = uniform(30, 6), noise((30, 2))
    ours, linear = Straight(3, update="none", cv=4).fit(x, y), pls.PLS(3, cv=4).fit(x, y)
    np.testing.assert_allclose(ours.predict(x), linear.predict(x))
    np.testing.assert_allclose(ours.press_, linear.press_)


@pytest.mark.parametrize(
    "model",
    [
        pls.IVSPLS(threshold=2),
        pls.WaveletPLS(wavelet="square"),
        pls.MultiblockPLS(blocks=[[0, 1], [1, 2]]),
        pls.HierarchicalPLS(blocks=[1, 1]),
        pls.ExpandedPLS(terms=["roots"]),
        pls.INLR(degree=4),
        pls.KernelPLS(gamma=0),
        pls.QPLS(update="often"),
    ],
)
def test_bad_settings_are_refused(model):
    with pytest.raises(InputError):
        model.fit(uniform(10, 3), noise(10))


def test_too_many_products_are_refused():
    with pytest.raises(LimitError, match="KernelPLS"):
        pls.ExpandedPLS(terms=["products"]).fit(uniform(10, 500), noise(10))
