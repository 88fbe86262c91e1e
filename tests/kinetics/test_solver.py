import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from benchmarks.networks import random_reactions
from benchmarks.processes import NETWORK
from dod.errors import LimitError
from dod.kinetics import Network
from dod.kinetics.example import TEN_SPECIES
from dod.kinetics.solver import sparse
from dod.kinetics.solver.methods import explicit_step, implicit_step
from dod.kinetics.terms import TIME, Graph, Term, Varies
from dod.spec.formula import FUNCTIONS, parse

TIMES = np.linspace(0, 10, 11)


@pytest.mark.parametrize("amount", [1e-6, 1e-9, 1e-12])
def test_small_amounts_are_right_at_the_default_tolerances(amount):
    decay = Network({"initial": {"A": amount}, "reactions": [{"equation": "A -> B", "k": 0.3}]})
    left = decay.simulate([{}], TIMES).sel(species="A")[0] / amount
    np.testing.assert_allclose(left, np.exp(-0.3 * TIMES), atol=1e-5)


def test_ten_species_agree_with_scipy_and_keep_their_balance():
    conditions = NETWORK.random_conditions(40, np.random.default_rng(0))
    result = Network(TEN_SPECIES).simulate(conditions, TIMES)
    assert result.dims == ("run", "time", "species")
    np.testing.assert_allclose(result.sel(species="E"), NETWORK.curves(conditions, TIMES)["E"], atol=2e-6)
    catalyst = result.sel(species=["D", "G"]).sum("species")
    assert (catalyst.diff("time") > 0).all()  # only C -> D + E changes it


@given(st.integers(0, 10_000), st.integers(2, 8), st.sampled_from([1, 7]))
def test_linear_networks_match_the_matrix_exponential(seed, size, decades):
    rng = np.random.default_rng(seed)
    links = [
        (i, (i + rng.integers(1, size)) % size, 0.1 * 10 ** rng.uniform(0, decades))
        for i in [*range(size)] * 2
    ]
    matrix = np.zeros((size, size))
    for i, j, k in links:
        matrix[[i, j], i] += -k, k
    network = Network(
        {"initial": {"S0": 1}, "reactions": [{"equation": f"S{i} -> S{j}", "k": k} for i, j, k in links]}
    )
    result = network.simulate([{}], TIMES, outputs=[f"S{i}" for i in range(size)])
    np.testing.assert_allclose(result[0], [expm(matrix * t)[:, 0] for t in TIMES], atol=1e-5)


@pytest.mark.parametrize("method", [explicit_step, implicit_step])
def test_a_step_has_order_five_and_its_interpolant_order_four(method):
    system = Network({"reactions": [{"equation": "A ->", "rate": "A^2 * cos(time)"}]}).system

    def exact(t):
        return 1 / (1 + np.sin(t))

    def errors(size):
        step = method(system, size)
        end, before, after, bump = Graph([*step.states, *(part[0] for part in step.shape)]).evaluate(
            {TIME: 0.3, system.states[0]: exact(0.3)}
        )
        middle = (exact(0.3) + end) / 2 + (before - after) / 8 + bump / 16
        return np.abs([end - exact(0.3 + size), middle - exact(0.3 + size / 2)])

    local_orders = np.log2(errors(0.02) / errors(0.01))
    assert local_orders[0] > 5.6 and local_orders[1] > 4.6


@pytest.mark.parametrize("text", [f"{name}(x)" for name in FUNCTIONS if name not in ("min", "max")] + [
    "min(x, 0.7) * max(x, 0.2, 1 - x)", "x^2.5 / (1 + x)^x", "2^x - x^3", "x if 0.2 < x <= 0.7 else -x * x",
    "(x > 0.5 and not x >= 0.9 or x == 0.3) + (x != 0.3)",
])  # fmt: skip
def test_terms_give_a_formulas_values_slopes_and_integral(text):
    formula, x, at = parse(text), Term(Varies.FREELY), np.array([0.31, 0.6, 1.4])
    graph = Graph([formula.evaluate({"x": x})])
    np.testing.assert_allclose(graph.evaluate({x: at})[0], formula.evaluate({"x": at}), rtol=1e-12)
    slope = Graph([graph.slopes([x])[0].get(x, 0.0)]).evaluate({x: at})[0]
    difference = (formula.evaluate({"x": at + 1e-6}) - formula.evaluate({"x": at - 1e-6})) / 2e-6
    np.testing.assert_allclose(slope * np.ones(3), difference, rtol=1e-6, atol=1e-9)

    reactions = [{"equation": "-> x", "k": 1}, {"equation": "-> y", "rate": text}]
    compiled = Network({"initial": {"x": 0.1}, "reactions": reactions}).simulate(
        [{}], [1.2], rtol=1e-10, atol=1e-12
    )
    middles = 0.1 + (np.arange(120_000) + 0.5) * 1e-5
    assert compiled[0, 0, 1] == pytest.approx(1.2 * formula.evaluate({"x": middles}).mean(), abs=1e-7)


def test_a_stiff_rate_law_that_varies_with_time_agrees_with_radau():
    reactions = [
        {"equation": "S -> P", "rate": "(1 + sin(time)) * S / (1e-4 + S)"},
        {"equation": "-> S", "k": 0.3},
        {"equation": "P <=> Q", "k": 1e6, "k_reverse": 3e5},
    ]

    def rates(t, y):
        made, moved = (1 + np.sin(t)) * y[0] / (1e-4 + y[0]), 1e6 * y[1] - 3e5 * y[2]
        return [0.3 - made, made - moved, moved]

    expected = solve_ivp(rates, (0, 10), [1, 0, 0], "Radau", TIMES, rtol=1e-8, atol=1e-11).y.T
    result = Network({"initial": {"S": 1}, "reactions": reactions}).simulate([{}], TIMES, max_steps=2000)
    np.testing.assert_allclose(result[0], expected, atol=2e-5)


def test_a_species_that_runs_out_under_a_root_stays_at_zero():
    network = Network({"initial": {"A": 1}, "reactions": [{"equation": "A -> B", "rate": "0.5 * sqrt(A)"}]})
    np.testing.assert_allclose(
        network.simulate([{}], TIMES)[0, :, 0], np.maximum(1 - TIMES / 4, 0) ** 2, atol=1e-6
    )


def test_a_run_that_blows_up_fails_alone_and_keeps_what_came_before():
    network = Network({"initial": {"A": 1}, "reactions": [{"equation": "2 A -> 3 A", "k": 0.05}]})
    result = network.simulate([{}, {"k1": 0.4}, {"A": 1e200}] * 20, TIMES)
    assert result.status.values.tolist() == ["ok", "blew up", "blew up"] * 20
    np.testing.assert_array_equal(result[::3], network.simulate([{}] * 20, TIMES))
    np.testing.assert_allclose(
        result[1, :, 0], np.where(TIMES < 2.5, 1 / (1 - 0.4 * TIMES), np.nan), rtol=1e-4
    )


@pytest.mark.parametrize("rtol", [1e-2, 1e-3, 1e-4, 1e-10])
def test_no_tolerance_steps_across_a_blow_up(rtol):
    reactions = [{"equation": "2 A -> 3 A", "k": 1}, {"equation": "B <=> C", "k": 1, "k_reverse": 1}]
    conditions = [{"k1": k, "k2": fast} for k in np.linspace(0.11, 3, 20) for fast in (1, 1e7)]
    result = Network({"initial": {"A": 1, "B": 1}, "reactions": reactions}).simulate(conditions, [10], rtol)
    assert set(result.status.values) == {"blew up"}


@pytest.mark.parametrize("k", [1e4, 1e11, 1e15, 1e30])
def test_an_instant_reaction_is_followed_at_the_start_and_after_a_late_dose(k):
    mechanism = {
        "initial": {"A": 1, "B": 0.2},
        "reactions": [{"equation": "A + B -> C", "k": k}],
        "doses": [{"time": 3600, "amounts": {"B": 0.5}}],
    }
    result = Network(mechanism).simulate([{}], [1000, 1e6])
    np.testing.assert_allclose(result[0], [[0.8, 0, 0.2], [0.3, 0, 0.7]], atol=1e-7)


def test_stiffness_is_noticed_at_a_tight_tolerance():
    reactions = [{"equation": equation, "k": k} for equation, k in random_reactions(50, 6)]
    network = Network({"reactions": reactions, "initial": {f"S{i}": 1 for i in range(0, 50, 2)}})
    result = network.simulate([{}], TIMES, rtol=1e-11, atol=1e-16, max_steps=20_000)
    np.testing.assert_allclose(result.sum("species"), 25, rtol=1e-9)


def test_a_run_that_passes_the_step_limit_fails_alone():
    network = Network({"reactions": [{"equation": "-> A", "rate": "cos(speed * time)"}]})
    result = network.simulate([{"speed": 1}, {"speed": 1e4}], TIMES, max_steps=500)
    assert result.status.values.tolist() == ["ok", "step limit"]
    np.testing.assert_allclose(result[0, :, 0], np.sin(TIMES), atol=1e-6)
    assert np.isnan(result[1, 1:]).all()


def test_a_run_is_the_same_to_the_bit_in_any_company_thread_or_copy():
    network = Network(TEN_SPECIES)
    conditions = NETWORK.random_conditions(70, np.random.default_rng(1))
    for stiff in conditions[::3]:
        stiff |= {"k1": 1e6, "k1_reverse": 2e5}
    copy = pickle.loads(pickle.dumps(network))
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda run: copy.simulate([run], TIMES).values[0], conditions))
    np.testing.assert_array_equal(network.simulate(conditions, TIMES), alone)


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_sparse_elimination_solves_the_system(seed, size):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.3) - 8 * np.eye(size)
    b = rng.normal(size=size)
    solve = sparse.factorise([{j: float(entry) for j, entry in enumerate(row) if entry} for row in matrix])
    np.testing.assert_allclose(solve(b.tolist()), np.linalg.solve(matrix, -b), atol=1e-12)


def test_a_densely_linked_stiff_network_is_refused(monkeypatch):
    monkeypatch.setattr(sparse, "MAX_OPERATIONS", 100)
    with pytest.raises(LimitError, match="densely linked"):
        sparse.factorise([dict.fromkeys(range(10), 1.0)] * 10)
