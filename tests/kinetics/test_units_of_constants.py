"""Constants that lie decades from 1, or far from where the search first looks, with no guesses."""

import numpy as np
import pytest

from dod.kinetics import Network
from dod.models.constants import calibrate
from dod.records.run import Run
from dod.spec import load_spec


def calibrated(mechanism, end, factors, responses, samples=10):
    """The true constants, and those fitted to 6 simulated runs with 1% noise."""
    ranges = {name: {"low": low, "high": high} for name, (low, high) in factors.items()}
    study = {"name": "s", "time": {"end": end}, "factors": ranges, "responses": responses}
    bare = {
        "parameters": {name: {} for name in mechanism.get("parameters", {})},
        "reactions": [{key: v for key, v in r.items() if isinstance(v, str)} for r in mechanism["reactions"]],
    }
    spec, network = load_spec(study | {"mechanism": mechanism | bare}), Network(mechanism)
    rng, times = np.random.default_rng(0), np.linspace(0, end, samples).tolist()
    conditions = spec.region.decode(spec.region.sample(6, rng))
    curves = network.simulate(conditions, times, 1e-9, 1e-20, outputs=responses).values
    measured = rng.normal(curves, 0.01 * curves.std(axis=(0, 1)))
    data = [{"time": times, **dict(zip(responses, run.T.tolist(), strict=True))} for run in measured]
    runs = [Run(id=str(i), state="done", conditions=c, data=data[i]) for i, c in enumerate(conditions)]
    found = calibrate(spec, runs)
    return {name: network.system.defaults[name] for name in found.constants}, found


def test_the_fit_is_the_same_in_any_units():
    def in_units(molar, second):
        constants = {"vmax": 2e-8 * molar / second, "Km": 1.5e-5 * molar, "Kp": 4e-5 * molar}
        reactions = [{"equation": "S -> P", "rate": "vmax * S / (Km * (1 + P / Kp) + S)"}]
        mechanism = {"initial": {"S": "S0"}, "parameters": constants, "reactions": reactions}
        true, found = calibrated(mechanism, 3600 * second, {"S0": (2e-6 * molar, 1e-4 * molar)}, ["P"])
        return [found.values[name] / true[name] for name in true]

    assert in_units(1, 1) == pytest.approx(in_units(1e9, 1 / 3600), rel=0.01)
    assert in_units(1, 1) == pytest.approx([1, 1, 1], rel=0.25)


def steps(constants):
    return [{"equation": equation, "k": k} for equation, k in constants.items()]


CASES = {
    "a solvent reacts": (
        {"initial": {"A": "x", "W": 55.5}, "reactions": steps({"A + W -> P": 2e-6, "2 A + P -> Q": 400})},
        36_000,
        {"x": (1e-4, 1e-3)},
        ["A", "P"],
    ),
    "only absorbance is measured": (
        {
            "initial": {"A": "x"},
            "parameters": {"epsilon": 18_000},
            "definitions": {"OD": "epsilon * B"},
            "reactions": steps({"2 A -> B": 80, "B -> C": 4e-4}),
        },
        1800,
        {"x": (1e-5, 1e-4)},
        ["OD"],
    ),
    "a lag and a dose": (
        {
            "initial": {"A": "x"},
            "parameters": {"k": 2e-5, "lag": 40_000, "added": 3e-7},
            "doses": [{"time": 120_000, "amounts": {"A": "added"}}],
            "reactions": [{"equation": "A -> B", "rate": "k * A * (time > lag)"}],
        },
        200_000,
        {"x": (1e-7, 1e-6)},
        ["A"],
    ),
    "it oscillates": (
        {
            "initial": {"X": "x", "Y": 1},
            "reactions": steps({"X -> 2 X": 1.1, "X + Y -> 2 Y": 0.8, "Y ->": 0.9}),
        },
        30,
        {"x": (0.3, 2)},
        ["X", "Y"],
        30,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_constants_are_found(case):
    true, found = calibrated(*CASES[case])
    assert found.values == pytest.approx(true, rel=0.1) and found.notes == []


def test_a_constant_that_only_its_prior_holds_is_not_called_determined():
    """Product curves fix kcat and Km, which leaves binding and release free to trade off."""
    reactions = [
        {"equation": "E + S <=> ES", "k": 5e7, "k_reverse": 500},
        {"equation": "ES -> E + P", "k": 250},
    ]
    mechanism = {"initial": {"S": "S0", "E": "E0"}, "reactions": reactions}
    _, found = calibrated(mechanism, 600, {"S0": (2e-6, 1e-4), "E0": (1e-10, 1e-9)}, ["P"])
    assert found.inseparable == [["k1", "k1_reverse"]]
    assert found.constants["k2"].determined and found.values["k2"] == pytest.approx(250, rel=0.05)
