import pickle

import numpy as np
import pytest

from dod.errors import ConflictError
from dod.kinetics import Network
from dod.models import fit
from dod.models.constants import calibrate
from dod.models.hybrid import fit_hybrid
from dod.models.model import screen
from dod.models.thinning import some_curves
from dod.records.run import Run
from dod.spec import load_spec

TIMES = np.linspace(0, 10, 16)
NOISE = 0.005
TRUE = {"k1": 0.9, "Ea1": 50, "k2": 0.15, "Ea2": 80}
SERIES = [{"equation": "A -> B"}, {"equation": "B -> C"}]


def spec_of(reactions, responses=("A", "B"), **mechanism):
    mechanism = {"temperature": "T", "initial": {"A": "A0"}, "reactions": reactions} | mechanism
    factors = {"T": {"low": 50, "high": 90}, "A0": {"low": 0.5, "high": 1.5}}
    return load_spec(
        {
            "name": "s",
            "time": {"end": 10},
            "factors": factors,
            "responses": list(responses),
            "mechanism": mechanism,
        }
    )


def truth(conditions, times=TIMES):
    """A -> B -> C, in closed form."""
    celsius, start = (np.array([[run[name]] for run in conditions]) for name in ("T", "A0"))
    warmth = (1 / 343.15 - 1 / (celsius + 273.15)) / 8.314462618e-3
    first, second = (TRUE[f"k{i}"] * np.exp(TRUE[f"Ea{i}"] * warmth) for i in (1, 2))
    a = start * np.exp(-first * times)
    return {"A": a, "B": first / (second - first) * (a - start * np.exp(-second * times))}


def runs_of(spec, count, seed=0):
    rng = np.random.default_rng(seed)
    conditions = spec.region.decode(spec.region.sample(count, rng))
    curves = {name: rng.normal(truth(conditions)[name], NOISE) for name in spec.responses}
    data = [{"time": list(TIMES)} | {name: list(y[i]) for name, y in curves.items()} for i in range(count)]
    return [Run(id=str(i), state="done", conditions=c, data=data[i]) for i, c in enumerate(conditions)]


def samples_of(spec, runs):
    return {name: prepared.samples for name, prepared in screen(spec, runs).items()}


def error_of(candidate, spec):
    x = spec.region.sample(50, np.random.default_rng(9))
    return np.sqrt(np.mean((candidate.mean(x, TIMES) - truth(spec.region.decode(x))["B"]) ** 2))


def test_intervals_are_narrow_and_hold_the_true_constants_about_95_times_in_100():
    spec, inside = spec_of(SERIES), []
    for seed in range(15):
        found = calibrate(spec, runs_of(spec, 4, seed), starts=8)
        inside += [c.lower <= TRUE[name] <= c.upper for name, c in found.constants.items()]
        assert all(c.determined and c.upper < 1.15 * c.lower for c in found.constants.values())
        assert found.notes == [] and found.responses["B"].rmse == pytest.approx(NOISE, rel=0.3)
    assert 52 <= sum(inside) <= 59


def test_fitted_values_can_be_simulated():
    spec = spec_of(SERIES)
    run = {"T": 60, "A0": 1}
    result = Network.from_spec(spec).simulate([run | calibrate(spec, runs_of(spec, 4)).values], TIMES)
    np.testing.assert_allclose(result.sel(species="B"), truth([run])["B"], atol=NOISE)


def test_constants_that_appear_only_as_a_product_are_named_together():
    reactions = [{"equation": "A -> B", "k": "a * b", "Ea": 50}, *SERIES[1:], {"equation": "C -> D"}]
    spec = spec_of(reactions, parameters={"a": {}, "b": {}}, reference_temperature=70)
    found = calibrate(spec, runs_of(spec, 4))
    assert found.inseparable == [["a", "b"]]
    assert [name for name, c in found.constants.items() if c.determined] == ["k2", "Ea2"]
    assert found.values["a"] * found.values["b"] == pytest.approx(0.9, rel=0.02)
    assert "say little about k3, Ea3" in found.notes[1]


def test_two_valleys_that_fit_equally_are_both_reported():
    """From C alone, the two steps of A -> B -> C can swap their constants."""
    spec = spec_of(SERIES, responses=("A", "B"))
    runs = [
        run.model_copy(
            update={
                "data": {
                    "time": run.data["time"],
                    "C": list(run.conditions["A0"] - np.add(run.data["A"], run.data["B"])),
                }
            }
        )
        for run in runs_of(spec, 6)
    ]
    found = calibrate(spec_of(SERIES, responses=["C"]), runs)
    assert {"k1", "k2"} <= set(found.inseparable[0])
    assert found.constants["k1"].lower < 0.15 and found.constants["k1"].upper > 0.9


def test_bounds_hold_and_a_rate_laws_order_is_found():
    reactions = [
        {
            "equation": "A -> B",
            "rate": "k * exp(50 / 8.314462618e-3 * (1 / 343.15 - 1 / (T + 273.15))) * A^order",
        }
    ]
    unknowns = {"k": {"guess": 20}, "order": {"low": -1, "high": 3}}
    spec = spec_of(reactions, ["A"], parameters=unknowns)
    assert calibrate(spec, runs_of(spec, 4)).values == pytest.approx({"k": 0.9, "order": 1}, abs=0.03)
    spec = spec_of(reactions, ["A"], parameters=unknowns | {"order": {"low": 1.5, "high": 3}})
    found = calibrate(spec, runs_of(spec, 4))
    assert found.values["order"] == pytest.approx(1.5) and found.responses["A"].systematic


def test_a_right_mechanism_gets_no_correction_and_beats_the_noise():
    spec = spec_of(SERIES)
    hybrid = fit_hybrid(spec, samples_of(spec, runs_of(spec, 4)))["B"]
    assert hybrid.correction is None
    assert error_of(pickle.loads(pickle.dumps(hybrid)), spec) < NOISE / 2


def test_the_correction_mends_a_missing_reaction():
    spec = spec_of(SERIES[:1], ["B"])
    hybrid = fit_hybrid(spec, samples_of(spec, runs_of(spec, 12)))["B"]
    corrected = error_of(hybrid, spec)
    hybrid.correction = None
    assert corrected < error_of(hybrid, spec) / 8


@pytest.mark.parametrize("reactions", [SERIES, SERIES[:1]])
def test_the_three_views_of_the_covariance_agree(reactions):
    spec = spec_of(reactions, ["B"])
    hybrid = fit_hybrid(spec, samples_of(spec, runs_of(spec, 4)))["B"]
    x, times = np.array([[0.2, 0.4], [0.9, 0.1]]), np.array([7.0, 1, 3])
    joint, curves = hybrid.covariance(x, times), hybrid.curve_covariance(x, times)
    np.testing.assert_allclose(np.einsum("iaib->iab", joint), curves, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(np.einsum("iaa->ia", curves), hybrid.variance(x, times), rtol=1e-6)
    assert np.linalg.eigvalsh(joint.reshape(6, 6)).min() > -1e-12


def test_held_out_values_match_a_real_refit():
    spec = spec_of(SERIES, ["B"])
    samples = samples_of(spec, runs_of(spec, 4))["B"]
    hybrid, left = fit_hybrid(spec, {"B": samples})["B"], samples.slices[0]
    without = fit_hybrid(spec, {"B": some_curves(samples, np.arange(1, 4))})["B"]
    refitted, (mean, variance) = without.mean(samples.x[:1], samples.time[left])[0], hybrid.held_out
    moved = np.abs(refitted - hybrid.mean(samples.x[:1], samples.time[left])[0]).max()
    assert np.abs(mean[left] - refitted).max() < moved / 10
    np.testing.assert_allclose(
        variance[left], without.variance(samples.x[:1], samples.time[left])[0], rtol=0.4
    )


def test_responses_measured_in_different_runs_share_one_calibration():
    spec = spec_of(SERIES)
    runs = runs_of(spec, 5)
    runs = [
        run.model_copy(update={"data": {k: run.data[k] for k in ("time", "AB"[i // 3])}})
        for i, run in enumerate(runs)
    ]
    assert calibrate(spec, runs, starts=8).values == pytest.approx(TRUE, rel=0.1)


def test_a_mechanism_with_nothing_unknown_and_a_single_sample_both_work():
    known = [{"equation": "A -> B", "k": 0.9, "Ea": 50}, {"equation": "B -> C", "k": 0.15, "Ea": 80}]
    spec = spec_of(known, ["B"], reference_temperature=70)
    runs = runs_of(spec, 3)
    assert error_of(fit_hybrid(spec, samples_of(spec, runs))["B"], spec) < 1e-5
    assert calibrate(spec, runs).constants == {}
    sparse = [runs[0].model_copy(update={"data": {"time": [2.0], "B": [0.5]}})]
    assert not any(
        c.determined for c in calibrate(spec_of(SERIES, ["B"]), sparse, starts=8).constants.values()
    )


def test_a_mechanism_that_always_blows_up_says_so_and_auto_goes_on_without_it():
    spec = spec_of([{"equation": "2 A -> 3 A + B", "k": 50}], ["B"])
    runs = runs_of(spec, 4)
    with pytest.raises(ConflictError, match="blows up"):
        calibrate(spec, runs)
    assert "hybrid" not in fit(spec, runs).responses["B"].choice
