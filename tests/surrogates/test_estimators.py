import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator
from sklearn import ensemble, svm
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures, scale
from sklearn.utils.estimator_checks import check_estimator

from dod.errors import InputError, LimitError
from dod.scaling import standardised
from dod.storage import archive
from dod.surrogates import (
    BPNN,
    GEP,
    RBF,
    SURROGATES,
    SVR,
    Forest,
    GeneticSearchCV,
    Polynomial,
    RBFNetwork,
    surrogate_class,
)
from dod.surrogates.base import climb

# The checks fit each estimator some fifty times, so these search less than the defaults do.
QUICK = [
    Polynomial(cv=2),
    RBF("cubic", cv=2),
    RBFNetwork(max_neurons=15, cv=2),
    SVR(epsilon=0.1, width=3, cv=2),
    BPNN(max_iter=12, cv=2),
    Forest(trees=4, cuts="random", cv=2),
    GEP(population=30, generations=4),
    GeneticSearchCV(Ridge(), {"alpha": (0.01, 10.0)}, population=3, generations=2, cv=2),
]


def name_of(model):
    return type(model).__name__


def surface(rows, seed=0):
    """A smooth response to two inputs of very different size."""
    u = np.random.default_rng(seed).random((rows, 2))
    return u * [1e-3, 5e4] + [0, 1e5], 7000 + 100 * (np.sin(3 * u[:, 0]) * u[:, 1] + u[:, 1] ** 2)


@pytest.mark.parametrize("model", QUICK, ids=name_of)
def test_passes_scikit_learns_checks(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize("kind", [*map(surrogate_class, SURROGATES), Forest])
def test_tunes_and_scales_itself_and_survives_the_archive(kind):
    model, (x, y) = kind().fit(*surface(60)), surface(200, seed=1)
    assert model.score(x, y) > (0.95 if kind is Forest else 0.998)
    assert np.array_equal(archive.from_bytes(archive.to_bytes(model), kind).predict(x), model.predict(x))


@pytest.mark.parametrize("kind", [*map(surrogate_class, SURROGATES), Forest])
def test_repeated_conditions(kind):
    model = kind().fit([[0], [0.5], [0.5], [1]], [0, 1, 1.1, 2])
    assert 1 <= model.predict([[0.5]])[0] <= 1.1


@pytest.mark.parametrize("model", QUICK[:-1], ids=name_of)
@pytest.mark.parametrize("x", [[[1, 2]], [[1, 2]] * 4, [[0, 2], [1, 2], [2, 2], [3, 2]]])
def test_nothing_varies(model, x):
    assert clone(model).fit(x, [0.3] * len(x)).predict([[1, 2], [9, 9]]) == pytest.approx(0.3)


@pytest.mark.parametrize(
    "model",
    [Polynomial(0), RBF("round"), RBF(width=0), RBFNetwork(step=0), SVR("wavy"), SVR(C=-1), BPNN(hidden=0)],
    ids=repr,
)
def test_bad_settings_are_named(model):
    with pytest.raises(InputError, match="must be|unknown"):
        model.fit(*surface(10))


def test_limits():
    with pytest.raises(LimitError, match="terms"):
        Polynomial(9).fit(np.eye(30), np.arange(30))
    with pytest.raises(LimitError, match="rows"):
        RBF().fit(*surface(7000))


@given(st.integers(1, 3), st.integers(0, 1000))
def test_polynomial_finds_an_exact_degree(degree, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40, 2))
    terms = PolynomialFeatures(degree).fit_transform(x)
    y = terms @ rng.uniform(1, 2, terms.shape[1])
    model = Polynomial(cv=4).fit(x[:30], y[:30])
    assert model.degree_ == degree
    assert model.predict(x[30:]) == pytest.approx(y[30:], abs=1e-6)


def test_polynomial_without_penalty_is_least_squares():
    x, y = scale(surface(30)[0]), surface(30)[1]
    terms = PolynomialFeatures(2).fit_transform(x)
    assert Polynomial(2, 0).fit(x, y).predict(x) == pytest.approx(
        LinearRegression().fit(terms, y).predict(terms)
    )


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize(
    "kernel", ["gaussian", "multiquadric", "inverse-multiquadric", "thin-plate", "cubic"]
)
def test_rbf_matches_scipy(kernel, smoothing):
    x, y, fresh = scale(surface(25)[0]), surface(25)[1], scale(surface(20, 1)[0])
    theirs = kernel.replace("thin-plate", "thin-plate-spline").replace("-", "_")
    expected = RBFInterpolator(x, y, kernel=theirs, epsilon=2, smoothing=smoothing)(fresh)
    assert RBF(kernel, 0.5, smoothing).fit(x, y).predict(fresh) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("kernel", "theirs", "offset"),
    [("linear", "linear", 0), ("polynomial", "poly", 1), ("gaussian", "rbf", 0), ("sigmoid", "sigmoid", 0)],
)
def test_svr_matches_scikit_learn(kernel, theirs, offset):
    x, y = map(scale, surface(40))
    expected = svm.SVR(kernel=theirs, C=1, epsilon=0.1, gamma=0.125, coef0=offset).fit(x, y).predict(x)
    assert SVR(kernel, C=1, epsilon=0.1, width=2).fit(x, y).predict(x) == pytest.approx(expected, abs=5e-3)


def test_forest_matches_scikit_learn():
    (x, y), fresh = map(scale, surface(50)), scale(surface(30, 1)[0])
    theirs = ensemble.ExtraTreesRegressor(5, min_samples_leaf=2, max_leaf_nodes=2000, random_state=0)
    theirs.fit(standardised(x), standardised(y))  # to the last bit, which decides between equally good cuts
    assert Forest(5, "random", 2).fit(x, y).predict(fresh) == pytest.approx(theirs.predict(fresh))


def test_rbf_network_stops_at_its_goal_or_its_size():
    x, y = surface(60)
    model = RBFNetwork(goal=0.001, spread=1.5).fit(x, y)
    assert model.history_[-1] <= 0.001 < model.history_[-2]
    assert model.history_[-1] == pytest.approx(1 - model.score(x, y))
    assert RBFNetwork(goal=0, spread=1, max_neurons=7, step=3).fit(x, y).neurons_ == 7
    assert RBFNetwork(goal=0.001, spread=1.5, step=4).fit(x, y).neurons_ % 4 == 0


def test_climbing_follows_a_diagonal_valley():
    grid = {"a": range(11), "b": range(11)}
    assert climb(lambda a, b: 1 + 50 * (a + b - 10) ** 2 + (a - 9) ** 2, grid) == {"a": 9, "b": 1}


def test_the_package_loads_without_scikit_learn():
    code = "import sys, dod.surrogates, dod.comparison.result; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("kind", [*map(surrogate_class, SURROGATES), Forest])
def test_a_gap_in_the_inputs_is_an_input_error(kind):
    with pytest.raises(InputError, match="NaN"):
        kind().fit([[0.0], [np.nan], [2.0]], [0.0, 1.0, 2.0])


@pytest.mark.parametrize("model", [Polynomial(2.5), GEP(genes=2.5), SVR(cv=None), RBF(cv="loo")], ids=repr)
def test_a_setting_of_the_wrong_kind_is_refused(model):
    with pytest.raises(InputError, match="must be a"):
        model.fit(np.eye(5), np.arange(5))
