import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist, pdist

from dod.errors import InputError
from dod.planning.learning import Uncertainty
from dod.planning.proposals import needs_model, propose

RULES = {
    "integrated": {},
    "largest": {"design": {"criterion": "largest"}},
    "goal": {"goal": {"maximize": "y(1)"}},
    "edge": {"goal": {"subject_to": "y(1) >= 0.6"}},
}
STARTS = [
    "latin-hypercube",
    "sobol",
    "factorial",
    "fractional",
    "central-composite",
    "face-centred",
    "box-behnken",
]
every_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


def hill(x, t):
    return t * np.exp(-3 * (x.a - 0.7) ** 2 - 2 * (x.b - 0.4) ** 2)


def conditions(runs):
    return [run.conditions for run in runs]


def test_the_start_is_eight_runs_however_they_are_asked_for(Lab):
    together, singly = Lab(), Lab()
    together.ask(8)
    for _ in range(8):
        assert not needs_model(singly.spec, singly.runs)
        singly.ask(1)
    assert conditions(singly.runs) == conditions(together.runs)
    assert needs_model(singly.spec, singly.runs)
    assert "no model" in singly.ask(1)[0].reason


def test_past_runs_count_towards_the_start_and_then_the_model_leads(Lab):
    lab = Lab(hill)
    for a in np.linspace(0, 1, 6):
        lab.add({"a": a, "b": a**2})
    assert [needs_model(lab.spec, lab.runs, count) for count in (2, 3)] == [False, True]
    assert ["starting" in run.reason for run in lab.ask(4)] == [True, True, False, False]


def test_a_classical_design_is_run_whole_and_in_blocks_of_its_shared_factor(Lab):
    factors = {"a": {"low": 0, "high": 1, "shared": True}, "b": {"low": 0, "high": 1}}
    lab = Lab(hill, factors, design={"start": "face-centred"})
    for _ in range(3):
        assert len({run.conditions["a"] for run in lab.run(3)}) == 1
    assert {(run["a"], run["b"]) for run in conditions(lab.runs)} == {
        (a, b) for a in (0, 0.5, 1) for b in (0, 0.5, 1)
    }
    assert "starting" not in lab.run(1)[0].reason


@pytest.mark.parametrize("tables", [*RULES.values(), *({"design": {"start": name}} for name in STARTS)])
def test_whole_numbers_keep_their_limit(Lab, tables):
    factors = {name: {"low": 1, "high": 10, "integer": True} for name in "abc"}
    lab = Lab(lambda x, t: t * (x.a + x.b * x.c) / 15, factors, constraints=["a + b + c <= 10"], **tables)
    for run in conditions([*lab.run(10), *lab.run(8)]):
        assert all(type(value) is int and value >= 1 for value in run.values())
        assert sum(run.values()) <= 10
    assert len({tuple(run.values()) for run in conditions(lab.runs)}) == 18


@every_rule
def test_mixtures_sum_to_one_and_pins_are_exact(Lab, rule):
    factors = {name: {"low": 0, "high": 1} for name in "abc"}
    lab = Lab(hill, factors, constraints=["a + b + c == 1"], **rule)
    pinned = [*lab.run(2, {"c": 0.123456789}), *lab.run(8), *lab.run(3, {"c": 0.123456789})]
    assert [run.conditions["c"] for run in pinned[:2] + pinned[-3:]] == [0.123456789] * 5
    assert [sum(run.values()) for run in conditions(lab.runs)] == pytest.approx([1] * 13, abs=1e-9)
    assert lab.spec.region.feasible(lab.points(lab.runs)).all()


def test_an_impossible_pin_is_refused_with_the_constraint(Lab):
    with pytest.raises(InputError, match=r"a \+ b <= 0.5"):
        Lab(constraints=["a + b <= 0.5"]).ask(1, {"a": 0.9})


@every_rule
def test_a_small_space_runs_out_into_marked_replicates(Lab, rule):
    factors = {"a": {"levels": [0, 0.5, 1]}, "b": {"low": 0, "high": 1, "step": 0.5}}
    lab = Lab(hill, factors, **rule)
    lab.run(8), lab.run(1), lab.run(1), lab.run(3)
    assert [run.replicate for run in lab.runs] == [False] * 9 + [True] * 4
    assert len(np.unique(lab.points(lab.runs[:9]), axis=0)) == 9
    assert len(np.unique(lab.points(lab.runs[9:]), axis=0)) == 4


def test_a_large_space_is_never_listed(Lab):
    factors = {name: {"levels": [f"level {i}" for i in range(30)]} for name in "abcdefghij"}
    lab = Lab(lambda x, t: t * int(x.a[6:]), factors)
    lab.run(12)
    model = lab.model()
    tracemalloc.start()
    proposals = propose(lab.spec, lab.runs, model, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len({tuple(run.values()) for run in conditions(proposals)}) == 4
    assert peak < 150e6


@every_rule
def test_callers_who_ask_in_turn_get_different_runs(Lab, rule):
    lab = Lab(hill, **rule)
    lab.run(8)
    assert pdist(lab.points([lab.ask(1)[0] for _ in range(4)])).min() > 0.03


@every_rule
def test_a_block_shares_its_jacket_until_it_ends(Lab, rule):
    factors = {"a": {"low": 0, "high": 1, "shared": True}, "b": {"low": 0, "high": 1}}
    lab = Lab(hill, factors, **rule)
    blocks = [lab.run(4), lab.run(4), [*lab.ask(3), *lab.ask(2)]]
    jackets = [{run.conditions["a"] for run in block} for block in blocks]
    assert [len(jacket) for jacket in jackets] == [1, 1, 1]
    assert jackets[0] != jackets[1]


def test_a_new_block_starts_when_the_bounds_no_longer_allow_the_running_one(Lab):
    lab = Lab(hill, {"a": {"low": 0, "high": 0.5, "shared": True}, "b": {"low": 0, "high": 1}})
    lab.add({"a": 0.9, "b": 0.5}, "pending")
    assert lab.ask(1)[0].conditions["a"] <= 0.5


def test_a_run_lost_to_a_pump_fault_is_proposed_again(Lab):
    lab = Lab(hill)
    lost = lab.ask(1, state="failed")
    assert lost[0].conditions in conditions(lab.run(8))


@pytest.mark.parametrize("rule", [{}, RULES["largest"], RULES["goal"]])
def test_runs_that_gelled_steer_proposals_away(Lab, rule):
    factors = {"a": {"low": 50, "high": 90}, "b": {"low": 0, "high": 1}, "c": {"low": 0, "high": 1}}
    lab = Lab(lambda x, t: t * (x.a / 50) ** 3 * (1 + x.b * (1 - x.b) + 0.1 * x.c), factors, **rule)
    for count in (8, 4, 4, 4):
        for point in conditions(propose(lab.spec, lab.runs, lab.model(), count)):
            lab.add(point, "infeasible" if point["a"] > 80 else "done")
    assert sum(run.state == "infeasible" for run in lab.runs[8:]) <= 4
    assert max(run.conditions["a"] for run in lab.runs[16:]) < 83


@every_rule
def test_the_same_runs_give_the_same_proposals(Lab, rule):
    labs = [Lab(hill, **rule), Lab(hill, **rule), Lab(hill, seed=1, **rule)]
    first, again, other = ([*lab.run(8), *lab.run(3)] for lab in labs)
    assert first == again != other


def test_units_do_not_matter(Lab):
    lab = Lab(lambda x, t: {"y": hill(x, t), "z": np.sin(3 * x.b * t)}, responses="yz")
    lab.run(10)
    larger = Lab(responses="yz")
    larger.runs = [
        run.model_copy(update={"data": run.data | {"z": [1000 * z for z in run.data["z"]]}})
        for run in lab.runs
    ]
    assert conditions(lab.ask(4)) == conditions(larger.ask(4))


def test_minimising_is_maximising_the_negative(Lab):
    labs = [Lab(hill, goal={"minimize": "y(1)"}), Lab(hill, goal={"maximize": "-y(1)"})]
    first, second = ([*lab.run(8), *lab.run(4)] for lab in labs)
    assert first == second
    negated = Lab(goal={"maximize": "y(1)"})
    negated.runs = [
        run.model_copy(update={"data": run.data | {"y": [-y for y in run.data["y"]]}}) for run in first[:8]
    ]
    assert conditions(negated.ask(4)) == conditions(first[8:])


@every_rule
def test_asking_works_when_nothing_varies(Lab, rule):
    lab = Lab(lambda x, t: t, noise=0, **rule)
    lab.run(8)
    assert len(np.unique(lab.points(lab.ask(4)), axis=0)) == 4


@pytest.mark.parametrize("rule", [{}, RULES["largest"]])
def test_learning_goes_where_there_are_no_runs_finished_or_pending(Lab, rule):
    lab = Lab(lambda x, t: t * np.sin(5 * x.a) * np.cos(4 * x.b), **rule)
    for a, b in np.random.default_rng(0).random((14, 2)):
        lab.add({"a": a / 2, "b": b})
    first = lab.points(lab.ask(3))
    assert (first[:, 0] > 0.6).all()
    assert cdist(first, lab.points(lab.ask(2))).min() > 0.1


def test_the_gain_of_a_run_is_the_fall_in_variance_by_direct_conditioning(Lab):
    lab = Lab(hill)
    lab.run(8)
    response, times = lab.model().responses["y"], np.array([0.3, 1])
    x = np.random.default_rng(1).random((9, 2))
    belief = Uncertainty(response, x[:3], x[3:], times, samples=2)
    belief.suppose_measured(0)
    joint = response.covariance(x, times).reshape(18, 18) / response.spread**2
    noise = response.run_covariance(x, times) / response.spread**2 + 1e-8 * np.eye(2)

    def left(runs):
        rows = np.concatenate([[2 * run, 2 * run + 1] for run in runs])
        seen = joint[np.ix_(rows, rows)] + scipy.linalg.block_diag(*noise[runs])
        return np.trace(joint[6:, 6:] - joint[6:, rows] @ np.linalg.solve(seen, joint[rows, 6:]))

    assert belief.integrated()[1:] == pytest.approx([left([0]) - left([0, run]) for run in (1, 2)], rel=1e-6)


def test_a_goal_draws_runs_to_its_optimum_within_its_limit(Lab):
    goal = {"maximize": "y(1)", "subject_to": "max(z) <= 0.5"}
    lab = Lab(lambda x, t: {"y": hill(x, t), "z": x.a * t}, responses="yz", goal=goal)
    lab.run(8), lab.run(4), lab.run(4)
    assert cdist(lab.points(lab.runs[8:]), [[0.5, 0.4]]).min() < 0.05


def test_edge_proposals_lie_on_the_edge(Lab):
    lab = Lab(lambda x, t: t * (x.a + x.b**2), goal={"subject_to": "y(1) <= 0.8"})
    lab.run(12)
    assert [run["a"] + run["b"] ** 2 for run in conditions(lab.ask(4))] == pytest.approx([0.8] * 4, abs=0.08)


@every_rule
def test_profiles_keep_their_limits_and_carry_setpoints(Lab, rule):
    factors = {"u": {"low": 0, "high": 2, "profile": "linear", "knots": 3, "max_rate": 2, "total": 1.2}}
    lab = Lab(lambda x, t: t * np.interp(t, [0, 0.5, 1], x.u), factors, **rule)
    for run in [*lab.run(8), *lab.run(2)]:
        times, values = run.setpoints["time"], run.setpoints["u"]
        assert values == pytest.approx(run.conditions["u"])
        assert np.abs(np.diff(values) / np.diff(times)).max() <= 2 + 1e-7
        assert np.trapezoid(values, times) <= 1.2 + 1e-7


@pytest.mark.parametrize("count", [1, 2, 3, 6, 11, 40, 500])
def test_a_count_of_samples_gives_that_many_times_up_to_the_end(Lab, count):
    lab = Lab(hill, time={"end": 1, "samples": count}, goal={"maximize": "y(0.437)"})
    for run in [*lab.run(8), *lab.ask(2)]:
        times = run.sample_times
        assert len(times) == count and times == sorted(set(times))
        assert times[0] >= 0 and times[-1] == 1
        assert count < 2 or 0.437 in times
        assert count < 11 or np.diff([0, *times]).max() < 2.5 / count + 0.1


def test_samples_go_where_the_curves_differ(Lab):
    def burst(x, t):
        return np.exp(-(((t - 0.6 - 0.2 * x.a) / 0.08) ** 2)) * (1 + x.b)

    lab = Lab(burst, time={"end": 1, "samples": 6})
    for a, b in np.random.default_rng(0).random((12, 2)):
        lab.add({"a": a, "b": b}, sample_times=np.linspace(0, 1, 41).tolist())
    times = np.array([run.sample_times for run in lab.ask(4)])
    assert (np.abs(times - 0.7) < 0.15).sum(axis=1).min() >= 3  # even times would have 2


@pytest.mark.parametrize(("rate", "even"), [(1, True), (25, False)])
def test_times_stay_even_unless_the_curves_turn_between_them(Lab, rate, even):
    lab = Lab(lambda x, t: (2 + x.b) * (1 - np.exp(-rate * (1 + x.a) * t)), time={"end": 1, "samples": 6})
    assert lab.run(8)[0].sample_times == [0, 0.2, 0.4, 0.6, 0.8, 1]
    times = lab.ask(1)[0].sample_times
    assert (times == [0, 0.2, 0.4, 0.6, 0.8, 1]) == even and any(0 < time < 0.15 for time in times) != even
