"""Which column of the training tables is what."""

import re

import numpy as np
import pandas as pd

from dod.comparison.columns import is_label
from dod.errors import InputError, LimitError
from dod.sensors.settings import Settings
from dod.sensors.tables.batches import SWITCHES, Layout
from dod.storage.tables import Table, read_table, read_times, time_column
from dod.storage.tables.headers import RUN_HEADERS, TIME_NAMES, key, split_unit, words
from dod.storage.tables.sheets.cells import STATUS
from dod.storage.tables.units import SECONDS

MOST_PHASES = 100
BATCH_HEADERS = "|".join([*RUN_HEADERS, "lot(?:id|no|nr|number)?"])


def find_layout(logs: Table, labs: Table | None, settings: Settings, notes: list[str]) -> Layout:
    layout = Layout(tags=[], qualities=[], stamped_on_arrival=settings.lab_stamp == "arrived")
    layout.batch = batch_column(logs, settings.batch)
    _find_clock(logs, layout, settings)
    lab_table = labs or logs
    layout.conditions = [lab_table.column(name) for name in settings.conditions]
    layout.lab_time = _lab_time(labs, settings.lab_time, layout.time) if labs else layout.time
    if labs and not layout.lab_time:
        _check_final(labs, layout, notes)
    layout.qualities = [lab_table.column(name) for name in dict.fromkeys(settings.quality or [])]
    if labs and settings.quality is None:
        taken = {layout.batch and lab_batch_column(labs, layout), layout.lab_time, *layout.conditions}
        layout.qualities = [header for header in _measured(labs) if header not in taken]
    if not layout.qualities and settings.quality != []:
        raise InputError(
            "There is nothing to learn. Give a table of lab values, or name their columns as `quality`."
        )
    _find_phases(logs, layout, settings)
    _find_tags(logs, layout, settings, notes)
    layout.units = logs.units | lab_table.units
    return layout


def batch_column(table: Table, name: str | None = None) -> str | None:
    return table.column(name) if name else _header_like(table, BATCH_HEADERS)


def lab_batch_column(labs: Table, layout: Layout) -> str | None:
    return (layout.batch and labs.find(layout.batch)) or batch_column(labs)


def is_switch(table: Table, header: str) -> bool:
    cells = table.frame[header].dropna().unique()
    return all(str(cell).lower() in SWITCHES or is_status(cell) for cell in cells)


def is_status(cell: object) -> bool:
    """Whether a historian wrote it in place of a reading."""
    return isinstance(cell, str) and bool(re.fullmatch(STATUS, cell, re.IGNORECASE))


def _find_clock(logs: Table, layout: Layout, settings: Settings) -> None:
    layout.time = time_column(logs, settings.time)
    if layout.time:
        times, unit, layout.timestamps = read_times(logs, layout.time)
        layout.unit = "h" if layout.timestamps else unit
        if not layout.batch and np.sum(np.diff(times) < 0) >= 2 and len(np.unique(times)) < 0.7 * len(times):
            raise InputError(
                f"The time in {logs.name} keeps starting again. Name the batch's column as `batch`."
            )
    layout.lab_delay = _duration(settings.lab_delay, layout.unit)


def _check_final(labs: Table, layout: Layout, notes: list[str]) -> None:
    """Several rows for a batch must be replicates. Samples along the way must not pass for final values."""
    header = lab_batch_column(labs, layout)
    if not header or (batches := labs.labels(header).ffill()).is_unique:
        return
    if rising := [name for name in labs.headers if _rises_within(batches, labs, name)]:
        raise InputError(
            f"{rising[0]!r} rises within every batch of {labs.name}, so its rows are not final values. "
            "Name the samples' time column as `lab_time`, and the logs' as `time`."
        )
    notes.append(f"{labs.name} has no time column, so each batch's rows are averaged as its final values.")


def _rises_within(batches: pd.Series, table: Table, header: str) -> bool:
    """As a time does: too often for chance, and not by ones as a replicate's number does."""
    try:
        steps = pd.Series(read_times(table, header).values).groupby(batches).diff().dropna()
    except InputError:  # text that is no time
        return False
    return len(steps) >= 2 * batches.nunique() and steps.gt(0).all() and not steps.eq(1).all()


def _header_like(table: Table, pattern: str) -> str | None:
    return next((header for header in table.headers if re.fullmatch(pattern, key(header))), None)


def _measured(table: Table) -> list[str]:
    """The columns that hold numbers or switches, but for those that only count the rows."""
    return [
        header
        for header in table.headers
        if table.frame[header].notna().any()
        and (table.holds_numbers(header) or is_switch(table, header))
        and not (table.is_numeric(header) and is_label(header, table.numbers(header)))
    ]


def _lab_time(labs: Table, name: str | None, log_time: str | None) -> str | None:
    """Stricter than for logs: in a table of final values, `drying time` is one of the values."""
    if name:
        return labs.column(name)
    if log_time and (same := labs.find(log_time)):
        return same
    for header in labs.headers:
        bare = key(split_unit(header)[0])
        if (bare in TIME_NAMES and bare != "t") or (
            "time" in words(header) and bare.startswith(("sampl", "lab"))
        ):
            if log_time is None:
                raise InputError(
                    f"{labs.name} has times in {header!r}, and the logs have none. Name the logs' column as "
                    "`time`; or, if the lab's times count rows of the log, name theirs as `lab_time`."
                )
            return header
    return None


def _duration(given: float | str, unit: str | None) -> float:
    if not isinstance(given, str):
        return given
    (value,), own, absolute = read_times(read_table({"elapsed": [given]}), "elapsed")
    if absolute or not value >= 0 or (own and unit not in SECONDS):
        raise InputError(
            f"The lab delay {given!r} cannot be put in the logs' unit of time. "
            "Give a number, or end the time column's header with a unit such as (h)."
        )
    return float(value * SECONDS[own] / SECONDS[str(unit)] if own else value)


def _find_phases(logs: Table, layout: Layout, settings: Settings) -> None:
    """The phases, in the order in which batches usually pass through them."""
    header = logs.column(settings.phase) if settings.phase else _header_like(logs, "phase|step|stage")
    if header is None or header == layout.time:
        return
    labels = logs.labels(header)
    if not 1 < labels.nunique() <= MOST_PHASES:
        if settings.phase:
            raise LimitError(
                f"{header!r} names {labels.nunique():,} phases. A phase column has 2 to {MOST_PHASES}."
            )
        return
    batches = logs.labels(layout.batch) if layout.batch else np.zeros(len(labels))
    times = pd.Series(read_times(logs, layout.time).values if layout.time else np.arange(len(labels)))
    order = times.groupby(batches).rank(pct=True).groupby(labels).median().sort_values(kind="stable")
    layout.phase, layout.phases = header, order.index.tolist()


def _find_tags(logs: Table, layout: Layout, settings: Settings, notes: list[str]) -> None:
    roles = {layout.batch, layout.time, layout.phase, *layout.qualities, *layout.conditions}
    measured = _measured(logs)
    tags = measured if settings.tags is None else list(dict.fromkeys(map(logs.column, settings.tags)))
    if empty := [tag for tag in tags if logs.frame[tag].isna().all()]:
        raise InputError(f"{logs.name} has no readings of {empty[0]!r}. Leave it out of `tags`.")
    layout.tags = (
        [tag for tag in tags if tag not in roles]
        + ([layout.phase] if layout.phase else [])
        + layout.conditions
    )
    if not layout.tags:
        raise InputError(f"{logs.name} has no columns of readings beside its batch, time and lab values.")
    layout.ignored = [header for header in logs.headers if header not in (*layout.tags, layout.time)]
    if unread := [header for header in layout.ignored if header not in roles and header not in measured]:
        _check_one_row_a_moment(logs, layout, unread)
        notes.append(f"These columns hold no readings and were left out: {', '.join(unread)}.")


def _check_one_row_a_moment(logs: Table, layout: Layout, texts: list[str]) -> None:
    """A historian may write a row for each tag, and merging those would mix the tags up."""
    moment = [header for header in (layout.batch, layout.time) if header]
    if layout.time and logs.frame.duplicated(moment).mean() >= 0.5:
        for header in texts:
            if logs.frame.duplicated([*moment, header]).mean() < 0.1:
                raise InputError(
                    f"{logs.name} has a row for each {header!r} at each time. "
                    "Pivot it, so that each time has one row and each tag its own column."
                )
