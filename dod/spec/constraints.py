"""Constraints, sorted into linear limits that can be solved and rules that can only be tested."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.spec import profiles
from dod.spec.factor import Factor
from dod.spec.formula import Formula, evaluate_tree, parse
from dod.spec.names import unknown
from dod.spec.polytope import Polytope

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
                rules.append(Formula(text, part, _names(part) & formula.names, formula.calls))
    rows, least, most, sources = (np.array([limit[i] for limit in limits]) for i in range(4))
    polytope = Polytope(rows.reshape(-1, len(low)), least, most, sources.astype(object), low, high, spacing)
    return Constraints(polytope, polytope.only(of_profiles), rules)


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
    levels = [
        str(level) for factor in factors.values() if factor.categorical for level in factor.ordered_levels
    ]
    formula = parse(text, [*factors, *levels])
    for node in ast.walk(formula.tree):
        if isinstance(node, ast.Compare):
            _replace_level(node, factors, text)
    formula = Formula(text, formula.tree, _names(formula.tree) & formula.names, formula.calls).check(factors)
    compared = {node.left for node in ast.walk(formula.tree) if _tests_level(node, factors)}  # type: ignore[attr-defined]
    for node in ast.walk(formula.tree):
        if isinstance(node, ast.Name) and node.id in formula.names and node not in compared:
            _check_is_number(node.id, factors[node.id], text)
    formula.evaluate(dict.fromkeys(formula.names, 1.0))  # refuses a call with the wrong arguments
    return formula


def _tests_level(node: ast.AST, factors: Mapping[str, Factor]) -> bool:
    match node:
        case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq()], [ast.Name() | ast.Constant()]):
            return name in factors and factors[name].categorical
    return False


def _replace_level(node: ast.Compare, factors: Mapping[str, Factor], text: str) -> None:
    """Turn `solvent == THF` into a comparison with that level's position."""
    if not (_tests_level(node, factors) and isinstance(node.left, ast.Name)):
        return
    other, levels = node.comparators[0], factors[node.left.id].ordered_levels
    written = other.id if isinstance(other, ast.Name) else evaluate_tree(other, {})
    for position, level in enumerate(levels):
        if written in (level, str(level)) or (isinstance(level, bool) and written == str(level).lower()):
            node.comparators[0] = ast.Constant(float(position))
            return
    raise InputError(f"In {text!r}: {node.left.id} has the {unknown('level', written, levels)}")


def _check_is_number(name: str, factor: Factor, text: str) -> None:
    if factor.profile:
        raise InputError(f"In {text!r}: {name} is a profile; limit it with its `max_rate` and `total`.")
    if factor.categorical:
        example = f"{name} == {factor.ordered_levels[0]}"
        raise InputError(f"In {text!r}: {name} has named levels; test one of them, as in {example!r}.")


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
    if terms is None or not np.isfinite(terms).all():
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
    return None if _names(node) else np.append(np.zeros(size), evaluate_tree(node, {}))


def _combine(a: Array, operator: ast.operator, b: Array) -> Array | None:
    if isinstance(operator, ast.Add | ast.Sub):
        return a + b if isinstance(operator, ast.Add) else a - b
    if not b[:-1].any():
        return a * b[-1] if isinstance(operator, ast.Mult) else a / b[-1]
    return a[-1] * b if isinstance(operator, ast.Mult) and not a[:-1].any() else None


def _names(node: ast.expr) -> frozenset[str]:
    called = {part.func for part in ast.walk(node) if isinstance(part, ast.Call)}
    return frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name) and part not in called)


def _check_testable(node: ast.expr, factors: Mapping[str, Factor], text: str) -> None:
    if np.asarray(evaluate_tree(node, dict.fromkeys(factors, np.nan))).dtype != bool:
        raise InputError(f"The constraint {text!r} compares nothing; write it with <=, >= or ==.")
    equality = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq)
    if equality and not all(factors[name].choices for name in _names(node)):
        raise InputError(
            f"The equality {text!r} must be linear in factors that have a range, such as 'a + b + c == 1'. "
            "Otherwise, allow a band: '0.9 <= a * b <= 1.1'."
        )
