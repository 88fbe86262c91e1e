"""From a table's columns, with their text, gaps and labels, to the numbers that a model takes."""

import re
from dataclasses import dataclass, field

import numpy as np

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.spec.factor import LARGEST
from dod.storage.tables import Table
from dod.storage.tables.notes import listed

MAX_LEVELS = 50
MAX_FEATURES = 5000

# Headers of labels, and those that may also be a quantity, such as "melt index" or "NO".
_LABEL = re.compile(
    r"(?i:(run|row|sample|batch|lot|expt?|experiment)[\W_]*(id|no|nr|num|number|order)?\W*)"
    r"|(?i:(.*[\W_])?id)|.*[a-z]I[Dd]"
)
_MAYBE_LABEL = re.compile(r"(?i)(.*[\W_])?(index|no|nr|number|#)\W*|unnamed.*|column \w+|")


@dataclass(frozen=True)
class Column:
    """One input, as learned from the training rows: a number, or else one 0/1 feature for each level."""

    name: str
    unit: str | None = None
    levels: list[str] = field(default_factory=list)
    fill: list[float] = field(default_factory=list)  # the features of a gap, or of a level never seen
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def learn(cls, table: Table, header: str, rows: Array) -> "Column":
        if table.holds_numbers(header):
            values = table.numbers(header)[rows]
            low, middle, high = np.nanquantile(values, [0, 0.5, 1]).tolist()
            return cls(header, table.units.get(header), [], [middle], low, high)
        shares = table.labels(header).iloc[rows].value_counts(normalize=True).sort_index()
        return cls(header, None, shares.index.tolist(), shares.tolist())

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def read(self, table: Table) -> Array:
        """(rows, features), NaN for a gap or an unknown level."""
        header = table.column(self.name)
        if self.levels:
            labels = table.labels(header)
            # A spreadsheet's TRUE is JSON's true. But levels that differ only in case stay apart.
            spellings = {level.casefold(): level for level in self.levels}
            labels = labels.where(
                labels.isin(self.levels), labels.astype("string").str.casefold().map(spellings)
            )
            matches = np.column_stack([labels.isin([level]) for level in self.levels])
            return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)
        if self.unit and table.units.get(header, self.unit) != self.unit:
            raise InputError(
                f"{table.name} gives {header!r} in {table.units[header]}, but the model was fitted in "
                f"{self.unit}. Convert the column."
            )
        values = table.numbers(header)
        if (huge := np.abs(values) > LARGEST).any():
            raise InputError(f"{header!r} at {table.where(huge.argmax())} is past {LARGEST:g}. Correct it.")
        return values[:, None]


def encode(columns: list[Column], table: Table) -> Array:
    """(rows, features), without gaps."""
    return np.hstack(
        [np.where(np.isnan(read := column.read(table)), column.fill, read) for column in columns]
    )


def learn_columns(
    table: Table, headers: list[str], rows: Array, named: bool
) -> tuple[list[Column], list[str]]:
    """The columns that can be inputs, and notes on the rest. Columns that the user `named` are trusted."""
    reasons = {header: _why_unusable(table, header, rows, named) for header in headers}
    columns = [Column.learn(table, header, rows) for header, reason in reasons.items() if not reason]
    notes = [
        f"Left out {listed([header for header in headers if reasons[header] == reason])}: {reason}."
        for reason in dict.fromkeys(filter(None, reasons.values()))
    ]
    if not columns:
        raise InputError(" ".join([f"{table.name} has no column that can be an input.", *notes, "Add one."]))
    if (count := sum(len(column.features) for column in columns)) > MAX_FEATURES:
        raise LimitError(f"There are {count:,} inputs, and the limit is {MAX_FEATURES:,}. Name those to use.")
    return columns, notes


def gap_notes(columns: list[Column], table: Table, rows: Array) -> list[str]:
    gaps = {column.name: np.isnan(column.read(table)[rows, 0]) for column in columns}
    if not (names := [name for name, gap in gaps.items() if gap.any()]):
        return []
    count = np.any(list(gaps.values()), axis=0).sum()
    return [
        f"{table.name}: filled in {count} of {len(rows)} rows with what is typical of the training rows, "
        f"for a gap or an unknown level in {listed(names)}."
    ]


def _why_unusable(table: Table, header: str, rows: Array, named: bool) -> str | None:
    cells = table.frame[header].iloc[rows].dropna()
    if cells.nunique() < 2:
        return "no variation among the training rows"
    if not named and len(cells) < len(rows) / 2:
        return "more than half empty"
    if not table.holds_numbers(header):
        many = cells.nunique() > (MAX_LEVELS if named else min(MAX_LEVELS, len(cells) / 2))
        return "text or dates that hardly repeat" if many else None
    if not named and is_label(header, table.numbers(header)):
        return "numbers that only name the rows (list such a column among the inputs to use it)"
    return None


def is_label(header: str, values: Array) -> bool:
    """Whether a column of numbers only names its rows, as a sample's number does."""
    values = values[np.isfinite(values)]
    counts = len(np.unique(values)) == len(values) and np.ptp(values) < 2 * len(values)
    named_so = _LABEL.fullmatch(header[:200]) or (counts and _MAYBE_LABEL.fullmatch(header[:200]))
    return bool(named_so) and np.array_equal(values, np.round(values))
