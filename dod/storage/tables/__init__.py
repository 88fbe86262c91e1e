"""The one reader of users' tables, and the writer of ours.

A file is read in three steps:

1. `sources` (with `delimited` and `workbook`) turns bytes into a `grid` of cells for each sheet.
2. `outline` finds the header and `cells` reads the numbers, which makes a `table`.
3. `layouts` and `wide` cut tables into `pieces`, whose `measurements` and `settings` make `runs`.
"""

# ruff: noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dod.storage.tables.exports import export_bytes, run_sheet, runs_table
    from dod.storage.tables.inference import infer_spec
    from dod.storage.tables.pieces import run_key
    from dod.storage.tables.runs import Imported, ImportedRun, read_runs
    from dod.storage.tables.single import read_conditions, read_curve
    from dod.storage.tables.sources import Source, read_sheets, read_table
    from dod.storage.tables.table import Table
    from dod.storage.tables.times import elapsed, read_times, time_column
    from dod.storage.tables.upload import Upload
    from dod.storage.tables.writing import table_bytes, write_table

_NAMES = {
    "exports": ("export_bytes", "run_sheet", "runs_table"),
    "inference": ("infer_spec",),
    "pieces": ("run_key",),
    "runs": ("Imported", "ImportedRun", "read_runs"),
    "single": ("read_conditions", "read_curve"),
    "sources": ("Source", "read_sheets", "read_table"),
    "table": ("Table",),
    "times": ("elapsed", "read_times", "time_column"),
    "upload": ("Upload",),
    "writing": ("table_bytes", "write_table"),
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a server can pass an `Upload` on without waiting for pandas.
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
