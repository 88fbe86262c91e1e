"""Symbolic arithmetic: what formulas, SBML and the solver's own steps are all turned into.

Ordinary Python arithmetic on a `Term` builds a graph from a dozen operations. NumPy can evaluate that graph,
and so can the compiled solver. It holds numbers only, so no user's text ever gets near a compiler.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from dod.errors import LimitError

MAX_SLOPES = 1_000_000


class Op(IntEnum):
    MULTIPLY_ADD = 0  # a * b + c, which also serves for sums, differences and products
    DIVIDE = 1
    LESS = 2
    SELECT = 3  # b if a else c
    POWER = 4
    EXP = 5
    LOG = 6
    FLOOR = 7
    SIN = 8
    TANH = 9
    FACTORIAL = 10


class Varies(IntEnum):
    """How a term changes between two breakpoints of a run."""

    NEVER = 0
    LINEARLY = 1  # with time alone
    FREELY = 2


Value: TypeAlias = "Term | float"
_serials = count()


class Term:
    """An operation on other terms and numbers, or else an unknown that is given a value later."""

    __slots__ = ("arguments", "op", "serial", "varies")

    def __init__(self, varies: int, op: Op | None = None, arguments: tuple[Value, ...] = ()) -> None:
        self.varies, self.op, self.arguments = varies, op, arguments
        self.serial = next(_serials)  # arguments come first, so this orders any graph without recursion

    def __add__(self, other: Value) -> Value:
        return multiply_add(self, 1.0, other)

    def __mul__(self, other: Value) -> Value:
        return multiply_add(self, other, 0.0)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Value) -> Value:
        return multiply_add(other, -1.0, self)

    def __rsub__(self, other: Value) -> Value:
        return multiply_add(self, -1.0, other)

    def __neg__(self) -> Value:
        return self * -1.0

    def __truediv__(self, other: Value) -> Value:
        return divide(self, other)

    def __rtruediv__(self, other: Value) -> Value:
        return divide(other, self)

    # With these two, the one formula evaluator builds a graph when it is given terms instead of arrays.
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Value:
        return FUNCTIONS[ufunc.__name__](*map(as_value, inputs))

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Value:
        return FUNCTIONS[function.__name__](*map(as_value, inputs))


TIME = Term(Varies.LINEARLY)
PIECE = Term(Varies.NEVER)  # a time well inside the stretch between two breakpoints that is being solved

_NUMPY: dict[Op | None, Callable[..., Any]] = {
    Op.MULTIPLY_ADD: lambda a, b, c: a * b + c,
    Op.DIVIDE: np.divide,
    Op.LESS: lambda a, b: np.less(a, b).astype(float),
    Op.SELECT: np.where,
    Op.POWER: np.power,
    Op.EXP: np.exp,
    Op.LOG: np.log,
    Op.FLOOR: np.floor,
    Op.SIN: np.sin,
    Op.TANH: np.tanh,
    Op.FACTORIAL: np.vectorize(lambda a: math.gamma(a + 1) if 0 <= a < 171 else math.nan, otypes=[float]),
}


def as_value(number: Any) -> Value:
    return number if type(number) is Term else float(number)


def varies(value: Value) -> int:
    return value.varies if isinstance(value, Term) else Varies.NEVER


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    if not isinstance(a, Term):
        a, b = b, a
    if not isinstance(a, Term):
        return c + a * b
    if b == 0:
        return c
    if b == 1 and c == 0:
        return a
    return Term(min(Varies.FREELY, max(a.varies + varies(b), varies(c))), Op.MULTIPLY_ADD, (a, b, c))


def divide(a: Value, b: Value) -> Value:
    if isinstance(a, Term) and not varies(b):
        return a * _apply(Op.DIVIDE, 1.0, b)
    return _apply(Op.DIVIDE, a, b)


def power(base: Value, exponent: Value) -> Value:
    if not isinstance(exponent, Term) and exponent in range(5):
        return product([base] * int(exponent))
    return _apply(Op.POWER, base, exponent)


def less(a: Value, b: Value) -> Value:
    """1 or 0. A comparison that flips at a known time becomes a breakpoint, so that no step crosses it."""
    if max(varies(a), varies(b)) == Varies.LINEARLY:
        sides = Graph([a, b])
        if PIECE not in sides.unknowns:  # one straight line for the whole run, so it crosses once
            a, b = sides.substitute({TIME: PIECE})
    return _apply(Op.LESS, a, b)


def select(test: Value, then: Value, otherwise: Value) -> Value:
    if not isinstance(test, Term):
        return then if test else otherwise
    if then == otherwise:
        return then
    most = Varies.FREELY if test.varies else max(varies(then), varies(otherwise))
    return Term(most, Op.SELECT, (test, then, otherwise))


def exp(a: Value) -> Value:
    return _apply(Op.EXP, a)


def log(a: Value) -> Value:
    return _apply(Op.LOG, a)


def minimum(a: Value, b: Value) -> Value:
    return select(less(b, a), b, a)


def maximum(a: Value, b: Value) -> Value:
    return select(less(a, b), b, a)


def product(factors: Iterable[Value]) -> Value:
    result: Value = 1.0
    for factor in factors:
        result = result * factor
    return result


def dot(weights: Iterable[Value], values: Iterable[Value], start: Value = 0.0) -> Value:
    for weight, value in zip(weights, values, strict=True):
        start = multiply_add(value, weight, start)
    return start


def _apply(op: Op, *arguments: Value) -> Value:
    if any(isinstance(argument, Term) for argument in arguments):
        return Term(Varies.FREELY if any(map(varies, arguments)) else Varies.NEVER, op, arguments)
    with np.errstate(all="ignore"):
        return float(_NUMPY[op](*arguments))


def _sin(a: Value) -> Value:
    return _apply(Op.SIN, a)


# Under NumPy's names.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": divide,
    "float_power": power,
    "negative": lambda a: -a,
    "positive": lambda a: a,
    "less": less,
    "greater": lambda a, b: less(b, a),
    "less_equal": lambda a, b: 1 - less(b, a),
    "greater_equal": lambda a, b: 1 - less(a, b),
    "not_equal": lambda a, b: less(a, b) + less(b, a),
    "equal": lambda a, b: 1 - less(a, b) - less(b, a),
    "logical_not": lambda a: select(a, 0.0, 1.0),
    "logical_and": lambda a, b: select(a, select(b, 1.0, 0.0), 0.0),
    "logical_or": lambda a, b: select(a, 1.0, select(b, 1.0, 0.0)),
    "where": select,
    "minimum": minimum,
    "maximum": maximum,
    "absolute": lambda a: maximum(a, -a),
    "sign": lambda a: less(0.0, a) - less(a, 0.0),
    "floor": lambda a: _apply(Op.FLOOR, a),
    "ceil": lambda a: -_apply(Op.FLOOR, -a),
    "factorial": lambda a: _apply(Op.FACTORIAL, a),
    "sqrt": lambda a: power(a, 0.5),
    "exp": exp,
    "log": log,
    "log2": lambda a: log(a) / math.log(2),
    "log10": lambda a: log(a) / math.log(10),
    "sin": _sin,
    "cos": lambda a: _sin(a + math.pi / 2),
    "tan": lambda a: divide(_sin(a), _sin(a + math.pi / 2)),
    "sinh": lambda a: (exp(a) - exp(-a)) / 2,
    "cosh": lambda a: (exp(a) + exp(-a)) / 2,
    "tanh": lambda a: _apply(Op.TANH, a),
}

# The slope of each operation's result r with respect to each of its arguments.
_SLOPES: dict[Op | None, Callable[..., Sequence[Value]]] = {
    Op.MULTIPLY_ADD: lambda r, a, b, c: (b, a, 1.0),
    Op.DIVIDE: lambda r, a, b: (divide(1.0, b), divide(-r, b)),
    # At a base of 0 a root's slope is infinite, and any finite one serves the solver better.
    Op.POWER: lambda r, a, b: (select(a, divide(b * r, a), 0.0), select(a, r * log(a), 0.0)),
    Op.EXP: lambda r, a: (r,),
    Op.LOG: lambda r, a: (divide(1.0, a),),
    Op.SIN: lambda r, a: (FUNCTIONS["cos"](a),),
    Op.TANH: lambda r, a: (1 - r * r,),
}
_REBUILD: dict[Op | None, Callable[..., Value]] = {
    Op.MULTIPLY_ADD: multiply_add,
    Op.DIVIDE: divide,
    Op.SELECT: select,
}


class Graph:
    """Some results, and every term that they need, in an order in which they can be worked out."""

    def __init__(self, results: Iterable[Value]) -> None:
        self.results = list(results)
        found = {result for result in self.results if isinstance(result, Term)}
        waiting = list(found)
        while waiting:
            for argument in waiting.pop().arguments:
                if isinstance(argument, Term) and argument not in found:
                    found.add(argument)
                    waiting.append(argument)
        ordered = sorted(found, key=lambda term: term.serial)
        self.unknowns = [term for term in ordered if term.op is None]
        self.operations = [term for term in ordered if term.op is not None]

    def evaluate(self, values: Mapping[Term, Any]) -> list[Any]:
        """The results, broadcast over arrays of the unknowns' values."""
        known: dict[Any, Any] = dict(values)
        with np.errstate(all="ignore"):
            for term in self.operations:
                known[term] = _NUMPY[term.op](*[known.get(a, a) for a in term.arguments])
        return [known.get(result, result) for result in self.results]

    def substitute(self, values: Mapping[Term, Value]) -> list[Value]:
        """The results, with other terms in place of some unknowns."""
        known: dict[Any, Value] = dict(values)
        for term in self.operations:
            if term.op is not None and any(a in known for a in term.arguments):
                arguments = [known.get(a, a) for a in term.arguments]
                rebuild = _REBUILD.get(term.op)
                known[term] = rebuild(*arguments) if rebuild else _apply(term.op, *arguments)
        return [known.get(result, result) for result in self.results]

    def slopes(self, unknowns: Iterable[Term]) -> list[dict[Term, Value]]:
        """Each result's derivatives with respect to those of `unknowns` that it depends on."""
        known: dict[Any, dict[Term, Value]] = {unknown: {unknown: 1.0} for unknown in unknowns}
        found = 0
        for term in self.operations:
            inner = [known.get(argument, {}) for argument in term.arguments]
            if any(inner):
                known[term] = _chain_rule(term, inner)
                found += len(known[term])
            if found > MAX_SLOPES:
                raise LimitError("This network is stiff, and too densely linked. Lump some of its species.")
        return [known.get(result, {}) for result in self.results]


def _chain_rule(term: Term, inner: Sequence[Mapping[Term, Value]]) -> dict[Term, Value]:
    if term.op is Op.SELECT:  # by selection, because the branch not taken may be infinite
        _, then, otherwise = inner
        test = term.arguments[0]
        return {u: select(test, then.get(u, 0.0), otherwise.get(u, 0.0)) for u in {**then, **otherwise}}
    total: dict[Term, Value] = {}
    if term.op in _SLOPES:  # the others are level between their jumps
        for outer, slopes in zip(_SLOPES[term.op](term, *term.arguments), inner, strict=True):
            for unknown, slope in slopes.items():
                total[unknown] = multiply_add(outer, slope, total.get(unknown, 0.0))
    return total
