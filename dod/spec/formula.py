"""The one parser of users' formulas: constraints, goals, rate laws and initial values.

A formula is arithmetic on names. Python's grammar reads it, but Python never runs it: the text is first cut
into tokens that we know, and the tree is walked here with NumPy.
"""

import ast
import keyword
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from dod.errors import InputError, LimitError
from dod.spec.names import unknown

MAX_LENGTH = 20_000
MAX_DEPTH = 200  # a sum of n terms is n deep

Functions = Mapping[str, Callable[..., Any]]


def _of_one(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: function(value)  # NumPy would take a second argument as the array to overwrite


_OF_ONE = "exp log log10 log2 sqrt abs sign floor ceil sin cos tan sinh cosh tanh".split()  # noqa: SIM905
FUNCTIONS: Functions = {
    **{name: _of_one(getattr(np, name)) for name in _OF_ONE},
    "ln": _of_one(np.log),
    "min": lambda first, *others: reduce(np.minimum, others, first),
    "max": lambda first, *others: reduce(np.maximum, others, first),
}

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: lambda a, b: np.add(a, b, dtype=float),  # as floats, so that comparisons count as 0 or 1
    ast.Sub: lambda a, b: np.subtract(a, b, dtype=float),
    ast.Mult: lambda a, b: np.multiply(a, b, dtype=float),
    ast.Div: np.divide,
    ast.Pow: np.float_power,
    ast.USub: lambda a: np.negative(a, dtype=float),
    ast.UAdd: lambda a: np.positive(a, dtype=float),
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_NODES = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.IfExp, ast.Call)
_ALLOWED = (*_NODES, ast.Load, *_OPERATORS)
_WORDS = ("and", "or", "not", "if", "else")
_SPELLINGS = {"^": "**", "=": "==", "≤": "<=", "≥": ">=", "−": "-", "×": "*", "·": "*"}
_QUOTED = "|".join(f"{mark}(?:[^{mark}]|{mark}{mark})+{mark}" for mark in "`'\"")
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


@dataclass(frozen=True)
class Formula:
    text: str
    tree: ast.expr = field(compare=False, repr=False)  # every constant is a finite float
    names: frozenset[str]  # of the values that it reads
    calls: frozenset[str]  # of the functions that it calls

    @classmethod
    def of(cls, text: str, tree: ast.expr) -> "Formula":
        """From a parsed tree, or a part of one. `text` is what messages quote."""
        called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        named = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        read = frozenset(node.id for node in named if node not in called)
        return cls(text, tree, read, frozenset(node.id for node in named if node in called))

    def check(self, names: Iterable[str], functions: Iterable[str] = ()) -> "Formula":
        """This formula, if it uses only these names, these functions and the built-in ones."""
        known = (("name", self.names, list(names)), ("function", self.calls, [*functions, *FUNCTIONS]))
        for kind, used, allowed in known:
            if missing := used.difference(allowed):
                raise InputError(f"In {self.text!r:.200}: {unknown(kind, min(missing), allowed)}")
        return self

    def evaluate(self, values: Mapping[str, Any], functions: Functions | None = None) -> Any:
        """The value, broadcast over the arrays in `values`. Overflow gives inf, and 0 / 0 gives NaN."""
        self.check(values, functions or ())
        try:
            with np.errstate(all="ignore"):
                return evaluate_tree(self.tree, values, {**FUNCTIONS, **(functions or {})})
        except TypeError as error:
            raise InputError(
                f"In {self.text!r:.200}: a function or operator has the wrong number or kind of arguments"
            ) from error


def parse(text: str, names: Iterable[str] = ()) -> Formula:
    """Read a formula. Any name may stand in backticks or quotes, and those among `names` also bare."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"A formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    source, real_names = _to_python(text, names)
    try:
        tree = ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep(text) from None
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise _too_deep(text) from None
        raise _unreadable(text) from None
    _check_nodes(tree, text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = real_names[int(node.id[1:])]
    return Formula.of(text, tree)


def quote(name: str) -> str:
    """`name` as it is written in a formula: bare if it is a plain word, and otherwise in backticks."""
    if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
        return name
    return "`" + name.replace("`", "``") + "`"


def evaluate_tree(node: ast.expr, values: Mapping[str, Any], functions: Functions = FUNCTIONS) -> Any:
    """The value of one part of a formula's tree."""

    def value(part: ast.expr) -> Any:
        return evaluate_tree(part, values, functions)

    match node:
        case ast.Constant(number):
            return number
        case ast.Name(name):
            return values[name]
        case ast.BinOp(left, operator, right):
            return _OPERATORS[type(operator)](value(left), value(right))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](value(operand))
        case ast.BoolOp(connective, parts):
            return reduce(_OPERATORS[type(connective)], map(value, parts))
        case ast.Compare(left, relations, others):
            sides = [value(side) for side in (left, *others)]
            holds = (_OPERATORS[type(r)](a, b) for r, a, b in zip(relations, sides, sides[1:], strict=False))
            return reduce(np.logical_and, holds)
        case ast.IfExp(test, then, otherwise):
            return np.where(value(test), value(then), value(otherwise))
        case ast.Call(ast.Name(name), arguments):
            return functions[name](*map(value, arguments))
    raise AssertionError(f"parse lets no {type(node).__name__} through")


def _to_python(text: str, names: Iterable[str]) -> tuple[str, list[str]]:
    """Python source in which the i-th name is `_i`, and those names."""
    source, found = list[str](), list[str]()
    for token in _token_pattern(name for name in names if name in text).finditer(text):
        kind, word = token.lastgroup, token.group()
        if kind == "other":
            raise InputError(f"In {text!r:.200}: {word!r} has no meaning. Put an odd name in `backticks`.")
        if kind == "number":
            if not math.isfinite(float(word)):
                raise InputError(f"In {text!r:.200}: the number {word:.40} is too large.")
            source.append(repr(float(word)))
        elif kind == "symbol" or word in _WORDS:
            source.append(_SPELLINGS.get(word, word))
        else:
            source.append(f"_{len(found)}")
            found.append(word[1:-1].replace(2 * word[0], word[0]) if kind == "quoted" else word)
    return " ".join(source), found


def _token_pattern(names: Iterable[str]) -> re.Pattern[str]:
    odd = [name for name in names if quote(name) != name and re.search(r"[^\W\d]", re.sub(_NUMBER, "", name))]
    longest_first = "|".join(re.escape(name) for name in sorted(odd, key=len, reverse=True)) or "(?!)"
    return re.compile(
        rf"(?P<quoted>{_QUOTED})|(?P<odd>(?:{longest_first})(?!\w))|(?P<number>{_NUMBER})"
        r"|(?P<word>[^\W\d]\w*)|(?P<symbol>\*\*|[<>=!]=|[-+*/^<>=(),≤≥−×·])|(?P<other>\S)"
    )


def _check_nodes(tree: ast.expr, text: str) -> None:
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH + 1):
        for node in level:
            bad_call = isinstance(node, ast.Call) and not isinstance(node.func, ast.Name)
            if bad_call or not isinstance(node, _ALLOWED):
                raise _unreadable(text)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    raise _too_deep(text)


def _unreadable(text: str) -> InputError:
    return InputError(
        f"Cannot read the formula {text!r:.200}. Check its brackets, write every product with *, "
        "and put a name with spaces in `backticks`."
    )


def _too_deep(text: str) -> LimitError:
    return LimitError(f"The formula {text!r:.60} is nested more than {MAX_DEPTH} deep; split it up.")
