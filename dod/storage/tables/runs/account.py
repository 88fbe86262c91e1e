"""How the columns were taken, told to the user."""

from collections.abc import Iterator

import numpy as np

from dod.spec import Spec
from dod.storage.tables.headers import ACHIEVED, key, matching, words
from dod.storage.tables.notes import Caution, listed
from dod.storage.tables.runs import roles
from dod.storage.tables.runs.gathering import ImportedRun
from dod.storage.tables.runs.pieces import Piece
from dod.storage.tables.runs.roles import Wanted
from dod.storage.tables.sheets.table import Table

UNEVEN = 0.4  # of a response's range: first values that spread so widely are more than noise


def roles_of_headers(pieces: list[Piece], wanted: Wanted) -> dict[str, str]:
    found: dict[str | None, str] = {}
    for piece in pieces:
        found |= {piece.run: "run", piece.time: "time", piece.table.find(wanted.block or "block"): "block"}
        for role, quantities in {"factors": wanted.factors, "responses": wanted.responses}.items():
            found |= {roles.header_of(piece.table, each.name, wanted): role for each in quantities or []}
    return {header: role for header, role in found.items() if header}


def columns_in_words(pieces: list[Piece], wanted: Wanted) -> list[str]:
    first, sheets = pieces[0], {piece.table.grid.sheet for piece in pieces if piece.time}
    notes = [f"Curves are read from {len(sheets)} sheets or blocks."] if len(sheets) > 1 else []
    notes += [f"Runs are named by column {first.run!r}."] if first.run else []
    unit = f", taken in {wanted.time_unit}" if wanted.time_unit else ", which gives no unit"
    notes.append(f"Time is column {first.time!r}{unit}.")
    notes += [note for piece in pieces for note in _conversions(piece.table, wanted)]
    if unused := list(dict.fromkeys(header for piece in pieces for header in _unused(piece, wanted))):
        notes.append(f"Not used: {listed(unused)}.")
    return notes


def _conversions(table: Table, wanted: Wanted) -> Iterator[str]:
    for quantity in wanted.quantities():
        header = roles.header_of(table, quantity.name, wanted)
        if not header or header == quantity.name or not (unit := table.units.get(header)):
            continue
        if not quantity.unit:
            yield Caution(f"Column {header!r} is taken as it is: the study gives {quantity.name!r} no unit.")
        elif key(unit) != key(quantity.unit):
            yield f"Column {header!r} is converted from {unit} to {quantity.unit}."


def _unused(piece: Piece, wanted: Wanted) -> list[str]:
    names = [*wanted.names(), wanted.block or "block", "state", "reactor"]
    names += [name for factor in wanted.factors or [] for name in factor.knot_names()]
    headers = piece.table.headers
    taken = {piece.run, piece.time, *(header for name in names for header in matching(name, headers))}
    return [header for header in headers if header not in taken and not set(ACHIEVED) & set(words(header))]


def far_outside(spec: Spec, runs: list[ImportedRun]) -> list[Caution]:
    """Old runs may lie outside the study. Far outside, a unit that no header states is the likelier cause."""
    ranges = {name: f.bounds for name, f in spec.factors.items() if not (f.categorical or f.profile)}
    values = {name: [run.conditions[name] for run in runs if name in run.conditions] for name in ranges}
    ranges["time"], values["time"] = (0, spec.time.end), [run.data["time"][-1] for run in runs if run.data]
    cautions = []
    for name, (low, high) in ranges.items():
        if far := [value for value in values[name] if not 2 * low - high <= value <= 2 * high - low]:
            cautions.append(
                Caution(f"{name!r} is {far[0]:g}, far outside {low:g} to {high:g}. Check its unit.")
            )
    return cautions


def uneven_starts(runs: list[ImportedRun], wanted: Wanted) -> Iterator[Caution]:
    """The amount that was charged is a factor, but a table shows it only as a response's first value."""
    for name in (response.name for response in wanted.responses or []):
        curves = [run.data for run in runs if name in run.data]
        starts = np.array([data[name][0] for data in curves if data["time"][0] == 0], float)
        starts = starts[~np.isnan(starts)]
        if len(np.unique(starts)) > 1 and f"initial {name}" not in wanted.names():
            every = np.concatenate([np.array(data[name], float) for data in curves])
            if np.ptp(starts) > UNEVEN * (np.nanmax(every) - np.nanmin(every)):
                yield Caution(
                    f"{name!r} starts anywhere from {min(starts):.3g} to {max(starts):.3g}. "
                    "If you set that amount, name it among the factors as well as the responses."
                )
