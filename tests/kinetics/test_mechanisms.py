import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid

from dod.errors import InputError, LimitError
from dod.kinetics import Network
from dod.kinetics.equations import read_equation
from dod.spec import Factor
from dod.spec.profiles import profile_at

TIMES = np.linspace(0, 10, 11)
DECAY = {"initial": {"A": 1.0}, "reactions": [{"equation": "A -> B", "k": 0.3}]}
HEATED = DECAY | {
    "temperature": "T",
    "reference_temperature": 70,
    "reactions": [{"equation": "A -> B", "k": 0.3, "Ea": 60}],
}


def curve(network, species="A", conditions=None, times=TIMES):
    network = network if isinstance(network, Network) else Network(network)
    return network.simulate([conditions or {}], times, 1e-9, 1e-12, outputs=[species]).values[0, :, 0]


def k_at(celsius):
    return 0.3 * np.exp(-60e3 / 8.314462618 * (1 / (celsius + 273.15) - 1 / 343.15))


def study(mechanism, **factors):
    spec = {"name": "s", "time": {"end": 10}, "factors": factors, "responses": ["B"], "mechanism": mechanism}
    return Network.from_spec(spec)


@pytest.mark.parametrize(
    ("text", "reactants", "products", "reversible"),
    [
        ("A + B <=> C", {"A": 1, "B": 1}, {"C": 1}, True),
        ("2A+B->C", {"A": 2, "B": 1}, {"C": 1}, False),
        ("A + A ⇌ 2 * B", {"A": 2}, {"B": 2}, True),
        ("H+ + OH- --> H2O", {"H+": 1, "OH-": 1}, {"H2O": 1}, False),
        ("CO + 1/2 O2 → CO2", {"CO": 1, "O2": 0.5}, {"CO2": 1}, False),
        ("2-butanol + 3a => (+)-ester", {"2-butanol": 1, "3a": 1}, {"(+)-ester": 1}, False),
        ("1 + 2 -> 0.5 `A + B -> mol/L`", {"1": 1, "2": 1}, {"A + B -> mol/L": 0.5}, False),
        ("0 -> 温度", {}, {"温度": 1}, False),
        ("Pd(0) <-> ", {"Pd(0)": 1}, {}, True),
    ],
)
def test_equations_as_chemists_write_them(text, reactants, products, reversible):
    equation = read_equation(text, names=["3a"])
    assert (equation.reactants, equation.products, equation.reversible) == (reactants, products, reversible)


def test_second_order_and_reversible_reactions_have_their_closed_forms():
    dimer = DECAY | {"reactions": [{"equation": "2 A -> B", "k": 0.3}]}
    np.testing.assert_allclose(curve(dimer), 1 / (1 + 0.6 * TIMES), rtol=1e-7)
    balance = DECAY | {"reactions": [{"equation": "A <=> B", "k": 0.3, "k_reverse": 0.1}]}
    np.testing.assert_allclose(curve(balance), 0.25 + 0.75 * np.exp(-0.4 * TIMES), rtol=1e-7)


def test_arrhenius_in_celsius_and_in_kelvin():
    expected = np.exp(-k_at(55) * TIMES)
    np.testing.assert_allclose(curve(HEATED, conditions={"T": 55}), expected, rtol=1e-7)
    kelvin = study(HEATED | {"reference_temperature": 343.15}, T={"low": 320, "high": 360, "unit": "K"})
    np.testing.assert_allclose(curve(kelvin, conditions={"T": 328.15}), expected, rtol=1e-7)
    with pytest.raises(InputError, match="same unit, K"):
        study(HEATED, T={"low": 320, "high": 360, "unit": "K"})
    np.testing.assert_allclose(curve(HEATED | {"temperature": None}), np.exp(-0.3 * TIMES), rtol=1e-7)


@pytest.mark.parametrize(
    ("shape", "knots"),
    [("steps", [50, 90, 60, 70]), ("linear", [50, 90, 60, 70]), ("legendre", [70, 15, -12, 6])],
)
def test_a_profile_factor_drives_the_temperature(shape, knots):
    factor = {"low": 50, "high": 90, "profile": shape, "knots": 4}
    fine = np.linspace(0, 12, 120_001)
    exposure = cumulative_trapezoid(k_at(profile_at(Factor(**factor), knots, fine, 10)), fine, initial=0)
    found = curve(study(HEATED, T=factor), conditions={"T": knots}, times=fine[::10_000])
    np.testing.assert_allclose(found, np.exp(-exposure[::10_000]), rtol=1e-4)


def test_a_fixed_ramp_may_use_factors():
    ramp = HEATED | {"profiles": {"T": {"time": [1, "hold"], "value": [20, "top"]}}}
    np.testing.assert_allclose(curve(ramp, "T", {"hold": 5, "top": 80}), np.interp(TIMES, [1, 5], [20, 80]))


def test_a_feed_dilutes_and_adds_only_while_it_runs():
    feed = {"rate": 0.5, "concentrations": {"B": 3}, "start": 2, "stop": "stop"}
    mechanism = DECAY | {"volume": 2, "feeds": [feed]}
    volume = 2 + 0.5 * np.clip(TIMES - 2, 0, 4.5)
    left = 2 * np.exp(-0.3 * TIMES)
    np.testing.assert_allclose(curve(mechanism, "volume", {"stop": 6.5}), volume)
    np.testing.assert_allclose(
        curve(mechanism, "B", {"stop": 6.5}), (2 - left + 3 * (volume - 2)) / volume, rtol=1e-7
    )


def test_each_run_may_dose_at_its_own_time_and_a_sample_then_sees_it():
    network = Network(DECAY | {"doses": [{"time": "when", "amounts": {"A": 2}, "volume": 1}]})
    whens = np.array([0, 3, 4.5, 10, 11])[:, None]
    result = network.simulate(pd.DataFrame({"when": whens[:, 0]}), TIMES, 1e-9, 1e-12)
    dosed = whens <= TIMES
    expected = (np.exp(-0.3 * TIMES) + 2 * dosed * np.exp(-0.3 * (TIMES - whens))) / (1 + dosed)
    np.testing.assert_allclose(result.sel(species="A"), expected, rtol=1e-7)


def test_a_short_pulse_in_a_formula_is_not_stepped_over():
    pulse = {"reactions": [{"equation": "-> A", "rate": "1000 if 0 <= time - 7.3 < 0.001 else 0"}]}
    np.testing.assert_allclose(curve(pulse), TIMES > 7.3, atol=1e-9)


def test_a_threshold_on_a_ramp_is_crossed_at_the_right_times():
    mechanism = {
        "profiles": {"T": {"time": [0, 4, 10], "value": [20, 100, 40]}},
        "reactions": [{"equation": "-> A", "rate": "T > 70"}],
    }
    np.testing.assert_allclose(curve(mechanism), np.clip(TIMES - 2.5, 0, 4.5), atol=1e-6)


def test_park_and_ramirezs_fed_batch_keeps_its_substrate_balance():
    mechanism = {
        "initial": {"cells": 1, "sugar": 5},
        "definitions": {
            "growth": "21.87 * sugar / ((sugar + 0.4) * (sugar + 62.5))",
            "total": "(7.3 * cells + sugar) * volume",
        },
        "reactions": [{"equation": "7.3 sugar -> cells", "rate": "growth * cells"}],
        "feeds": [{"rate": "u", "concentrations": {"sugar": 20}}],
    }
    spec = {"name": "s", "time": {"end": 10}, "responses": ["total"], "mechanism": mechanism}
    network = Network.from_spec(
        spec | {"factors": {"u": {"low": 0, "high": 2, "profile": "steps", "knots": 2}}}
    )
    fed = 0.2 * np.minimum(TIMES, 5) + 1.5 * np.maximum(TIMES - 5, 0)
    np.testing.assert_allclose(curve(network, "total", {"u": [0.2, 1.5]}), 12.3 + 20 * fed, rtol=1e-7)


def test_levels_choose_constants():
    mechanism = DECAY | {"reactions": [{"equation": "A -> B", "k": "0.1 if solvent == MeCN else 0.3"}]}
    network = study(mechanism, solvent={"levels": ["THF", "MeCN"]}, stirring={"low": 1, "high": 2})
    result = network.simulate([{"solvent": "MeCN", "stirring": 1}, {"solvent": "THF", "stirring": 2}], [2])
    np.testing.assert_allclose(result[:, 0, 0], np.exp([-0.2, -0.6]), rtol=1e-5)


def test_a_run_may_set_constants_parameters_and_starting_values():
    mechanism = DECAY | {"parameters": {"share": 0.5}, "initial": {"A": 1, "B": "share * A"}}
    result = Network(mechanism).simulate([{}, {"A": 4}, {"share": 2}, {"B": 7}, {"k1": 0}], [0, 50])
    np.testing.assert_allclose(result[:, 0], [[1, 0.5], [4, 2], [1, 2], [1, 7], [1, 0.5]])
    np.testing.assert_allclose(result[:, 1, 1], [1.5, 6, 3, 8, 0.5], rtol=1e-5)


def test_a_factor_may_share_its_name_with_the_species_that_it_starts():
    reactions = [{"equation": "A + cat -> B + cat", "k": 1}]
    network = study(
        {"initial": {"A": 1, "cat": "cat / 100"}, "reactions": reactions}, cat={"low": 1, "high": 50}
    )
    np.testing.assert_allclose(curve(network, conditions={"cat": 30}), np.exp(-0.3 * TIMES), rtol=1e-7)


def test_odd_names_stay_names():
    name = "__import__('os') A mol/L"
    mechanism = {
        "initial": {name: "温度"},
        "reactions": [{"equation": f"{name} -> lambda", "rate": f"0.3 * `{name}`"}],
    }
    np.testing.assert_allclose(
        curve(mechanism, "lambda", {"温度": 2}), 2 - 2 * np.exp(-0.3 * TIMES), rtol=1e-7
    )


def test_times_come_back_as_asked_and_no_runs_give_an_empty_result():
    times = np.array([5, 0, 5, 2.0])
    np.testing.assert_allclose(curve(DECAY, times=times), np.exp(-0.3 * times), rtol=1e-7)
    assert curve(DECAY, times=[0]) == 1
    assert Network(DECAY).simulate([], times).shape == (0, 4, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reactions": [{"equation": "A = B", "k": 1}]}, "one arrow"),
        ({"reactions": [{"equation": "A + -> B C", "k": 1}]}, "Cannot read"),
        ({"reactions": [{"equation": "A -> B", "k": 1, "k_reverse": 2}]}, "runs one way"),
        ({"reactions": [{"equation": "A -> B", "k": 1, "rate": "A"}]}, "keep one"),
        ({"reactions": [{"equation": "A -> B", "k": -1}]}, "greater than or equal to 0"),
        ({"reactions": [{"equation": "A -> B", "rate": "open(A)"}]}, "unknown function 'open'"),
        (
            {"reactions": [{"equation": "A -> B", "k": 1, "Ea": 50}], "temperature": 20},
            "reference_temperature",
        ),
        ({"initial": {"A": -1}}, "greater than or equal to 0"),
        ({"initial": {"a": 1}}, "did you mean 'A'"),
        ({"initial": {"A": "time"}}, "cannot depend on time"),
        ({"initial": {"A": "B", "B": "A"}}, "in terms of itself"),
        ({"parameters": {"A": 1}}, "both a species and a parameter"),
        ({"profiles": {"T": {"time": [2, 1], "value": [0, 0]}}}, "must ascend"),
        ({"feed": []}, "did you mean 'feeds'"),
    ],
)
def test_a_faulty_mechanism_is_refused_with_the_reason(change, message):
    with pytest.raises(InputError, match=message):
        Network(DECAY | change)


def test_a_study_refuses_names_that_are_none_of_its_own():
    with pytest.raises(InputError, match="unknown name 'T'"):
        study(HEATED, heat={"low": 0, "high": 1})
    with pytest.raises(InputError, match="No response has the name of a species"):
        study(DECAY | {"reactions": [{"equation": "A -> C", "k": 1}]}, T={"low": 0, "high": 1})


@pytest.mark.parametrize(
    ("conditions", "times", "message"),
    [
        ([{}], [1], "no value for 'T'"),
        ([{"T": 50}, {}], [1], "in run 1"),
        ([{"T": 1e999}], [1], "finite"),
        ([{"T": [50, 60]}], [1], "from_spec"),
        ([{"T": 50, "ea1": 3}], [1], "did you mean 'Ea1'"),
        ([{"T": 50, "k1": -1}], [1], "cannot be negative"),
        ({"T": 50}, [1], "list of dicts"),
        ([{"T": 50}], [-1], "from 0 up"),
        ([{"T": 50}], [], "from 0 up"),
    ],
)
def test_faulty_conditions_are_refused_with_the_reason(conditions, times, message):
    with pytest.raises(InputError, match=message):
        Network(HEATED).simulate(conditions, times)


def test_a_factor_that_the_mechanism_ignores_is_pointed_out():
    with pytest.warns(UserWarning, match="does not use 'solvent'"):
        np.testing.assert_array_equal(curve(DECAY, conditions={"solvent": "THF"}), curve(DECAY))


def test_unknown_constants_must_be_given_or_fitted():
    network = Network(HEATED | {"reactions": [{"equation": "A -> B"}]})
    assert network.unknowns == ["k1", "Ea1"]
    with pytest.raises(InputError, match="'k1', 'Ea1'.*fit"):
        network.simulate([{"T": 70}], TIMES)


RAMP = {"time": list(range(200)), "value": [1] * 200}


@pytest.mark.parametrize(
    ("what", "more"),
    [
        ("parameters", {"parameters": {f"p{i}": 1 for i in range(10_001)}}),
        ("definitions", {"definitions": {f"d{i}": "A" for i in range(2001)}}),
        ("points", {"profiles": {f"p{i}": RAMP for i in range(11)}}),
        ("characters", {"reactions": [{"equation": "A -> B", "rate": "A + " * 100 + "A"}] * 2000}),
    ],
)
def test_an_oversized_mechanism_is_refused_before_it_is_read(what, more):
    with pytest.raises(LimitError, match=what):
        Network(DECAY | more)


def test_limits_refuse_quickly():
    with pytest.raises(LimitError, match="sweep"):
        Network(DECAY).simulate(pd.DataFrame(index=range(1_000_000)), np.arange(1000))
    with pytest.raises(LimitError, match="deep"):
        Network(DECAY | {"definitions": {f"d{i}": f"d{i + 1}" for i in range(100)}})
