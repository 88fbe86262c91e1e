"""Compiled reading of one gene: its tree, its values on all rows, and their slopes by its constants.

Shapes: m rows, d inputs, G genes of L positions. A node's arguments always come after it.
"""

from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.surrogates.gep import symbols
from dod.surrogates.gep.elementary import compiled, exp, log, sin
from dod.surrogates.gep.symbols import Symbol

_WILDNESS = 300.0  # between the rows, a gene may range over this many of its standard deviations
_MAX_ANGLE = 60.0  # a faster wave than this would fit the rows by aliasing
_MAX_POWER = 10.0

arity = compiled(symbols.arity)


class Rows(NamedTuple):
    terminals: Array  # (2d, m) each input scaled, then standardised
    bounds: Array  # (2d, 2) the range over which a formula must be defined
    y: Array  # (m,) standardised


class Nodes(NamedTuple):
    """Working space for one chromosome."""

    sizes: Array  # (G,) how many positions are expressed
    first: Array  # (G, L) where a node's arguments start
    values: Array  # (G, L, m)
    ranges: Array  # (L, 2) of the gene in hand
    slopes: Array  # (L, m) of the prediction by each node of the gene in hand


@compiled
def express(gene: Array, g: int, nodes: Nodes) -> None:
    """Read gene g as a K-expression: breadth first, each function taking the next unclaimed positions."""
    size, k = 1, 0
    while k < size:
        count = arity(int(gene[k, 0]))
        nodes.first[g, k] = size if count else k
        size += count
        k += 1
    nodes.sizes[g] = size


@compiled
def run(gene: Array, g: int, rows: Rows, nodes: Nodes) -> bool:
    """Fill in the values of gene g. False if it is constant, or could blow up anywhere within the bounds."""
    ranges, values = nodes.ranges, nodes.values[g]
    for k in range(nodes.sizes[g] - 1, -1, -1):
        symbol, at = int(gene[k, 0]), nodes.first[g, k]
        a = rows.bounds[symbol - Symbol.INPUT.value] if symbol >= Symbol.INPUT else ranges[at]
        b = ranges[at + (arity(symbol) == 2)]
        ranges[k, 0], ranges[k, 1] = _interval(symbol, gene[k, 1], a[0], a[1], b[0], b[1])
        if not -1e30 < ranges[k, 0] <= ranges[k, 1] < 1e30:
            return False
    for k in range(nodes.sizes[g] - 1, -1, -1):
        symbol, at = int(gene[k, 0]), nodes.first[g, k]
        a = rows.terminals[symbol - Symbol.INPUT.value] if symbol >= Symbol.INPUT else values[at]
        _apply(symbol, gene[k, 1], a, values[at + (arity(symbol) == 2)], values[k])
    level = mean(values[0])
    sd = _spread(values[0], level)
    return sd > 1e-5 * abs(level) + 1e-30 and ranges[0, 1] - ranges[0, 0] <= _WILDNESS * sd


@compiled
def mean(values: Array) -> float:
    total = 0.0
    for r in range(len(values)):
        total += values[r]
    return total / len(values)


@compiled
def _spread(values: Array, level: float) -> float:
    squares = 0.0
    for r in range(len(values)):
        squares += (values[r] - level) ** 2
    return np.sqrt(squares / len(values))


@compiled
def _interval(symbol: int, c: float, a: float, b: float, low: float, high: float) -> tuple[float, float]:
    """Bounds on a node whose arguments lie in [a, b] and [low, high]; NaN where it may be undefined.

    Interval arithmetic, after Keijzer (2003), makes protected operators needless: the formula that is
    printed is the one that was scored.
    """
    if symbol == Symbol.ADD:
        return a + low, b + high
    if symbol == Symbol.SUB:
        return a - high, b - low
    if symbol == Symbol.DIV:
        if low <= 0 <= high:
            return np.nan, np.nan
        low, high = 1 / high, 1 / low
    if symbol <= Symbol.DIV:
        return min(a * low, a * high, b * low, b * high), max(a * low, a * high, b * low, b * high)
    if symbol == Symbol.SQUARE:
        return 0.0 if a <= 0 <= b else min(a * a, b * b), max(a * a, b * b)
    if symbol == Symbol.SQRT:
        return np.sqrt(a), np.sqrt(b)
    if symbol == Symbol.POW:
        if a < 0 or not 1 / _MAX_POWER <= abs(c) <= _MAX_POWER:
            return np.nan, np.nan
        return (a**c, b**c) if c > 0 else (b**c, a**c)
    if symbol == Symbol.EXP:
        return np.exp(a), np.exp(b)
    if symbol == Symbol.LOG:
        return np.log(a), np.log(b)
    if symbol <= Symbol.COS:
        return (-1.0, 1.0) if max(-a, b) < _MAX_ANGLE else (np.nan, np.nan)
    if symbol == Symbol.CONSTANT:
        return c, c
    return (a + c, b + c) if _is_shifted(symbol) else (min(a * c, b * c), max(a * c, b * c))


@compiled
def _is_shifted(symbol: int) -> bool:
    return (symbol - Symbol.INPUT.value) % 2 == 1


@compiled
def _apply(symbol: int, c: float, a: Array, b: Array, out: Array) -> None:
    # A loop under each branch, not a branch inside one loop, lets the compiler work on several rows at once.
    rows = range(len(out))
    if symbol >= Symbol.CONSTANT:
        times, plus = (0.0, c) if symbol == Symbol.CONSTANT else (1.0, c) if _is_shifted(symbol) else (c, 0.0)
        for r in rows:
            out[r] = times * a[r] + plus if times else plus
    elif symbol <= Symbol.SUB:
        sign = 1.0 if symbol == Symbol.ADD else -1.0
        for r in rows:
            out[r] = a[r] + sign * b[r]
    elif symbol == Symbol.MUL or symbol == Symbol.SQUARE:
        for r in rows:
            out[r] = a[r] * b[r]
    elif symbol == Symbol.DIV:
        for r in rows:
            out[r] = a[r] / b[r]
    elif symbol == Symbol.SQRT:
        for r in rows:
            out[r] = np.sqrt(a[r])
    elif symbol <= Symbol.LOG:
        _apply_exp_or_log(symbol, c, a, out)
    else:
        phase = _phase(symbol)
        for r in rows:
            out[r] = sin(a[r] + phase)


@compiled
def _apply_exp_or_log(symbol: int, c: float, a: Array, out: Array) -> None:
    rows = range(len(out))
    if symbol == Symbol.POW:
        for r in rows:
            out[r] = c * log(a[r])
        for r in rows:  # two short loops overlap their rows better than one long one
            out[r] = exp(out[r])
    elif symbol == Symbol.EXP:
        for r in rows:
            out[r] = exp(a[r])
    else:
        for r in rows:
            out[r] = log(a[r])


@compiled
def _phase(symbol: int) -> float:
    return np.pi / 2 if symbol == Symbol.COS else 0.0


@compiled
def pass_slope_down(symbol: int, c: float, g: int, k: int, nodes: Nodes) -> None:
    """The chain rule, from function node k of gene g to its arguments."""
    at = nodes.first[g, k]
    last = at + arity(symbol) - 1
    a, b, out = nodes.values[g, at], nodes.values[g, last], nodes.values[g, k]
    slope, by_a, by_b = nodes.slopes[k], nodes.slopes[at], nodes.slopes[last]
    rows = range(len(out))
    if symbol <= Symbol.SUB:
        sign = 1.0 if symbol == Symbol.ADD else -1.0
        for r in rows:
            by_a[r], by_b[r] = slope[r], sign * slope[r]
    elif symbol == Symbol.MUL:
        for r in rows:
            by_a[r], by_b[r] = slope[r] * b[r], slope[r] * a[r]
    elif symbol == Symbol.DIV:
        for r in rows:
            by_a[r], by_b[r] = slope[r] / b[r], -slope[r] * out[r] / b[r]
    elif symbol <= Symbol.POW:
        power = 2.0 if symbol == Symbol.SQUARE else 0.5 if symbol == Symbol.SQRT else c
        for r in rows:
            by_a[r] = slope[r] * power * out[r] / a[r] if a[r] else 0.0
    elif symbol <= Symbol.LOG:
        for r in rows:
            by_a[r] = slope[r] * out[r] if symbol == Symbol.EXP else slope[r] / a[r]
    else:
        phase = _phase(symbol) + np.pi / 2
        for r in rows:
            by_a[r] = slope[r] * sin(a[r] + phase)


@compiled
def slope_by_constant(symbol: int, g: int, k: int, rows: Rows, nodes: Nodes) -> None:
    """Turn the slope of the prediction by node k, a terminal or a power, into that by its constant."""
    slope = nodes.slopes[k]
    if symbol == Symbol.POW:
        a, power = nodes.values[g, nodes.first[g, k]], nodes.values[g, k]
        for r in range(len(slope)):
            slope[r] *= power[r] * log(a[r])
    elif symbol >= Symbol.INPUT and not _is_shifted(symbol):
        terminal = rows.terminals[symbol - Symbol.INPUT.value]
        for r in range(len(slope)):
            slope[r] *= terminal[r]
