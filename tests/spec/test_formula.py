import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dod import InputError, LimitError
from dod.spec.formula import parse, quote


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * a ^ 2", 19),
        ("-a^2", -9),
        ("2 ^ a ^ 2", 512),
        ("a ** -1", 1 / 3),
        ("1.5e1 / .5", 30),
        ("exp(log(a)) + sqrt(4) + log10(100)", 7),
        ("max(a, 5, 4) - min(a, 1)", 4),
        ("10 if 1 < a <= 3 and not a == 2 else 20", 10),
        ("(a > 1) + (a > 2)", 2),
        ("a = 3", True),
        ("a\n ≥ 4", False),
        ("9 ^ 9 ^ 9 ^ 9", math.inf),
        ("1 / (a - 3)", math.inf),
    ],
)
def test_arithmetic(text, expected):
    assert parse(text).evaluate({"a": 3}) == pytest.approx(expected)


def test_evaluation_is_vectorised_and_takes_more_functions():
    formula = parse("twice(a) + max(b)")
    assert (formula.names, formula.calls) == ({"a", "b"}, {"twice", "max"})
    value = formula.evaluate(
        {"a": np.arange(3), "b": np.arange(5)}, {"twice": lambda x: 2 * x, "max": np.max}
    )
    assert value.tolist() == [4, 6, 8]


@pytest.mark.parametrize("name", ["A mol/L", "温度", "lambda", "2-MeTHF", "µ", "[OH-]", "conv. (%)"])
def test_known_odd_names_work_bare(name):
    assert parse(f"2*{name}+A", [name, "A"]).evaluate({name: 3, "A": 1}) == 7


@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse(f"1 + {quote(name)}").evaluate({name: 1}) == 2


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a +",
        "2 a",
        "a.b",
        "a[0]",
        "f(a)(b)",
        "(a, b)",
        "f(*a)",
        "f(**a)",
        "a % 2",
        "lambda: 1",
        "1e999",
        "`a",
    ],
)
def test_what_is_not_arithmetic_is_refused(text):
    with pytest.raises(InputError):
        parse(text)


def test_unknown_names_and_functions_are_named():
    with pytest.raises(InputError, match="'temprature'; did you mean 'temperature'"):
        parse("temprature + 1").check(["temperature"])
    with pytest.raises(InputError, match="unknown function 'open'"):
        parse("open(a)").evaluate({"a": 1})


def test_a_function_cannot_overwrite_its_second_argument():
    b = np.zeros(2)
    with pytest.raises(InputError, match="arguments"):
        parse("exp(a, b)").evaluate({"a": np.ones(2), "b": b})
    assert not b.any()


@pytest.mark.parametrize(
    "text",
    ["(" * 5000 + "1" + ")" * 5000, "-" * 9000 + "1", "1+" * 9000 + "1", "1^" * 300 + "1", "a" * 30_000],
    ids=["brackets", "signs", "sum", "powers", "length"],
)
def test_limits(text):
    with pytest.raises(LimitError):
        parse(text)
