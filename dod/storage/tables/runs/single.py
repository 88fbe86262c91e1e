"""The two halves of a table of runs, read on their own: one run's measurements, and a list of conditions."""

from typing import Any

import numpy as np

from dod.errors import InputError
from dod.spec import Spec
from dod.spec.names import unknown
from dod.storage.tables.headers import words
from dod.storage.tables.notes import log_notes
from dod.storage.tables.runs import settings
from dod.storage.tables.runs.measurements import Data, data_of_each_run
from dod.storage.tables.runs.pieces import Rows
from dod.storage.tables.runs.roles import BOOKKEEPING, Wanted, factors_of, responses_of
from dod.storage.tables.sheets.reading import Source, read_table
from dod.storage.tables.sheets.times import elapsed, time_column


def read_curve(source: Source, spec: Spec) -> Data:
    """One run's measurements as in `Run.data`, in the study's units."""
    table = read_table(source)
    time = time_column(table) or table.column("time")
    if (run := table.find("run")) and table.frame[run].nunique() > 1:
        raise InputError(f"{table.name} holds several runs. Give the rows of one, or add the whole table.")
    wanted = Wanted(factors=factors_of(spec), responses=responses_of(spec))
    # A misspelt response must not pass for a remark.
    taken = {time, *map(table.find, wanted.names())}
    for header in table.headers:
        if header not in taken and table.is_numeric(header) and not BOOKKEEPING & set(words(header)):
            raise InputError(f"{table.name} has an {unknown('response', header, spec.responses)}")
    log_notes(table.notes)
    times = elapsed(table, time, unit=spec.time.unit).values
    rows = Rows(table, np.zeros(len(times), np.intp), times)
    return data_of_each_run([rows], ["1"], wanted).get(0, {"time": []})


def read_conditions(source: Source, spec: Spec, *, sheet: str | None = None) -> list[dict[str, Any]]:
    """The factors' settings in each row, in the study's units. Other columns are ignored."""
    table = read_table(source, sheet=sheet)
    rows = range(len(table.frame))
    parts, labels = [Rows(table, np.array(rows), None)], [str(row + 1) for row in rows]
    wanted = Wanted(factors=factors_of(spec))
    columns = {
        factor.name: settings.requested(parts, factor, labels, wanted) for factor in wanted.quantities()
    }
    for name, values in columns.items():
        if len(values) < len(rows):
            empty = next(row for row in rows if row not in values)
            raise table.error(table.column(name), empty, "is no setting. Give every factor one in every row.")
    return [{name: values[row] for name, values in columns.items()} for row in rows]
