"""Which factors matter to a response, when, and in which direction."""

from dataclasses import replace

import numpy as np

from dod.models import Model
from dod.planning.sensitivity import sensitivity
from dod.records.decisions import Influence, percent
from dod.report import style, words
from dod.report.parts import Chart, Section
from dod.report.validation import POOR, TOO_FEW, too_few_curves

MOST_FACTORS = 8
WORTH_NAMING, WORTH_DRAWING = 0.05, 0.01
GUIDE = (
    "A factor's share is how much of the variation between conditions it has a part in (its total Sobol "
    "index). Factors that act together are each given that part, so shares can add up to more than 100%."
)
CONSTRAINED = "Constraints tie factors together, so the shares are approximate."
EFFECTS = "The predicted curve at several settings of one factor, averaged over the others."


def influence(model: Model, name: str) -> list[Section]:
    spec, response, title = model.spec, model.responses[name], f"What drives {name}"
    if too_few_curves(response):
        return [Section(title=title, guide=TOO_FEW)]
    times = np.linspace(max(response.samples.time.min(), 0), response.samples.end, 41)
    found = sensitivity(spec, replace(model, responses={name: response}), times).responses[name]
    ranked = dict(sorted(found.items(), key=lambda item: -item[1].overall)[:MOST_FACTORS])
    drawn = {factor: one for factor, one in ranked.items() if max(one.total) >= WORTH_DRAWING} or ranked
    idle = [factor for factor, one in found.items() if max(one.total) < WORTH_DRAWING and factor not in drawn]
    return [
        Section(
            title=title,
            findings=[_in_words(model, name, ranked)],
            guide=words.sentences(GUIDE, spec.constraints and CONSTRAINED),
            charts=[_over_time(model, drawn, times), _overall(drawn)],
        ),
        Section(
            title=f"What each factor does to {name}",
            guide=words.sentences(EFFECTS, idle and f"Too weak to show: {words.listed(idle)}."),
            charts=[_effect(model, name, f, one, times) for f, one in drawn.items() if one.effect],
        ),
    ]


def _over_time(model: Model, ranked: dict[str, Influence], times: np.ndarray) -> Chart:
    shares = np.array([found.total for found in ranked.values()])
    shares[:, ~shares.any(axis=0)] = np.nan  # while all curves agree, there is nothing to share out
    traces = [
        style.line(times, shares[at], style.COLOURS[at], factor, dash=style.DASHES[at % len(style.DASHES)])
        for at, factor in enumerate(ranked)
    ]
    return style.chart("Shares over time", traces, style.time_axis(model.spec), _share_axis())


def _overall(ranked: dict[str, Influence]) -> Chart:
    shares = [found.overall for found in ranked.values()]
    bars = {"type": "bar", "orientation": "h", "x": shares, "y": list(range(len(shares))), "width": 0.5}
    bars |= {"marker": {"color": style.COLOURS[: len(shares)]}, "hovertemplate": "%{x}<extra></extra>"}
    y = style.level_axis("factor", "", list(ranked), 28) | {"range": [len(shares) - 0.5, -0.5]}
    return style.chart("Shares over the whole batch", [bars], _share_axis(), y)


def _share_axis() -> style.Json:
    return style.axis("share of the variation", range=[0, 1.03], tickformat=".0%", hoverformat=".0%")


def _effect(model: Model, name: str, factor: str, found: Influence, times: np.ndarray) -> Chart:
    described, curves = model.spec.factors[factor], np.array(found.effect)
    colours = style.COLOURS if described.categorical else style.ramp(min(len(curves), len(style.RAMP)))
    too_many = described.categorical and len(curves) > len(colours)
    order = np.argsort(-curves.mean(axis=1)) if too_many else np.arange(len(curves))
    shown = order[np.linspace(0, len(curves) - 1, min(len(curves), len(colours))).round().astype(int)]
    settings = [setting[0] if isinstance(setting, list) else setting for setting in found.settings]
    traces = [
        style.line(times, curves[at], colour, words.setting(settings[at], digits=3))
        for at, colour in zip(shown, colours, strict=False)
    ]
    note = "held constant" if described.profile else ""
    if too_many:
        note = f"{words.some_of(len(shown), len(curves), 'level')}, from the highest curve to the lowest"
    y = style.value_axis(name, model.spec.responses[name].unit, model.responses[name].samples.value)
    title = f"{name} by {words.label(factor, described.unit)}"
    return style.chart(title, traces, style.time_axis(model.spec), y, note=note)


def _in_words(model: Model, name: str, ranked: dict[str, Influence]) -> str:
    if model.responses[name].error >= POOR:
        return f"{name} is not predicted well enough to say what drives it; take its shares as hints."
    named = [factor for factor, found in ranked.items() if found.overall >= WORTH_NAMING][:3]
    if not named:
        return f"No factor has a clear effect on {name} so far."
    shares = words.listed([f"{factor} ({percent(ranked[factor].overall)})" for factor in named])
    return f"{name} depends most on {shares}. {_direction(model, name, named[0], ranked[named[0]])}".rstrip()


def _direction(model: Model, name: str, factor: str, found: Influence) -> str:
    if len(found.effect) < 2:
        return ""
    curves, described = np.array(found.effect), model.spec.factors[factor]
    heights = curves.mean(axis=1)
    highest, lowest = (found.settings[at] for at in (heights.argmax(), heights.argmin()))
    if described.categorical:
        return f"On average it is highest with {factor} {highest}, and lowest with {factor} {lowest}."
    if heights.max() - heights[[0, -1]].max() > 0.1 * np.ptp(heights):
        return f"On average it is highest with {factor} near {words.setting(highest, described.unit, 3)}."
    if heights[[0, -1]].min() - heights.min() > 0.1 * np.ptp(heights):
        return f"On average it is lowest with {factor} near {words.setting(lowest, described.unit, 3)}."
    change = curves[-1] - curves[0]
    clear = change[np.abs(change) >= 0.2 * np.abs(change).max()]
    early, late = ("more" if value > 0 else "less" for value in clear[[0, -1]])
    course = f"{early} {name}" if early == late else f"{early} {name} early on, but {late} later"
    return f"Higher {factor} gives {course}."
