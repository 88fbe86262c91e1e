"""The design space as maps, and the safe operating window within it."""

from itertools import product
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.records.decisions import Box, DesignSpace
from dod.report import factors, style, words
from dod.report.parts import Chart, Section, Table
from dod.spec import Spec

SHADES = [[0, "#e9edf1"], [0.5, "#a9d0e8"], [1, "#1f6fa8"]]
GUIDE = (
    "Darker means a better chance that a new batch meets every specification. Inside the safe window, "
    "settings may be combined freely"
)
CONSTRAINED = " as long as they meet the study's constraints, which also rule out the white cells"


def window(spec: Spec, space: DesignSpace) -> Section:
    x, chances = spec.region.encode(space.conditions), np.array(space.probability)
    places = [factors.positions(spec, name, x) for name in space.axes]
    end = space.box.end_time if space.box else spec.time.end
    stop = int(np.abs(np.array(space.times) - end).argmin())
    middle = spec.region.encode([space.box.centre]) if space.box else x[[chances[:, stop].argmax()]]
    centre = int(np.abs(x - middle).sum(axis=1).argmin())
    charts = [_by_time(spec, space, space.conditions[centre], chances[centre])]
    if space.axes:
        charts.insert(0, _map(spec, space, places, chances, stop, centre))
    findings = [f"Specifications: {'; '.join(space.specifications)}. {space.message}"]
    guide = f"{GUIDE}{CONSTRAINED if spec.constraints else ''}."
    tables = [_ranges(spec, space.box)] if space.box else []
    return Section(title="Design space", findings=findings, guide=guide, charts=charts, tables=tables)


def _map(
    spec: Spec, space: DesignSpace, places: list[Array], chances: Array, stop: int, centre: int
) -> Chart:
    """Over two factors at the time of stopping, or else over the one factor and time."""
    rows, row = np.unique(places[-1], return_inverse=True)
    held = {name: value for name, value in space.conditions[centre].items() if name not in space.axes}
    notes = [words.conditions(spec, held)] if held else []
    if len(places) == 2:
        columns, column = np.unique(places[0], return_inverse=True)
        grid = np.full((len(rows), len(columns)), np.nan)
        grid[row, column] = chances[:, stop]
        x = factors.factor_axis(spec, space.axes[0])
        notes.append(f"stopped at {words.setting(space.times[stop], spec.time.unit, 3)}")
    else:
        columns, grid = np.array(space.times), chances[places[0].argsort()]
        x = style.axis("time of stopping", spec.time.unit)
    cells = {"x": style.plain(columns), "y": style.plain(rows), "z": style.plain(grid)}
    key = {
        "tickformat": ".0%",
        "thickness": 10,
        "outlinewidth": 0,
        "title": {"text": "chance", "side": "right"},
    }
    shading = {
        "type": "heatmap",
        "zmin": 0,
        "zmax": 1,
        "colorscale": SHADES,
        "colorbar": key,
        "hoverongaps": False,
    }
    traces = [cells | shading | {"hovertemplate": "%{x}, %{y}: %{z:.0%}<extra></extra>"}]
    if space.box and len(places) == 2:
        spans = list(product(*(_spans(spec, name, space.box) for name in space.axes)))
        across = style.joined(np.array(span)[[0, 1, 1, 0, 0]] for span, _ in spans)
        up = style.joined(np.array(span)[[0, 0, 1, 1, 0]] for _, span in spans)
        traces.append(style.silent(style.line(across, up, "#e69f00", "safe window", width=3)))
    y = factors.factor_axis(spec, space.axes[-1])
    bare = {"showgrid": False}
    return style.chart(
        "Chance of meeting the specifications", traces, x | bare, y | bare, note=", ".join(notes)
    )


def _spans(spec: Spec, name: str, box: Box) -> list[tuple[float, float]]:
    """Along a factor's axis. Safe levels need not be neighbours, so each named one has its own."""
    if name in box.ranges:
        return [box.ranges[name]]
    factor = spec.factors[name]
    places = factor.numbers(box.levels[name], name)[:, 0]
    return [(at - 0.45, at + 0.45) for at in places] if factor.categorical else [(places.min(), places.max())]


def _by_time(spec: Spec, space: DesignSpace, conditions: dict[str, Any], chances: Array) -> Chart:
    ends = [space.times[0], space.times[-1]]
    traces = [
        style.line(space.times, chances, style.BLUE, "chance"),
        style.line(ends, [space.level] * 2, style.GREY, "required", width=1, dash="dash"),
    ]
    x = style.axis("time of stopping", spec.time.unit)
    y = style.axis("chance", range=[-0.03, 1.03], tickformat=".0%", hoverformat=".0%")
    return style.chart("When to stop the batch", traces, x, y, note=words.conditions(spec, conditions))


def _ranges(spec: Spec, box: Box) -> Table:
    rows = []
    for name, (low, high) in box.ranges.items():
        factor = spec.factors.get(name) or spec.factors[name.rpartition("_")[0]]  # a knot is `feed_2`
        rows.append([name, f"{words.number(low, 4)} to {words.setting(high, factor.unit)}"])
    rows += [[name, ", ".join(map(str, levels))] for name, levels in box.levels.items()]
    rows.append(["stop at", words.setting(box.end_time, spec.time.unit)])
    return Table(title="The safe window", columns=["Factor", "Keep within"], rows=rows)
