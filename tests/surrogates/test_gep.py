import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dod.errors import InputError
from dod.spec.formula import parse
from dod.surrogates import GEP
from dod.surrogates.gep.expression import Rows
from dod.surrogates.gep.genome import FormulaGenome
from dod.surrogates.gep.scoring import score
from dod.surrogates.gep.symbols import FUNCTIONS, Symbol
from dod.surrogates.gep.writing import Writer

NUMPY = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos")}
X = np.random.default_rng(0).uniform(0.5, 2, (60, 2))
UNSCALED = np.array([[1.0, 0.0]] * 4)


def genome(functions=None):
    return FormulaGenome(functions or tuple(FUNCTIONS.values()), np.array([0.5, 0.5]), 3, 5, 2, 0.5, 0.5)


def rows_for(y):
    return Rows(np.repeat(X.T, 2, axis=0), np.array([[0.5, 2.0]] * 4), y)


def value_of(formula, x):
    """By Python itself, as a user who pasted the formula would."""
    return eval(formula, {**NUMPY, **{f"x{j}": column for j, column in enumerate(x.T)}}) + np.zeros(len(x))


def test_the_tail_is_long_enough_for_any_head():
    assert genome().length == 5 + 5 * (2 - 1) + 1
    assert genome((Symbol.EXP,)).length == 5 + 1


@given(st.integers(0, 1000))
def test_breeding_keeps_functions_out_of_the_tail(seed):
    rng = np.random.default_rng(seed)
    population = genome().random(20, rng)
    for _ in range(4):
        population = genome().breed(population, population[::-1], rng)
    assert np.all(population[:, :, 5:, 0] >= Symbol.CONSTANT)


def test_a_k_expression_is_read_breadth_first():
    a, b = Symbol.INPUT, Symbol.INPUT + 2
    gene = np.array([[s, 1.0] for s in (Symbol.DIV, Symbol.ADD, Symbol.EXP, a, b, a, b)])
    writer = Writer(["a", "b"], UNSCALED, float, expand=False)
    assert writer.text(writer.link(gene[None], np.ones(1))) == "(a + b)/exp(a)"


@given(st.integers(0, 1000), st.booleans())
def test_the_written_formula_is_the_one_that_was_scored(seed, expand):
    y = np.sin(3 * X[:, 0]) / X[:, 1]
    scored = score(genome().random(10, np.random.default_rng(seed)), rows_for(y), 2, 0.0)
    writer = Writer(["x0", "x1"], UNSCALED, float, expand)
    for chromosome, fitness, weights in zip(*scored, strict=True):
        genes = [value_of(writer.text(writer.link(chromosome, w)), X) for w in np.diag(weights) if w.any()]
        design = np.column_stack([np.ones(len(X)), *genes])
        hat = design @ np.linalg.pinv(design)
        assert np.log(np.mean(((y - hat @ y) / (1 - np.diag(hat))) ** 2)) == pytest.approx(fitness, abs=1e-4)


@pytest.mark.parametrize("function", [name for name, symbol in FUNCTIONS.items() if symbol > Symbol.DIV])
def test_tuning_finds_the_constant_inside_each_function(function):
    inner = X[:, 0] + 0.7 * X[:, 1]
    y = {**NUMPY, "square": np.square, "pow": lambda a: a**1.7}[function](inner)
    gene = [
        [FUNCTIONS[function], 1.5],
        [Symbol.ADD, 1],
        [Symbol.INPUT, 1.1],
        [Symbol.INPUT + 2, 0.6],
        [12, 1],
    ]
    before, after = (score(np.array([[gene]]), rows_for(y), steps, 0.0).scores[0] for steps in (0, 30))
    assert after < -25 < before


@pytest.mark.parametrize("law", ["x0*x1", "2.5*x0**2 + 3", "x0/x1"])
def test_recovers_a_law_in_its_shortest_form(law):
    assert GEP(generations=30).fit(X, value_of(law, X)).formula_ == law


@pytest.mark.parametrize("law", [lambda x: np.exp(x / 3), lambda x: x**7, lambda x: 1 / np.where(x, x, 1)])
def test_formulas_do_not_blow_up(law):
    x = np.linspace(-100, 100, 41)[:, None]
    model, dense = GEP(generations=15).fit(x, law(x[:, 0])), np.linspace(-100, 100, 4001)[:, None]
    assert np.isfinite(model.predict(dense)).all()
    assert model.predict(dense) == pytest.approx(value_of(model.formula_, dense))


def test_predicts_where_the_formula_is_undefined():
    model = GEP(functions=["log"], generations=5).fit(X[:, :1], np.log(X[:, 0]))
    assert model.formula_ == "log(x0)"
    assert model.predict([[-1], [0], [100]]) == pytest.approx(np.log([*model.low_, *model.low_, 100]))


def test_the_formula_uses_the_columns_names():
    table = pd.DataFrame(X, columns=["A mol/L", "温度"])
    model = GEP(generations=20).fit(table, X[:, 0] * X[:, 1])
    assert model.formula_ == "`A mol/L`*`温度`"
    assert parse(model.formula_).evaluate(table).to_numpy() == pytest.approx(model.predict(table))


def test_noise_gets_a_short_formula():
    assert len(GEP(generations=20).fit(X, np.random.default_rng(1).normal(size=60)).formula_) < 50


def test_an_unknown_function_is_refused():
    with pytest.raises(InputError, match="unknown function 'tan'"):
        GEP(functions=["add", "tan"]).fit(X, X[:, 0])
