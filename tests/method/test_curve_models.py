"""What every candidate built on FPCA or DRSM must do, and then what is particular to each."""

from dataclasses import replace

import numpy as np
import pytest

from dod.models.candidate import Samples
from dod.models.drsm import fit_drsm
from dod.models.fpca import fit_fpca
from dod.spec import Factor, ModelSettings, Region

REGION = Region({"a": Factor(low=0, high=1), "b": Factor(low=0, high=1)}, [], 1.0)
TIMES = np.linspace(0, 1, 15)
NEW = np.random.default_rng(9).random((200, 2))
SETTINGS = [{"kind": kind} for kind in ("fpca", "published", "quadratic")] + [
    {"kind": "drsm", "drsm": variant} for variant in ("auto", "plain", "exponential", "nonnegative", "lasso")
]
every_model = pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings.values()))


def rising(x, t):
    return (1 + x[..., 1:]) * (1 - np.exp(-(1 + 3 * x[..., :1]) * t))


def sampled(x, curve=rising, times=None, noise=0.01):
    x = np.random.default_rng(0).random((x, 2)) if isinstance(x, int) else np.array(x, float)
    times = [np.array(t, float) for t in times or [TIMES] * len(x)]
    true = np.concatenate([curve(point, t) for point, t in zip(x, times, strict=True)])
    which = np.repeat(np.arange(len(x)), [len(t) for t in times])
    values = np.random.default_rng(1).normal(true, noise)
    return Samples(x, which, np.concatenate(times), values, np.full(len(true), max(noise, 1e-6) ** 2), 1.0)


def fitted(samples, low=0.0, **settings):
    if settings.get("kind") == "drsm":
        return fit_drsm(samples, REGION, ModelSettings(**settings), low)
    return fit_fpca(samples, REGION, ModelSettings(**settings))


def error(model, curve=rising):
    return np.sqrt(
        np.mean((model.mean(NEW, TIMES) - curve(NEW, TIMES)) ** 2) / curve(NEW, TIMES).var(axis=0).mean()
    )


def coverage(model, curve=rising):
    return np.mean((model.mean(NEW, TIMES) - curve(NEW, TIMES)) ** 2 < 1.96**2 * model.variance(NEW, TIMES))


@every_model
def test_it_learns_and_knows_how_well(settings):
    samples = sampled(30)
    model = fitted(samples, **settings)
    true = rising(samples.x, TIMES)
    left_out = np.sqrt(np.mean((model.held_out[0] - true.ravel()) ** 2) / true.var(axis=0).mean())
    assert error(model) < 0.1
    assert 0.5 < left_out / error(model) < 2
    assert coverage(model) > 0.8


@every_model
def test_the_covariances_agree_and_are_valid(settings):
    model, x, times = fitted(sampled(12, times=[TIMES[2:-3]] * 12), **settings), NEW[:4], TIMES[::2]
    joint = model.covariance(x, times)
    assert np.einsum("iaib->iab", joint) == pytest.approx(model.curve_covariance(x, times))
    assert np.einsum("iaia->ia", joint) == pytest.approx(model.variance(x, times))
    assert np.linalg.eigvalsh(joint.reshape(32, 32)).min() > -1e-10
    assert np.all(model.variance(x, times)[:, -1] > 0.01)  # no run was sampled so late


@every_model
@pytest.mark.parametrize(
    "samples",
    [
        sampled(1),
        sampled(2),
        sampled(4, lambda x, t: t, noise=0),
        sampled(4, lambda x, t: 0 * t, noise=0),
        sampled(5, times=[[1]] * 5),
        sampled(3, times=[[0], [0.5], [1]]),
        sampled(3, times=[[0, 0.1, 0.3, 0.8], [0, 0.2, 0.4, 0.6, 0.8], [0, 0.05, 0.7]]),
        sampled(6, times=[[0, 0.01, 0.02, 1]] * 6),
    ],
    ids=["one", "two", "identical", "zero", "end point", "a sample each", "uneven", "long gap"],
)
def test_scant_data_give_tame_answers(settings, samples):
    model = fitted(samples, **settings)
    assert np.abs(model.mean(samples.x, TIMES)).max() < 3
    assert np.isfinite(model.held_out).all() and np.isfinite(model.covariance(NEW[:3], TIMES)).all()
    assert model.variance(NEW, TIMES).mean(axis=1).min() > 0


@every_model
def test_units_do_not_matter(settings):
    samples = sampled(10, times=[TIMES[: 6 + i] for i in range(10)])
    large = replace(
        samples, time=60 * samples.time, end=60, value=1e6 * samples.value, variance=1e12 * samples.variance
    )
    small, large = fitted(samples, **settings), fitted(large, **settings)
    assert large.mean(NEW, 60 * TIMES) / 1e6 == pytest.approx(small.mean(NEW, TIMES), abs=1e-3)
    assert large.variance(NEW, 60 * TIMES) / 1e12 == pytest.approx(small.variance(NEW, TIMES), rel=0.02)


@every_model
def test_held_out_errors_show_that_noise_cannot_be_predicted(settings):
    rng = np.random.default_rng(0)
    samples = sampled(20, lambda x, t: 5 + rng.normal(size=8) @ np.cos(np.outer(np.arange(8), np.pi * t)))
    deviations = samples.value.reshape(20, -1) - samples.value.reshape(20, -1).mean(axis=0)
    assert np.std(fitted(samples, **settings).held_out[0] - samples.value) > 0.85 * deviations.std()


def test_bands_include_the_dropped_components():
    def three(x, t):
        a, b = x[..., :1], x[..., 1:]
        return (
            6 * a * np.sin(np.pi * t)
            + np.sin(7 * b) * np.sin(2 * np.pi * t)
            + np.cos(9 * a) * np.cos(3 * np.pi * t)
        )

    model = fitted(sampled(60, three), variance=0.5)
    assert len(model.scores) == 1
    assert 0.92 < coverage(model, three) < 0.995


def test_noise_is_not_modelled():
    assert len(fitted(sampled(40, lambda x, t: x[0] * t, noise=0.05), variance=1).scores) <= 2


def test_unfinished_runs_do_no_harm():
    times = [TIMES] * 20 + [TIMES[: 1 + i] for i in range(10)]
    assert error(fitted(sampled(30, times=times))) < 1.2 * error(fitted(sampled(20)))


def test_three_samples_a_run_are_enough_when_their_times_differ():
    times = list(np.sort(np.random.default_rng(0).random((80, 3)), axis=1))
    assert error(fitted(sampled(80, times=times))) < 0.15


def test_many_densely_logged_curves():
    assert error(fitted(sampled(500, times=[np.linspace(0, 1, 1000)] * 500), variance=0.99999)) < 0.005


def test_another_surrogate_stands_in_for_kriging():
    model, kriging = (fitted(sampled(25), surrogate=name) for name in ("polynomial", "kriging"))
    assert error(model) < 0.1 and coverage(model) > 0.8
    assert not np.allclose(model.mean(NEW, TIMES), kriging.mean(NEW, TIMES))


def test_drsm_recovers_a_surface_of_its_own_form():
    def surface(x, t):
        return 1 + x[..., :1] * x[..., 1:] * t**2 - x[..., :1] ** 2 * t**3

    assert error(fitted(sampled(20, surface, noise=1e-5), kind="drsm", drsm="plain"), surface) < 1e-3


def test_the_exponential_transform_suits_a_fast_approach_to_a_level():
    def settling(x, t):
        return (1 + x[..., :1]) * -np.expm1(-10 * t)

    samples = sampled(20, settling, [TIMES**2] * 20, noise=1e-4)
    plain, exponential = (
        error(fitted(samples, kind="drsm", drsm=v), settling) for v in ("plain", "exponential")
    )
    assert exponential < plain / 2


def test_nonnegative_refits_rather_than_only_clipping():
    samples = sampled(30, lambda x, t: np.exp(-12 * x[0] * t))
    free, bound = (fitted(samples, low=None, kind="drsm", drsm=v) for v in ("exponential", "nonnegative"))
    assert free.mean(samples.x, TIMES).min() < -0.02
    assert replace(bound, low=-np.inf).mean(samples.x, TIMES).min() > -0.005
    assert bound.mean(NEW, TIMES).min() >= 0


def test_the_lasso_drops_most_terms_of_an_inert_factor():
    model = fitted(sampled(30, lambda x, t: 1 + x[0] * np.sin(5 * t), noise=0.05), kind="drsm", drsm="lasso")
    assert np.mean(model.coefficients[:, [2, 4, 5]] == 0) > 0.5
