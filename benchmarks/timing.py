"""The stopwatch and the table that every benchmark uses."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"


def timed(work: Callable[[], Result], budget: float = 1.0) -> tuple[float, Result]:
    """The best wall time on one thread, and the result. Repeats until `budget` seconds are spent.

    The first call warms caches, so it counts only when it alone spends the budget.
    """
    seconds: list[float] = []
    with threadpool_limits(1):
        while sum(seconds) < budget and len(seconds) < 50:
            start = time.perf_counter()
            result = work()
            seconds.append(time.perf_counter() - start)
    return min(seconds[1:] or seconds), result


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, row by row as results arrive, with numbers to three digits."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)
    print()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
