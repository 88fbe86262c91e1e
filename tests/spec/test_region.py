import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from dod import InputError
from dod.spec import Factor, load_spec
from dod.spec.profiles import profile_at

SHARE = {"low": 0, "high": 1}
MIXED = {
    "T": {"low": 50, "high": 90, "step": 0.1},
    "cat": {"low": 0.001, "high": 0.1, "scale": "log"},
    "n": {"low": 1, "high": 4, "integer": True},
    "solvent": {"levels": ["THF", "MeCN", "2-MeTHF"]},
    "rpm": {"levels": [800, 200, 400]},
}
POINT = {"T": 70.0, "cat": 0.01, "n": 4, "solvent": "MeCN", "rpm": 400}


def region_of(factors, *constraints):
    spec = {"name": "s", "time": {"end": 10}, "factors": factors, "responses": ["y"]}
    return load_spec(spec | {"constraints": list(constraints)}).region


def sampled(region, count=500, pinned=None):
    """As a table, after checking that each point passes our own check as a user would send it back."""
    conditions = region.decode(region.sample(count, np.random.default_rng(0), pinned))
    assert len(conditions) == count
    assert region.feasible(region.encode(conditions)).all()
    return pd.DataFrame(conditions)


def test_coding():
    region = region_of(MIXED)
    x = region.encode([POINT])
    assert x[0] == pytest.approx([0.5, 0.5, 1, 0.5, 0.5])
    assert repr(region.decode(x)) == repr([POINT])
    assert np.array_equal(region.encode(pd.DataFrame([POINT | {"note": "ignored"}])), x)
    assert region.features(x)[0] == pytest.approx([0.5, 0.5, 1, 0, 1, 0, 1 / 3])
    assert region.feature_factors == ["T", "cat", "n", "solvent", "solvent", "solvent", "rpm"]


def test_achieved_values_may_miss_a_step_or_a_bound():
    region = region_of(MIXED)
    x = region.encode([POINT | {"T": 70.27, "rpm": 410}, POINT | {"T": 94}])
    assert region.values(x)["T"] == pytest.approx([70.27, 94])
    assert region.values(x)["rpm"][0] == pytest.approx(410)
    assert region.feasible(x).tolist() == [True, False]
    assert [point["T"] for point in region.decode(region.snap(x))] == [70.3, 90]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"T": "hot"}, "'T' must be a number"),
        ({"T": None}, "'T' must be a finite"),
        ({"T": 1e999}, "'T' must be a finite"),
        ({"cat": 0}, "above 0"),
        ({"solvent": "thf"}, "did you mean 'THF'"),
        ({"solvnt": "THF"}, "did you mean 'solvent'"),
    ],
)
def test_bad_conditions_are_named(change, words):
    with pytest.raises(InputError, match=words):
        region_of(MIXED).encode([POINT, POINT | change])


def test_samples_are_clean_and_evenly_spread():
    table = sampled(region_of(MIXED), 600)
    assert (table["T"] == table["T"].round(1)).all()
    assert stats.kstest(np.log10(table["cat"]), stats.uniform(-3, 2).cdf).statistic < 0.01
    for name, count in ("n", 4), ("solvent", 3), ("rpm", 3):
        assert table[name].value_counts().tolist() == pytest.approx([600 / count] * count, abs=5)


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.floats(0, 1))
def test_decoding_never_leaves_the_bounds(low, width, share):
    points = region_of({"x": {"low": low, "high": low + width}}).decode([[0], [share], [1]])
    assert all(low <= point["x"] <= low + width for point in points)


@pytest.mark.parametrize("parts", [2, 3, 8])
def test_a_mixture_is_uniform_on_its_simplex(parts):
    names = "abcdefgh"[:parts]
    table = sampled(region_of(dict.fromkeys(names, SHARE), " + ".join(names) + " == 1"), 2000)
    assert table.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-11)
    assert max(stats.kstest(table[name], stats.beta(1, parts - 1).cdf).statistic for name in names) < 0.05


@pytest.mark.parametrize(
    ("constraint", "holds"),
    [
        ("a + b + c <= 10", lambda a, b, c: a + b + c <= 10),
        ("a + b + c < 6", lambda a, b, c: a + b + c < 6),
        ("a + b + c == 10", lambda a, b, c: a + b + c == 10),
        ("7*a + 11*b = 100 - 13*c", lambda a, b, c: 7 * a + 11 * b + 13 * c == 100),
        ("a <= b / 2 <= c and a + b + c == 12", lambda a, b, c: a <= b / 2 <= c and a + b + c == 12),
        ("a * b * c == 24", lambda a, b, c: a * b * c == 24),
    ],
)
def test_whole_numbers_give_exactly_the_allowed_set(constraint, holds):
    region = region_of(dict.fromkeys("abc", {"low": 1, "high": 10, "integer": True}), constraint)
    allowed = {point for point in itertools.product(range(1, 11), repeat=3) if holds(*point)}
    assert set(sampled(region, 3000).itertuples(index=False)) == allowed


def test_a_mixture_of_stepped_and_continuous_parts():
    factors = {"a": SHARE | {"step": 0.1}, "b": SHARE | {"step": 0.25}, "c": {"low": 0.1, "high": 0.3}}
    region = region_of(factors, "a + b + c == 1")
    table = sampled(region)
    assert table.sum(axis=1).to_numpy() == pytest.approx(1)
    assert set(table["b"]) == {0, 0.25, 0.5, 0.75} and (table["a"] == table["a"].round(1)).all()
    assert region.feasible(region.repair(np.random.default_rng(0).random((200, 3)))).mean() > 0.9


def test_repair_reaches_a_boundary_without_crossing_it():
    region = region_of({"e": {"low": 0.8, "high": 1.6}, "cat": MIXED["cat"]}, "e + 10 * cat <= 2")
    x = region.repair(np.random.default_rng(0).uniform(0.95, 1, (200, 2)))
    assert all(2 - 1e-9 < point["e"] + 10 * point["cat"] <= 2 for point in region.decode(x))


def test_a_pin_holds_inside_a_constraint():
    region = region_of(dict.fromkeys("abc", SHARE), "a + b + c == 1")
    table = sampled(region, pinned={"a": 0.37})
    assert set(table["a"]) == {0.37}
    assert stats.kstest(table["b"], stats.uniform(0, 0.63).cdf).statistic < 0.08
    with pytest.raises(InputError, match=r"with a at 0.7, b at 0.7, meet 'a \+ b \+ c == 1'"):
        sampled(region, pinned={"a": 0.7, "b": 0.7})
    with pytest.raises(InputError, match="its range is 0 to 1"):
        sampled(region, pinned={"a": 2})


def test_rules_on_levels_and_nonlinear_ones():
    region = region_of(MIXED, "solvent != THF or T <= 66", "solvent != '2-MeTHF'", "cat * rpm < 10")
    table = sampled(region)
    assert table.groupby("solvent")["T"].max().to_dict() == pytest.approx({"THF": 66, "MeCN": 90}, abs=0.5)
    assert 9 < (table["cat"] * table["rpm"]).max() < 10
    with pytest.raises(InputError, match="has named levels"):
        region_of(MIXED, "solvent + T <= 66")


def test_rounding_does_not_rule_out_levels():
    region = region_of(dict.fromkeys("ab", {"levels": [0.1, 0.2, 0.5]}), "a + b == 0.3")
    assert set(sampled(region, 20).itertuples(index=False)) == {(0.1, 0.2), (0.2, 0.1)}


@pytest.mark.parametrize(
    ("factor", "constraints", "blamed"),
    [
        (SHARE, ["a + b >= 1.5", "c <= 0.5", "a <= 0.2"], ["a + b >= 1.5", "a <= 0.2"]),
        (SHARE | {"step": 0.2}, ["c >= 0.2", "a + b == 0.5"], ["a + b == 0.5"]),
        (SHARE, ["c <= 0.5", "a * b > 2"], ["a * b > 2"]),
    ],
)
def test_an_empty_region_is_refused_by_name(factor, constraints, blamed):
    with pytest.raises(InputError, match="No conditions") as refusal:
        region_of(dict.fromkeys("abc", factor), *constraints)
    assert [text for text in constraints if text in str(refusal.value)] == blamed


def test_a_large_space_is_never_listed():
    table = sampled(region_of({name: {"levels": list(range(30))} for name in "abcdefghij"}), 100)
    assert not table.duplicated().any()


def test_profiles_match_their_definitions():
    times = np.array([0, 2.5, 4, 5, 10, 12])

    def at(kind, knots):
        return profile_at(Factor(low=0, high=9, profile=kind, knots=len(knots)), knots, times, 10)

    assert at("steps", [1, 2, 3, 4]).tolist() == [1, 2, 2, 3, 4, 4]
    assert at("linear", [1, 5, 2]) == pytest.approx(np.interp(times, [0, 5, 10], [1, 5, 2]))
    share = np.minimum(times / 10, 1)
    expected = sum(c * special.eval_sh_legendre(k, share) for k, c in enumerate([4, 2, -1]))
    assert at("legendre", [4, 2, -1]) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["steps", "linear", "legendre"])
@pytest.mark.parametrize("total", [8, [8, 8]])
def test_profiles_keep_their_bounds_rate_and_total(kind, total):
    region = region_of({"feed": {"low": 0, "high": 2, "profile": kind, "max_rate": 0.3, "total": total}})
    x = region.sample(60, np.random.default_rng(0))
    x = np.vstack([x, region.snap(np.random.default_rng(0).random((60, 4)))])
    times = np.linspace(0, 10, 2001)
    values = 2 * region.profile_values(x, times)[..., 0]
    assert region.feasible(x).all() and values.min() >= 0 and values.max() <= 2
    totals = integrate.trapezoid(values, times)
    assert totals.max() == pytest.approx(8, abs=0.01) and (total == 8 or totals.min() > 7.99)
    interval = 2.5 if kind == "steps" else times[1]
    assert np.abs(np.diff(values)).max() / interval == pytest.approx(0.3, abs=0.001)


def test_one_table_of_set_points_serves_all_profiles():
    region = region_of(
        {
            "feed": {"low": 0, "high": 2, "profile": "steps", "knots": 2},
            "T": {"low": 20, "high": 80, "profile": "linear", "knots": 2},
        }
    )
    table = region.setpoints({"feed": [2, 0.5], "T": [20, 80]})
    assert table == {"time": [0, 5, 10], "feed": [2, 0.5, 0.5], "T": [20, 50, 80]}
    assert region.decode(region.encode([{"feed": 1, "T": 50}])) == [{"feed": [1, 1], "T": [50, 50]}]
    with pytest.raises(InputError, match="a list of 2 numbers"):
        region.encode([{"feed": [1, 1, 1], "T": 50}])
    with pytest.raises(InputError, match="the total of feed"):
        region_of({"feed": {"low": 1, "high": 2, "profile": "steps", "total": 5}})
