"""Features of curves: what a goal's formula reads from a batch.

Every name stands for a curve over the batch, with time on the last axis. A feature such as `max(y)` shortens
that axis to one value, and a formula that is still a curve is read at the batch's end.
"""

import ast
from collections.abc import Callable, Collection, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.spec.formula import FUNCTIONS, evaluate_tree


def value_at(times: Array, curve: Array, when: Any) -> Array:
    """Linear between `times`, and level outside them."""
    position = np.interp(when, times, np.arange(len(times)))
    if position.size == 1 and np.isfinite(position):  # the usual case, and far quicker
        first = int(position.item())
        pair = curve[..., first : first + 2]
        return pair[..., :1] + (position.item() - first) * (pair[..., -1:] - pair[..., :1])
    position = np.broadcast_to(position, np.broadcast_shapes(curve[..., :1].shape, np.shape(position)))
    curve = np.broadcast_to(curve, (*position.shape[:-1], len(times)))
    below = np.nan_to_num(position).astype(int)
    left, right = (np.take_along_axis(curve, i, -1) for i in (below, np.minimum(below + 1, len(times) - 1)))
    return left + (position - below) * (right - left)


def integral(times: Array, curve: Any) -> Array:
    return _curve(times, curve) @ time_weights(times)[:, None]


def mean(times: Array, curve: Any) -> Array:
    return integral(times, curve) / (times[-1] - times[0])


def distance(times: Array, curve: Any, target: Any) -> Array:
    """The root mean square difference."""
    return np.sqrt(mean(times, (curve - target) ** 2))


def slope(times: Array, curve: Any) -> Array:
    return np.gradient(_curve(times, curve), times, axis=-1)


def time_of_max(times: Array, curve: Any) -> Array:
    return times[_curve(times, curve).argmax(axis=-1, keepdims=True)]


def time_to(times: Array, curve: Any, level: Any) -> Array:
    """When the curve first meets the level, from either side.

    A curve that never does gets a time past the end, the later the further off it stays: a search can then
    tell near misses from far ones.
    """
    gap = _curve(times, level - curve)
    gap = gap * np.sign(gap[..., :1])
    after = (gap <= 0).argmax(axis=-1, keepdims=True)
    before = np.maximum(after - 1, 0)
    short, over = np.take_along_axis(gap, before, -1), np.take_along_axis(gap, after, -1)
    crossing = times[before] + (times[after] - times[before]) * np.nan_to_num(short / (short - over))
    nearest = gap.min(axis=-1, keepdims=True)
    return np.where(nearest <= 0, crossing, times[-1] * (1 + nearest / gap[..., :1]))


def curve(times: Array, *pairs: float) -> Array:
    """A target drawn through time, value, time, value..."""
    if len(pairs) % 2 or any(np.ndim(number) for number in pairs) or (np.diff(pairs[::2]) <= 0).any():
        raise ValueError("curve takes numbers in pairs of time and value, the times rising")
    return np.interp(times, pairs[::2], pairs[1::2])


def _extreme(pick: np.ufunc) -> Callable[..., Array]:
    """Of one argument, the extreme over time; of several, the extreme among them."""

    def feature(times: Array, first: Any, *others: Any) -> Array:
        if others:
            return reduce(pick, others, first)
        return pick.reduce(_curve(times, first), axis=-1, keepdims=True)

    return feature


FEATURES: dict[str, Callable[..., Array]] = {
    "max": _extreme(np.maximum),
    "min": _extreme(np.minimum),
    "mean": mean,
    "integral": integral,
    "distance": distance,
    "time_to": time_to,
    "time_of_max": time_of_max,
    "slope": slope,
    "curve": curve,
}


LAST_TIME = ast.Call(ast.Name("max"), [ast.Name("time")], [])


class AtEnd(ast.NodeTransformer):
    """Rewrites a tree to read whatever lies outside its features at the last time only, which saves work."""

    def __init__(self, curves: Collection[str]):
        self.curves, self.reads_time = curves, False

    def visit_Name(self, node: ast.Name) -> ast.expr:
        self.reads_time |= node.id == "time"
        if node.id in self.curves:
            return ast.Call(node, [LAST_TIME], [])
        return LAST_TIME if node.id == "time" else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = ast.unparse(node.func)
        among_several = name in ("max", "min") and len(node.args) > 1
        if name in FEATURES and name not in self.curves and not among_several:
            return node
        return ast.Call(node.func, [self.visit(argument) for argument in node.args], [])


class Batch:
    """Curves (..., m) at `times` and constant settings (..., 1), for formulas to read."""

    def __init__(self, times: Array, curves: Mapping[str, Array], settings: Mapping[str, Any]):
        self.values = {"time": times, **settings, **curves}
        self.functions: dict[str, Any] = {
            **FUNCTIONS,
            **{name: partial(feature, times) for name, feature in FEATURES.items()},
            **{name: partial(value_at, times, values) for name, values in curves.items()},
        }

    def read(self, node: ast.expr) -> Array:
        """(...)"""
        with np.errstate(all="ignore"):
            return np.atleast_1d(evaluate_tree(node, self.values, self.functions))[..., -1]

    def shortfall(self, node: ast.expr) -> Array:
        """(...): 0 where a limit holds, and otherwise by how much it is missed."""
        match node:
            case ast.BoolOp(ast.And(), parts):
                return reduce(np.add, map(self.shortfall, parts))
            case ast.BoolOp(ast.Or(), parts):
                return reduce(np.minimum, map(self.shortfall, parts))
            case ast.Compare(left, relations, others) if not isinstance(relations[0], ast.Eq | ast.NotEq):
                sides = [self.read(side) for side in (left, *others)]
                return reduce(np.add, map(_missed_by, relations, sides, sides[1:]))
        return 1.0 - self.read(node)


def time_weights(times: Array) -> Array:
    """The trapezoid rule's."""
    return np.diff(times, prepend=times[0]) / 2 + np.diff(times, append=times[-1]) / 2


def _missed_by(relation: ast.cmpop, left: Array, right: Array) -> Array:
    comparison = ast.Compare(ast.Name("left"), [relation], [ast.Name("right")])
    with np.errstate(invalid="ignore"):
        holds = evaluate_tree(comparison, {"left": left, "right": right})
        gap = np.abs(np.subtract(left, right, dtype=float))
    return np.where(holds, 0, np.clip(np.nan_to_num(gap, nan=1e100), 1e-100, 1e100))


def _curve(times: Array, value: Any) -> Array:
    return np.broadcast_to(np.asarray(value, float), np.broadcast_shapes(np.shape(value), times.shape))
