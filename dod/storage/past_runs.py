"""Adding a table's runs: which are new, and which are more news of runs that the study has."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from sqlite3 import Row
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.errors import InputError
from dod.spec import Spec
from dod.spec.names import is_folder_name
from dod.storage import readings
from dod.storage.changes import Report, new_run, record
from dod.storage.ledger import Page
from dod.storage.uploads import Curves, to_curves

if TYPE_CHECKING:
    from dod.storage.tables import ImportedRun

SAME_SETTING = 1e-9  # relative


@dataclass(frozen=True)
class PastRun:
    label: str
    conditions: dict[str, Any]
    reactor: str | None
    report: Report


def checked(spec: Spec, run: "ImportedRun", replace: bool) -> PastRun:
    try:
        curves = to_curves(run.data, spec.responses)
        state = None if run.state == "pending" else run.state  # a run sheet that came back filled in
        report = Report.checked(spec, curves, state != "running", state, run.achieved, run.block, replace)
        return PastRun(run.label, spec.region.checked(run.conditions), run.reactor, report)
    except InputError as error:
        raise type(error)(f"Run {run.label!r}: {error}") from None


def add_runs(page: Page, runs: list[PastRun], numbered: Collection[str]) -> list[str]:
    """The id of each run, new or known. The labels in `numbered` are not the table's own."""
    ids: dict[str, None] = {}
    earlier = _by_content(page) if numbered else {}
    for run in runs:
        copies = earlier.get(_content(run.conditions, run.report.curves), []) if run.label in numbered else []
        row = next((copy for copy in copies if copy["id"] not in ids), None)
        row = row or _by_id(page, run) or _by_label(page, run, ids) or _new(page, run)
        requested = json.loads(row["conditions"])
        differing = {name: v for name, v in run.conditions.items() if not _same(v, requested[name])}
        state = None if run.report.state == "cancelled" and row["state"] != "pending" else run.report.state
        record(page, row, replace(run.report, state=state, achieved={**differing, **run.report.achieved}))
        ids[row["id"]] = None
    return list(ids)


def _by_content(page: Page) -> dict[int, list[Row]]:
    """Runs with no names are known by what they hold, though their table was since sorted or renamed."""
    rows: dict[int, list[Row]] = {}
    for row in page.rows():
        if curves := page.curves(row):
            rows.setdefault(_content(json.loads(row["conditions"]), curves), []).append(row)
    return rows


def _content(conditions: Mapping[str, Any], curves: Curves) -> int:
    """To nine digits, since a workbook keeps fewer than a text file."""
    parts = {name: np.frexp(curve) for name, curve in curves.items()}
    rounded = {name: np.ldexp(digits.round(9), power).tobytes() for name, (digits, power) in parts.items()}
    return hash((json.dumps(conditions, sort_keys=True), frozenset(rounded.items())))


def _by_id(page: Page, run: PastRun) -> Row | None:
    """The id of a proposed run names that run. So does that of an added one, in a table of readings alone."""
    rows = page.rows("id = ?", run.label)
    return rows[0] if rows and (rows[0]["label"] is None or not run.conditions) else None


def _by_label(page: Page, run: PastRun, taken: Mapping[str, None]) -> Row | None:
    """The earlier run of this label, conditions and block, unless most of their common readings differ.

    Then it is a replicate that was given the same label. With `replace` it is a correction all the same, and
    so is a run whose readings agree though its conditions do not.
    """
    scored = []
    for row in page.rows("label = ? OR id = ?", run.label, run.label):
        conditions = json.loads(row["conditions"])
        alike = all(_same(value, conditions[name]) for name, value in run.conditions.items())
        one_block = None in (row["block"], run.report.block) or row["block"] == run.report.block
        if one_block and row["id"] not in taken and (alike or run.report.replace):
            agreement = _agreement(page, row, run)
            if agreement > 0 or (alike and (agreement == 0 or run.report.replace)):
                scored.append((alike, agreement, row["number"], row))
    return max(scored)[-1] if scored else None


def _agreement(page: Page, row: Row, run: PastRun) -> int:
    """How many readings are the same as this run's, less how many differ."""
    changes = [readings.overlap(page.db, row["number"], *curve) for curve in run.report.curves.items()]
    return sum(change.repeated - len(change.contradicted) for change in changes)


def _new(page: Page, run: PastRun) -> Row:
    if missing := [name for name in page.spec.factors if name not in run.conditions]:
        raise InputError(f"Run {run.label!r} has no value for the factor {missing[0]!r}. No run was added.")
    # An id goes into URLs, so it is the label only if that is plain enough.
    name = run.label if is_folder_name(run.label) else "run_" + re.sub(r"\W+", "_", run.label)[:28]
    busy = run.report.state == "running" and page.held([run.reactor or ""])  # a reactor holds one run
    conditions = page.spec.region.checked(run.conditions)  # again, as the spec may be newer
    return new_run(page, name, conditions, run.label, None if busy else run.reactor)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    return a == b or bool(np.allclose(a, b, rtol=SAME_SETTING, atol=0))
