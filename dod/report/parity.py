"""Parity plots of a comparison: predicted against measured, one panel for each model."""

import html
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dod.comparison.result import Comparison, Entry

_COLUMNS = 3
_PANEL = 340  # pixels
_MARKERS = {
    "training": {"color": "#9db4c8", "symbol": "circle", "size": 5},
    "test": {"color": "#d55e00", "symbol": "circle", "size": 6},
    "external": {"color": "#007a5e", "symbol": "diamond", "size": 8},
}


def parity_figure(result: Comparison) -> go.Figure:
    """Best model first, all on the same axes. A perfect model's points lie on the diagonal."""
    columns = min(_COLUMNS, len(result.models))
    rows = -(-len(result.models) // columns)
    titles = [_title(rank, entry) for rank, entry in enumerate(result.models, 1)]
    figure = make_subplots(
        rows, columns, subplot_titles=titles, horizontal_spacing=0.08, vertical_spacing=0.33 / rows
    )
    limits, target = _limits(result), html.escape(result.target, quote=False)
    for index, entry in enumerate(result.models):
        row, column = divmod(index, columns)
        figure.add_traces(_traces(result, entry, limits, legend=index == 0), rows=row + 1, cols=column + 1)
    figure.update_xaxes(range=limits, title_text=f"measured {target}", title_standoff=4, zeroline=False)
    figure.update_yaxes(range=limits, zeroline=False)
    figure.update_yaxes(title_text=f"predicted {target}", col=1)
    figure.update_annotations(font_size=13)
    height = 130 + (_PANEL + 40) * rows
    return figure.update_layout(
        title={"text": f"Models of {target}, ranked by cross-validation", "y": 1 - 25 / height},
        template="plotly_white",
        width=max(600, 120 + _PANEL * columns),
        height=height,
        margin={"t": 130, "b": 50, "l": 70, "r": 30},
        legend={"orientation": "h", "x": 0, "y": 1 - 40 / height, "yref": "container", "yanchor": "top"},
    )


def write_parity(result: Comparison, path: str | Path) -> None:
    """As one HTML file that needs no network."""
    page = parity_figure(result).to_html(include_plotlyjs=True, config={"displaylogo": False})
    Path(path).write_text(page, encoding="utf-8")


def _title(rank: int, entry: Entry) -> str:
    figures = {"CV RMSE": entry.cross_validation.rmse, "test RMSE": entry.accuracy["test"].rmse}
    known = [f"{name} {value:.3g}" for name, value in figures.items() if value is not None]
    return f"<b>{rank}. {entry.name}</b><br>{', '.join(known)}"


def _limits(result: Comparison) -> list[float]:
    """Around the measurements and the winner's predictions, so that a wild loser cannot squeeze the rest."""
    measured = [value for part in result.parts.values() for value in part.measured]
    predicted = [value for part in result.models[0].predicted.values() for value in part if value is not None]
    low, high = np.min(measured + predicted), np.max(measured + predicted)
    margin = 0.06 * (high - low) or 1.0
    return [low - margin, high + margin]


def _traces(result: Comparison, entry: Entry, limits: list[float], legend: bool) -> list[go.Scatter]:
    line = {"color": "#555", "width": 1}
    diagonal = go.Scatter(x=limits, y=limits, mode="lines", line=line, showlegend=False, hoverinfo="skip")
    points = [
        go.Scatter(
            x=rows.measured,
            y=entry.predicted[part],
            customdata=[row + 1 for row in rows.rows],
            mode="markers",
            marker={**_MARKERS[part], "opacity": 0.85 if rows.count < 300 else 0.45},
            name=f"{part} ({rows.count:,} rows)",
            legendgroup=part,
            showlegend=legend,
            hovertemplate="row %{customdata}<br>measured %{x:.4g}<br>predicted %{y:.4g}",
        )
        for part, rows in result.parts.items()
    ]
    return [*points, diagonal]
