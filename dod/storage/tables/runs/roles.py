"""What to look for in a table, and which column holds it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dod.arrays import Array
from dod.errors import InputError
from dod.spec import Spec
from dod.spec.names import unknown
from dod.spec.profiles import basis
from dod.storage.tables.headers import ACHIEVED, matching
from dod.storage.tables.sheets.table import Table
from dod.storage.tables.units import convert

# Columns that keep the books, which are never taken for a factor or a response unless named as one.
BOOKKEEPING = {
    *("run", "batch", "experiment", "exp", "campaign", "trial", "id", "replicate", "rep", "sample", "index"),
    *(
        "reactor",
        "vessel",
        "well",
        "plate",
        "block",
        "day",
        "date",
        "timestamp",
        "unnamed",
        "column",
        "entry",
    ),
    *("operator", "note", "notes", "comment", "comments", "remark", "remarks", "state", "status", "achieved"),
}
Names = Sequence[str] | str | None


@dataclass(frozen=True)
class Quantity:
    """A factor or a response."""

    name: str
    unit: str | None = None
    levels: Sequence[str | float] = ()
    span: float | None = None  # of a factor whose range is declared
    basis: Callable[[Any], Array] | None = None  # of a profile: from m times to the knots' weights (m, knots)
    knots: int = 0
    is_label: bool = False  # text, even if it looks like a number

    def knot_names(self) -> list[str]:
        """Of the columns that a profile may be spread over."""
        return [f"{self.name}_{knot + 1}" for knot in range(self.knots)]

    def converted(self, values: Array, table: Table, header: str) -> Array:
        """From the unit of that column to its own."""
        unit = table.units.get(header)
        # What looks like a unit may be part of the name, as in `yield (crude)`.
        if not unit or not self.unit or (header == self.name and unit in header):
            return values
        return convert(values, unit, self.unit, f"{table.name}: column {header!r}")


@dataclass(frozen=True)
class Wanted:
    """None means that the table decides. `notes` collects how it was read."""

    run: str | None = None
    time: str | None = None
    block: str | None = None
    factors: list[Quantity] | None = None
    responses: list[Quantity] | None = None
    time_unit: str | None = None
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)

    def quantities(self) -> list[Quantity]:
        return (self.factors or []) + (self.responses or [])

    def names(self) -> list[str]:
        return [quantity.name for quantity in self.quantities()]


def named(names: Names) -> list[Quantity] | None:
    if names is None:
        return None
    if isinstance(names, str):  # a name with a comma stands in double quotes
        names = [quoted or bare for quoted, bare in re.findall(r'\s*"([^"]*)"|([^,]+)', names)]
    return [Quantity(name) for name in dict.fromkeys(name.strip() for name in names) if name]


def factors_of(spec: Spec) -> list[Quantity]:
    return [
        Quantity(
            name,
            factor.unit,
            levels=factor.ordered_levels if factor.categorical else (),
            span=factor.bounds[1] - factor.bounds[0],
            basis=partial(basis, factor, end=spec.time.end) if factor.profile else None,
            knots=factor.knots or 0,
        )
        for name, factor in spec.factors.items()
    ]


def responses_of(spec: Spec, only: Names = None) -> list[Quantity]:
    chosen = []
    for quantity in named(only) or []:
        if not (found := matching(quantity.name, spec.responses)):
            raise InputError(
                f"The responses option names an {unknown('response', quantity.name, spec.responses)}"
            )
        chosen += found
    return [Quantity(name, spec.responses[name].unit) for name in chosen or spec.responses]


def numbers_in(table: Table, header: str, quantity: Quantity) -> Array:
    return quantity.converted(table.numbers(header), table, header)


def header_of(table: Table, name: str, wanted: Wanted) -> str | None:
    """As `Table.find`, but `A` does not take the column of a quantity called `a` or `A (g)`."""
    header = table.find(name)
    rivals = matching(header, wanted.names()) if header and header != name else []
    return None if rivals and name not in rivals and name in wanted.names() else header


def achieved_header(table: Table, name: str, wanted: Wanted) -> str | None:
    for word in ACHIEVED:
        headers = [header for header in table.headers if word in header.casefold()]
        for spelling in (f"{word} {name}", f"{name} {word}", f"{name} ({word})"):
            if (found := matching(spelling, headers)) and found[0] not in wanted.names():
                return found[0]
    return None


def starting_value_of(name: str) -> str | None:
    """The measured quantity that a factor such as `initial A` or `A0` is the first value of."""
    found = re.fullmatch(r"(?i)initial[ _](.+)|(.*?[^\d_ ])[ _]?(?:0|initial)", name)
    return (found[1] or found[2]) if found else None
