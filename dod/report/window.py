"""The design space as maps, and the safe operating window within it."""

from itertools import product
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.planning.search import column_names
from dod.records.decisions import Box, DesignSpace
from dod.report import factors, style, words
from dod.report.parts import Chart, Section, Table
from dod.spec import Spec

SHADING = {
    "type": "heatmap",
    "zmin": 0,
    "zmax": 1,
    "colorscale": [[0, "#e9edf1"], [0.5, "#a9d0e8"], [1, "#1f6fa8"]],
    "colorbar": {"tickformat": ".0%", "thickness": 10, "outlinewidth": 0},
    "hoverongaps": False,
    "hovertemplate": "%{text}: %{z:.0%}<extra></extra>",
}
GUIDE = (
    "Darker means a better chance that a new batch meets every specification. A safe window allows for all "
    "that the other factors may do, so it can be smaller than the dark area."
)
BOXED = "Within the safe window, settings may be combined freely."
CONSTRAINED = "The study's constraints still apply, and rule out the white cells."


def window(spec: Spec, space: DesignSpace) -> Section:
    x, chances = spec.region.encode(space.conditions), np.array(space.probability)
    end = space.box.end_time if space.box else spec.time.end
    stop = int(np.abs(np.array(space.times) - end).argmin())
    middle = spec.region.encode([space.box.centre]) if space.box else x[[chances[:, stop].argmax()]]
    centre = int(np.abs(x - middle).sum(axis=1).argmin())
    maps = [_map(spec, space, stop, space.conditions[centre])] if space.axes else []
    return Section(
        title="Design space",
        findings=[f"Specifications: {words.formula('; '.join(space.specifications))}. {space.message}"],
        guide=words.sentences(maps and GUIDE, space.box and BOXED, spec.constraints and CONSTRAINED),
        charts=[*maps, _by_time(spec, space, space.conditions[centre], chances[centre])],
        tables=[window_table(spec, space.box)] if space.box else [],
    )


def _map(spec: Spec, space: DesignSpace, stop: int, through: dict[str, Any]) -> Chart:
    """Over two factors at the time of stopping, or else over the one factor and time."""
    points, chances = spec.region.encode(space.conditions), np.array(space.probability)
    places = [factors.positions(spec, name, points) for name in space.axes]
    texts = [words.conditions(spec, {name: point[name] for name in space.axes}) for point in space.conditions]
    notes = [words.conditions(spec, {name: through[name] for name in through if name not in space.axes})]
    if len(places) == 2:
        traces, x = (
            [_cells(places[0], places[1], chances[:, stop], texts)],
            factors.factor_axis(spec, space.axes[0]),
        )
        traces += [_outline(spec, space.axes, space.box)] if space.box else []
        notes.append(f"stopped at {words.setting(space.times[stop], spec.time.unit, 3)}")
    else:
        times, settings = np.meshgrid(space.times, places[0])
        texts = [f"{text}, stopped at {words.number(time)}" for text in texts for time in space.times]
        traces = [_cells(times.ravel(), settings.ravel(), chances.ravel(), texts)]
        x = style.axis("time of stopping", spec.time.unit)
    y, bare = factors.factor_axis(spec, space.axes[-1]), {"showgrid": False}
    note = ", ".join(filter(None, notes))
    return style.chart("Chance of meeting the specifications", traces, x | bare, y | bare, note=note)


def _cells(across: Array, up: Array, chances: Array, texts: list[str]) -> style.Json:
    """From one of each for every cell that is not empty."""
    (columns, column), (rows, row) = (np.unique(places, return_inverse=True) for places in (across, up))
    grid = np.full((len(rows), len(columns)), np.nan)
    labels = np.full(grid.shape, "", object)
    grid[row, column], labels[row, column] = chances, [words.escaped(text) for text in texts]
    x, y, z = map(style.plain, (columns, rows, grid))
    return SHADING | {"x": x, "y": y, "z": z, "text": labels.tolist()}


def _outline(spec: Spec, axes: list[str], box: Box) -> style.Json:
    spans = list(product(*(_spans(spec, name, box) for name in axes)))
    across = style.joined(np.array(span)[[0, 1, 1, 0, 0]] for span, _ in spans)
    up = style.joined(np.array(span)[[0, 0, 1, 1, 0]] for _, span in spans)
    return style.silent(style.line(across, up, "#e69f00", "safe window", width=3))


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


def window_table(spec: Spec, box: Box) -> Table:
    rows = []
    for name, factor in spec.factors.items():
        if factor.levels:
            rows.append([name, "; ".join(map(str, box.levels[name]))])
            continue
        for knot, column in enumerate(column_names(spec.region, name)):
            low, high = box.ranges[column]
            within = f"{words.number(low, 6)} to {words.setting(high, factor.unit, 6)}"
            rows.append([factors.column_label(spec, name, knot), within])
    rows.append(["stop at", words.setting(box.end_time, spec.time.unit)])
    return Table(title="The safe window", columns=["Factor", "Keep within"], rows=rows)
