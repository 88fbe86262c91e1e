"""The runs as they were measured. Nothing here needs a model."""

from collections.abc import Sequence

import numpy as np

from dod.models.model import LEARNT_FROM
from dod.models.thinning import evenly
from dod.records.run import Run
from dod.report import factors, style, words
from dod.report.parts import Chart, Section, Table
from dod.spec import Spec

MOST_CURVES = 300
MOST_POINTS = 12_000  # in one chart
MOST_LISTED = 1000


def used(runs: Sequence[Run], response: str) -> list[Run]:
    """The runs that a model of this response learns from."""
    return [run for run in runs if run.state in LEARNT_FROM and len(run.curve(response)[0])]


def measured(spec: Spec, runs: Sequence[Run], responses: Sequence[str], colour: str | None = None) -> Section:
    """Coloured by the factor `colour`, or else by the one that seems to matter most to each response."""
    charts = [_curves(spec, found, name, colour) for name in responses if (found := used(runs, name))]
    guide = "Each line is one run." if charts else "Nothing is measured yet. Ask for runs, or add past ones."
    return Section(title="Measured curves", guide=guide, charts=charts)


def one_run(spec: Spec, runs: Sequence[Run], run: Run) -> Section:
    """A run in front of the others."""
    charts = []
    for name in (name for name in spec.responses if name in run.data):
        others = [other.curve(name) for other in used(runs, name) if other.id != run.id]
        times, values = run.curve(name)
        own = style.line(times, values, style.BLUE, "this run") | {"mode": "lines+markers"}
        y = style.value_axis(
            name, spec.responses[name].unit, np.concatenate([values, *(v for _, v in others)])
        )
        charts.append(style.chart(name, [backdrop(others, "other runs"), own], style.time_axis(spec), y))
    charts += factors.profile_charts(spec, spec.region.encode([run.actual]))
    return Section(title="Measurements", guide="" if run.data["time"] else "None yet.", charts=charts)


def backdrop(curves: Sequence[tuple[np.ndarray, np.ndarray]], name: str) -> style.Json:
    """Some of these (times, values) as faint lines, to give another curve its scale."""
    some = [np.array(curves[at])[:, evenly(len(curves[at][0]), 40)] for at in evenly(len(curves), 40)]
    times, values = (style.joined(curve[row] for curve in some) for row in (0, 1))
    return style.silent(style.line(times, values, style.FAINT, name, width=0.8))


def run_list(spec: Spec, runs: Sequence[Run]) -> Section:
    columns = ["Run", "State", *(words.label(name, factor.unit) for name, factor in spec.factors.items())]
    rows = [
        [run.id, run.state, *(words.setting(run.actual[name]) for name in spec.factors)]
        for run in runs[-MOST_LISTED:]
    ]
    title = f"The last {MOST_LISTED:,} runs" if len(runs) > MOST_LISTED else words.counted(len(runs), "run")
    return Section(title="Runs", tables=[Table(title=title, columns=columns, rows=rows, of_runs=True)])


def _curves(spec: Spec, runs: list[Run], name: str, colour: str | None) -> Chart:
    shown = [runs[at] for at in evenly(len(runs), MOST_CURVES)]
    curves = [np.array(run.curve(name)) for run in shown]
    curves = [curve[:, evenly(curve.shape[1], MOST_POINTS // len(shown))] for curve in curves]
    x = spec.region.encode([run.actual for run in shown])
    ranks = np.argsort([curve[1].mean() for curve in curves]).argsort()
    colour = colour or factors.by_influence(spec, x, ranks)[0]
    values = np.concatenate([curve[1] for curve in curves])
    dotted = len(values) <= 150 or min(curve.shape[1] for curve in curves) == 1
    traces = []
    for text, shade, rows in factors.groups(spec, colour, x):
        times, heights = (style.joined(curves[row][part] for row in rows) for part in (0, 1))
        trace = style.line(times, heights, shade, text, width=0.8 if len(shown) > 80 else 1.3)
        trace |= {"mode": "lines+markers", "marker": {"size": 4}} if dotted else {}
        ids = [shown[row].id for row in rows for _ in range(curves[row].shape[1] + 1)]
        traces.append(style.labelled(trace, ids) | {"customdata": ids})
    key = words.label(factors.factor_label(spec, colour), spec.factors[colour].unit)
    note = f"{words.some_of(len(shown), len(runs), 'run')}, by {key}"
    y = style.value_axis(name, spec.responses[name].unit, values)
    chart = style.chart(name, traces, style.time_axis(spec), y, note=note)
    chart.layout["legend"]["itemsizing"] = "constant"  # the lines are too thin to show their colour there
    return chart
