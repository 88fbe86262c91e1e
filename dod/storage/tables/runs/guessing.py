"""Factors and responses where there is no spec to name them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dod.errors import InputError
from dod.storage.tables.headers import matching, plain_name, time_headers, words
from dod.storage.tables.notes import listed
from dod.storage.tables.runs.pieces import Piece
from dod.storage.tables.runs.roles import BOOKKEEPING, Quantity, Wanted, named
from dod.storage.tables.sheets.table import Table


def with_roles(pieces: list[Piece], wanted: Wanted) -> Wanted:
    """Checks the columns that were named, and chooses those that were not."""
    tables = [piece.table for piece in pieces]
    for quantity in wanted.quantities():
        if not any(table.find(quantity.name) for table in tables):
            remedy = f"Its columns are {listed(tables[0].headers, 30)}."
            if quantity in (wanted.factors or []):
                remedy += " If the conditions are in a second table, give it with the conditions option."
            raise InputError(f"{tables[0].name} has no column {quantity.name!r}. {remedy}")
    factors, responses = wanted.factors, wanted.responses
    if factors is None or responses is None:
        steady, changing = _steady_and_changing(pieces, wanted)
        factors = named(steady) if factors is None else factors
        responses = named(changing) if responses is None else responses
    if not responses:
        raise InputError(f"{tables[0].name} has no column that changes with time. Name the responses.")
    responses = [_as_found(tables, response) for response in responses]
    measured = {response.name for response in responses}
    factors = [_as_found(tables, factor) for factor in factors or []]
    factors = [replace(f, name=f"initial {f.name}") if f.name in measured else f for f in factors]
    return replace(wanted, factors=factors, responses=responses)


def _steady_and_changing(pieces: list[Piece], wanted: Wanted) -> tuple[list[str], list[str]]:
    """Factors differ between runs but not within one; responses are numbers that change within runs."""
    frames, numeric = [], set()
    for piece in pieces:
        table = piece.table
        taken = {piece.run, piece.time, *map(table.find, [*wanted.names(), wanted.block or "block"])}
        taken |= set(time_headers(table.headers)) if piece.time else set()
        headers = [h for h in table.headers if h not in taken and not _keeps_books(h)]
        numeric |= {header for header in headers if table.holds_numbers(header)}
        frames.append(table.frame[headers].set_index(piece.labels.to_numpy()))
    cells = pd.concat(frames)
    counts = cells.groupby(level=0).nunique().replace(0, np.nan)
    share = (counts > 1).sum() / counts.count()
    changing = [h for h in cells if h in numeric and (share[h] >= 0.5 or counts[h].max() > 2)]
    # A slip in one run does not hide a factor: it is refused later, with its line.
    steady = [h for h in cells if h not in changing and share[h] <= 0.5 and cells[h].nunique() > 1]
    # Text that only some runs have is a remark.
    return [h for h in steady if h in numeric or 2 * counts[h].count() > len(counts)], changing


def _keeps_books(header: str) -> bool:
    """`sample id` and `run 2` do; `reactor temperature` does not."""
    own = [
        word for word in words(header) if not word.isdigit() and word not in ("no", "nr", "number", "name")
    ]
    return bool(own) and (set(own) <= BOOKKEEPING or "achieved" in own or own[-1] == "id")


def _as_found(tables: list[Table], quantity: Quantity) -> Quantity:
    """A quantity has the unit of its first column, and its name leaves that unit out."""
    table, header = next((table, header) for table in tables if (header := table.find(quantity.name)))
    if not table.holds_numbers(header):
        return quantity
    name = plain_name(quantity.name)
    return Quantity(
        name if matching(name, table.headers) == [header] else quantity.name, table.units.get(header)
    )
