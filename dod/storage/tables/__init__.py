"""The one reader of users' tables, and the writer of ours. Importing it loads pandas.

A file is read in three steps:

1. `sources` (with `delimited` and `workbook`) turns bytes into a `grid` of cells for each sheet.
2. `outline` finds the header and `cells` reads the numbers, which makes a `table`.
3. `layouts` and `wide` cut tables into `pieces`, whose `measurements` and `settings` make `runs`.
"""

from dod.storage.tables.exports import run_sheet, runs_table
from dod.storage.tables.inference import infer_spec
from dod.storage.tables.pieces import run_key
from dod.storage.tables.runs import Imported, ImportedRun, read_runs
from dod.storage.tables.single import read_conditions, read_curve
from dod.storage.tables.sources import Source, Upload, read_table
from dod.storage.tables.table import Table
from dod.storage.tables.times import elapsed, read_times, time_column
from dod.storage.tables.writing import table_bytes, write_table

__all__ = [
    "Imported",
    "ImportedRun",
    "Source",
    "Table",
    "Upload",
    "elapsed",
    "infer_spec",
    "read_conditions",
    "read_curve",
    "read_runs",
    "read_table",
    "read_times",
    "run_key",
    "run_sheet",
    "runs_table",
    "table_bytes",
    "time_column",
    "write_table",
]
