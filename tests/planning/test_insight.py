"""The design space, sensitivity and forecasts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from dod.errors import InputError
from dod.planning.design_space import design_space
from dod.planning.forecast import forecast
from dod.planning.sensitivity import sensitivity
from dod.records.run import Run


def test_the_chance_across_conditions_and_time_matches_the_normal_distribution(Lab):
    lab = Lab(lambda x, t: t * (x.a + x.b))
    space = design_space(lab.spec, [], lab.exact_model(sd=0.1), "0.4 <= y <= 0.9")
    mean = np.outer([run["a"] + run["b"] for run in space.conditions], space.times)
    assert space.axes == ["a", "b"] and len(space.conditions) == 21 * 21
    assert space.probability == pytest.approx(norm.cdf(0.9, mean, 0.1) - norm.cdf(0.4, mean, 0.1), abs=0.05)


@pytest.mark.parametrize(
    ("truth", "size", "volume"),
    [
        (lambda x, t: x.a + x.b + 0 * t, 2, 1 / 4),
        (lambda x, t: ((x.a - 0.5) / 0.4) ** 2 + ((x.b - 0.4) / 0.2) ** 2 + 0 * t, 2, 2 * 0.4 * 0.2),
        (lambda x, t: (x.a + 2 * x.b + 4 * x.c) / 1.5 + 0 * t, 4, 0.5 * 0.25 * 0.125),
    ],
    ids=["triangle", "ellipse", "simplex with an idle factor"],
)
def test_the_box_is_inside_the_space_and_nearly_the_largest(Lab, truth, size, volume):
    lab = Lab(truth, {name: {"low": 0, "high": 1} for name in "abcd"[:size]})
    model = lab.exact_model()
    box = design_space(lab.spec, [], model, "y(1) <= 1").box
    low, high = np.array(list(box.ranges.values())).T
    inside = low + (high - low) * np.random.default_rng(0).beta(0.1, 0.1, (2000, size))
    assert model.responses["y"].mean(inside, np.ones(1)).max() <= 1 + 1e-6
    assert np.prod(high - low) > 0.88 * volume
    assert box.share == pytest.approx(np.prod(high - low), rel=0.1)


def test_among_many_factors_the_box_narrows_those_that_matter_and_its_worst_corner_passes(Lab):
    slopes = np.array([1, -1, 1, -1, 1, *[0.01] * 15])
    names = [f"x{at}" for at in range(len(slopes))]
    lab = Lab(
        lambda x, t: t * sum(slope * getattr(x, name) for slope, name in zip(slopes, names, strict=True)),
        {name: {"low": 0, "high": 1} for name in names},
    )
    box = design_space(lab.spec, [], lab.exact_model(), "y(1) <= 0.65").box
    ends = np.array(list(box.ranges.values()))
    assert (ends * slopes[:, None]).max(axis=1).sum() <= 0.65
    assert np.ptp(ends, axis=1).prod() > 0.8 * 0.5**5


def test_a_box_holds_steps_and_the_good_levels_whatever_their_order(Lab):
    factors = {"a": {"low": 0, "high": 10, "step": 2}, "b": {"levels": ["good", "bad", "fine"]}}
    lab = Lab(lambda x, t: x.a + 100 * (x.b == 1) + 0 * t, factors)
    box = design_space(lab.spec, [], lab.exact_model(), "1 <= max(y) <= 7").box
    assert (box.ranges, box.levels) == ({"a": (2, 6)}, {"b": ["good", "fine"]})


def test_a_mixture_has_a_map_and_a_box_within_its_constraint(Lab):
    factors = {name: {"low": 0, "high": 1} for name in "abc"}
    lab = Lab(lambda x, t: t * x.a, factors, constraints=["a + b + c == 1"])
    space = design_space(lab.spec, [], lab.exact_model(), "y(1) <= 0.5", axes=["a", "b"])
    assert [sum(run.values()) for run in space.conditions] == pytest.approx([1] * 231)
    assert space.box.ranges["a"] == pytest.approx((0.01, 0.49), abs=0.0101)
    assert space.box.share == pytest.approx(0.75, abs=0.05)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from(["a + b <= 1", "a + b + c == 1", "a * b <= 0.3"]))
def test_under_constraints_a_box_passes_wherever_it_was_tested(Lab, seed, constraint):
    a, b, c, d = np.random.default_rng(seed).normal(0, 2, 4)
    factors = {name: {"low": 0, "high": 1} for name in "abc"} | {"d": {"levels": ["p", "q", "r"]}}
    lab = Lab(
        lambda x, t: t * np.sin(a * x.a + b * x.b + c * x.c + d * x.d), factors, constraints=[constraint]
    )
    box = design_space(lab.spec, [], lab.exact_model(sd=0.01), "y(1) <= 0.3").box
    assert box is None or box.lowest_chance >= 0.9


def test_the_box_may_choose_when_to_stop(Lab):
    lab = Lab(lambda x, t: t * (1.5 + x.a))
    free = design_space(lab.spec, [], lab.exact_model(), "0.7 <= y(time) <= 1.3").box
    assert (free.end_time, free.share) == (0.5, 1)
    assert design_space(lab.spec, [], lab.exact_model(), "y <= 1", end_time=0.37).box.share == 1


def test_an_empty_design_space_names_the_specification_at_fault(Lab):
    lab = Lab(lambda x, t: t * x.a)
    space = design_space(lab.spec, [], lab.exact_model(), ["y(1) >= 0.2", "max(y) >= 3"])
    assert space.box is None and space.share == 0
    assert "'max(y) >= 3' alone" in space.message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no specifications"),
        ({"specifications": "y > 0", "level": 90}, "probability"),
        ({"specifications": "y > 0", "level": "0.9"}, "not '0.9'"),
        ({"specifications": "y > 0", "axes": "cold"}, "unknown factor 'cold'"),
        ({"specifications": "y > 0", "end_time": 5}, "at most 1"),
    ],
)
def test_a_bad_request_for_a_design_space_is_refused(Lab, options, message):
    lab = Lab(lambda x, t: t * x.a)
    with pytest.raises(InputError, match=message):
        design_space(lab.spec, [], lab.exact_model(), **options)


def test_sobol_indices_of_the_ishigami_function_as_its_weights_change_over_time(Lab):
    factors = {name: {"low": -np.pi, "high": np.pi} for name in "abc"}
    lab = Lab(lambda x, t: np.sin(x.a) * (1 + 0.1 * t * x.c**4) + 7 * t * np.sin(x.b) ** 2, factors)
    times = np.linspace(0, 1, 5)
    found = sensitivity(lab.spec, lab.exact_model(), times).responses["y"]
    a, b = (1 + 0.1 * times * np.pi**4 / 5) ** 2 / 2, (7 * times) ** 2 / 8
    ac = (0.1 * times) ** 2 * np.pi**8 * 8 / 225
    for name, alone, total in [("a", a, a + ac), ("b", b, b), ("c", 0 * a, ac)]:
        assert found[name].first_order == pytest.approx(alone / (a + b + ac), abs=0.03)
        assert found[name].total == pytest.approx(total / (a + b + ac), abs=0.03)


def test_a_fitted_model_shows_what_matters_when_and_by_how_much(Lab):
    lab = Lab(lambda x, t: x.a * (1 - t) + x.b * t)
    lab.run(12)
    found = sensitivity(lab.spec, lab.model(), [0, 0.25, 1]).responses["y"]
    assert found["a"].first_order == pytest.approx([1, 0.9, 0], abs=0.02)
    assert found["b"].settings == [0, 0.25, 0.5, 0.75, 1]
    assert found["b"].effect[-1] == pytest.approx([0.5, 0.625, 1], abs=0.02)


def test_noise_is_not_taken_for_a_factors_effect(Lab):
    lab = Lab(lambda x, t: 0.6 + 0 * t)
    lab.run(12)
    assert "depends on no factor" in sensitivity(lab.spec, lab.model()).message


@pytest.fixture(scope="module")
def plant(Lab):
    """Its batches differ by an unrecorded 5% in size. Every set of conditions was run twice."""
    rng = np.random.default_rng(0)
    lab = Lab(lambda x, t: (1 + x.a) * (1 - np.exp(-(2 + x.b) * t)) * rng.normal(1, 0.05), noise=0.005)
    for run in lab.run(14):
        lab.add(run.conditions)
    return lab, lab.model()


def running(lab, size, until=0.5, point=(0.5, 0.5)):
    times = np.arange(0, until + 0.01, 0.05)
    values = size * (1 + point[0]) * (1 - np.exp(-(2 + point[1]) * times))
    data = {"time": times, "y": values + 0.005 * lab.rng.standard_normal(len(times))}
    return Run(id="now", state="running", conditions=dict(zip("ab", point, strict=True)), data=data)


def test_a_forecast_follows_the_batch_and_narrows_as_it_goes(plant):
    lab, model = plant
    truth, widths, chances = 1.06 * 1.5 * (1 - np.exp(-2.5)), [], []
    for until in (-1, 0.5, 0.9):
        found = forecast(lab.spec, model, running(lab, 1.06, until), [1], "y(1) >= 1.4")
        band = found.responses["y"].forecast
        assert band.lower[0] < truth < band.upper[0] and not found.off_track
        widths.append(band.upper[0] - band.lower[0])
        chances.append(found.chance)
    assert widths[0] > widths[1] > widths[2]
    assert chances[0] < 0.6 and chances[2] > 0.95


def test_ordinary_batches_are_seldom_flagged_and_their_bands_hold(plant):
    lab, model = plant
    flags, inside, rng = 0, 0, np.random.default_rng(1)
    for size, point in zip(rng.normal(1, 0.05, 40), rng.random((40, 2)), strict=True):
        found = forecast(lab.spec, model, running(lab, size, point=point), [1])
        band = found.responses["y"].forecast
        flags += found.off_track
        inside += band.lower[0] < size * (1 + point[0]) * (1 - np.exp(-2 - point[1])) < band.upper[0]
    assert flags <= 2 and inside >= 35


def test_a_stalled_batch_is_flagged_and_not_expected_to_recover(plant):
    lab, model = plant
    found = forecast(lab.spec, model, running(lab, 0.4), [1], "y(1) >= 1")
    band = found.responses["y"].forecast
    assert found.off_track and "y left its expected band" in found.message
    assert band.lower[0] < 0.4 * 1.5 * (1 - np.exp(-2.5)) < band.upper[0]
    assert found.chance < 0.3


def test_a_batch_is_not_told_to_stop_in_the_past(Lab):
    lab = Lab(lambda x, t: t * (1 + x.a), goal={"minimize": "time", "subject_to": "y(time) >= 0.3"})
    lab.run(8)
    model, conditions = lab.model(), {"a": 0.5, "b": 0.5}
    for now, stop in ((0.1, 0.21), (0.5, 0.5)):
        run = Run(id="x", state="running", conditions=conditions, data=lab.measure(conditions, [0, now]))
        found = forecast(lab.spec, model, run)
        assert found.end_time == pytest.approx(stop, abs=0.015) and "Stop it at" in found.message
