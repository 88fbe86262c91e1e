"""A comparison of models: the ranking, and predicted against measured for each model."""

from pathlib import Path

import numpy as np

from dod.comparison.result import Comparison, Entry
from dod.report import style, words
from dod.report.document import document
from dod.report.parts import Chart, Section, Table
from dod.storage.disk import write_file

_MARKERS = {
    "training": ("#8fa9bf", "circle"),
    "test": (style.ORANGE, "diamond"),
    "external": (style.GREEN, "square"),
}


def comparison(result: Comparison) -> list[Section]:
    winner = result.models[0]
    finding = (
        f"Of {words.counted(len(result.models), 'model')}, {winner.name} predicts {result.target} best. "
        f"Its RMSE is {words.number(winner.cross_validation.rmse)} in cross-validation, and "
        f"{words.number(winner.accuracy['test'].rmse)} on the test rows, which had no part in the ranking."
    )
    return [
        Section(title="Ranking", findings=[finding], guide=" ".join(result.notes), tables=_tables(result)),
        Section(
            title="Predicted against measured",
            guide="Best model first, all on the same axes. A perfect model's points lie on the diagonal.",
            charts=[_parity(result, rank, entry) for rank, entry in enumerate(result.models, 1)],
        ),
    ]


def write_parity(result: Comparison, path: str | Path) -> None:
    """As one HTML file that needs no network."""
    about = f"From {words.listed(result.inputs)}"
    page = document(f"Models of {result.target}", about, {"": comparison(result)})
    write_file(Path(path), page.encode("utf-8"))


def _tables(result: Comparison) -> list[Table]:
    parts = [part for part in result.parts if part != "training"]
    columns = [
        "Model",
        "CV RMSE",
        "CV R²",
        *(f"{part} {figure}" for part in parts for figure in ("RMSE", "R²")),
    ]
    rows = []
    for entry in result.models:
        figures = [entry.cross_validation, *(entry.accuracy[part] for part in parts)]
        rows.append(
            [entry.name, *(words.number(value) for found in figures for value in (found.rmse, found.r2))]
        )
    formulas = [[entry.name, entry.formula] for entry in result.models if entry.formula]
    suspects = [
        [
            row.where,
            row.column,
            words.number(row.value),
            words.number(row.expected),
            "yes" if row.dropped else "no",
        ]
        for row in result.outliers
    ]
    tables = [
        Table(title="Best first, by cross-validation", columns=columns, rows=rows),
        Table(title="Formulas", columns=["Model", "Formula"], rows=formulas),
        Table(
            title="Not ranked", columns=["Model", "Why"], rows=[list(item) for item in result.skipped.items()]
        ),
        Table(
            title="Suspect rows", columns=["Where", "Column", "Value", "Expected", "Dropped"], rows=suspects
        ),
    ]
    return [table for table in tables if table.rows]


def _parity(result: Comparison, rank: int, entry: Entry) -> Chart:
    # The axes span the measurements and the winner, so that a wild loser cannot squeeze the rest.
    seen = [rows.measured for rows in result.parts.values()] + list(result.models[0].predicted.values())
    values = np.array([value for part in seen for value in part if value is not None])
    traces = [style.diagonal(values)]
    for part, rows in result.parts.items():
        colour, symbol = _MARKERS[part]
        dots = style.points(rows.measured, entry.predicted[part], colour, f"{part} ({rows.count:,})", symbol)
        traces.append(style.labelled(dots, (f"row {row + 1}" for row in rows.rows)))
    x, y = (
        style.value_axis(f"{side} {result.target}", None, values, values)
        for side in ("measured", "predicted")
    )
    errors = (words.number(found.rmse) for found in (entry.cross_validation, entry.accuracy["test"]))
    return style.chart(f"{rank}. {entry.name}", traces, x, y, note="CV RMSE {}, test RMSE {}".format(*errors))
