"""The predicted curves at one set of conditions, and what moving each factor would do."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.models import Model, ResponseModel
from dod.parallel import one_thread
from dod.report import factors, style, words
from dod.report.measured import backdrop
from dod.report.parts import Chart, Dial, Profile
from dod.spec import Spec

TIMES = 29
USUAL_RESPONSES = 4
TRACE_POINTS = 90  # shared among the dials: every one costs time while a slider is moving


def predicted(model: Model, name: str, x: Array, when: float, noise: bool = False) -> Chart:
    """The curve at x (1, d) with its band, read at one time. The axes move only to keep the band in sight."""
    spec, response, unit = model.spec, model.responses[name], model.spec.responses[name].unit
    samples = response.samples
    times = np.union1d(samples.end * np.linspace(0, 1, TIMES) ** 1.5, [when])  # curves bend most at the start
    value, _, lower, upper = (part[0] for part in response.band(x, times, noise=noise))
    at = np.searchsorted(times, when)
    ring = {"color": "white", "size": 9, "line": {"color": style.BLUE, "width": 2}}
    traces = [
        backdrop([(samples.time[curve], samples.value[curve]) for curve in samples.slices], "measured"),
        style.band(times, lower, upper, style.BLUE, "95% band"),
        style.line(times, value, style.BLUE, "predicted", width=2.5),
        style.points([when], [value[at]], style.BLUE) | {"marker": ring, "cliponaxis": False},
    ]
    note = (
        f"{words.setting(value[at], unit, 3)} at {words.setting(when, spec.time.unit, 3)} "
        f"({words.number(lower[at])} to {words.number(upper[at])})"
    )
    y = style.value_axis(name, unit, samples.value, span=_in_steps(samples.value, np.array([lower, upper])))
    return style.chart(name, traces, style.time_axis(spec, range=[0, samples.end]), y, note=note)


def _in_steps(measured: Array, band: Array) -> Array:
    """The band's extremes, in coarse steps beyond the measurements, so that an axis seldom has to move."""
    ends, step = np.array([measured.min(), measured.max()]), 0.15 * np.ptp(measured) or 1.0
    beyond = np.array([ends[0] - band.min(), band.max() - ends[1]]) / step - 0.3  # axes have some margin
    return ends + [-step, step] * np.ceil(beyond).clip(0)


def profile(
    model: Model,
    responses: Sequence[str],
    conditions: Mapping[str, Any] | None = None,
    *,
    moved: str | None = None,
    time: float | None = None,
    noise: bool = False,
    pinned: Mapping[str, Any] | None = None,
    traced: bool = True,
) -> Profile:
    """The dials trace the first response at `time`. Under constraints, others give way to `moved`."""
    spec, region = model.spec, model.spec.region
    if moved is not None and moved not in (conditions or {}):
        raise InputError(f"The moved factor {moved!r:.80} is not among the conditions.")
    x = _settled(spec, conditions, moved)
    when = model.checked_times([spec.time.end if time is None else time])
    with one_thread():
        charts = [predicted(model, name, x, when.item(), noise) for name in responses]
        for name, chart in zip(responses, charts, strict=True) if pinned else ():
            _add_pinned(chart, model.responses[name], region.encode([pinned]))
        dials = _dials(model, responses[0], x, when, noise) if traced else []
    return Profile(
        conditions=region.decode(x)[0],
        feasible=region.feasible(x)[0],
        responses=list(responses),
        charts=charts + factors.profile_charts(spec, x),
        dials=dials,
    )


def _settled(spec: Spec, conditions: Mapping[str, Any] | None, moved: str | None) -> Array:
    region = spec.region
    x = region.snap(np.full((1, region.size), 0.5)) if conditions is None else region.encode([conditions])
    if region.feasible(x)[0]:
        return x
    repaired = region.repair(x, {moved: conditions[moved]} if conditions and moved else None)
    if region.feasible(repaired)[0] and (moved or conditions is None):
        return repaired
    return region.sample(1, np.random.default_rng(spec.seed)) if conditions is None else x


def _add_pinned(chart: Chart, response: ResponseModel, x: Array) -> None:
    times = np.linspace(0, response.samples.end, 2 * TIMES)
    curve = style.line(times, response.mean(x, times)[0], style.ORANGE, "pinned", dash="dash")
    chart.data.append(curve | {"type": "scatter"})


def _dials(model: Model, name: str, x: Array, when: Array, noise: bool) -> list[Dial]:
    spec, response = model.spec, model.responses[name]
    knots = [(factor, knot) for factor, described in spec.factors.items() for knot in range(described.width)]
    sweeps = [_sweep(spec, factor, knot, x) for factor, knot in knots]
    band = response.band(np.vstack(sweeps), when, noise=noise)
    heights = np.hstack([band.value, band.lower, band.upper])
    # One scale for all dials, so that a steeper trace is a stronger factor.
    low = min(heights[:, 0].min(), np.quantile(heights[:, 1], 0.1))
    high = max(heights[:, 0].max(), np.quantile(heights[:, 2], 0.9))
    scaled = np.diff(response.link.forward(np.array([low, high]))).item() or 1.0
    shares = (response.link.forward(heights) - response.link.forward(np.array(low))) / scaled
    parts = np.split(shares, np.cumsum([len(sweep) for sweep in sweeps])[:-1])
    scale = (words.number(low), words.number(high))
    return [
        _dial(spec, factor, knot, sweep, part, scale)
        for (factor, knot), sweep, part in zip(knots, sweeps, parts, strict=True)
    ]


def _sweep(spec: Spec, name: str, knot: int, x: Array) -> Array:
    """x with one column moved through its range, and the constraints restored where they can be."""
    factor, region = spec.factors[name], spec.region
    count = len(factor.levels) if factor.levels else int(np.clip(TRACE_POINTS // region.size, 3, 15))
    column = region.columns[name].start + knot
    swept = np.repeat(x, count, axis=0)
    swept[:, column] = (np.arange(count) + 0.5) / count if factor.levels else np.linspace(0, 1, count)
    if spec.constraints:
        swept = np.where(region.feasible(swept)[:, None], swept, region.repair(swept))
        swept = np.vstack([swept[region.feasible(swept)], x])
    return swept[swept[:, column].argsort(kind="stable")]


def _dial(spec: Spec, name: str, knot: int, sweep: Array, shares: Array, scale: tuple[str, str]) -> Dial:
    factor = spec.factors[name]
    low, high = factor.clean(np.repeat([[0.0], [1.0]], factor.width, axis=1))[:, knot]
    value, lower, upper = shares.T.clip(-1, 2).tolist()
    return Dial(
        factor=name,
        knot=knot if factor.profile else None,
        label=words.label(factors.column_label(spec, name, knot), factor.unit),
        levels=factor.ordered_levels,
        low=low,
        high=high,
        step=factor.spacing,
        log=factor.scale == "log",
        at=sweep[:, spec.region.columns[name].start + knot].tolist(),
        value=value,
        lower=lower,
        upper=upper,
        scale=scale,
    )
