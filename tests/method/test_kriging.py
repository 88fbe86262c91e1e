import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern
from sklearn.utils.estimator_checks import check_estimator

from dod.errors import InputError, LimitError
from dod.storage import archive
from dod.surrogates import Kriging
from dod.surrogates.gaussian.cholesky import Cholesky
from dod.surrogates.gaussian.kernels import KERNELS
from dod.surrogates.gaussian.likelihood import Likelihood
from dod.surrogates.gaussian.newton import minimise
from dod.surrogates.gaussian.process import GaussianProcess, Hyperparameters
from dod.surrogates.gaussian.search import fit_process, fit_surface
from dod.surrogates.gaussian.trend import monomials

LENGTHS = np.array([0.4, 0.9, 2.0])


def hill(x):
    return np.sin(4 * x[:, 0]) + x[:, 1] ** 2  # the third input does nothing


def measured(n, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 3))
    return x, hill(x) + noise * rng.normal(size=n)


@pytest.mark.parametrize(
    "name, theirs",
    [("gaussian", RBF(LENGTHS)), ("matern52", Matern(LENGTHS, nu=2.5)), ("matern32", Matern(LENGTHS))],
)
def test_predictions_match_scikit_learn_with_a_vague_constant(name, theirs):
    (x, y), (new, _) = measured(25, 0.1), measured(7, seed=1)
    ours = GaussianProcess(x, y, Hyperparameters(name, LENGTHS, 2.0, 0.01))
    reference = GaussianProcessRegressor(2.0 * theirs + ConstantKernel(1e6), alpha=0.01, optimizer=None)
    mean, covariance = reference.fit(x, y).predict(new, return_cov=True)
    assert ours.mean(new) == pytest.approx(mean, abs=1e-5)
    assert ours.covariance(new) == pytest.approx(covariance, abs=1e-5)
    assert ours.predict(new)[1] == pytest.approx(covariance.diagonal(), abs=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("priors", [True, False])
@pytest.mark.parametrize("noise", [None, np.linspace(0.001, 0.05, 20)])
def test_the_gradient_matches_finite_differences(kernel, priors, noise):
    x, y = measured(20, 0.1)
    likelihood = Likelihood(x - 0.5, y, monomials(x, 1), noise, kernel, priors)
    at = np.log([*LENGTHS, 1.5, 0.02])
    numerical = approx_fprime(at, lambda parameters: likelihood(parameters).value, 1e-7)
    assert likelihood(at).derivatives()[0] == pytest.approx(numerical, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_newton_gets_as_far_as_lbfgs(seed):
    x, y = measured(40, 0.05, seed)
    likelihood = Likelihood(x - 0.5, y / y.std(), monomials(x, 0), None, "matern52", True)
    reference = minimize(lambda p: likelihood(p).value, likelihood.typical, bounds=likelihood.bounds.T)
    start = likelihood.typical + np.log([1, 1, 1, 1, 1000])
    assert minimise(likelihood, start, *likelihood.bounds).value < reference.fun + 0.2


@pytest.mark.parametrize("trend", ["constant", "linear", "quadratic"])
def test_leave_one_out_equals_refitting(trend):
    x, y = measured(18, 0.1)
    hyper, noise = Hyperparameters("matern52", LENGTHS, 2.0, 0.01), np.linspace(0, 0.1, 18)
    refits = [
        GaussianProcess(x[kept], y[kept], hyper, trend, noise[kept]).predict(x[~kept])
        for kept in ~np.eye(18, dtype=bool)
    ]
    closed = GaussianProcess(x, y, hyper, trend, noise).leave_one_out()
    assert np.array(closed) == pytest.approx(np.array(refits)[..., 0].T, abs=1e-7)


@pytest.mark.parametrize("priors", [True, False])
def test_it_finds_the_noise_and_the_inert_input(priors):
    model, (new, true) = Kriging(priors=priors).fit(*measured(200, 0.1)), measured(500, seed=1)
    mean, sd = model.predict(new, return_std=True)
    assert np.sqrt(model.noise_variance_) == pytest.approx(0.1, rel=0.2)
    assert model.length_scales_[2] > 10 * model.length_scales_[0]
    assert np.mean(np.abs(mean - true) < 2 * sd) > 0.85
    assert sd.mean() < 0.04


def test_it_picks_the_kernel_that_suits():
    x = np.random.default_rng(0).random((60, 1))
    assert Kriging().fit(x, np.sin(6 * x[:, 0])).kernel_ == "gaussian"
    assert Kriging().fit(x, np.abs(np.sin(6 * x[:, 0]))).kernel_ == "matern52"


@pytest.mark.parametrize("points, pace", [(40, 60), (200, 150)])
def test_fast_waves_are_not_taken_for_noise(points, pace):
    x, new = np.random.default_rng(0).random((points, 1)), np.linspace(0.05, 0.95, 99)[:, None]
    assert np.std(Kriging().fit(x, np.sin(pace * x[:, 0])).predict(new) - np.sin(pace * new[:, 0])) < 0.02


def test_a_value_known_to_be_noisy_is_not_followed():
    (x, y), noise = measured(40), np.full(40, 1e-6)
    y[0], noise[0] = y[0] + 5, 100
    assert fit_process(x, y, noise=noise).mean(x[:1]) == pytest.approx(hill(x[:1]), abs=0.05)


def test_a_surface_is_least_squares():
    x, y = measured(30, 0.1)
    terms = monomials(x, 2)
    coefficients, (squares,), *_ = np.linalg.lstsq(terms, y)
    mean, variance = fit_surface(x, y).predict(x)
    assert mean == pytest.approx(terms @ coefficients)
    assert variance == pytest.approx(squares / 20 * (terms @ np.linalg.pinv(terms)).diagonal())


@given(st.integers(-9, 9), st.integers(-9, 9))
def test_units_do_not_matter(x_power, y_power):
    (x, y), (new, _) = measured(15, 0.05), measured(5, seed=1)
    a, b = 10.0**x_power, 10.0**y_power
    mean, sd = Kriging().fit(x, y).predict(new, return_std=True)
    scaled = Kriging().fit(a * (x + 100), b * y).predict(a * (new + 100), return_std=True)
    assert np.array(scaled) / b == pytest.approx(np.array([mean, sd]), abs=1e-5)


@given(
    st.lists(st.tuples(*[st.sampled_from([0, 0.5, 0.5 + 1e-12, 1])] * 3), min_size=1, max_size=14),
    st.sampled_from(["constant", "linear", "quadratic"]),
    st.booleans(),
)
def test_repeated_and_constant_data_give_finite_answers(rows, trend, priors):
    x, y = np.array(rows)[:, :2], np.array(rows)[:, 2]
    model = Kriging(trend=trend, priors=priors).fit(x, y)
    assert np.isfinite([*model.predict(x + 0.1, return_std=True), *model.leave_one_out()]).all()


def test_the_value_at_repeated_conditions_lies_between_them():
    model = Kriging().fit([[0], [0.5], [0.5], [1]], [0, 1, 1.1, 2])
    assert 1 < model.predict([[0.5]])[0] < 1.1


def test_a_singular_matrix_is_steadied_and_a_broken_one_raises():
    assert np.isfinite(Cholesky.of(np.ones((5, 5))).inverse()).all()
    for broken in (np.diag([1.0, -1.0]), np.diag([np.nan, 1.0]), np.diag([1.0, np.inf])):
        with pytest.raises(np.linalg.LinAlgError):
            Cholesky.of(broken)


def test_bad_settings_and_sizes_are_refused():
    with pytest.raises(InputError, match="matern52"):
        Kriging(kernel="rbf").fit(*measured(5))
    with pytest.raises(LimitError, match="10,000"):
        Kriging().fit(*measured(10_001))


def test_scikit_learn_checks():
    check_estimator(Kriging(), on_skip=None)


def test_a_saved_model_predicts_the_same():
    x, y = measured(20)
    model = Kriging(trend="linear").fit(x, y)
    again = archive.from_bytes(archive.to_bytes(model), Kriging)
    assert np.array(again.predict(x / 2, return_std=True)) == pytest.approx(
        np.array(model.predict(x / 2, True))
    )


def test_the_models_need_no_heavy_imports():
    code = (
        "import sys, dod.models.fpca, dod.models.drsm; print({'sklearn', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
