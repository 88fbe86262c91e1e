"""The open runs: what each reactor has measured, against what the finished runs led us to expect."""

from collections.abc import Mapping, Sequence

import numpy as np

from dod.models.thinning import evenly
from dod.records.decisions import Forecast
from dod.records.run import OPEN, Run
from dod.report import style, words
from dod.report.measured import used
from dod.report.parts import Chart, Section
from dod.spec import Spec

MOST_RUNS = 96
MOST_READINGS = 300
GUIDE = (
    "Dots are measurements. The grey band is what the finished runs lead us to expect of them (95%), and the "
    "blue line and band forecast this batch from its own measurements so far."
)


def reactors(spec: Spec, runs: Sequence[Run], forecasts: Mapping[str, Forecast], name: str) -> Section:
    """A chart of one response for each open run. A run without a forecast shows its measurements alone."""
    active = [run for run in runs if run.state in OPEN]
    if not active:
        return Section(title="Reactors", guide="No run is open. Ask for the next runs, and they appear here.")
    known = np.concatenate([[], *(run.curve(name)[1] for run in used(runs, name))])
    off_track = [
        run.reactor or run.id for run in active if run.id in forecasts and forecasts[run.id].off_track
    ]
    guide = GUIDE if forecasts else "Dots are measurements. Forecasts need a model of finished runs."
    return Section(
        title="Reactors",
        findings=[f"Off track: {words.listed(off_track)}."] if off_track else [],
        guide=words.sentences(
            guide, len(active) > MOST_RUNS and f"These are the first {MOST_RUNS} open runs."
        ),
        charts=[_live(spec, run, forecasts.get(run.id), name, known) for run in active[:MOST_RUNS]],
        compact=True,
    )


def _live(spec: Spec, run: Run, forecast: Forecast | None, name: str, known: np.ndarray) -> Chart:
    times, values = run.curve(name)
    shown = evenly(len(times), MOST_READINGS)
    traces, span = [style.points(times[shown], values[shown], style.INK)], values
    if forecast and (outlook := forecast.responses.get(name)):
        expected, ahead, grid = outlook.expected, outlook.forecast, forecast.times
        traces = [
            style.band(grid, expected.lower, expected.upper, style.GREY),
            style.band(grid, ahead.lower, ahead.upper, style.BLUE),
            style.line(grid, ahead.value, style.BLUE),
            *traces,
        ]
        if outlook.outside:
            heights = np.interp(outlook.outside, times, values)
            traces.append(style.points(outlook.outside, heights, style.ORANGE, symbol="x"))
        span = np.array([ahead.lower, ahead.upper, expected.value])
    verdict = forecast.message if forecast and run.data["time"] else f"{run.state.capitalize()}."
    return style.chart(
        f"{run.reactor} · {run.id}" if run.reactor else run.id,
        traces,
        style.time_axis(spec, range=style.padded(np.append(times, [0, spec.time.end]))),
        style.value_axis(name, spec.responses[name].unit, known, span),
        note=f"{verdict}\n{words.conditions(spec, run.actual)}",
        alarm=bool(forecast and forecast.off_track),
        run=run.id,
    )
