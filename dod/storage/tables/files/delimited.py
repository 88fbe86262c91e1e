"""CSV, TSV and space-separated text as a grid of cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from dod.errors import InputError
from dod.storage.tables.files.grid import Grid, trimmed
from dod.storage.tables.limits import check_limit, check_shape

# In order of preference: a decimal comma makes a semicolon file look comma-separated too.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
ENCODINGS = ["utf-8", "windows-1252"]  # where there is no byte-order mark
SAMPLE_LINES = 300
SAMPLE_CHARACTERS = 2_000_000
_NUMBER = re.compile(r"(?i) *[<+\-−]?\d+(?:[.,:' ]\d+){0,4}(?:e[+-]?\d+)?(?: ?[^\d\s,;|\"]{1,4})? *")
FORMULA_START = r"'*[=+\-@]"  # exports put an apostrophe before such text, and reading takes it off


def read_delimited(name: str, content: bytes) -> Grid:
    text = _decode(name, content)
    lines = text.count("\n")
    check_limit(name, "rows", lines)
    separator, width = _separator(text)
    check_shape(name, lines, width)
    text = _single_spaced(text) if separator == " " else _unpadded(text, separator)
    check_limit(name, "cells", text.count(separator) + lines)  # later lines may be wider
    columns, short = _split(name, text, separator, width)
    if columns and text.count('"') % 2:
        _refuse_open_quote(name, columns)
    if "'" in text:
        columns = [pc.replace_substring_regex(column, f"^'({FORMULA_START})", r"\1") for column in columns]
    rows = len(columns[0])
    return Grid(
        name,
        [trimmed(column) for column in columns],
        lines=np.arange(1, rows + 1),
        stored=np.zeros((rows, len(columns)), bool),
        usual_mark=None if separator == ";" else ".",
        short=short,
        notes=[f"{name} is text separated by {SEPARATORS[separator]}."],
    )


def _decode(name: str, content: bytes) -> str:
    text = UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{name} is not plain text that can be read. Save it as CSV UTF-8 or as xlsx.")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n") + "\n"


def _single_spaced(text: str) -> str:
    return "".join(" ".join(line.split()) + "\n" for line in text.split("\n")[:-1])


def _separator(text: str) -> tuple[str, int]:
    """The separator that leaves the most numbers intact, and the usual count of cells."""
    sample = "".join(islice(io.StringIO(text[:SAMPLE_CHARACTERS]), SAMPLE_LINES))
    best = _Split(",", 1, 0, 0, 0)
    for separator in SEPARATORS:
        split = _tried(_single_spaced(sample + "\n") if separator == " " else sample, separator)
        if split.beats(best):
            best = split
    return best.separator, best.width


class _Split(NamedTuple):
    separator: str
    width: int  # the usual count of cells in a line
    lines: int  # how many have it
    cells: int
    numbers: int

    def beats(self, other: "_Split") -> bool:
        # Spaces are also found inside cells: they count if nothing else splits most lines, or as cleanly.
        if self.separator == " " and 2 * other.lines >= self.lines and self.numbers <= 0.7 * self.cells:
            return False
        if self.numbers and not other.numbers:
            return True
        return self.numbers >= other.numbers and self.lines > other.lines


def _tried(sample: str, separator: str) -> _Split:
    rows = [row for row in _rows(sample, separator) if len(row) > 1]
    width, lines = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(1, 0))
    cells = [cell for row in rows for cell in row[:50]]
    return _Split(separator, width, lines, len(cells), sum(bool(_NUMBER.fullmatch(cell)) for cell in cells))


def _rows(text: str, separator: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text), delimiter=separator))
    except csv.Error:  # one enormous cell
        return [[text]]


def _split(name: str, text: str, separator: str, width: int) -> tuple[list[pa.Array], frozenset[int]]:
    """Arrow parses the rows of the usual width; titles and other ragged rows are put back among them."""
    skipped: list[pyarrow.csv.InvalidRow] = []

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row)
        return "skip"

    names = [str(index) for index in range(width)]
    content = text.encode("utf-8")
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=keep
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    columns = [column.combine_chunks() for column in table.columns]
    if not skipped:
        return columns, frozenset()
    if separator == " ":  # there, such a line is a title and not cells
        ragged = {row.number - 1: [row.text] for row in skipped}
    else:
        check_shape(name, len(table) + len(skipped), max(row.actual_columns for row in skipped))
        ragged = {row.number - 1: _rows(row.text, separator)[0] for row in skipped}
    return _merged(columns, ragged), frozenset(row + 1 for row, cells in ragged.items() if len(cells) < width)


def _unpadded(text: str, separator: str) -> str:
    """A quote opens a quoted cell only straight after the separator."""
    return re.sub(f'{re.escape(separator)} +"', f'{separator}"', text) if ' "' in text else text


def _merged(columns: list[pa.Array], ragged: dict[int, list[str]]) -> list[pa.Array]:
    regular = len(columns[0])
    width = max(len(columns), *map(len, ragged.values()))
    is_ragged = np.zeros(regular + len(ragged), bool)
    is_ragged[list(ragged)] = True
    order = pa.array(np.where(is_ragged, regular + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1)
    columns = columns + [pa.nulls(regular, pa.string())] * (width - len(columns))
    extra = [[row[index] if index < len(row) else "" for row in ragged.values()] for index in range(width)]
    return [
        pa.concat_arrays([column, pa.array(cells, pa.string())]).take(order)
        for column, cells in zip(columns, extra, strict=True)
    ]


def _refuse_open_quote(name: str, columns: list[pa.Array]) -> None:
    """A quote that is never closed swallows every later row."""
    for column in columns:
        row = pc.index(pc.match_substring(column, "\n"), True).as_py()
        if row >= 0:
            raise InputError(f'{name}, line {row + 1}: a quote (") is never closed. Close it or remove it.')
