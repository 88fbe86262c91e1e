"""Whether to trust the model: what it predicts for conditions that it was not shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from dod.arrays import Array
from dod.models import Model, ResponseModel
from dod.models.thinning import evenly
from dod.records.run import Run
from dod.records.status import Choice
from dod.report import style, words
from dod.report.measured import used
from dod.report.parts import Chart, Section, Table

MOST_POINTS = 2000
MOST_LISTED = 5
POOR = 0.6  # a cross-validated curve error at which the model explains little
SUSPECT = 4  # times the typical miss
TOO_FEW = "This needs curves that differ, at three or more conditions. Add more runs."
GUIDE = (
    "Each set of conditions is left out in turn and predicted from the rest. Points on the diagonal are "
    "perfect. A run that is missed by far may be faulty, or may just lie where no other run is near. "
    "A run's miss is on the scale of the curve error, but includes the noise of its samples."
)


class _Miss(NamedTuple):
    size: float  # as a curve error
    run: Run
    times: Array
    predicted: Array


def too_few_curves(response: ResponseModel) -> bool:
    return len(response.samples.x) < 3 or not response.varies


def validation(model: Model, runs: Sequence[Run], name: str) -> list[Section]:
    spec, response, title = model.spec, model.responses[name], f"How well {name} is predicted"
    if too_few_curves(response):
        return [Section(title=title, guide=TOO_FEW)]
    misses = sorted(_misses(model, used(runs, name), name), key=lambda miss: -miss.size)
    typical, worst = misses[len(misses) // 2], misses[0]
    findings = [_verdict(name, response.error)]
    if worst.size > max(SUSPECT * typical.size, 2 * spec.stop.accuracy):
        findings.append(
            f"Run {worst.run.id} is missed far more than a typical run in {name}: check its record."
        )
    rows = [
        [m.run.id, words.number(m.size, 2), words.conditions(spec, m.run.actual)]
        for m in misses[:MOST_LISTED]
    ]
    table = Table(
        title="The runs missed most", columns=["Run", "Miss", "Conditions"], rows=rows, of_runs=True
    )
    examples = [
        _example(model, name, "A typical run", typical),
        _example(model, name, "The worst run", worst),
    ]
    charts, tables = [_parity(model, name), *examples], [table, _candidates(response.choices)]
    return [Section(title=title, findings=findings, guide=GUIDE, charts=charts, tables=tables)]


def _candidates(choices: Sequence[Choice]) -> Table:
    rows = [
        [choice.model, f"{choice.weight:.0%}", words.number(choice.error, 2)]
        for choice in sorted(choices, key=lambda choice: choice.error)
    ]
    return Table(
        title="The models tried", columns=["Model", "Share of the blend", "Curve error alone"], rows=rows
    )


def _verdict(name: str, error: float) -> str:
    grade = (
        "very well" if error < 0.1 else "well" if error < 0.25 else "roughly" if error < POOR else "poorly"
    )
    miss = f"conditions left out of the fit are missed by {error:.0%} of the spread between curves"
    return f"{name} is predicted {grade}: {miss}."


def _misses(model: Model, runs: list[Run], name: str) -> list[_Miss]:
    """The model pools replicates. Here each run stands alone, so that one bad replicate shows."""
    response = model.responses[name]
    samples, forward = response.samples, response.link.forward
    curves = KDTree(samples.x).query(model.spec.region.encode([run.actual for run in runs]))[1]
    misses = []
    for run, curve in zip(runs, curves, strict=True):
        times, predicted = samples.time[samples.slices[curve]], response.held_out[samples.slices[curve]]
        own_times, values = run.curve(name)
        errors = forward(values) - np.interp(own_times, times, forward(predicted))
        misses.append(_Miss(float(np.sqrt(np.mean(errors**2))) / response.spread, run, times, predicted))
    return misses


def _parity(model: Model, name: str) -> Chart:
    response, unit = model.responses[name], model.spec.responses[name].unit
    values = response.samples.value
    shown = evenly(len(values), MOST_POINTS)
    traces = [style.diagonal(values), style.points(values[shown], response.held_out[shown], style.BLUE)]
    x, y = (style.value_axis(f"{side} {name}", unit, values) for side in ("measured", "predicted"))
    note = words.some_of(len(shown), len(values), "sample")
    return style.chart("Predicted against measured", traces, x, y, note=note)


def _example(model: Model, name: str, title: str, miss: _Miss) -> Chart:
    traces = [
        style.line(miss.times, miss.predicted, style.BLUE, "predicted without it"),
        style.points(*miss.run.curve(name), style.INK, "measured"),
    ]
    y = style.value_axis(name, model.spec.responses[name].unit, model.responses[name].samples.value)
    note = f"missed by {words.number(miss.size, 2)}"
    return style.chart(
        f"{title}: {miss.run.id}", traces, style.time_axis(model.spec), y, note=note, run=miss.run.id
    )
