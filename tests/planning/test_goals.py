import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dod.errors import ConflictError, InputError
from dod.planning.draws import Draws
from dod.planning.goal import Aim, check_goal, read_goal
from dod.planning.optimum import best
from dod.planning.stopping import assess


def two_steps(x, t):
    """A -> y -> z, in closed form."""
    first, second = 2 + 6 * x.a, 0.5 + x.b
    y = first / (first - second) * (np.exp(-second * t) - np.exp(-first * t))
    return {"y": y, "z": 1 - y - np.exp(-first * t)}


def read(lab, formula, x=((0.5, 0.5),)):
    aim = Aim(lab.spec, read_goal({"maximize": formula}))
    return aim.outcomes(lab.exact_model(), np.array(x), aim.times(401), Draws(2)).expected[0, 0, -1]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y(0.3)", np.sin(0.9)),
        ("y", np.sin(3)),
        ("y(end) + y(0.5 * a)", np.sin(3) + np.sin(0.75)),
        ("max(y)", 1),
        ("min(y - time)", np.sin(3) - 1),
        ("max(y(0.1), b)", 0.5),
        ("time_of_max(y)", np.pi / 6),
        ("time_to(y, 0.5)", np.pi / 18),
        ("time_to(-y, 0.5 * min(-y))", np.pi / 18),
        ("time_to(time, 0)", 0),
        ("time_to(y, 2)", 1.5),
        ("integral(y)", (1 - np.cos(3)) / 3),
        ("mean(y^2) / a", 1 - np.sin(6) / 6),
        ("max(slope(y))", 3),
        ("distance(y, sin(3 * time) + time)", 3**-0.5),
        ("distance(time, curve(0, 0, 0.5, 0.5, 1, 0.5))", 24**-0.5),
    ],
)
def test_features_match_closed_forms(Lab, formula, expected):
    assert read(Lab(lambda x, t: np.sin(3 * t)), formula) == pytest.approx(expected, abs=2e-3)


@given(st.floats(0.01, 0.99), st.floats(0.1, 100))
def test_a_curve_is_at_a_level_at_its_time_to_that_level(Lab, share, size):
    lab = Lab(lambda x, t: size * t**2)
    assert read(lab, f"y(time_to(y, {share * size}))") == pytest.approx(share * size, rel=1e-5)


def test_a_response_read_at_one_time_is_predicted_at_that_time_only(Lab):
    lab = Lab(two_steps, responses="yz")
    model, asked = lab.exact_model(), []
    exact = model.responses["y"].mean
    model.responses["y"].mean = lambda x, times: asked.append(times.tolist()) or exact(x, times)
    aim = Aim(lab.spec, read_goal({"maximize": "y(0.3) - max(z)"}))
    found = aim.outcomes(model, np.zeros((1, 2)), aim.times(), Draws(2)).expected.item()
    y, z = (model.responses[name].mean(np.zeros((1, 2)), np.array([0.3, 1]))[0] for name in "yz")
    assert asked[0] == [0.3] and found == pytest.approx(y[0] - z[1])


def test_formulas_read_profiles_levels_and_odd_names(Lab):
    factors = {
        "feed": {"low": 0, "high": 2, "profile": "linear", "knots": 2},
        "温度": {"levels": ["hot", "cold"]},
    }
    lab = Lab(lambda x, t: t, factors, ["A mol/L"])
    formula = "A mol/L(0.5) + integral(feed) + feed(0.25) + (10 if 温度 == cold else 0)"
    assert read(lab, formula, [[0, 1, 0.75]]) == pytest.approx(12)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"maximize": "yield(1)"}, "unknown function 'yield'"),
        ({"maximize": "y(1) - cost"}, "unknown name 'cost'"),
        ({"maximize": "intergral(y)"}, "did you mean 'integral'"),
        ({"maximize": "y(12)"}, "time 12 is outside the batch"),
        ({"maximize": "y(-1)"}, "time -1 is outside the batch"),
        ({"maximize": "y(0.5, 1)"}, "wrong number"),
        ({"maximize": "time_to(y)"}, "wrong number"),
        ({"minimize": "distance(y, curve(0, 1, 2))"}, "pairs of time and value"),
        ({"maximize": "y >= 1"}, "belongs under `subject_to`"),
        ({"subject_to": "max(y)"}, "compares nothing"),
        ({"subject_to": "y(1) == 0.5"}, "Allow a band"),
    ],
)
def test_a_bad_goal_is_refused_with_the_part_at_fault(Lab, goal, message):
    with pytest.raises(InputError, match=message):
        check_goal(Lab(goal=goal).spec)


def test_the_best_recipe_is_the_true_optimum_with_an_honest_interval(Lab):
    lab = Lab(lambda x, t: t * (1 - (x.a - 0.3) ** 2 - (x.b - 0.6) ** 2), goal={"maximize": "y(1)"})
    lab.run(8), lab.run(4), lab.run(4)
    found = best(lab.spec, lab.runs, lab.model())
    assert found.conditions == pytest.approx({"a": 0.3, "b": 0.6}, abs=0.03)
    estimate = found.objectives["y(1)"]
    assert 0.98 < estimate.lower < 1 < estimate.upper < 1.02


def test_a_study_with_a_goal_stops_once_a_run_is_near_the_optimum_and_not_before(Lab):
    lab = Lab(
        lambda x, t: t * np.exp(-9 * (x.a - 0.3) ** 2 - 9 * (x.b - 0.6) ** 2), goal={"maximize": "y(1)"}
    )
    lab.run(8)
    while not (status := assess(lab.spec, lab.runs, lab.model())).stop and len(lab.runs) < 30:
        lab.run(2)
    assert status.reason == "goal"
    assert max(run.data["y"][-1] for run in lab.runs) > 0.98


def test_a_limit_is_kept_with_a_margin_for_doubt(Lab):
    lab = Lab(lambda x, t: t * x.a)
    found = best(lab.spec, [], lab.exact_model(sd=0.05), {"maximize": "a - b", "subject_to": "y(1) <= 0.6"})
    assert found.conditions == pytest.approx({"a": 0.6 - 1.28 * 0.05, "b": 0}, abs=0.01)
    assert found.chance == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("limit", [0.4, 0.45, 0.5])
def test_the_reported_chance_reaches_ninety_percent_where_it_can(Lab, limit):
    lab = Lab(two_steps, responses="yz", noise=0.02)
    lab.run(8)
    found = best(lab.spec, lab.runs, lab.model(), {"maximize": "b", "subject_to": f"max(z) <= {limit}"})
    assert 0.9 <= found.chance < 0.98


def test_the_end_time_can_be_part_of_the_answer(Lab):
    lab = Lab(two_steps, responses="yz")
    found = best(lab.spec, [], lab.exact_model(), {"maximize": "y(time)"})
    assert found.conditions == {"a": 1, "b": 0}
    assert found.end_time == pytest.approx(np.log(16) / 7.5, abs=0.01)
    soonest = best(lab.spec, [], lab.exact_model(), {"minimize": "time", "subject_to": "max(y) >= 0.6"})
    assert soonest.end_time == pytest.approx(0.13, abs=0.011)


def test_several_objectives_give_points_along_the_pareto_front(Lab):
    lab = Lab(lambda x, t: {"y": x.a * t, "z": t * (np.sqrt(x.a) + x.b)}, responses="yz")
    found = best(lab.spec, [], lab.exact_model(), {"maximize": "y", "minimize": "z"})
    a = np.sort([recipe.conditions["a"] for recipe in found.pareto])
    assert max(recipe.conditions["b"] for recipe in found.pareto) < 0.02
    assert len(a) >= 8 and np.diff([0, *a, 1]).max() < 0.25
    assert 0.2 < found.conditions["a"] < 0.6


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"maximize": "y", "subject_to": ["max(z) <= 0.9", "max(y) >= 2"]}, r"meet 'max\(y\) >= 2'.* 1\.17"),
        ({"subject_to": ["z(1) <= 0.3", "z(1) >= 0.6"]}, "Each limit can be met"),
        ({"minimize": "time_to(y, 0.99)"}, r"meet 'time_to\(y, 0.99\) <= end'"),
    ],
)
def test_an_impossible_goal_names_the_limit(Lab, goal, message):
    lab = Lab(two_steps, responses="yz")
    with pytest.raises(ConflictError, match=message):
        best(lab.spec, [], lab.exact_model(), goal)


def test_the_best_recipe_keeps_clear_of_runs_that_were_infeasible(Lab):
    lab = Lab(lambda x, t: t * x.a)
    for a, b in np.random.default_rng(0).random((20, 2)):
        lab.add({"a": a, "b": b}, "infeasible" if a > 0.7 else "done")
    assert 0.6 < best(lab.spec, lab.runs, lab.exact_model(), {"maximize": "y"}).conditions["a"] < 0.76


def test_an_objective_that_is_undefined_in_places_still_has_a_best(Lab):
    lab = Lab(lambda x, t: t * (x.a - 0.5))
    found = best(lab.spec, [], lab.exact_model(), {"maximize": "log(y(1))"})
    assert found.objectives["log(y(1))"].value == pytest.approx(np.log(0.5))
    with pytest.raises(ConflictError, match="undefined"):
        best(lab.spec, [], lab.exact_model(), {"maximize": "log(y(1) - 5)"})


def test_a_goal_on_a_response_without_data_waits_for_it(Lab):
    lab = Lab(lambda x, t: t * x.a, responses="yz", goal={"maximize": "z(1)"})
    lab.run(8)
    assert "space-filling" in lab.ask(1)[0].reason
    with pytest.raises(ConflictError, match="measured 'z'"):
        best(lab.spec, lab.runs, lab.model())
