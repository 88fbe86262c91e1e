"""One step of each method, written as arithmetic on symbols. This code runs once for a network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dod.kinetics.solver import coefficients as table
from dod.kinetics.solver.sparse import factorise
from dod.kinetics.system import System
from dod.kinetics.terms import TIME, Graph, Value, divide, dot

Vector = list[Value]  # one value for each state


@dataclass(frozen=True)
class Step:
    states: Vector  # at its end
    errors: Vector
    shape: list[Vector]  # over the step: its slopes at the start and at the end, and the bump between them
    strain: Value = 0.0  # the step over the shortest time constant, squared, if that can hold it back


def explicit_step(system: System, size: Value) -> Step:
    """Tsitouras's method, which needs no linear algebra and is the quickest until a run is stiff."""
    rates = Graph(system.rates)
    points: list[Vector] = [list(system.states)]
    slopes = [[size * rate for rate in system.rates]]
    for fraction, weights in zip(table.EXPLICIT_TIMES, table.EXPLICIT_STAGES, strict=True):
        points.append(_combine(weights, slopes, points[0]))
        slopes.append([size * rate for rate in _rates_at(rates, system, TIME + fraction * size, points[-1])])

    # The two last stages are at one time, so their differences show the fastest rate of decay.
    apart, faster = _combine([1.0, -1.0], points[-2:]), _combine([1.0, -1.0], slopes[-2:])
    strain = divide(dot(faster, faster), dot(apart, apart))
    shape = [slopes[0], slopes[-1], _combine(table.EXPLICIT_BUMP, slopes)]
    return Step(points[-1], _combine(table.EXPLICIT_ERROR, slopes), shape, strain)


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
        rate = _rates_at(rates, system, TIME + fraction * size, point)
        force = _combine([size * table.RODAS_DRIFT[i], inverse], [drift, _combine(feedback, stages)], rate)
        stages.append(solve(force))

    # The interpolant is start + s (change + (1 - s) (a + s b + s^2 c)), over the fraction s of the step.
    change = np.array([*table.RODAS_STAGES[-1], 1, 1, 1])
    a, b, c = np.array(table.RODAS_CURVE)
    shape = [_combine(weights.tolist(), stages) for weights in (change + a, change - a - b - c, -c)]
    return Step(_combine([1.0], stages[-1:], point), stages[-1], shape)


def _rates_at(rates: Graph, system: System, time: Value, states: Vector) -> Vector:
    return rates.substitute({TIME: time, **dict(zip(system.states, states, strict=True))})


def _combine(weights: Sequence[Value], vectors: Sequence[Vector], start: Vector | None = None) -> Vector:
    by_state = zip(*vectors, strict=True)
    return [dot(weights, values, start[i] if start else 0.0) for i, values in enumerate(by_state)]
