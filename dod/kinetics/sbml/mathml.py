"""From libsbml's tree of a MathML formula to a term."""

from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import libsbml

from dod.errors import InputError, LimitError
from dod.kinetics.sbml.document import unsupported
from dod.kinetics.terms import FUNCTIONS, Value, divide, log, maximum, minimum, power, product, select

MAX_NODES = 500_000  # with every function written out, since nested ones can double the size at each level


def _chained(relation: str) -> Callable[..., Value]:
    return lambda *sides: product(FUNCTIONS[relation](a, b) for a, b in pairwise(sides))


def _folded(pair: Callable[..., Value], start: Value) -> Callable[..., Value]:
    return lambda *values: reduce(pair, values, start)


def _piecewise(*parts: Value) -> Value:
    result = parts[-1] if len(parts) % 2 else float("nan")
    for value, test in reversed(list(zip(parts[::2], parts[1::2], strict=False))):
        result = select(test, value, result)
    return result


def _exclusive_or(a: Value, b: Value) -> Value:
    return select(a, select(b, 0.0, 1.0), select(b, 1.0, 0.0))


_SAME_NAME = ("exp", "floor", "factorial", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_OPERATIONS: dict[int, Callable[..., Value]] = {
    **{getattr(libsbml, f"AST_FUNCTION_{name.upper()}"): FUNCTIONS[name] for name in _SAME_NAME},
    libsbml.AST_PLUS: lambda *terms: sum(terms, 0.0),
    libsbml.AST_TIMES: lambda *factors: product(factors),
    libsbml.AST_MINUS: lambda a, b=None: -a if b is None else a - b,
    libsbml.AST_DIVIDE: divide,
    libsbml.AST_POWER: power,
    libsbml.AST_FUNCTION_POWER: power,
    libsbml.AST_FUNCTION_ROOT: lambda degree, a: power(a, divide(1.0, degree)),
    libsbml.AST_FUNCTION_LN: log,
    libsbml.AST_FUNCTION_LOG: lambda base, a: divide(log(a), log(base)),
    libsbml.AST_FUNCTION_ABS: FUNCTIONS["absolute"],
    libsbml.AST_FUNCTION_CEILING: FUNCTIONS["ceil"],
    libsbml.AST_FUNCTION_MIN: lambda *values: reduce(minimum, values),
    libsbml.AST_FUNCTION_MAX: lambda *values: reduce(maximum, values),
    libsbml.AST_FUNCTION_PIECEWISE: _piecewise,
    libsbml.AST_RELATIONAL_LT: _chained("less"),
    libsbml.AST_RELATIONAL_LEQ: _chained("less_equal"),
    libsbml.AST_RELATIONAL_GT: _chained("greater"),
    libsbml.AST_RELATIONAL_GEQ: _chained("greater_equal"),
    libsbml.AST_RELATIONAL_EQ: _chained("equal"),
    libsbml.AST_RELATIONAL_NEQ: _chained("not_equal"),
    libsbml.AST_LOGICAL_NOT: FUNCTIONS["logical_not"],
    libsbml.AST_LOGICAL_AND: _folded(FUNCTIONS["logical_and"], 1.0),
    libsbml.AST_LOGICAL_OR: _folded(FUNCTIONS["logical_or"], 0.0),
    libsbml.AST_LOGICAL_XOR: _folded(_exclusive_or, 0.0),
}
_SYMBOLS = {libsbml.AST_FUNCTION_DELAY: "delay", libsbml.AST_FUNCTION_RATE_OF: "rateOf"}


class MathReader:
    def __init__(self, functions: Mapping[str, Any]) -> None:
        self._functions = functions
        self._nodes = 0

    def read(self, node: Any, look_up: Callable[[str], Value], time: Value) -> Value:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise LimitError(f"The SBML model's formulas have over {MAX_NODES:,} parts.")
        if node is None:
            raise unsupported("a rule, function or assignment without a formula")
        kind = node.getType()
        if kind == libsbml.AST_NAME_TIME:
            return time
        if kind == libsbml.AST_NAME:
            return look_up(node.getName())
        if node.isNumber() or node.isConstant():
            return float(node.getValue())
        name = _SYMBOLS.get(kind) or node.getName() or node.getOperatorName()
        if kind not in _OPERATIONS and kind != libsbml.AST_FUNCTION:
            raise unsupported(f"the function {name!r}")
        arguments = [self.read(node.getChild(i), look_up, time) for i in range(node.getNumChildren())]
        try:
            return _OPERATIONS[kind](*arguments) if kind in _OPERATIONS else self._call(name, arguments, time)
        except TypeError:
            raise InputError(f"The SBML model gives {name!r} the wrong number of arguments.") from None

    def _call(self, name: str, arguments: list[Value], time: Value) -> Value:
        function = self._functions.get(name)
        if function is None or function.getNumArguments() != len(arguments):
            raise InputError(f"The SBML model defines no function {name!r} of {len(arguments)} arguments.")
        bound = {function.getArgument(i).getName(): value for i, value in enumerate(arguments)}

        def look_up(argument: str) -> Value:
            if argument not in bound:
                raise InputError(f"The SBML function {name!r} uses {argument!r}, which is not its argument.")
            return bound[argument]

        return self.read(function.getBody(), look_up, time)
