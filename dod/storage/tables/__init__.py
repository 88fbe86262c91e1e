"""The one reader of users' tables, and the writer of ours. Importing it loads pandas."""

from dod.storage.tables.runs import Imported, ImportedRun, read_runs
from dod.storage.tables.sources import Source, Upload, read_table
from dod.storage.tables.table import Table
from dod.storage.tables.times import elapsed, read_times, time_column

__all__ = [
    "Imported",
    "ImportedRun",
    "Source",
    "Table",
    "Upload",
    "elapsed",
    "read_runs",
    "read_table",
    "read_times",
    "time_column",
]
