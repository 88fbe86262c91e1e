"""How every chart looks. Charts are built as dicts, since Plotly's own classes take 20 ms a figure."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dod.arrays import Array, with_nulls
from dod.report.parts import Chart
from dod.report.words import escaped, label
from dod.spec import Spec

Json = dict[str, Any]

# Okabe and Ito's colours stay apart under every common colour blindness; so does a ramp of lightness.
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
COLOURS = [BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#8a8f98"]
RAMP = ["#a0d23a", "#35b779", "#26828e", "#3e4a89", "#440154"]
DASHES = ["solid", "dash", "dot", "dashdot"]
INK, GREY, FAINT = "#1d2530", "#5b6572", "#cdd3da"
FONT = '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'
LONGEST_LABEL = 40
MOST_TICKS = 12  # named levels on an axis; more would hide the chart

_AXIS = {
    "gridcolor": "#eef0f3",
    "linecolor": "#b8bfc8",
    "showline": True,
    "zeroline": False,
    "ticks": "outside",
    "ticklen": 3,
    "tickcolor": "#b8bfc8",
    "tickfont": {"size": 11},
    "exponentformat": "power",
    "hoverformat": ".4~g",
    "automargin": True,
}


def chart(title: str, traces: Iterable[Json], x: Json, y: Json, **about: Any) -> Chart:
    """Traces that have a name appear in the legend."""
    data = [{"type": "scatter", **trace} for trace in traces]
    for trace in data:
        trace["showlegend"] = "name" in trace
    above = {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"}
    layout = {
        "xaxis": _AXIS | x,
        "yaxis": _AXIS | y,
        "font": {"family": FONT, "size": 12, "color": GREY},
        "margin": {"l": 56, "r": 14, "t": 10, "b": 44},
        "showlegend": any(trace["showlegend"] for trace in data),
        "legend": above | {"font": {"size": 11}},
        "modebar": {"orientation": "v"},  # along the top, it would cover the legend
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": FAINT, "font": {"color": INK}, "namelength": -1},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
    }
    return Chart(title=title, data=data, layout=layout, **about)


def short(text: str, most: int = LONGEST_LABEL) -> str:
    """Users' text for a label. The middle gives way, since the unit comes last."""
    return escaped(text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}")


def axis(name: str, unit: str | None = None, **more: Any) -> Json:
    return {"title": {"text": short(label(name, unit)), "standoff": 8, "font": {"size": 12}}, **more}


def time_axis(spec: Spec, **more: Any) -> Json:
    return axis("time", spec.time.unit, **more)


def value_axis(name: str, unit: str | None, values: Array, span: Array | None = None) -> Json:
    """Logarithmic if most `values` would otherwise lie on the floor. It covers them and any `span`."""
    logarithmic = bool(len(values) and values.min() > 0 and values.max() > 100 * np.quantile(values, 0.6))
    described = axis(name, unit, type="log" if logarithmic else "linear")
    if span is not None and len(both := np.append(values, span)):
        described["range"] = padded(np.log10(np.maximum(both, values.min() / 10)) if logarithmic else both)
    return described


def level_axis(name: str, unit: str, levels: Sequence[Any], longest: int = 16) -> Json:
    """Levels stand at 0, 1, 2..."""
    ticks: Json = {
        "tickvals": list(range(len(levels))),
        "ticktext": [short(str(level), longest) for level in levels],
    }
    ticks["showticklabels"] = len(levels) <= MOST_TICKS
    return axis(name, unit, range=[-0.5, len(levels) - 0.5], showgrid=False, **ticks)


def padded(values: Array) -> list[float]:
    margin = 0.06 * (np.ptp(values) or abs(values[0]) or 1)
    return [float(values.min() - margin), float(values.max() + margin)]


def ramp(count: int) -> list[str]:
    """Colours for `count` ordered settings, at most five, from light to dark."""
    return [RAMP[at] for at in np.linspace(len(RAMP) - 1, 0, count).round().astype(int)[::-1]]


def line(x: Any, y: Any, colour: str, name: str = "", width: float = 2, dash: str = "solid") -> Json:
    return _trace(x, y, name) | {"mode": "lines", "line": {"color": colour, "width": width, "dash": dash}}


def points(x: Any, y: Any, colour: str, name: str = "", symbol: str = "circle") -> Json:
    many = len(x) > 200
    marker = {"color": colour, "symbol": symbol, "size": 4 if many else 6.5, "opacity": 0.5 if many else 0.85}
    return _trace(x, y, name) | {"mode": "markers", "marker": marker}


def band(x: Any, lower: Any, upper: Any, colour: str, name: str = "") -> Json:
    red, green, blue = bytes.fromhex(colour[1:])
    outline = line(np.r_[x, x[::-1]], np.r_[upper, lower[::-1]], colour, name, width=0)
    return silent(outline) | {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},0.2)"}


def diagonal(values: Array) -> Json:
    ends = [values.min(), values.max()]
    return silent(line(ends, ends, GREY, width=1))


def silent(trace: Json) -> Json:
    return {key: value for key, value in trace.items() if key != "hovertemplate"} | {"hoverinfo": "skip"}


def labelled(trace: Json, texts: Iterable[str]) -> Json:
    """The trace, with a line of users' text on hovering over each point."""
    hover = "%{text}<br>%{x}, %{y}<extra></extra>"
    return trace | {"text": [escaped(text) for text in texts], "hovertemplate": hover}


def joined(curves: Iterable[Array]) -> Array:
    """Curves end to end with a gap after each: one trace draws far faster than many."""
    return np.concatenate([[], *(np.append(curve, np.nan) for curve in curves)])


def plain(values: Any) -> list[Any]:
    """Lists for JSON, with null for a gap."""
    return with_nulls(np.asarray(values, dtype=float))


def _trace(x: Any, y: Any, name: str) -> Json:
    trace = {"x": plain(x), "y": plain(y), "hovertemplate": f"%{{x}}, %{{y}}<extra>{short(name)}</extra>"}
    return trace | {"name": short(name)} if name else trace
