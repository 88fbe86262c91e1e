from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from dod.models import fit
from dod.models.candidate import Samples
from dod.models.clock import fit_clock
from dod.models.clock.inputs import Inputs
from dod.models.clock.likelihood import Likelihood
from dod.models.clock.posterior import Clock
from dod.models.clock.terms import Parameters
from dod.records.run import Run
from dod.spec import load_spec

MIXED = {
    "heat": {"low": 0, "high": 1},
    "solvent": {"levels": ["a", "b", "c"]},
    "feed": {"low": 0, "high": 1, "profile": "steps", "knots": 4},
}


def spec_of(factors):
    return load_spec({"name": "s", "time": {"end": 4}, "factors": factors, "responses": ["y"]})


def samples_of(x, times, values, sd):
    curve = np.repeat(np.arange(len(x)), len(times))
    return Samples(x, curve, np.tile(times, len(x)), values.ravel(), np.full(values.size, sd**2), 4.0)


def random_likelihood(factors, blocks=None):
    rng, region = np.random.default_rng(0), spec_of(factors).region
    samples = samples_of(region.sample(6, rng), np.linspace(0, 4, 5), rng.normal(size=(6, 5)), 0.3)
    parameters = Parameters(region, samples.x, lag=True, blocked=blocks is not None)
    inputs = Inputs.of(region, samples.x, samples.curve, samples.time)
    standard = 0.3 * rng.normal(size=len(parameters.mean))
    return Likelihood(parameters, standard, inputs, samples.value, samples.variance, blocks), region, samples


@pytest.mark.parametrize("names", [["heat", "solvent"], ["heat", "feed"], ["feed"]])
def test_the_gradient_matches_central_differences(names):
    at, _, _ = random_likelihood({name: MIXED[name] for name in names}, blocks=np.arange(6) % 2)
    steps = 1e-5 * np.eye(len(at.standard))
    up, down = (
        [replace(at, standard=at.standard + sign * step).cost() for step in steps] for sign in (1, -1)
    )
    assert at.derivatives()[0] == pytest.approx(np.subtract(up, down) / 2e-5, rel=2e-3, abs=2e-3)


def test_the_cost_is_a_gaussian_density():
    at, _, _ = random_likelihood(MIXED)
    density = multivariate_normal(cov=at.factor.lower @ at.factor.lower.T).logpdf(at.values)
    assert at.cost() == pytest.approx(-density - 15 * np.log(2 * np.pi) + at.standard @ at.standard / 2)


def test_leaving_a_curve_out_in_closed_form_equals_dropping_it():
    at, region, samples = random_likelihood({"heat": MIXED["heat"]})
    at.parameters.deviation[at.parameters.warp] = 1e-9  # nothing is left to refit
    mean, variance = Clock(at, region, samples, 0, 1).held_out
    rest = samples_of(samples.x[1:], samples.time[:5], samples.value[5:], 0.3)
    inputs = Inputs.of(region, rest.x, rest.curve, rest.time)
    without = Clock(replace(at, inputs=inputs, values=rest.value, variance=rest.variance), region, rest, 0, 1)
    assert mean[:5] == pytest.approx(without.mean(samples.x[:1], samples.time[:5])[0], abs=1e-3)
    assert variance[:5] == pytest.approx(without.variance(samples.x[:1], samples.time[:5])[0], rel=1e-3)


@pytest.mark.parametrize("names", [["heat", "solvent"], ["heat", "feed"]])
def test_the_three_covariances_agree(names):
    at, region, samples = random_likelihood({name: MIXED[name] for name in names})
    model, x, times = Clock(at, region, samples, 0, 1), samples.x[:3] * 0.9, np.array([0.5, 1.7, 4])
    joint = model.covariance(x, times)
    assert np.einsum("ninj->nij", joint) == pytest.approx(model.curve_covariance(x, times))
    assert np.einsum("nini->ni", joint) == pytest.approx(model.variance(x, times))
    assert np.linalg.eigvalsh(joint.reshape(9, 9)).min() > 0


def test_it_needs_fewer_runs_than_fpca_where_factors_set_the_pace(process):
    x = process.points(8)
    runs = process.runs(x, process.noisy(x, 0.003))
    clock, fpca = (fit(process.spec(model={"kind": kind}), runs).responses["y"] for kind in ("clock", "fpca"))
    assert process.error(clock) < min(0.03, process.error(fpca) / 2)


def test_dense_logs_are_condensed_and_their_noise_averaged(process):
    x, times = process.points(8), np.linspace(0, 4, 1000)
    samples = samples_of(x, times, process.noisy(x, 0.1, times), 0.1)
    assert process.error(fit_clock(samples, process.spec().region)) < 0.06


def test_a_curve_does_not_depend_on_the_profile_to_come():
    spec, rng, times = spec_of({"feed": MIXED["feed"]}), np.random.default_rng(0), np.linspace(0, 4, 9)

    def truth(x):
        return -np.expm1(-np.clip(times[:, None] - np.arange(4), 0, 1) @ x.T).T

    x = spec.region.sample(8, rng)
    runs = [
        Run(
            id=str(i), state="done", conditions=c, data={"time": list(times), "y": list(rng.normal(y, 0.003))}
        )
        for i, (c, y) in enumerate(zip(spec.region.decode(x), truth(x), strict=True))
    ]
    parting = np.array([[0.3, 0.6, 0.1, 0.0], [0.3, 0.6, 0.9, 1.0]])
    band = fit(spec, runs).responses["y"].band(parting, times)
    for part in band:
        assert part[0, :5] == pytest.approx(part[1, :5], rel=1e-6, abs=1e-9)
    assert band.value == pytest.approx(truth(parting), abs=0.05)


def test_the_curvature_is_the_average_information():
    at, _, _ = random_likelihood(MIXED)

    def covariance(step):
        lower = replace(at, standard=at.standard + step).factor.lower
        return lower @ lower.T

    steps = 1e-5 * np.eye(len(at.standard))
    effects = np.column_stack([(covariance(step) - covariance(-step)) @ at.weights / 2e-5 for step in steps])
    expected = effects.T @ at.factor.solve(effects) / 2 + np.eye(len(steps))
    assert at.derivatives()[1] == pytest.approx(expected, rel=2e-3, abs=2e-3)
