"""Factors that vary over time. Each kind of profile is linear in its coefficients.

`steps` holds each knot's value for an equal share of the run. `linear` joins evenly spaced knots, from the
start to the end. `legendre` adds shifted Legendre polynomials; its first coefficient is the mean setting.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from dod.arrays import Array
from dod.spec.factor import Factor, rounded

SMOOTH_POINTS = 101  # where a Legendre profile is checked against its bounds, and listed as set points


def profile_at(factor: Factor, coefficients: Any, times: Any, end: float) -> Array:
    """(..., m) in the factor's unit, from coefficients (..., knots). After `end` the last value is held."""
    values = np.asarray(coefficients, dtype=float) @ basis(factor, times, end).T
    # A polynomial can overshoot between the times where it is checked. Knots mean what they say, even
    # when they were achieved outside the bounds.
    return np.clip(values, *factor.bounds) if factor.profile == "legendre" else values


def basis(factor: Factor, times: Any, end: float) -> Array:
    """(m, knots): the weight of each coefficient at each time."""
    share = np.clip(np.atleast_1d(np.asarray(times, dtype=float)) / end, 0, 1)
    knots = factor.width
    if factor.profile == "steps":
        return np.eye(knots)[np.minimum((share * knots + 1e-9).astype(int), knots - 1)]
    if factor.profile == "linear":
        return np.maximum(0, 1 - np.abs(share[:, None] * (knots - 1) - np.arange(knots)))
    return legendre.legvander(2 * share - 1, knots - 1)


def corner_times(factor: Factor, end: float) -> Array:
    """The times from 0 to `end` at which the profile jumps or bends; a fine grid for a smooth one."""
    counts = {"steps": factor.width + 1, "linear": factor.width, "legendre": SMOOTH_POINTS}
    return np.linspace(0, end, counts[str(factor.profile)])


def limits(factor: Factor, end: float) -> Iterator[tuple[str, Array, float, float]]:
    """(key, rows (r, knots), least, most): each row times the coefficients must lie from least to most."""
    if factor.profile == "legendre":
        yield "bounds", basis(factor, corner_times(factor, end), end), *factor.bounds
    if factor.max_rate and factor.width > 1:
        yield "max_rate", _slopes(factor, end), -factor.max_rate, factor.max_rate
    if factor.total is not None:
        least, most = factor.total if isinstance(factor.total, tuple) else (-np.inf, factor.total)
        yield "total", end * _mean_weights(factor)[None], least, most


def setpoint_table(
    factors: Mapping[str, Factor], conditions: Mapping[str, Any], end: float
) -> dict[str, list[float]]:
    """A row at every corner. A reactor holds a `steps` factor until the next row, and ramps the others."""
    corners = np.concatenate([corner_times(factor, end) for factor in factors.values()])
    times = corners[np.unique(rounded(corners, end), return_index=True)[1]]
    table = {"time": times.tolist()}
    for name, factor in factors.items():
        knots = factor.numbers([conditions[name]], name)[0]
        values = rounded(profile_at(factor, knots, times, end), max(map(abs, factor.bounds)))
        low, high = factor.bounds if factor.profile == "legendre" else (knots.min(), knots.max())
        table[name] = np.clip(values, low, high).tolist()
    return table


def _slopes(factor: Factor, end: float) -> Array:
    """For steps, a jump spread over the length of one step."""
    times = corner_times(factor, end)
    if factor.profile == "legendre":
        return legendre.legval(2 * times / end - 1, legendre.legder(np.eye(factor.width))).T * 2 / end
    return np.diff(np.eye(factor.width), axis=0) / times[1]


def _mean_weights(factor: Factor) -> Array:
    weights = np.ones(factor.width)
    if factor.profile == "legendre":
        weights[1:] = 0
    if factor.profile == "linear":
        weights[[0, -1]] = 0.5
    return weights / weights.sum()
