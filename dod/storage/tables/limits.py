"""How large a table may be."""

from dod.errors import LimitError

LIMITS = {
    "bytes": 250_000_000,
    "bytes when unpacked": 500_000_000,
    "rows": 5_000_000,
    "columns": 20_000,
    "cells": 50_000_000,
    "sheets": 2_000,
    "runs": 100_000,
    "bytes of memory": 1_500_000_000,  # to unpack a workbook or a Parquet file
    "seconds": 120,  # of processor time, for the same
}


def check_limit(name: str, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise LimitError(
            f"{name} has {count:,} {what}, and the limit is {LIMITS[what]:,}. "
            "Split it, or leave out what is not needed."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    check_limit(name, "rows", rows)
    check_limit(name, "columns", columns)
    check_limit(name, "cells", rows * columns)


def too_large(name: str) -> LimitError:
    return LimitError(
        f"{name} is too large when unpacked: the limits are {LIMITS['cells']:,} cells, "
        f"{LIMITS['bytes of memory']:,} bytes of memory and {LIMITS['seconds']} seconds. "
        "Clear any stray cells far from the table, or save it as CSV."
    )
