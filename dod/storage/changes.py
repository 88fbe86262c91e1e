"""What may happen to a run: being proposed, reported on, cancelled, excluded. Each takes an open `Page`."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from sqlite3 import Row
from typing import Any, get_args

import numpy as np

from dod.errors import ConflictError, InputError, LimitError
from dod.records.run import OPEN, State
from dod.spec import Spec
from dod.spec.description import MAX_RUNS
from dod.spec.names import check_label, unknown
from dod.storage import readings
from dod.storage.ledger import Page
from dod.storage.uploads import Curves


@dataclass(frozen=True)
class Report:
    """News of one run."""

    curves: Curves = field(default_factory=dict)
    done: bool = False
    state: str | None = None
    achieved: Mapping[str, Any] = field(default_factory=dict)
    block: str | None = None
    replace: bool = False

    @classmethod
    def checked(
        cls, spec: Spec, curves: Curves, done: bool, state: Any, achieved: Any, block: Any, replace: bool
    ) -> "Report":
        if state is not None and state not in get_args(State):
            raise InputError(f"A run cannot have the {unknown('state', state, get_args(State))}")
        if isinstance(done, str) or isinstance(replace, str):  # "false" would count as true
            raise InputError("Give `done` and `replace` as True or False, and not as text.")
        achieved = {} if achieved is None else spec.region.checked(achieved)
        block = None if block is None else check_label(str(block))
        return cls(curves, bool(done), state, achieved, block, bool(replace))


def open_run(
    page: Page, conditions: Mapping[str, Any], proposal: Mapping[str, Any], reactor: str | None
) -> Row:
    """Record a proposed run. Its id ends in a check of its conditions, so no table's own label is like it."""
    number = _next_number(page)
    digest = hashlib.sha256(json.dumps([page.spec.name, number, conditions]).encode()).digest()
    row = new_run(
        page, f"r{number:03}-{base64.b32encode(digest).decode()[:3].lower()}", conditions, reactor=reactor
    )
    page.db.execute("INSERT INTO proposals VALUES (?, ?)", [number, json.dumps(proposal)])
    return row


def new_run(
    page: Page, name: str, conditions: Mapping[str, Any], label: str | None = None, reactor: str | None = None
) -> Row:
    """A pending run whose id is `name`, or `name~2` and so on if that is taken."""
    number, run_id, copy = _next_number(page), name, 1
    while page.rows("id = ?", run_id):
        copy += 1
        run_id = f"{name}~{copy}"
    page.db.execute(
        """INSERT INTO runs (number, id, label, reactor, state, conditions, revision, heard_at)
           VALUES (?, ?, ?, ?, 'pending', ?, ?, ?)""",
        [number, run_id, label, reactor, json.dumps(conditions), page.advance(data=False), page.now],
    )
    return page.row(run_id)


def record(page: Page, row: Row, report: Report) -> dict[str, Any]:
    """Apply a report, and return the fields of its `Receipt`."""
    changes = [readings.overlap(page.db, row["number"], *curve) for curve in report.curves.items()]
    for change in changes:
        if len(change.contradicted) and not report.replace:
            raise _contradiction(row, change)
        readings.store(page.db, row["number"], change, page.now)
    added = sum(len(change.new) for change in changes)
    achieved = page.spec.region.checked(report.achieved) if report.achieved else {}  # the spec may be newer
    after = {
        "state": _next_state(row, report),
        "excluded": row["excluded"] or report.state == "excluded",
        "block": report.block or row["block"],
        "achieved": json.dumps(json.loads(row["achieved"]) | achieved),
    }
    _set(page, row, after, measured=added > 0)
    if row["state"] in OPEN:
        page.db.execute("UPDATE runs SET heard_at = ? WHERE number = ?", [page.now, row["number"]])
    return {
        "id": row["id"],
        "state": "excluded" if after["excluded"] else after["state"],
        "added": added,
        "repeated": sum(change.repeated for change in changes),
        "replaced": sum(len(change.contradicted) for change in changes),
    }


def include(page: Page, row: Row) -> dict[str, Any]:
    """Undo an exclusion. A run that was still open is given up if its reactor has gone on to another."""
    replaced = row["state"] in OPEN and row["excluded"] and page.held([row["reactor"]])
    state = "cancelled" if replaced else row["state"]
    _set(page, row, {"excluded": False, "state": state})
    return {"id": row["id"], "state": state}


def _next_state(row: Row, report: Report) -> str:
    """Reports arrive late and twice, so a run never reopens, and only a named state overrules an ending."""
    state = row["state"]
    if report.state == "cancelled" and state not in (*OPEN, "cancelled"):
        raise ConflictError(f"Run {row['id']!r} is already {state}. To leave its data out, exclude it.")
    if report.state in ("done", "failed", "infeasible", "cancelled"):
        return report.state
    if report.done and state in (*OPEN, "cancelled"):
        return "done"
    return "running" if state == "pending" and report.state not in ("pending", "excluded") else state


def _set(page: Page, row: Row, values: dict[str, Any], measured: bool = False) -> None:
    values = {name: value for name, value in values.items() if value != row[name]}
    if values or measured:
        values["revision"] = page.advance(data=measured or readings.any_stored(page.db, row["number"]))
        columns = ", ".join(f"{name} = ?" for name in values)
        page.db.execute(f"UPDATE runs SET {columns} WHERE number = ?", [*values.values(), row["number"]])


def _next_number(page: Page) -> int:
    number = page.db.execute("SELECT coalesce(max(number), 0) + 1 FROM runs").fetchone()[0]
    if number > MAX_RUNS:
        raise LimitError(f"A study holds at most {MAX_RUNS:,} runs; start another.")
    return number


def _contradiction(row: Row, change: readings.Overlap) -> ConflictError:
    time, recorded = change.contradicted[0]
    sent = change.new[np.argmax(change.new[:, 0] == time), 1]
    return ConflictError(
        f"Run {row['id']!r} already has {change.response!r} = {recorded} at time {time}, and not {sent}. "
        "Nothing was recorded. To correct the value, send it with `replace`; to add a repeated assay, "
        "send both values for that time."
    )
