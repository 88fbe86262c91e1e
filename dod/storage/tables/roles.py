"""Which columns are the factors and the responses: from a spec, from the options, or from the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dod.errors import InputError
from dod.storage.tables.headers import matching, plain_name, time_headers, words
from dod.storage.tables.table import Table

if TYPE_CHECKING:
    from dod.spec import Spec
    from dod.storage.tables.layouts import Piece

# Columns that keep the books, which are never taken for a factor or a response unless named as one.
BOOKKEEPING = set(
    ["run", "batch", "experiment", "exp", "campaign", "trial", "id", "replicate", "rep", "reactor", "vessel", "well", "plate", "block", "day", "date", "timestamp", "sample", "index", "unnamed", "column", "operator", "note", "notes", "comment", "comments", "remark", "remarks", "state", "status", "achieved", "actual"]
)


@dataclass(frozen=True)
class Quantity:
    """A factor or a response to look for."""

    name: str
    unit: str | None = None
    levels: Sequence[str | float] = ()
    knots: int = 0  # of a profile
    span: float | None = None  # of a numeric factor whose range is declared
    is_label: bool = False  # text, even if it looks like a number


@dataclass(frozen=True)
class Wanted:
    """None means that the table decides."""

    run: str | None = None
    time: str | None = None
    block: str | None = None
    factors: list[Quantity] | None = None
    responses: list[Quantity] | None = None
    time_unit: str | None = None
    decimal: str | None = None
    declared: bool = False  # the quantities come from a spec
    notes: list[str] = field(default_factory=list)

    def names(self) -> list[str]:
        return [quantity.name for quantity in (self.factors or []) + (self.responses or [])]


def named(names: Sequence[str] | str | None) -> list[Quantity] | None:
    if names is None:
        return None
    names = names.split(",") if isinstance(names, str) else names
    return [Quantity(name) for name in dict.fromkeys(name.strip() for name in names) if name]


def factors_of(spec: "Spec") -> list[Quantity]:
    return [
        Quantity(
            name,
            factor.unit,
            factor.levels or (),
            spec.region.columns[name].stop - spec.region.columns[name].start if factor.profile else 0,
            None if factor.low is None or factor.high is None else factor.high - factor.low,
        )
        for name, factor in spec.factors.items()
    ]


def responses_of(spec: "Spec", only: Sequence[str] | str | None) -> list[Quantity]:
    chosen = []
    for quantity in named(only) or []:
        found = matching(quantity.name, spec.responses)
        if not found:
            raise InputError(
                f"The study has no response {quantity.name!r}, only {', '.join(spec.responses)}."
            )
        chosen += found
    return [Quantity(name, spec.responses[name].unit) for name in chosen or spec.responses]


def header_of(table: Table, name: str, wanted: Wanted) -> str | None:
    """As `Table.find`, but `A` does not take the column of a quantity called `a` or `A (g)`."""
    header = table.find(name)
    return None if header != name and header in wanted.names() else header


def starting_value_of(name: str) -> str | None:
    """The measured quantity that a factor such as `initial A` or `A0` is the first value of."""
    found = re.fullmatch(r"(?i)initial[ _](.+)|(.+?)[ _]?(?:0|initial)", name)
    return (found[1] or found[2]) if found else None


def achieved_header(table: Table, name: str, wanted: Wanted) -> str | None:
    for word in ("achieved", "actual"):
        for spelling in (f"{word} {name}", f"{name} {word}"):
            header = (
                header_of(table, spelling, wanted) if word in " ".join(table.headers).casefold() else None
            )
            if header and word in header.casefold():
                return header
    return None


def guess_roles(pieces: list["Piece"], named: list[str]) -> tuple[list[str], list[str]]:
    """Factors differ between runs but not within one; responses are numbers that change within runs."""
    frames, numeric = [], set()
    for piece in pieces:
        table = piece.table
        taken = {piece.run, piece.time, *map(table.find, named), *time_headers(table.headers)}
        headers = [h for h in table.headers if h not in taken and not BOOKKEEPING & set(words(h))]
        numeric |= {header for header in headers if piece.time and _mostly_numbers(table, header)}
        frames.append(table.frame[headers].set_index(piece.labels.to_numpy()))
    cells = pd.concat(frames)
    counts = cells.groupby(level=0).nunique().replace(0, np.nan)
    varying = (counts > 1).sum() / counts.count()
    factors = [header for header in cells if varying[header] == 0 and cells[header].nunique() > 1]
    # Text that only some runs have is a remark.
    factors = [h for h in factors if cells[h].dtype.kind in "fiu" or 2 * counts[h].count() > len(counts)]
    return factors, [header for header in cells if header in numeric and varying[header] >= 0.25]


def _mostly_numbers(table: Table, header: str) -> bool:
    """One typing error must not hide a response: it is refused later, with its line."""
    return (
        table.is_numeric(header) or table.labels(header).dropna().str.fullmatch(r"[\d.,eE+-]+").mean() > 0.5
    )


def as_found(tables: list[Table], quantity: Quantity) -> Quantity:
    """Without a spec, a quantity has the unit of its first column, and its name leaves that unit out."""
    for table in tables:
        if header := table.find(quantity.name):
            name = plain_name(quantity.name)
            is_clear = matching(name, table.headers) == [header] and table.is_numeric(header)
            unit = table.units.get(header) if table.is_numeric(header) else None
            return Quantity(name if is_clear else quantity.name, unit)
    return quantity
