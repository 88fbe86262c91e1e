"""Runs from a table, in any layout. Nothing is returned unless all of it can be read."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Self

from dod.spec import Spec
from dod.storage.tables.notes import log_notes
from dod.storage.tables.runs import account, roles
from dod.storage.tables.runs.gathering import ImportedRun, gathered, placed
from dod.storage.tables.runs.guessing import with_roles
from dod.storage.tables.runs.layouts import pieces_of
from dod.storage.tables.runs.roles import Names, Wanted
from dod.storage.tables.sheets.reading import Source, read_sheets


@dataclass(frozen=True)
class Imported:
    runs: list[ImportedRun]
    notes: list[str]  # how the table was read, in sentences
    units: dict[str, str]  # of "time", the factors and the responses, where known
    factors: list[str]
    responses: list[str]
    roles: dict[str, str]  # for each header that was used, the option that would name it
    numbered: set[str]  # the labels that were made up, for runs that the table does not name

    def logged(self) -> Self:
        """For callers who show no notes: those on values that were changed or left out are warnings."""
        log_notes(self.notes)
        return self


def read_runs(
    source: Source,
    spec: Spec | None = None,
    *,
    run: str | None = None,
    time: str | None = None,
    factors: Names = None,
    responses: Names = None,
    block: str | None = None,
    conditions: Source | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    known: Container[str] = (),
) -> Imported:
    """The options name columns. With a spec, values come in its names and units.

    `conditions` is a second table with a row for each run. Runs in `known` need no conditions.
    """
    wanted = Wanted(run, time, block, roles.named(factors), roles.named(responses), decimal=decimal)
    if spec is not None:
        declared = roles.factors_of(spec), roles.responses_of(spec, responses)
        wanted = Wanted(run, time, block, *declared, spec.time.unit, decimal)
    tables = read_sheets(source, sheet=sheet, decimal=decimal, by_block=True)
    beside = [] if conditions is None else read_sheets(conditions, decimal=decimal)
    wanted.notes.extend(note for table in tables + beside for note in table.notes)
    pieces = pieces_of(tables, beside, wanted)
    labels, parts, wanted = placed(pieces, wanted)
    if spec is None:
        wanted = with_roles(pieces, wanted)
    wanted.notes.extend(account.columns_in_words(pieces, wanted))
    runs = gathered(parts, labels, wanted, known)
    wanted.notes.extend(account.far_outside(spec, runs) if spec else account.uneven_starts(runs, wanted))
    units = {"time": wanted.time_unit} | {quantity.name: quantity.unit for quantity in wanted.quantities()}
    return Imported(
        runs,
        list(dict.fromkeys(wanted.notes)),
        {name: unit for name, unit in units.items() if unit},
        [factor.name for factor in wanted.factors or []],
        [response.name for response in wanted.responses or []],
        account.roles_of_headers(pieces, wanted),
        {label for piece in pieces if piece.numbered for label in piece.labels.unique()},
    )
