import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dod.models import fit
from dod.models.candidate import Samples
from dod.models.noise import within_runs
from dod.models.thinning import condense
from dod.models.transforms import Transform
from dod.models.validation import validate

QUICK = {"kind": "fpca", "transform": "none"}


def screened(values, times):
    noise, stray = within_runs(
        np.repeat(np.arange(len(values)), len(times)), np.tile(times, len(values)), values.ravel()
    )
    return noise, np.argwhere(stray.reshape(values.shape)).tolist()


def test_constant_noise_is_measured(process):
    noise, strays = screened(process.noisy(process.points(40), 0.02), process.times)
    assert (noise.floor**0.5, noise.relative, strays) == (pytest.approx(0.02, rel=0.2), 0, [])


def test_noise_that_grows_with_the_signal_is_measured(process):
    times = np.linspace(0, 4, 60)
    truth = process.truth(process.points(30), times)
    noise, _ = screened(truth * np.random.default_rng(0).normal(1, 0.05, truth.shape), times)
    assert np.sqrt(noise(np.array([0.5, 1.5]))) == pytest.approx([0.025, 0.075], rel=0.25)


def test_a_late_sharp_rise_does_not_pass_for_noise_that_grows():
    rng, times = np.random.default_rng(0), np.arange(16.0)
    truth = 8 * np.maximum(times - rng.uniform(11, 14, (48, 1)), 0)
    noise, _ = screened(rng.normal(truth, 0.15), times)
    assert 0.1 < noise(np.array(25.0)) ** 0.5 < 0.5  # the kink alone suggests 9


def test_sharp_curves_with_few_samples_do_not_pass_for_noise(process):
    times = np.array([0, 1, 2, 4])
    assert screened(process.noisy(process.points(12), 0.002, times), times)[0].floor ** 0.5 < 0.01


def test_a_stray_sample_is_flagged_and_not_followed(process):
    x = process.points(16)
    values = process.noisy(x)
    clean = fit(process.spec(model=QUICK), process.runs(x, values)).responses["y"]
    values[3, 6] += 3
    spoilt = fit(process.spec(model=QUICK), process.runs(x, values)).responses["y"]
    assert [(stray.run, stray.time) for stray in spoilt.strays] == [("3", process.times[6])]
    assert spoilt.mean(x[3:4], process.times) == pytest.approx(clean.mean(x[3:4], process.times), abs=0.02)


def test_a_peak_that_the_runs_share_is_no_stray(process):
    values = process.noisy(process.points(16))
    values[:, 6] += 1
    assert screened(values, process.times)[1] == []


def test_one_very_fast_run_keeps_its_first_sample(process):
    values = process.noisy(process.points(16))
    values[0, 1:] = 2
    assert screened(values, process.times)[1] == []


def test_replicates_tell_variation_between_runs_from_noise_within_them(process):
    x = np.repeat(process.points(12), 4, axis=0)
    values = process.noisy(x) + np.random.default_rng(2).normal(0, 0.1, (len(x), 1))
    response = fit(process.spec(model=QUICK), process.runs(x, values)).responses["y"]
    assert response.variation(np.array(1.0)) ** 0.5 == pytest.approx(0.1, rel=0.3)
    assert response.noise(np.array(1.0)) ** 0.5 == pytest.approx(0.01, rel=0.5)
    true, measured = (response.band(x[:1], process.times[-1:], noise=noise).sd for noise in (False, True))
    assert measured**2 - true**2 == pytest.approx(0.01, rel=0.6)


def test_a_block_that_shifts_results_is_levelled(process):
    x, blocks = process.points(18), np.random.default_rng(3).permutation(18) % 3
    values = process.noisy(x) + np.array([-0.15, 0, 0.15])[blocks, None]
    spec = process.spec(model=QUICK, responses=["y"])
    ignored, levelled = (fit(spec, process.runs(x, values, blocks=b)).responses["y"] for b in (None, blocks))
    assert process.error(levelled) < process.error(ignored) / 2


def test_values_that_span_decades_are_predicted_to_a_share_of_themselves(process):
    x, new = process.points(24), process.points(5, seed=4)
    spec = process.spec(model={"kind": "fpca"})
    response = fit(spec, process.runs(x, 10 ** (6 * process.noisy(x, 0.002)))).responses["y"]
    assert response.link.name == "log"
    assert response.mean(new, process.times) == pytest.approx(10 ** (6 * process.truth(new)), rel=0.4)


@pytest.mark.parametrize("noise", [0.01, 0.3])
def test_validation_finds_the_smooth_error_under_the_noise(noise):
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 20)
    error = 0.1 * rng.normal(size=(60, 2)) @ [np.cos(3 * times), np.sin(3 * times)]
    values, curve = rng.normal(error, noise).ravel(), np.repeat(np.arange(60), 20)
    samples = Samples(np.zeros((60, 1)), curve, np.tile(times, 60), values, np.full(1200, 2 * noise**2), 1.0)
    found = validate(samples, np.zeros(1200), np.full(1200, 0.05**2))
    assert (found.squared_error**0.5, found.scale, found.noise) == pytest.approx((0.1, 2, 0.5), rel=0.25)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=6), st.integers(10, 100))
def test_condensing_keeps_a_parabola_and_the_ends_of_every_curve(counts, budget):
    rng = np.random.default_rng(0)
    time = np.concatenate([np.sort(rng.uniform(size=count)) for count in counts])
    curve = np.repeat(np.arange(len(counts)), counts)
    whole = Samples(np.zeros((len(counts), 1)), curve, time, curve + time**2, np.ones(len(time)), 1.0)
    few = condense(whole, budget)
    assert len(few.time) <= max(budget, 3 * len(counts))
    assert few.value == pytest.approx(few.curve + few.time**2, abs=1e-5)
    for before, after in zip(whole.slices, few.slices, strict=True):
        assert few.time[after][[0, -1]].tolist() == time[before][[0, -1]].tolist()


@given(st.sampled_from(["none", "sqrt", "log"]), st.floats(-50, 50))
def test_a_transform_goes_back_with_the_slope_that_it_states(name, value):
    transform, value = Transform(name, 0.1, 100), np.array(value)
    there = transform.forward(value)
    assert transform.back(there) == pytest.approx(value, abs=1e-9)
    slope = (transform.back(there + 1e-6) - transform.back(there - 1e-6)) / 2e-6
    assert slope == pytest.approx(transform.stretch(value), rel=1e-4)
