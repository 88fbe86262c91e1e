import numpy as np
import pytest

from dod import ConflictError, InputError
from dod.models import fit
from dod.models.blend import weigh
from dod.models.candidate import Samples
from dod.models.model import screen
from dod.planning.stopping import assess
from dod.records.run import Run
from dod.spec import load_spec

KINDS = ["auto", "clock", "fpca", "drsm", "quadratic", "published"]
QUARTERS = np.linspace(0, 1, 5)


def lines(kind, xs, curves, end=1):
    """A study of one factor; each curve is (times, values)."""
    factors = {"x": {"low": 0, "high": 1}}
    spec = load_spec(
        {"name": "s", "time": {"end": end}, "factors": factors, "responses": ["y"], "model": {"kind": kind}}
    )
    runs = [
        Run(id=str(i), state="done", conditions={"x": x}, data={"time": list(times), "y": list(values)})
        for i, (x, (times, values)) in enumerate(zip(xs, curves, strict=True))
    ]
    return spec, runs, fit(spec, runs)


@pytest.fixture(scope="module")
def fitted(process):
    x = process.points(16)
    runs = process.runs(x, process.noisy(x))
    return runs, fit(process.spec(), runs)


@pytest.mark.parametrize("kind", KINDS)
def test_repeated_conditions_give_a_value_between_the_replicates(kind):
    *_, model = lines(kind, [0, 0.5, 0.5, 1], [(QUARTERS, y * QUARTERS) for y in (0, 1, 1.1, 2)])
    assert 1 <= model.predict([{"x": 0.5}], [1]).value.item() <= 1.1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "slope"), [(1, 1), (4, 1), (10, 1), (4, 0)])
def test_nothing_varies_and_nothing_is_claimed(kind, count, slope):
    spec, runs, model = lines(kind, np.linspace(0, 1, count), [(QUARTERS, slope * QUARTERS)] * count)
    assert np.isfinite(model.predict([{"x": 0.3}]).to_dataarray()).all()
    assert not assess(spec, runs, model).stop


@pytest.mark.parametrize("kind", KINDS)
def test_one_sample_says_little_about_other_conditions_and_times(kind):
    *_, model = lines(kind, [0.2], [([0.1], [3.0])])
    assert model.predict([{"x": 1}], [1]).sd.item() > 1


@pytest.mark.parametrize("kind", KINDS)
def test_uneven_sampling_gives_one_fit(kind):
    times = [np.array(t) for t in ([0, 1, 3, 8], [0, 2, 4, 6, 8], [0, 0.5, 7])]
    *_, model = lines(kind, [0, 0.5, 1], [(t, y * t) for t, y in zip(times, (1, 1.5, 2), strict=True)], end=8)
    assert model.predict([{"x": 0.5}], [5]).value.item() == pytest.approx(
        7.5, rel=0.05 if kind == "auto" else 0.25
    )


@pytest.mark.parametrize("kind", KINDS)
def test_few_samples_do_not_swing_in_the_gap(kind):
    times = np.array([0, 0.1, 0.2, 10])
    curves = [(times, y * np.array([0, 0.12, 0.17, 1])) for y in (1, 1.5, 2)]
    value = lines(kind, [0, 0.5, 1], curves, end=10)[2].predict([{"x": 0.5}]).value
    assert value.min() > -0.3
    assert value.max() < 2.5


@pytest.mark.parametrize("kind", KINDS)
def test_runs_with_one_sample_each_are_fitted(kind):
    xs = np.linspace(0, 1, 6)
    *_, model = lines(kind, xs, [([1.0], [2 * x]) for x in xs])
    assert model.predict([{"x": 0.5}], [1]).value.item() == pytest.approx(1, abs=0.1)


def test_bands_cover_the_truth_and_keep_to_the_declared_bound(process, fitted):
    x = process.points(200, seed=5)
    band, truth = fitted[1].responses["y"].band(x, process.times), process.truth(x)
    assert np.mean((band.lower <= truth) & (truth <= band.upper)) > 0.9
    assert np.median(band.upper - band.lower) < 0.05
    assert band.lower.min() == 0


def test_draws_have_the_stated_mean_and_covariance(process, fitted):
    response, x, times = fitted[1].responses["y"], process.points(2, seed=5), np.array([1.0, 3.0])
    joint = response.covariance(x, times).reshape(4, 4)
    draws = response.joint_draws(x, times, 20_000).reshape(-1, 4)
    assert draws.mean(axis=0) == pytest.approx(response.mean(x, times).ravel())
    assert np.cov(draws.T) == pytest.approx(joint, abs=0.05 * joint.max())
    assert response.draws(x, times, 20_000).var(axis=0) == pytest.approx(
        response.variance(x, times), rel=0.05
    )


def test_a_change_of_unit_scales_the_bands_and_nothing_else(process, fitted):
    x, new = process.points(16), process.points(3, seed=5)
    larger = fit(process.spec(), process.runs(x, 1000 * process.noisy(x))).responses["y"]
    usual = fitted[1].responses["y"].band(new, process.times)
    assert np.array(larger.band(new, process.times)) == pytest.approx(
        1000 * np.array(usual), rel=1e-3, abs=1e-3
    )


def test_the_status_says_what_was_chosen_and_estimates_the_error(process, fitted):
    status = assess(process.spec(), *fitted)
    assert (status.stop, status.reason) == (True, "accuracy")
    assert 0.5 < status.error / process.error(fitted[1].responses["y"]) < 2.5
    assert "clock" in max(status.responses["y"].candidates, key=lambda choice: choice.weight).model
    assert "left out" in status.responses["y"].choice


def test_a_finer_aim_asks_for_more_runs_until_the_budget_is_spent(process, fitted):
    finer = 0.8 * assess(process.spec(), *fitted).error
    status = assess(process.spec(stop={"accuracy": finer}), *fitted)
    assert (status.stop, status.reason) == (False, "learning")
    assert status.runs_needed > 0
    assert assess(process.spec(stop={"accuracy": finer, "max_runs": 16}), *fitted).reason == "max_runs"


def test_noise_that_puts_the_accuracy_out_of_reach_is_named(process):
    x, spec = process.points(24), process.spec(stop={"accuracy": 0.01})
    runs = process.runs(x, process.noisy(x, 0.2))
    status = assess(spec, runs, fit(spec, runs))
    assert (status.stop, status.reason) == (True, "noise")


def test_weights_go_to_the_candidate_that_predicts_and_split_between_opposite_errors():
    rng = np.random.default_rng(0)
    values, error = rng.normal(size=(2, 200))
    samples = Samples(np.zeros((20, 1)), np.arange(200) // 10, np.zeros(200), values, np.full(200, 1e-6), 1.0)
    poor = values + 5 * rng.normal(size=200)
    assert weigh(samples, np.array([values + error, values - error, poor]), np.ones(3)) == pytest.approx(
        [0.5, 0.5, 0], abs=0.01
    )


def test_only_runs_that_are_running_or_done_count(process, fitted):
    with pytest.raises(ConflictError, match="no measurements"):
        fit(process.spec(), [run.model_copy(update={"state": "excluded"}) for run in fitted[0]])


@pytest.mark.parametrize("asked", [{"times": [5]}, {"times": [float("nan")]}, {"times": []}, {"level": 95}])
def test_a_prediction_that_makes_no_sense_is_refused(fitted, asked):
    with pytest.raises(InputError, match="between 0 and"):
        fitted[1].predict([{"heat": 0.5, "amount": 1.5}], **asked)


def test_a_mechanism_leaves_the_log_scale_to_responses_that_it_does_not_describe(process):
    mechanism = {"initial": {"A": "amount"}, "reactions": [{"equation": "A -> y", "k": 1}]}
    spec = process.spec(responses=["y", "viscosity"], mechanism=mechanism, model={"transform": "log"})
    x = process.points(4)
    runs = process.runs(x, process.truth(x))
    for run in runs:
        run.data["viscosity"] = np.exp(5 * np.array(run.data["y"])).tolist()
    assert [ready.link.name for ready in screen(spec, runs).values()] == ["none", "log"]


def test_a_variance_that_the_user_sets_holds_under_auto(process, fitted):
    errors = [
        {choice.model: choice.error for choice in model.responses["y"].choices}["fpca"]
        for model in (fitted[1], fit(process.spec(model={"variance": 0.5}), fitted[0]))
    ]
    assert errors[1] > 2 * errors[0]


@pytest.mark.parametrize("kind", ["auto", "fpca"])
def test_a_sample_left_overnight_changes_nothing_and_is_named(process, kind):
    x, spec = process.points(8), process.spec(model={"kind": kind})
    runs = process.runs(x, process.noisy(x))
    late = [*process.runs(x[:1], [[*runs[0].data["y"], 2.0]], [*process.times, 24]), *runs[1:]]
    usual, model = fit(spec, runs), fit(spec, late)
    assert np.array_equal(
        model.responses["y"].mean(x, process.times), usual.responses["y"].mean(x, process.times)
    )
    assert "after time 5 are not modelled (run 0)" in assess(spec, late, model).message
    with pytest.raises(ConflictError, match=r"raise time\.end"):
        fit(spec, process.runs(x[:1], [[2.0]], [24]))


def test_fpca_claims_no_accuracy_that_its_few_sample_times_cannot_show(process):
    x, times, spec = process.points(24), np.linspace(0, 4, 4), process.spec(model={"kind": "fpca"})
    runs = process.runs(x, process.noisy(x, 0.002, times), times)
    model = fit(spec, runs)
    status = assess(spec, runs, model)
    assert not status.stop
    assert 1 / 3 < status.error / process.error(model.responses["y"]) < 3


def test_the_status_says_from_when_its_error_holds(process):
    x, times, spec = process.points(8), np.linspace(1, 4, 7), process.spec(model={"kind": "fpca"})
    runs = process.runs(x, process.noisy(x, times=times), times)
    assert "from the first sample on, at time 1," in assess(spec, runs, fit(spec, runs)).message
