"""Workbooks and Parquet files, opened in a process that is stopped if it takes too much memory or time.

In each of these formats a few bytes can stand for gigabytes, and the sizes that a file declares may be false.
"""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import pandas as pd
import psutil
import pyarrow as pa

import dod
from dod.errors import DodError
from dod.storage.tables.files.delimited import read_delimited
from dod.storage.tables.files.grid import Grid, grid_of_values
from dod.storage.tables.files.unpacking import Workbook, refusal
from dod.storage.tables.limits import LIMITS, check_limit, too_large
from dod.storage.tables.notes import listed

WATCH_SECONDS = 0.02


def read_packed(name: str, content: bytes, sheet: str | None) -> list[Grid] | list[pd.DataFrame]:
    """Of a workbook, the named sheet or else every visible one."""
    match _unpacked(name, content, sheet):
        case DodError() as error:
            raise error
        case Workbook() as book:
            return _grids(name, book)
        case bytes() as text:
            return [read_delimited(name, text)]
        case table:
            return [_frame(name, table)]


def _frame(name: str, table: pa.Table) -> pd.DataFrame:
    try:
        return table.to_pandas()
    except Exception as error:  # the file's notes for pandas may be damaged in any way
        raise refusal(name, error) from error


def _grids(name: str, book: Workbook) -> list[Grid]:
    notes = [f"Hidden sheets and charts are left out: {listed(book.hidden)}."] if book.hidden else []
    return [
        replace(
            grid_of_values(f"{name}, sheet {title!r}", list(zip(*rows, strict=True))),
            sheet=title,
            percentages=book.percentages.get(title, set()),
            notes=notes,
        )
        for title, rows in book.rows.items()
        if rows
    ]


def _unpacked(name: str, content: bytes, sheet: str | None) -> Any:
    command = [sys.executable, "-c", f"from {Workbook.__module__} import main; main()"]
    home = Path(dod.__file__).parents[1]  # there it finds this dod, and none of the user's scripts
    with (
        psutil.Popen(command, cwd=home, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        exchange = thread.submit(process.communicate, pickle.dumps((name, content, sheet)))
        try:
            while not (exchange.done() or _is_past_limits(process)):
                wait([exchange], WATCH_SECONDS)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        answer, _ = exchange.result()
    if process.returncode:
        raise too_large(name)
    check_limit(name, "bytes when unpacked", len(answer))
    return pickle.loads(answer)  # of our own process's making, never the user's


def _is_past_limits(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children()]  # on Windows, a virtual environment's Python works in a child
        memory = sum(each.memory_info().rss for each in family)
        seconds = sum(each.cpu_times().user + each.cpu_times().system for each in family)
        return memory > LIMITS["bytes of memory"] or seconds > LIMITS["seconds"]
    return False
