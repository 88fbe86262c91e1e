"""Where the table is on a sheet: titles above it, its header, a row of units, and what follows it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dod.errors import InputError
from dod.storage.tables.files.grid import Grid, mask, matches
from dod.storage.tables.headers import COMMON_UNIT, distinct, time_headers
from dod.storage.tables.notes import Caution, lines_in_words, listed
from dod.storage.tables.sheets.cells import GAP, UNQUANTIFIED

SAMPLE_ROWS = 200
# A number, a date or a time, however it is spelled.
VALUE = (
    rf"[<>≤≥=+\-− ]*[.,]?\d[\d.,:/+\-etz '’\x{{a0}}\x{{202f}}]*(?:[ap]m|{COMMON_UNIT})?|{GAP}|{UNQUANTIFIED}"
)
SUMMARY = r"(?:(?:grand |sub)?totals?|sum|mean|average|avg|median|std|sd|st\.? ?dev|min|max|count):?"
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{COMMON_UNIT}|-|C|a\.?u\.?|AU|OD|(?:h+:)?mm(?::ss)?")


@dataclass(frozen=True)
class Outline:
    headers: list[str]
    body: Grid
    above: list[list[str]]  # the rows over the header: first the cells above the body, then any others
    notes: list[str]


def find_outline(grid: Grid) -> Outline | None:
    """None if the sheet is empty."""
    filled = grid.filled()
    rows = np.flatnonzero(filled.any(axis=1))
    if not len(rows):
        return None
    head = grid.take(rows[:SAMPLE_ROWS])
    header, start = _header_rows(head)
    headers = _headers(head, header, start)
    top = start if header is None else header
    notes = [f"The header is on line {head.lines[top]}."] if header else []
    if header is None:
        notes.append(f"There is no header, so the columns are called {listed([h for h in headers if h])}.")

    rows, left_out = _data_rows(grid, filled, rows[start:], headers)
    if len(left_out):
        notes.append(
            f"Left out as comments, totals or repeated headers: {lines_in_words(grid.lines[left_out])}."
        )
    if grid.short and len(short := np.intersect1d(grid.lines[rows], list(grid.short))):
        notes.append(
            Caution(f"Cells are missing from {lines_in_words(short)}: the last columns count as empty.")
        )
    _refuse_overflow(grid, filled, rows, headers)
    columns = [index for index, header in enumerate(headers) if header or filled[rows, index].any()]
    order = columns + sorted(set(range(len(headers))) - set(columns))
    above = [[cells[index] for index in order] for cells in map(head.row, range(top))]
    names = [headers[index] or f"column {index + 1}" for index in columns]
    return Outline(distinct(names), grid.take(rows, columns), above, notes)


def _header_rows(head: Grid) -> tuple[int | None, int]:
    """The header's row, if there is one, and the first row of data.

    The header is the row with the most words standing over columns of numbers.
    """
    rows = _row_counts(head)
    # Two full rows of data in succession end the search, unless a header of numbers only follows titles.
    end = int(np.append(rows.is_full[:-1] & rows.is_full[1:], True).argmax())
    candidates = [row for row in range(end + 1) if rows.is_wide[row] and rows.words[row]]
    if not candidates:
        first = int(rows.is_wide.argmax())
        return (None, first) if rows.is_data[first] else (first, first + 1)

    def merit(row: int) -> tuple[int, int, bool, int]:
        """Among equals, the first row after the last empty line."""
        empty_lines_before = head.lines[row] - row
        return rows.words[row], rows.width[row], bool(time_headers(head.row(row))), empty_lines_before

    best = head.row(max(candidates, key=merit))
    header = next(row for row in candidates if head.row(row) == best)  # the first, if it is repeated
    if header - 1 in candidates and _is_units(best):
        header -= 1
    has_units = header + 1 < len(head.lines) and rows.words[header + 1] and _is_units(head.row(header + 1))
    return header, header + (2 if has_units else 1)


class _RowCounts(NamedTuple):
    """Each is (rows,). They count only in the table's own columns, which its lower half shows."""

    words: NDArray[np.intp]  # that stand in columns of numbers
    width: NDArray[np.intp]  # filled cells
    is_wide: NDArray[np.bool_]  # most cells are filled
    is_data: NDArray[np.bool_]  # wide, with numbers and no words in the columns of numbers
    is_full: NDArray[np.bool_]  # data, with every cell filled


def _row_counts(head: Grid) -> _RowCounts:
    filled = head.filled()
    is_value = matches(pa.concat_arrays(head.columns), VALUE).reshape(filled.shape[::-1]).T
    is_word = filled & ~is_value
    lower = slice(len(filled) // 2, None)
    of_numbers = is_value[lower].sum(axis=0) > is_word[lower].sum(axis=0)
    if not of_numbers.any():
        of_numbers = is_value[1:].any(axis=0)
    of_table = of_numbers | (2 * filled[lower].sum(axis=0) > len(filled[lower]))
    words, width = is_word[:, of_numbers].sum(axis=1), filled[:, of_table].sum(axis=1)
    is_wide = 2 * width > of_table.sum()
    is_data = is_wide & (words == 0) & is_value[:, of_numbers].any(axis=1)
    return _RowCounts(words, width, is_wide, is_data, is_data & (width == of_table.sum()))


def _is_units(cells: list[str]) -> bool:
    written = [cell for cell in cells if cell]
    units = sum(bool(_UNIT_CELL.fullmatch(cell)) for cell in written)
    return 2 * units >= len(written) and not any(re.fullmatch(r"[\d.,]+", cell) for cell in written)


def _headers(head: Grid, header: int | None, start: int) -> list[str]:
    if header is None:
        return _names_from_title(head, start)
    names = [" ".join(cell.split()) for cell in head.row(header)]
    names = [re.sub(r"^# ?(?=\w)", "", name) if index == 0 else name for index, name in enumerate(names)]
    if start == header + 1:
        return names
    units = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell) for cell in head.row(header + 1)]
    return [
        f"{name} ({unit})" if name and unit.strip("-") else name
        for name, unit in zip(names, units, strict=True)
    ]


def _names_from_title(head: Grid, start: int) -> list[str]:
    """Bare numbers take their names from a title that lists as many, such as "flow data (u1,u2,y)"."""
    used = [column[start:].null_count < len(column) - start for column in head.columns]
    names = [f"column {index + 1}" for index in range(sum(used))]
    for row in range(start):
        for found in re.findall(r"\w+(?:, ?\w+)+", ",".join(filter(None, head.row(row)))[:2000]):
            if found.count(",") + 1 == len(names):
                names = re.split(", ?", found)
    remaining = iter(names)
    return [next(remaining) if is_used else "" for is_used in used]


def _data_rows(
    grid: Grid, filled: NDArray[np.bool_], rows: NDArray[np.intp], headers: list[str]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Splits the rows under the header into data and the rest."""
    named = [index for index, header in enumerate(headers) if header]
    is_other = mask(pc.starts_with(grid.columns[named[0]], "#"))
    if is_other.any():  # a comment, unless numbers follow: runs are called "#1" too
        is_other &= ~np.any([matches(grid.columns[index], VALUE) for index in named], axis=0)
    first, last = (mask(pc.equal(grid.columns[index], headers[index])) for index in (named[0], named[-1]))
    is_other |= first & last  # the header again
    for row in rows[:-SAMPLE_ROWS:-1]:
        if not (is_other[row] or _is_foot(grid, row, filled[row], named)):
            break
        is_other[row] = True
    return rows[~is_other[rows]], rows[is_other[rows]]


def _is_foot(grid: Grid, row: int, filled: NDArray[np.bool_], named: list[int]) -> bool:
    """Whether a row at the end is a total, or a remark in a cell of its own."""
    column = grid.columns[filled.argmax()]
    opening = column[row : row + 1]
    if matches(opening, SUMMARY)[0] and mask(pc.equal(column, opening[0])).sum() == 1:
        return True
    return len(named) > 1 and filled[named].sum() <= 1 and not matches(opening, VALUE)[0]


def _refuse_overflow(
    grid: Grid, filled: NDArray[np.bool_], rows: NDArray[np.intp], headers: list[str]
) -> None:
    """A number beyond the last header means that the row's cells have slipped. A remark there is harmless."""
    beyond = max(index for index, header in enumerate(headers) if header) + 1
    if grid.sheet is not None or beyond == len(headers):
        return
    slipped = rows[matches(grid.columns[beyond], r"[+-]?[\d.,]+(?:e[+-]?\d+)?")[rows]]
    if len(slipped):
        raise InputError(
            f"{grid.name}, line {grid.lines[slipped[0]]}: {grid.row(slipped[0])[beyond]!r} stands "
            "beyond the last header. Give its column a header, or quote cells that hold the separator."
        )
