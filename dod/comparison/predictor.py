"""A fitted model that predicts from a table, and can be saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dod.arrays import Array, with_nulls
from dod.comparison.columns import Column, encode, gap_notes
from dod.comparison.result import Predictions
from dod.errors import InputError
from dod.storage import archive
from dod.storage.tables import Source, Table, read_table

_REACH = 0.1  # of an input's range: further out than this is extrapolation


@dataclass(frozen=True)
class Predictor:
    """`estimator` takes the features of `columns`; `name` is its name in the comparison."""

    name: str
    target: str
    columns: list[Column]
    estimator: Any

    def predict(self, source: Source | Table) -> Predictions:
        """The target for each row of a table that has the input columns, in any order and among others."""
        table = source if isinstance(source, Table) else read_table(source)
        values = self.estimator.predict(encode(self.columns, table))
        known = np.any([np.isfinite(column.read(table)[:, 0]) for column in self.columns], axis=0)
        beyond = np.any([_beyond(column, table) for column in self.columns], axis=0)
        notes = table.notes + gap_notes(self.columns, table, np.arange(len(values)))
        if beyond.any():
            notes.append(
                f"{beyond.sum()} of {len(values)} rows lie outside the range that the model was trained on, "
                f"the first at {table.where(beyond.argmax())}. Trust those less."
            )
        return Predictions(
            target=self.target,
            model=self.name,
            values=with_nulls(np.where(known, values, np.nan)),
            outside=np.flatnonzero(beyond).tolist(),
            notes=notes,
        )

    def save(self, path: str | Path) -> None:
        archive.save(self, path)

    @classmethod
    def load(cls, source: str | Path | bytes) -> "Predictor":
        """From a file, or from its content."""
        saved = archive.from_bytes(source, cls) if isinstance(source, bytes) else archive.load(source, cls)
        try:
            row = {column.name: column.levels[:1] or column.fill for column in saved.columns}
            saved.predict(row)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError("The parts of this saved model do not fit together. Save it again.") from error
        return saved


def _beyond(column: Column, table: Table) -> Array:
    """Which rows have a number well outside the training range, or a level that training never saw."""
    features = column.read(table)
    if column.levels:
        return np.isnan(features[:, 0]) & table.labels(column.name).notna().to_numpy()
    reach = _REACH * (column.high - column.low)
    return np.any((features < column.low - reach) | (features > column.high + reach), axis=1)
