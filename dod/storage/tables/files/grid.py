"""The cells of one sheet as text, before anything is known about headers or numbers."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


@dataclass(frozen=True)
class Grid:
    name: str  # the file, and the sheet if it has one, for messages
    columns: list[pa.Array]  # trimmed text; an empty cell is null
    lines: NDArray[np.int64]  # (rows,) each row's number as its author sees it
    stored: NDArray[np.bool_]  # (rows, columns) cells kept as numbers, so that their spelling is ours
    sheet: str | None = None
    usual_mark: str | None = "."  # the decimal mark that this format implies, if any
    percentages: Set[tuple[int, int]] = (
        frozenset()
    )  # the line and column of cells that show 12% and hold 0.12
    short: frozenset[int] = frozenset()  # lines with fewer cells than the rest
    notes: list[str] = field(default_factory=list)

    def take(self, rows: NDArray[np.intp], columns: Sequence[int] | None = None) -> "Grid":
        columns = range(len(self.columns)) if columns is None else columns
        indices, moved = pa.array(rows, pa.int64()), {old: new for new, old in enumerate(columns)}
        return replace(
            self,
            columns=[self.columns[column].take(indices) for column in columns],
            lines=self.lines[rows],
            stored=self.stored[rows][:, list(columns)],
            percentages={(line, moved[column]) for line, column in self.percentages if column in moved},
        )

    def shown_as_percent(self) -> NDArray[np.bool_]:
        """(rows, columns)"""
        shown = np.zeros(self.stored.shape, bool)
        if self.percentages:
            lines, columns = np.array(list(self.percentages)).T
            here = np.isin(lines, self.lines)
            shown[np.searchsorted(self.lines, lines[here]), columns[here]] = True
        return shown

    def filled(self) -> NDArray[np.bool_]:
        """(rows, columns)"""
        return np.array([mask(column.is_valid()) for column in self.columns]).T

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() or "" for column in self.columns]


def grid_of_values(name: str, columns: Sequence[Sequence[Any] | pa.Array]) -> Grid:
    """From Python values, as a workbook or a DataFrame holds them, or from columns that are text already."""
    stored = np.zeros((len(columns[0]) if columns else 0, len(columns)), bool)
    texts = []
    for index, column in enumerate(columns):
        if not isinstance(column, pa.Array):
            stored[:, index] = [isinstance(cell, float) for cell in column]
            column = pa.array(map(as_text, column), pa.string())
        texts.append(trimmed(column))
    return Grid(name, texts, np.arange(1, len(stored) + 1), stored)


def as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        sign = "-" if cell < timedelta(0) else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, np.ndarray | list | tuple):
        return f"[{', '.join(map(as_text, cell))}]"
    return "" if cell is None else str(cell)


def trimmed(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim(text, " \t\r\n\u00a0\u202f\u200b\ufeff\x1a")
    return blanked(text, pc.equal(text, ""))


def blanked(text: pa.Array, where: Any) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, text.type), text)


def mask(flags: pa.Array) -> NDArray[np.bool_]:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which cells are that pattern from end to end, in any letter case."""
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True))
