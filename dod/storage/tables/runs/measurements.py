"""Each run's curves, gathered from wherever its rows are."""

from itertools import pairwise

import numpy as np
import pandas as pd

from dod.errors import InputError
from dod.storage.tables.notes import Caution, listed
from dod.storage.tables.runs.pieces import Rows
from dod.storage.tables.runs.roles import Wanted, header_of, numbers_in

Data = dict[str, list[float | None]]


def data_of_each_run(parts: list[Rows], labels: list[str], wanted: Wanted) -> dict[int, Data]:
    """As in `Run.data`, for the runs that have any. A time repeats where its assay was repeated."""
    timed = [part for part in parts if part.times is not None]
    readings = [_readings(part, wanted) for part in timed]
    names = [response.name for response in wanted.responses or []]
    if absent := [name for name in names if not any(name in found for found in readings)]:
        table = timed[0].table
        if absent == names:
            raise InputError(
                f"{table.name} has no column for {listed(names)}, only {listed(table.headers, 30)}."
            )
        wanted.notes.append(Caution(f"There is no column for {listed(absent)}."))
    columns = {
        name: _one_response([(p, r[name]) for p, r in zip(timed, readings, strict=True) if name in r], labels)
        for name in names
        if name not in absent
    }
    frame = pd.concat(columns, axis=1).sort_index()
    if repeats := int((frame.index.get_level_values("repeat") == 1).sum()):
        wanted.notes.append(
            Caution(f"At {repeats:,} times a run was measured more than once; every reading is kept.")
        )
    return _by_run(frame)


def _by_run(frame: pd.DataFrame) -> dict[int, Data]:
    """From a column for each response, sorted by run and time."""
    lists = {"time": frame.index.get_level_values("time").tolist()}
    lists |= {name: column.to_numpy(object, na_value=None).tolist() for name, column in frame.items()}
    runs, starts = np.unique(frame.index.get_level_values("run"), return_index=True)
    return {
        int(run): {name: values[start:stop] for name, values in lists.items()}
        for run, (start, stop) in zip(runs, pairwise([*starts, len(frame)]), strict=True)
    }


def _readings(part: Rows, wanted: Wanted) -> dict[str, pd.DataFrame]:
    """For each response in the piece, the run, time and value of every row that measures it."""
    readings = {}
    for response in wanted.responses or []:
        if header := header_of(part.table, response.name, wanted):
            values = numbers_in(part.table, header, response)
            cells = pd.DataFrame({"run": part.runs, "time": part.times, "value": values})
            readings[response.name] = cells = cells[~np.isnan(values)]
            if (untimed := cells["time"].isna()).any():
                raise InputError(
                    f"{part.table.where(untimed.idxmax())}: a measurement has no time. Give it one."
                )
    return readings


def _one_response(found: list[tuple[Rows, pd.DataFrame]], labels: list[str]) -> pd.Series:
    """Indexed by run, time and the number of the repeat."""
    cells = pd.concat([cells for _, cells in found], keys=range(len(found)), names=["piece", "row"])
    cells = cells.reset_index("piece").reset_index(drop=True)
    same_moment = cells.groupby(["run", "time"], sort=False)
    cells["repeat"] = same_moment.cumcount()
    first_piece = same_moment["piece"].transform("first")
    if (elsewhere := cells["piece"] != first_piece).any():
        row = elsewhere.idxmax()
        first, second = (found[piece][0].table.name for piece in (first_piece[row], cells["piece"][row]))
        raise InputError(
            f"Run {labels[cells['run'][row]]!r} has the same times in {first} and in {second}. "
            "Give each run a name of its own, or read one sheet with the sheet option."
        )
    return cells.set_index(["run", "time", "repeat"])["value"]
