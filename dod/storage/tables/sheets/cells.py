"""Numbers as people spell them: decimal commas, grouped thousands, gaps and detection limits."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dod.storage.tables.files.grid import Grid, blanked, mask, matches
from dod.storage.tables.headers import COMMON_UNIT

GAP = r"n/?a|n\.a\.?|nan|nat|null|none|missing|\\N|<na>|[-–—.?]+|#(?:n/a|nv|div/0!|value!|num!|ref!|name\?)"
# Something was measured, but no number can be given for it.
UNQUANTIFIED = (
    r"n\.? ?[dq]\.?|n/d|not (?:detected|determined)|b\.?[dq]\.?l\.?|blo?q|<? ?l?lo[dq]|traces?"
    r"|over(?:flow)?|ovrflw|[>≥]=? ?[\d.,]+(?:e[+-]?\d+)?"
)
# What a plant's historian writes in place of a reading.
STATUS = (
    r"bad(?: (?:input|data|value|quality))?|(?:i/o )?timeout|shutdown|intf shut|comm fail|pt created|no data"
    r"|scan off|calc failed|not connect(?:ed)?|(?:over|under) ?range|out of serv(?:ice)?|arc off-line"
)
BELOW = r"[<≤]=? ?"

_EXPONENT = r"(?:e[+-]?\d+)?"
POINTED = rf"[+-]?(?:\d+\.?\d*|\.\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+(?:\.\d*)?){_EXPONENT}|[+-]?inf(?:inity)?"
WITH_COMMA = rf"[+-]?(?:\d+,?\d*|,\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d*)?){_EXPONENT}"
_SPACED_THOUSANDS = r"[+-]?\d{1,3}(?:[ '’\x{a0}\x{202f}\x{2009}]\d{3})+(?:[.,]\d*)?"
_WITH_UNIT = re.compile(rf"[<>≤≥=+\-−\d., ]*\d\s?({COMMON_UNIT})")
SAMPLE_CELLS = 20_000
FIRST_CELLS = 20
NO_NUMBER = "is not a number. Correct it, or leave the cell empty."


@dataclass(frozen=True)
class Numbers:
    values: NDArray[np.float64]  # NaN is a gap
    below: NDArray[np.intp]  # rows such as "<0.05", which hold half that limit
    unquantified: NDArray[np.intp]  # rows such as "n.d.", which are gaps
    statuses: NDArray[np.intp]  # rows such as "I/O Timeout", which are gaps too
    unit: str | None = None  # if the cells themselves carry one


@dataclass(frozen=True)
class NotNumbers:
    row: int  # the first cell that is not a number
    reason: str


def decimal_mark(grid: Grid) -> str | None:
    """The mark that the sheet's unmistakable numbers agree on; None if they leave it open."""
    rows = max(SAMPLE_CELLS // len(grid.columns), 5)
    written = pa.concat_arrays([column[:rows] for column in grid.columns])
    written = blanked(written, grid.stored[:rows].T.ravel())
    return _only_mark(matches(written, POINTED), matches(written, WITH_COMMA))


def _only_mark(pointed: NDArray[np.bool_], with_comma: NDArray[np.bool_]) -> str | None:
    point, comma = (pointed & ~with_comma).any(), (with_comma & ~pointed).any()
    return None if point == comma else "." if point else ","


def read_numbers(
    text: pa.Array, stored: NDArray[np.bool_], mark: str | None, usual_mark: str | None
) -> Numbers | NotNumbers:
    """One column. `mark` is the sheet's decimal mark, and `usual_mark` the one that its format implies."""
    plain_mark = mark or usual_mark
    if _cast(text[:FIRST_CELLS], plain_mark, stored) is None:  # labels show themselves at once
        first = _read_spelled(text[:FIRST_CELLS], stored[:FIRST_CELLS], mark, usual_mark)
        if len(text) <= FIRST_CELLS or (isinstance(first, NotNumbers) and first.reason == NO_NUMBER):
            return first
    elif (values := _cast(text, plain_mark, stored)) is not None:
        return Numbers(values, *np.empty((3, 0), np.intp))
    return _read_spelled(text, stored, mark, usual_mark)


def as_fractions(numbers: Numbers, shown_as_percent: NDArray[np.bool_]) -> Numbers | NotNumbers:
    """A cell that shows 12% holds 0.12, whatever its header says. A plain 12 beside it would be 1200%."""
    if (doubtful := (numbers.values > 2) & ~shown_as_percent).any():
        return NotNumbers(int(doubtful.argmax()), "stands among percentages. Format the whole column alike.")
    return replace(numbers, unit=numbers.unit or "fraction")


def _cast(text: pa.Array, mark: str | None, stored: NDArray[np.bool_]) -> NDArray[np.float64] | None:
    """The quick way, for a column of nothing but plain numbers."""
    if mark != "." and not stored.all():
        if mask(pc.match_substring(text, ".")).any():
            return None
        text = pc.replace_substring(text, ",", ".") if mark else text
    try:
        return _floats(text)
    except pa.ArrowInvalid:
        return None


def _floats(text: pa.Array) -> NDArray[np.float64]:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def _read_spelled(
    text: pa.Array, stored: NDArray[np.bool_], mark: str | None, usual_mark: str | None
) -> Numbers | NotNumbers:
    text, unit = _without_unit(text)
    unquantified, below = matches(text, UNQUANTIFIED), matches(text, BELOW + r"[\d.,].*")
    statuses = matches(text, STATUS)
    text = _plain(blanked(text, unquantified | statuses | matches(text, GAP)))
    pointed, with_comma = matches(text, POINTED), matches(text, WITH_COMMA) & ~stored
    unreadable = mask(text.is_valid()) & ~pointed & ~with_comma
    if unreadable.any():
        return NotNumbers(int(unreadable.argmax()), NO_NUMBER)

    # "1,234" and "1.234" read either way: the column decides, then the sheet, then the format.
    either_way = pointed & with_comma & matches(text, r".*[.,].*")
    mark = _only_mark(pointed & ~stored, with_comma) or mark
    doubtful = either_way & (matches(text, ".*,.*") if usual_mark else True)
    if mark is None and doubtful.any():
        reason = "may hold decimals or thousands. Say which mark is the decimal one, with the decimal option."
        return NotNumbers(int(doubtful.argmax()), reason)
    comma_is_decimal = with_comma & (~pointed | (mark == ","))
    swapped = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    values = _floats(pc.if_else(comma_is_decimal, swapped, pc.replace_substring(text, ",", "")))
    values[below] /= 2
    return Numbers(
        values, np.flatnonzero(below), np.flatnonzero(unquantified), np.flatnonzero(statuses), unit
    )


def _without_unit(text: pa.Array) -> tuple[pa.Array, str | None]:
    """Takes off a unit that every number in the column carries, as in "50 °C" or "12%"."""
    numbers = text.filter(matches(text, r".*\d.*"))
    found = _WITH_UNIT.fullmatch(numbers[0].as_py()[:60]) if len(numbers) else None
    ending = rf"(\d)[ \x{{a0}}\x{{202f}}]?\Q{found[1]}\E$" if found else ""
    if not found or not mask(pc.match_substring_regex(numbers, ending)).all():
        return text, None
    return pc.replace_substring_regex(text, ending, r"\1"), found[1]


def _plain(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(pc.replace_substring(text, "−", "-"), rf"^{BELOW}([\d.,])", r"\1")
    spaced = matches(text, _SPACED_THOUSANDS)
    if not spaced.any():
        return text
    return pc.if_else(spaced, pc.replace_substring_regex(text, r"[^\d.,+-]", ""), text)
