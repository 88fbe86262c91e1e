"""The comparison, from a table to a ranking and a winner."""

from typing import Any

import numpy as np

from dod import surrogates
from dod.arrays import Array, with_nulls
from dod.comparison.accuracy import measure
from dod.comparison.columns import encode, gap_notes
from dod.comparison.contenders import Training, chosen_settings, entrants, row_limit
from dod.comparison.contest import Contest, Runner, hold_contest
from dod.comparison.predictor import Predictor
from dod.comparison.preparation import Preparation
from dod.comparison.result import Comparison, Entry, Part, Rows
from dod.comparison.settings import ComparisonSettings
from dod.designs.folds import thin
from dod.errors import InputError
from dod.spec.section import validated
from dod.storage.tables import Source, read_table

_LONG = 1500  # training rows; past this, three folds are enough
_LISTED_ROWS = 2000  # of each part, in the result

Parts = dict[Part, tuple[Array, Array, Array]]  # the rows' numbers, their inputs and their target


def compare(
    table: Source, target: str, *, external: Source | None = None, **settings: Any
) -> tuple[Comparison, Predictor]:
    """Screen and split `table`, tune each model, and rank them by cross-validation on the training rows.

    Returns the result and the winner, as it was tested. `settings` are the fields of `ComparisonSettings`.
    `external` is a second table, which is only predicted.
    """
    asked = validated(ComparisonSettings, {"target": target, **settings}, "The comparison")
    data = Preparation(read_table(table, sheet=asked.sheet), asked)
    parts = _parts(data, external)
    rows, x, y = parts["training"]
    groups = None if data.groups is None else data.groups[rows]
    training = Training(x, y, groups, data.method == "time", asked.seed)
    folds = asked.folds or (5 if len(rows) <= _LONG else 3)
    contest = hold_contest(entrants(asked.models, x, y), training, folds)
    ranked = (contest.average() if asked.models is None else []) + contest.ranked()
    features = [name for column in data.columns for name in column.features]
    entries = [_entry(runner, contest, parts, features) for runner in ranked]
    result = Comparison(
        target=data.target,
        inputs=[column.name for column in data.columns],
        split=data.method,
        winner=entries[0].name,
        models=entries,
        skipped=contest.failures,
        parts={
            part: Rows(count=len(y), rows=_listed(rows), measured=_listed(y))
            for part, (rows, _, y) in parts.items()
        },
        outliers=data.outliers,
        notes=data.notes + _remarks(entries, len(rows)),
    )
    return result, Predictor(result.winner, data.target, data.columns, ranked[0].model)


def _parts(data: Preparation, external: Source | None) -> Parts:
    x = encode(data.columns, data.table)
    parts: Parts = {
        "training": (data.training, x[data.training], data.y[data.training]),
        "test": (data.test, x[data.test], data.y[data.test]),
    }
    if external is not None:
        table = read_table(external)
        y = table.numbers(data.target)
        rows = np.flatnonzero(np.isfinite(y))
        if not len(rows):
            raise InputError(f"{table.name} has no value of {data.target!r} to check against. Add some.")
        data.notes += table.notes + gap_notes(data.columns, table, rows)
        parts["external"] = rows, encode(data.columns, table)[rows], y[rows]
    return parts


def _entry(runner: Runner, contest: Contest, parts: Parts, features: list[str]) -> Entry:
    model = runner.model
    predicted = {part: model.predict(x) for part, (_, x, _) in parts.items()}
    return Entry(
        name=runner.name,
        settings={"of": list(runner.members)} if runner.members else chosen_settings(model),
        formula=model.formula_in(features) if isinstance(model, surrogates.GEP) else None,
        fitted_rows=min(len(predicted["training"]), max(map(row_limit, runner.members or [runner.name]))),
        cross_validation=measure(contest.measured, runner.held_out),
        accuracy={part: measure(y, predicted[part]) for part, (_, _, y) in parts.items()},
        predicted={part: _listed(values) for part, values in predicted.items()},
    )


def _listed(values: Array) -> list[Any]:
    return with_nulls(values[thin(np.arange(len(values)), _LISTED_ROWS)])


def _remarks(entries: list[Entry], rows: int) -> list[str]:
    remarks = [
        f"Fitted to {limit:,} of the {rows:,} training rows, to save time: "
        f"{', '.join(entry.name for entry in entries if entry.fitted_rows == limit)}."
        for limit in sorted({entry.fitted_rows for entry in entries} - {rows})
    ]
    if entries[0].name == "average":
        remarks.append(
            "Several models come close to the best, so their average wins: it is the safer choice."
        )
    r2 = entries[0].cross_validation.r2
    if r2 is None:
        remarks.append("The target does not vary among the training rows, so there is nothing to predict.")
    elif r2 < 0.1:
        remarks.append("No model predicts new rows much better than their mean would. Rely on none of them.")
    return remarks
