"""Runs that are stacked on one sheet, each under a heading and a header of its own."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dod.storage.tables.files.grid import Grid, mask, matches
from dod.storage.tables.headers import time_headers
from dod.storage.tables.limits import check_limit
from dod.storage.tables.sheets.outline import SAMPLE_ROWS, VALUE

_RUN_NAME = re.compile(r"(?i)(?:run|batch|experiment)\b[\s:=#]*([^\s,;:]+)")


def blocks(grid: Grid) -> list[Grid]:
    """Each block as a sheet of its own. Empty unless time comes first, in a header that repeats."""
    first = next((column for column in grid.columns if column.null_count < len(column)), grid.columns[0])
    named = time_headers(first[:SAMPLE_ROWS].drop_null().to_pylist())
    headers = np.flatnonzero(mask(pc.equal(first, named[0]))).tolist() if named else []
    if len(headers) < 2 or not (starts := _starts(grid, first, headers)):
        return []
    check_limit(grid.name, "sheets", len(starts))
    names = [_run_name(grid, range(start, header)) for start, header in zip(starts, headers, strict=True)]
    if None in names or len(set(names)) < len(names):
        first_times = {tuple(first[header + 1 : header + 2].to_pylist()) for header in headers}
        if len(first_times) == len(headers):  # the pages of one table, for all that we can tell
            return []
        names = [f"{grid.sheet or PurePath(grid.name).stem} {number + 1}" for number in range(len(starts))]
    spans = pairwise([*starts, len(first)])
    return [replace(grid.take(np.arange(*span)), sheet=name) for span, name in zip(spans, names, strict=True)]


def _starts(grid: Grid, times: pa.Array, headers: list[int]) -> list[int]:
    """The first row of each header's heading; empty if one has none.

    A heading follows an empty row, so that a mistyped time cannot pass for one.
    """
    filled = grid.filled().any(axis=1)
    headings = np.flatnonzero(filled & ~np.roll(filled, 1) & ~matches(times, VALUE))
    starts = np.append(headings, len(times))[np.searchsorted(headings, headers[:-1], side="right")]
    return [0, *starts] if (starts < headers[1:]).all() else []


def _run_name(grid: Grid, heading: range) -> str | None:
    """From the last line of a heading that starts like `Run 12`."""
    lines = (" ".join(filter(None, grid.row(row))) for row in reversed(heading[-SAMPLE_ROWS:]))
    return next((found[1] for line in lines if (found := _RUN_NAME.match(line))), None)
