"""How well a soft sensor did on batches that it was not trained on."""

import numpy as np

from dod.report import style, words
from dod.report.parts import Chart, Fact, Section
from dod.sensors.records import QualitySummary, Summary, Validation


def sensor(summary: Summary) -> list[Section]:
    facts = [
        Fact(label="Batches", value=f"{summary.batches:,}", note=f"validated {summary.validation}"),
        Fact(
            label="Readings",
            value=f"{summary.readings:,}",
            note=f"aligned {summary.alignment}" if summary.alignment else "",
        ),
        Fact(label="Tags", value=str(len(summary.tags)), note=words.listed(summary.tags, 3)),
    ]
    unusual = f"These training batches are unlike the others: {words.listed(summary.unusual_batches)}."
    findings = [unusual] * bool(summary.unusual_batches)
    training = Section(title="Training", findings=findings, guide=" ".join(summary.notes), facts=facts)
    return [training, *(_quality(quality, summary.time_unit) for quality in summary.qualities)]


def _quality(quality: QualitySummary, time_unit: str | None) -> Section:
    checks = {"During a batch": quality.during, "Final value": quality.final}
    charts = [_parity(title, quality, check) for title, check in checks.items() if check]
    if quality.forecasts and quality.final:
        times, errors = zip(*((stop.time, stop.rmse) for stop in quality.forecasts), strict=True)
        traces = [
            style.line(times, errors, style.BLUE, "forecast") | {"mode": "lines+markers"},
            style.line(
                times, [quality.final.spread] * len(times), style.GREY, "guessing the mean", 1, "dash"
            ),
        ]
        x, y = style.axis("time", time_unit), style.axis("RMSE", quality.unit, rangemode="tozero")
        charts.append(style.chart("How early the final value is known", traces, x, y))
    models = " ".join(f"{title}, by {check.model}." for title, check in checks.items() if check)
    return Section(title=quality.name, findings=[quality.statement], guide=models, charts=charts)


def _parity(title: str, quality: QualitySummary, check: Validation) -> Chart:
    held, measured = check.held_out, np.array(check.held_out.measured)
    dots = style.labelled(
        style.points(measured, held.estimated, style.BLUE), (f"batch {b}" for b in held.batch)
    )
    x, y = (
        style.value_axis(f"{side} {quality.name}", quality.unit, measured)
        for side in ("measured", "estimated")
    )
    note = f"{check.coverage:.0%} fall in their 95% bands"
    return style.chart(title, [style.diagonal(measured), dots], x, y, note=note)
