"""Constraints, sorted into linear limits that can be solved and rules that can only be tested."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.spec import profiles
from dod.spec.factor import LARGEST, Factor, rounded
from dod.spec.formula import MAX_LENGTH, Formula, evaluate_tree
from dod.spec.levels import parse_with_levels
from dod.spec.polytope import Polytope

MAX_COMPARISONS = 400
STRICT = 1e-7  # how far inside `a < b` a point must lie, relative to the size of the terms

Limit = tuple[Array, float, float, str]  # row (d,), least, most, and the user's words for it


@dataclass(frozen=True)
class Constraints:
    polytope: Polytope  # the linear constraints, and the limits of profiles
    of_profiles: Polytope  # those limits alone
    rules: list[Formula]  # the rest, with each level's name replaced by its position


def read_constraints(
    texts: Sequence[str], factors: Mapping[str, Factor], columns: Mapping[str, slice], end: float
) -> Constraints:
    if sum(map(len, texts)) > MAX_LENGTH:
        raise LimitError(f"The constraints may have {MAX_LENGTH:,} characters in all.")
    low, high, spacing = _box(factors)
    identity = np.eye(len(low))
    limits = list(_profile_limits(factors, {name: identity[at] for name, at in columns.items()}, end))
    of_profiles = np.arange(len(limits))
    # Levels are unevenly spaced, so a constraint on them is a rule even when it is linear.
    units = {name: identity[at.start] for name, at in columns.items() if not factors[name].levels}
    rules = []
    for text in texts:
        formula = _parse_constraint(text, factors)
        for part in _parts(formula.tree):
            if limit := _linear_limit(part, units, np.maximum(np.abs(low), np.abs(high)), text):
                limits.append(limit)
            else:
                _check_testable(part, factors, text)
                rules.append(Formula.of(text, part))
    if len(limits) - len(of_profiles) + len(rules) > MAX_COMPARISONS:
        raise LimitError(f"The constraints may make {MAX_COMPARISONS} comparisons in all.")
    rows, least, most, sources = (np.array([limit[i] for limit in limits]) for i in range(4))
    polytope = Polytope(rows.reshape(-1, len(low)), least, most, sources.astype(object), low, high, spacing)
    return Constraints(polytope, polytope.only(of_profiles), rules)


def holds(rule: Formula, values: Mapping[str, Array]) -> Array:
    """Whether a rule is met. The sides of a comparison are rounded, so that 0.1 + 0.2 <= 0.3 is."""
    match rule.tree:
        case ast.Compare(left, relations, [right]):
            a, b = (Formula.of(rule.text, side).evaluate(values) for side in (left, right))
            sides = ast.Compare(ast.Name("a"), relations, [ast.Name("b")])
            return Formula.of(rule.text, sides).evaluate({"a": rounded(a, a), "b": rounded(b, b)})
    return rule.evaluate(values)


def _box(factors: Mapping[str, Factor]) -> Array:
    """(3, d): each column's lowest and highest number, and its step."""
    parts = []
    for factor in factors.values():
        low, high = factor.clean(np.repeat([[0.0], [1.0]], factor.width, axis=1))
        parts.append([low, high, np.full(factor.width, factor.spacing or 0.0)])
    return np.hstack(parts)


def _profile_limits(factors: Mapping[str, Factor], units: Mapping[str, Array], end: float) -> Iterator[Limit]:
    for name, factor in factors.items():
        for key, rows, least, most in profiles.limits(factor, end):
            yield from ((row @ units[name], least, most, f"the {key} of {name}") for row in rows)


def _parse_constraint(text: str, factors: Mapping[str, Factor]) -> Formula:
    formula = parse_with_levels(text, factors).check(factors)
    if profile := min((name for name in formula.names if factors[name].profile), default=None):
        raise InputError(f"In {text!r}: {profile} is a profile; limit it with its `max_rate` and `total`.")
    formula.evaluate(dict.fromkeys(formula.names, 1.0))  # refuses a call with the wrong arguments
    return formula


def _parts(node: ast.expr) -> Iterator[ast.expr]:
    """The separate demands in `a <= b <= c and d <= e`."""
    match node:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _parts(part)
        case ast.Compare(left, relations, others):
            for a, relation, b in zip([left, *others], relations, others, strict=False):
                yield ast.Compare(a, [relation], [b])
        case _:
            yield node


def _linear_limit(node: ast.expr, units: Mapping[str, Array], sizes: Array, text: str) -> Limit | None:
    if not isinstance(node, ast.Compare) or isinstance(node.ops[0], ast.NotEq):
        return None
    with np.errstate(all="ignore"):
        terms = _affine(ast.BinOp(node.left, ast.Sub(), node.comparators[0]), units, len(sizes))
    if terms is None or not terms[:-1].any() or not np.all(np.abs(terms) <= LARGEST):
        return None
    row, bound, relation = terms[:-1], -terms[-1], node.ops[0]
    margin = STRICT * (np.abs(row) @ sizes) if isinstance(relation, ast.Lt | ast.Gt) else 0.0
    least = -np.inf if isinstance(relation, ast.Lt | ast.LtE) else bound + margin
    most = np.inf if isinstance(relation, ast.Gt | ast.GtE) else bound - margin
    return row, least, most, repr(text)


def _affine(node: ast.expr, units: Mapping[str, Array], size: int) -> Array | None:
    """(d + 1,): each column's coefficient and then the constant; None if the formula is not linear."""
    match node:
        case ast.Name(name):
            return np.append(units[name], 0) if name in units else None
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            terms = _affine(operand, units, size)
            return -terms if terms is not None and isinstance(sign, ast.USub) else terms
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
            a, b = _affine(left, units, size), _affine(right, units, size)
            return None if a is None or b is None else _combine(a, operator, b)
    return None if Formula.of("", node).names else np.append(np.zeros(size), evaluate_tree(node, {}))


def _combine(a: Array, operator: ast.operator, b: Array) -> Array | None:
    if isinstance(operator, ast.Add | ast.Sub):
        return a + b if isinstance(operator, ast.Add) else a - b
    if not b[:-1].any():
        return a * b[-1] if isinstance(operator, ast.Mult) else a / b[-1]
    return a[-1] * b if isinstance(operator, ast.Mult) and not a[:-1].any() else None


def _check_testable(node: ast.expr, factors: Mapping[str, Factor], text: str) -> None:
    rule = Formula.of(text, node)
    if np.asarray(rule.evaluate(dict.fromkeys(factors, np.nan))).dtype != bool:
        raise InputError(f"The constraint {text!r} compares nothing; write it with <=, >= or ==.")
    equality = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq)
    if equality and not all(factors[name].choices for name in rule.names):
        raise InputError(
            f"The equality {text!r} must be linear in factors that have a range, such as 'a + b + c == 1'. "
            "Otherwise, allow a band: '0.9 <= a * b <= 1.1'."
        )
