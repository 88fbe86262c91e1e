"""Settings that vary over time, as terms. Their corners become the solver's breakpoints."""

from collections.abc import Sequence
from itertools import pairwise

from dod.kinetics.terms import TIME, Value, divide, dot, less, maximum, minimum, select
from dod.spec.factor import Factor
from dod.spec.profiles import corner_times


def through_points(times: Sequence[Value], values: Sequence[Value], shape: str) -> Value:
    """Level before the first point and after the last. Between two, held for `steps` or else ramped."""
    level: Value = values[0]
    slope: Value = 0.0
    origin: Value = 0.0
    corners = list(zip(times, values, strict=True))
    rises = [divide(b - a, end - start) for (start, a), (end, b) in pairwise(corners)]
    for (time, value), rise in zip(corners, [*rises, 0.0], strict=True):
        early = less(TIME, time)
        level = select(early, level, value)
        if shape == "linear":
            slope, origin = select(early, slope, rise), select(early, origin, time)
    return level + slope * (TIME - origin)


def of_factor(factor: Factor, knots: Sequence[Value], end: float) -> Value:
    """A study's profile, as `dod.spec.profiles.profile_at` defines it."""
    if factor.profile != "legendre":
        return through_points(corner_times(factor, end).tolist()[: len(knots)], knots, str(factor.profile))
    x = 2 * minimum(TIME / end, 1.0) - 1
    polynomials: list[Value] = [1.0, x]
    for n in range(1, len(knots) - 1):  # Bonnet's recursion
        polynomials.append(((2 * n + 1) * x * polynomials[-1] - n * polynomials[-2]) / (n + 1))
    low, high = factor.bounds
    return minimum(maximum(dot(knots, polynomials[: len(knots)]), low), high)
