"""From a user's table to training and test rows. Nothing here learns from a test row's target."""

from dataclasses import dataclass, field

import numpy as np

from dod.arrays import Array
from dod.comparison.columns import Column, encode, gap_notes, learn_columns
from dod.comparison.result import Suspect
from dod.comparison.screening import screen
from dod.comparison.selection import select_inputs
from dod.comparison.settings import ComparisonSettings, Split
from dod.comparison.splits import split_rows
from dod.designs.folds import thin
from dod.errors import InputError
from dod.scaling import standardised
from dod.storage.tables import Table, read_times
from dod.storage.tables.notes import listed

MIN_ROWS = 8
MAX_ROWS = 50_000  # a longer table is thinned
_KENNARD_STONE_WORK = 2e10  # rows² × inputs; about half a minute
_MIN_CONDITIONS = 20  # with fewer, holding one out with all its replicates would only test extrapolation


@dataclass
class Preparation:
    """Each step narrows the rows or the columns, and says what it did in `notes`."""

    table: Table
    settings: ComparisonSettings
    notes: list[str] = field(default_factory=list)
    outliers: list[Suspect] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.notes += self.table.notes
        self.target = self.table.column(self.settings.target)
        if self.target in self.table.faults and not self.table.holds_numbers(self.target):
            raise InputError(
                f"{self.target!r} holds text, and these models predict numbers. Code it as such."
            )
        self.y = self.table.numbers(self.target)
        rows, headers, named = self._usable_rows(), self._input_headers(), self.settings.inputs is not None
        x = encode(learn_columns(self.table, headers, rows, named)[0], self.table)
        self.method = self._method(x[rows], self.y[rows])
        self.groups = self._groups(x, rows)
        groups = None if self.groups is None else self.groups[rows]
        parts = split_rows(x[rows], self.method, self.settings.test_share, groups, self.settings.seed)
        self.training, self.test = (rows[part] for part in parts)
        if len(self.training) < 3:
            raise InputError(f"Only {len(self.training)} rows are left to train on. Lower the test share.")
        self.columns, left_out = learn_columns(self.table, headers, self.training, named)
        self.notes += left_out + gap_notes(self.columns, self.table, rows)
        if self.settings.screen:
            self._screen()
        if self.settings.pca:
            self._select(self.settings.pca)

    def _usable_rows(self) -> Array:
        """Those with a target, in time order if a column gives it."""
        rows = np.flatnonzero(np.isfinite(self.y))
        if len(rows) < MIN_ROWS:
            raise InputError(
                f"{self.table.name} has {len(rows)} rows with a value of {self.target!r}. "
                f"A comparison needs at least {MIN_ROWS}."
            )
        if len(rows) < len(self.y):
            self.notes.append(f"Rows left out for having no {self.target}: {len(self.y) - len(rows):,}.")
        if self.settings.time:
            times = read_times(self.table, self.settings.time).values
            self._require_filled(self.settings.time, rows[np.isnan(times[rows])])
            rows = rows[np.argsort(times[rows], kind="stable")]
        if len(rows) > MAX_ROWS:
            self.notes.append(f"Used {MAX_ROWS:,} of the {len(rows):,} rows, spread over the whole table.")
        return thin(rows, MAX_ROWS)

    def _input_headers(self) -> list[str]:
        settings, find = self.settings, self.table.column
        others = [self.target, *map(find, settings.ignore)]
        if settings.inputs is None:
            others += [find(name) for name in (settings.group, settings.time) if name]
            return [header for header in self.table.headers if header not in others]
        headers = list(dict.fromkeys(map(find, settings.inputs)))
        if self.target in headers:
            raise InputError(f"{self.target!r} is the target, so it cannot also be an input. Remove it.")
        return [header for header in headers if header not in others]

    def _method(self, x: Array, y: Array) -> Split:
        method = self.settings.method
        if method == "group" and not self.settings.group:
            raise InputError("A split by group needs the column that names the groups. Give it as `group`.")
        if method == "kennard-stone" and not self.settings.split and _is_log(x, y):
            self.notes.append(
                "Each row is much like the one before, as in a process log, so the split is in time order: "
                "any other would test on near copies of training rows. Name a split to overrule this."
            )
            return "time"
        if method == "kennard-stone" and len(x) * x.size > _KENNARD_STONE_WORK:
            self.notes.append("The table is too large for Kennard-Stone, so the split is random.")
            return "random"
        return method

    def _groups(self, x: Array, rows: Array) -> Array | None:
        """A label for every row of the table, if some rows must stay together."""
        if self.settings.group:
            groups = self.table.labels(self.settings.group).factorize()[0]
            self._require_filled(self.settings.group, rows[groups[rows] < 0])
            if len(np.unique(groups[rows])) < 3:
                raise InputError(f"{self.settings.group!r} has fewer than 3 groups. Choose another split.")
            return groups
        conditions = np.unique(x, axis=0, return_inverse=True)[1]
        if self.method != "time" and _MIN_CONDITIONS <= len(np.unique(conditions[rows])) < len(rows):
            self.notes.append("Rows with the same inputs were kept together, in the split and in every fold.")
            return conditions
        return None

    def _require_filled(self, name: str, empty: Array) -> None:
        if len(empty):
            raise self.table.error(
                self.table.column(name), empty[0], "is empty. Fill it in, or remove the row."
            )

    def _screen(self) -> None:
        x = encode(self.columns, self.table)
        names = [column.name for column in self.columns for _ in column.features]

        def suspects(rows: Array, dropped: bool) -> list[Suspect]:
            return [
                Suspect(
                    row=rows[found.row],
                    where=self.table.where(rows[found.row]),
                    column=self.target if found.column is None else names[found.column],
                    value=found.value,
                    expected=found.expected,
                    dropped=dropped,
                )
                for found in screen(x[rows], self.y[rows])
            ]

        dropped = suspects(self.training, dropped=True)
        self.training = self.training[~np.isin(self.training, [suspect.row for suspect in dropped])]
        self.columns = [Column.learn(self.table, column.name, self.training) for column in self.columns]
        # Dropping the test rows that are hardest to predict would flatter every model. Only name them.
        kept = [s for s in suspects(np.r_[self.training, self.test], dropped=False) if s.row in self.test]
        self.outliers = dropped + kept

    def _select(self, contribution: float) -> None:
        selection = select_inputs(encode(self.columns, self.table)[self.training], contribution)
        owners = [column for column in self.columns for _ in column.features]
        self.columns = list({owners[j].name: owners[j] for j in selection.selected}.values())
        count = len(selection.selected)
        self.notes.append(
            f"{count} principal components hold {sum(selection.shares[:count]):.1%} of the inputs' variance. "
            f"Selected by them, in order: {listed([column.name for column in self.columns])}."
        )


def _is_log(x: Array, y: Array) -> bool:
    """Whether the target and most inputs drift from row to row, and not as in a sorted grid."""
    if len(y) < 100 or x.shape[1] < 3 or np.all(np.diff(y) >= 0) or np.all(np.diff(y) <= 0):
        return False
    scaled = standardised(np.column_stack([y, x]))
    slow = np.mean(scaled[1:] * scaled[:-1], axis=0) > 0.8
    measured = np.array([len(np.unique(column)) > np.sqrt(len(y)) * 2 for column in x.T])
    return bool(slow[0] and np.mean(slow[1:] & measured) > 0.5)
