"""From tables of logs and lab values, or from a study's runs, to batches."""

from typing import Any

import numpy as np
import pandas as pd

from dod.arrays import Array
from dod.errors import InputError
from dod.sensors.tables.batches import LARGEST, SWITCHES, Batch, Labs, Layout
from dod.sensors.tables.columns import is_switch, lab_batch_column
from dod.spec.profiles import profile_at
from dod.storage.tables import Table, read_table, read_times, run_key
from dod.storage.tables.notes import listed
from dod.storage.tables.units import convert

UNNAMED = "run"  # the name of a log that has no batch column
LAST_SHARE = 0.1  # a sample from this last part of a batch gives its final value


def as_table(source: Any, finished_only: bool = False) -> Table:
    """Anything that `read_table` takes, or a study."""
    return read_table(study_log(source, finished_only) if hasattr(type(source), "runs") else source)


def study_log(study: Any, finished_only: bool) -> pd.DataFrame:
    """A study's runs as one log: the responses over time, beside the factors."""
    spec, frames = study.spec, []
    for run in study.runs():
        if run.data["time"] and (run.state == "done" or (run.state == "running" and not finished_only)):
            columns = {name: run.data.get(name, np.nan) for name in ("time", *spec.responses)}
            for name, factor in spec.factors.items():
                setting = run.actual[name]
                if factor.profile:
                    columns[name] = profile_at(
                        factor, np.array(setting), np.array(run.data["time"]), spec.time.end
                    )
                elif factor.categorical:
                    columns |= {f"{name}={level}": float(setting == level) for level in factor.levels}
                else:
                    columns[name] = setting
            frames.append(pd.DataFrame(columns, dtype=float).assign(run=run.id))
    if not frames:
        raise InputError("The study has no runs with measurements yet.")
    return pd.concat(frames, ignore_index=True)


def read_batches(logs: Table, labs: Table | None, layout: Layout, notes: list[str]) -> list[Batch]:
    """Without `labs`, lab values and conditions are sought in the logs."""
    if logs.frame.empty:
        raise InputError(f"{logs.name} has no rows. Give at least one reading.")
    groups = _rows_by_batch(logs, layout.batch and logs.find(layout.batch))
    times = _times(logs, layout.time, layout) if layout.time else np.empty(len(logs.frame))
    readings = np.column_stack([_tag(logs, tag, layout) for tag in layout.tags])
    batches = []
    for name, rows in groups.items():
        if not layout.time:
            times[rows] = np.arange(len(rows))
        batches.append(_in_order(name, times[rows], readings[rows]))
    if labs is None:
        _add_labs(logs, times, list(groups.values()), batches, layout, notes)
    else:
        if (wanted := layout.qualities + layout.conditions) and not any(map(labs.find, wanted)):
            raise InputError(f"{labs.name} has none of the lab's columns. Give one of {listed(wanted)}.")
        timed = layout.lab_time if any(map(labs.find, layout.qualities)) else None
        lab_times = _times(labs, timed, layout) if timed else None
        _add_labs(labs, lab_times, _joined(labs, batches, layout, notes), batches, layout, notes)
    return batches


def _rows_by_batch(table: Table, header: str | None) -> dict[str, Array]:
    if not header:
        return {UNNAMED: np.arange(len(table.frame))}
    labels = table.labels(header).ffill()  # people often write a batch's name only on its first row
    if labels.isna().any():
        raise table.error(header, 0, "is empty. Name the batch.")
    return {str(name): rows for name, rows in labels.groupby(labels, sort=False).indices.items()}


def _times(table: Table, name: str, layout: Layout) -> Array:
    values, unit, absolute = read_times(table, name)
    if np.isnan(values).any():
        raise table.error(
            table.column(name), np.isnan(values).argmax(), "is empty. Give its time, or delete the row."
        )
    if absolute != layout.timestamps:
        wanted = "dates and times" if layout.timestamps else "time since the batch's start"
        raise table.error(
            table.column(name), 0, f"is on another clock than the training logs. Give {wanted}."
        )
    return (
        convert(values, unit, layout.unit, f"{table.name}: column {name!r}")
        if unit and layout.unit
        else values
    )


def _tag(logs: Table, tag: str, layout: Layout) -> Array:
    if tag == layout.phase:
        codes, labels = logs.labels(tag).factorize()
        return np.array([*map(layout.phase_number, labels), np.nan])[codes]
    if tag in layout.conditions and not logs.find(tag):
        return np.full(len(logs.frame), np.nan)
    return _numbers(logs, tag, layout)


def _numbers(table: Table, name: str, layout: Layout) -> Array:
    """In the unit of the training tables."""
    header = table.column(name)
    if header in table.faults and is_switch(table, header):
        return table.labels(header).str.lower().map(SWITCHES).to_numpy(float)
    values = table.numbers(header)
    if (huge := np.abs(values) > LARGEST).any():
        raise table.error(
            header, huge.argmax(), "is too large for a reading. Correct it, or leave the cell empty."
        )
    unit, wanted = table.units.get(header), layout.units.get(name)
    return convert(values, unit, wanted, f"{table.name}: column {header!r}") if unit and wanted else values


def _in_order(name: str, times: Array, readings: Array) -> Batch:
    """Rows of one moment become one row, with the last value given for each tag."""
    if (np.diff(times) > 0).all():
        return Batch(name, times, readings)
    merged = pd.DataFrame(readings).groupby(times).last()
    return Batch(name, merged.index.to_numpy(), merged.to_numpy(copy=True))


def _joined(labs: Table, batches: list[Batch], layout: Layout, notes: list[str]) -> list[Array]:
    """The lab table's rows for each batch."""
    header = lab_batch_column(labs, layout)
    if not header and len(batches) > 1:
        raise InputError(
            f"{labs.name} does not say which batch a value is from. Add a column {layout.batch!r}."
        )
    if not header or (len(batches) == 1 and batches[0].name == UNNAMED):
        groups = _rows_by_batch(labs, header)
        if len(groups) > 1:
            raise InputError(
                f"{labs.name} has several batches, and the log names none. Say which is `batch`."
            )
        return list(groups.values())
    groups = _rows_by_batch(labs, header)
    names = {batch.name for batch in batches}
    loose = {run_key(name): name for name in groups if name not in names}  # 01 in one table is 1 in the other
    found = [batch.name if batch.name in groups else loose.get(run_key(batch.name), "") for batch in batches]
    if strangers := sorted(set(groups) - set(found)):
        notes.append(f"These batches have lab values but no log: {listed(strangers)}.")
    return [groups.get(name, np.empty(0, dtype=int)) for name in found]


def _add_labs(
    table: Table,
    times: Array | None,
    rows: list[Array],
    batches: list[Batch],
    layout: Layout,
    notes: list[str],
) -> None:
    for name in filter(table.find, layout.conditions):
        values = _numbers(table, name, layout)
        for batch, own in zip(batches, rows, strict=True):
            batch.readings[:, layout.tags.index(name)] = next(
                iter(values[own][~np.isnan(values[own])]), np.nan
            )
    for name in filter(table.find, layout.qualities):
        values = _numbers(table, name, layout)
        known = [own[~np.isnan(values[own])] for own in rows]
        if times is None:
            for batch, own in zip(batches, known, strict=True):
                batch.finals |= {name: float(values[own].mean())} if len(own) else {}
            continue
        known = [own[np.argsort(times[own], kind="stable")] for own in known]
        sampled = times - layout.lab_delay * layout.stamped_on_arrival
        _add_timed(name, [Labs(sampled[own], values[own]) for own in known], batches, notes)


def _add_timed(name: str, labs: list[Labs], batches: list[Batch], notes: list[str]) -> None:
    changes = [np.diff(each.values, prepend=np.nan) != 0 for each in labs]
    given, fresh = sum(map(len, changes)), sum(each.sum() for each in changes)
    # A historian repeats a lab value in every row until the next, and a spreadsheet repeats a final value.
    repeated = given > 3 * fresh and given > sum(len(batch.times) for batch in batches) / 2
    if repeated:
        notes.append(f"{name} repeats from row to row, so only its changes count as lab values.")
    only_final = repeated and len(batches) > 1 and all(each.sum() <= 1 for each in changes)
    for batch, each, changed in zip(batches, labs, changes, strict=True):
        own = each.where(changed) if repeated else each
        if len(own.times) and (
            only_final or own.times[-1] >= batch.times[-1] - LAST_SHARE * np.ptp(batch.times)
        ):
            batch.finals[name] = float(own.values[own.times == own.times[-1]].mean())
        if not only_final:
            batch.labs[name] = own
