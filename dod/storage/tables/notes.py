"""Sentences that say how a table was read."""

import logging
from collections.abc import Collection

log = logging.getLogger("dod.tables")


class Caution(str):
    """A note on values that were changed or left out, which must reach even a caller who reads no notes."""


def log_notes(notes: list[str]) -> None:
    for note in notes:
        log.log(logging.WARNING if isinstance(note, Caution) else logging.INFO, note)


def listed(items: list[str], most: int = 12) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(f'"{item[:60]}"' if "," in item else item[:60] for item in items[:most]) + more


def lines_in_words(lines: Collection[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {listed(list(map(str, lines)), 8)}"
