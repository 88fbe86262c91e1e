"""Factors on a chart: where a setting lies along an axis, and which settings share a colour."""

import numpy as np

from dod.arrays import Array
from dod.report import style, words
from dod.report.parts import Chart
from dod.spec import Spec
from dod.spec.profiles import corner_times, profile_at

PROFILE_TIMES = 201


def positions(spec: Spec, name: str, x: Array) -> Array:
    """(n,) along the factor's axis: its number, its level's place, or its profile's mean."""
    factor, values = spec.factors[name], spec.region.values(x)[name]
    if not factor.profile:
        return values
    times = np.linspace(0, spec.time.end, PROFILE_TIMES)
    return profile_at(factor, values, times, spec.time.end).mean(axis=1)


def factor_label(spec: Spec, name: str) -> str:
    return f"mean {name}" if spec.factors[name].profile else name


def column_label(spec: Spec, name: str, knot: int) -> str:
    """The factor, or what one number of its profile stands for."""
    factor = spec.factors[name]
    if not factor.profile:
        return name
    if factor.profile == "legendre":
        return f"{name}, {('mean', 'slope', 'bend')[knot] if knot < 3 else f'term {knot + 1}'}"
    start = words.setting(corner_times(factor, spec.time.end)[knot], spec.time.unit, 3)
    return f"{name} {'from' if factor.profile == 'steps' else 'at'} {start}"


def factor_axis(spec: Spec, name: str) -> style.Json:
    factor = spec.factors[name]
    if factor.categorical:
        return style.level_axis(name, factor.unit, factor.ordered_levels)
    axis = style.axis(factor_label(spec, name), factor.unit)
    if factor.scale == "log":
        low, high = factor.bounds  # Plotly's own ticks within a decade run into each other
        axis |= {"type": "log", "tickformat": "~g"} | ({"dtick": 1} if 30 < high / low < 1e5 else {})
    return axis


def groups(spec: Spec, name: str, x: Array) -> list[tuple[str, str, Array]]:
    """(name, colour, rows of x) for each level, or for each of a few ranges of a number."""
    factor, at = spec.factors[name], positions(spec, name, x)
    distinct = np.unique(at)
    if factor.categorical:
        named = distinct if len(distinct) <= len(style.COLOURS) else distinct[: len(style.COLOURS) - 1]
        parts = [(str(factor.ordered_levels[int(place)]), at == place) for place in named]
        if len(named) < len(distinct):
            parts.append(("others", at > named[-1]))
        colours = style.COLOURS
    else:
        ranges = np.array_split(distinct, min(len(distinct), len(style.RAMP)))
        parts = [(" to ".join(dict.fromkeys(map(words.number, r[[0, -1]]))), np.isin(at, r)) for r in ranges]
        colours = style.ramp(len(parts))
    return [
        (text, colour, np.flatnonzero(rows)) for (text, rows), colour in zip(parts, colours, strict=False)
    ]


def by_influence(spec: Spec, x: Array, values: Array) -> list[str]:
    """The factors, first the one whose groups explain most of `values` (n,) for their number."""

    def unexplained(name: str) -> float:
        rows = [rows for *_, rows in groups(spec, name, x)]
        return sum(len(part) * values[part].var() for part in rows) / max(len(values) - len(rows), 0.5)

    return sorted(spec.factors, key=unexplained)


def profile_charts(spec: Spec, x: Array) -> list[Chart]:
    """The course of each factor that varies over time, at the point x (1, d)."""
    times, charts = np.linspace(0, spec.time.end, PROFILE_TIMES), []
    for name in spec.region.profiles:
        factor = spec.factors[name]
        course = profile_at(factor, spec.region.values(x)[name][0], times, spec.time.end)
        y = style.axis(name, factor.unit, range=style.padded(np.array(factor.bounds)))
        trace = style.line(times, course, style.INK)
        charts.append(style.chart(f"Set points of {name}", [trace], style.time_axis(spec), y))
    return charts
