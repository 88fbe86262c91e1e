"""One step of each method, written as arithmetic on symbols. This code runs once for a network."""

from collections.abc import Sequence
from dataclasses import dataclass

from dod.kinetics.solver import coefficients as table
from dod.kinetics.solver.sparse import factorise
from dod.kinetics.system import System
from dod.kinetics.terms import TIME, Graph, Value, dot, less

Vector = list[Value]  # one value for each state


@dataclass(frozen=True)
class Step:
    states: Vector  # at its end
    errors: Vector
    quartics: list[Vector]  # each state over the fraction of the step, highest power first
    strained: Value = 0.0  # 1 if stability may be what holds the step back, rather than accuracy


def explicit_step(system: System, size: Value) -> Step:
    """Dormand and Prince's method, which needs no linear algebra and is the quickest until a run is stiff."""
    rates = Graph(system.rates)
    points: list[Vector] = [list(system.states)]
    slopes = [system.rates]
    for fraction, weights in zip(table.DOPRI_TIMES, table.DOPRI_STAGES, strict=True):
        points.append(_combine([size * weight for weight in weights], slopes, points[0]))
        slopes.append(_rates_at(rates, system, TIME + fraction * size, points[-1]))

    change = _difference(points[-1], points[0])
    first = [size * slope - total for slope, total in zip(slopes[0], change, strict=True)]
    last = _combine([size * weight for weight in table.DOPRI_CURVE], slopes)
    middle = _combine([-size, -1.0, 1.0], [slopes[-1], first, last], change)
    quartics = _quartics(points[0], change, [first, middle, [-value for value in last]])

    # The two last stages are at one time, so their differences show the fastest rate of decay.
    apart, faster = _difference(points[-1], points[-2]), _difference(slopes[-1], slopes[-2])
    strained = less(dot(apart, apart), size * size * dot(faster, faster))
    errors = _combine([size * weight for weight in table.DOPRI_ERROR], slopes)
    return Step(points[-1], errors, quartics, strained)


def implicit_step(system: System, size: Value) -> Step:
    """Rodas5P, with the exact Jacobian and one sparse factorisation (Hairer and Wanner, section IV.7)."""
    rates = Graph(system.rates)
    slopes = rates.slopes([*system.states, TIME])
    drift = [row.pop(TIME, 0.0) for row in slopes]
    column = {state: index for index, state in enumerate(system.states)}
    matrix = [{column[state]: slope for state, slope in row.items()} for row in slopes]
    inverse = 1.0 / size
    shift = inverse / table.RODAS_GAMMA
    solve = factorise([row | {i: row.get(i, 0.0) - shift} for i, row in enumerate(matrix)])

    start = point = list[Value](system.states)
    stages = [solve(_combine([size * table.RODAS_GAMMA], [drift], system.rates))]
    for i, (fraction, feedback) in enumerate(zip(table.RODAS_TIMES, table.RODAS_FEEDBACK, strict=True)):
        if i < len(table.RODAS_STAGES):
            point = _combine(table.RODAS_STAGES[i], stages, start)
        else:
            point = _combine([1.0], stages[-1:], point)
        weights = [size * table.RODAS_DRIFT[i], *(inverse * weight for weight in feedback)]
        rate = _rates_at(rates, system, TIME + fraction * size, point)
        stages.append(solve(_combine(weights, [drift, *stages], rate)))

    end = _combine([1.0], stages[-1:], point)
    bends = [_combine(weights, stages) for weights in table.RODAS_CURVE]
    return Step(end, stages[-1], _quartics(start, _difference(end, start), bends))


def _rates_at(rates: Graph, system: System, time: Value, states: Vector) -> Vector:
    return rates.substitute({TIME: time, **dict(zip(system.states, states, strict=True))})


def _combine(weights: Sequence[Value], vectors: Sequence[Vector], start: Vector | None = None) -> Vector:
    by_state = zip(*vectors, strict=True)
    return [dot(weights, values, start[i] if start else 0.0) for i, values in enumerate(by_state)]


def _difference(a: Vector, b: Vector) -> Vector:
    return _combine([-1.0], [b], a)


def _quartics(start: Vector, change: Vector, bends: Sequence[Vector]) -> list[Vector]:
    """start + s (change + (1 - s) (a + s b + s^2 c)), in powers of s."""
    return [[-c, c - b, b - a, a + dy, y] for y, dy, a, b, c in zip(start, change, *bends, strict=True)]
