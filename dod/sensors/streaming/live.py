"""A saved sensor following running batches, one reading at a time."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from dod.arrays import Array
from dod.estimators import check_level
from dod.sensors import folder as stored
from dod.sensors.features.history import History, check_length
from dod.sensors.model import SensorModel
from dod.sensors.records import Estimate
from dod.sensors.streaming.stream import LABS, READINGS, Rows, Snapshot, Stream
from dod.sensors.streaming.uploads import check_batch_name, rows_of
from dod.sensors.tables.batches import Labs

MOST_IN_MEMORY = 64  # batches; others are read from the disk again


class LiveSensor:
    """Whatever it has answered is on the disk, and sending the same values again changes nothing.

    `data` maps "time" and each tag or quality to a list, or to one value; None or NaN is a gap.
    `replace` corrects values already sent. Several threads and processes may share one folder.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._version, self._model = stored.model_version(self.folder), stored.read_model(self.folder)
        self._stream = Stream(self.folder / stored.STREAM)
        self._histories: dict[str, tuple[int, History]] = {}
        self._ended = ""  # the one finished batch that is in memory
        self._lock = threading.RLock()

    def read(
        self,
        batch: str,
        data: Mapping[str, Any],
        *,
        done: bool = False,
        replace: bool = False,
        level: float = 0.95,
    ) -> Estimate:
        """Take readings, in any order, and estimate at the latest. `done` says that the batch has ended."""
        with self._lock:
            layout = self._checked(batch, level).layout
            rows = rows_of(data, layout.tags, layout)
            rewrites, history = self._remembered(batch)
            check_length(history.count + len(rows), len(layout.tags))
            rewrite = self._stream.add(batch, READINGS, rows, done=done, replace=replace)
            if rewrite and rewrite.number == rewrites + 1:  # nobody else has changed the past
                history.rewind(rewrite.since)
                self._histories[batch] = rewrite.number, history
            return self.estimate(batch, level=level)

    def correct(
        self, batch: str, data: Mapping[str, Any], *, replace: bool = False, level: float = 0.95
    ) -> Estimate:
        """Take lab values that have just arrived, each with its time, and estimate again."""
        with self._lock:
            model = self._checked(batch, level)
            layout = model.layout
            rows = rows_of(data, list(model.trackers), layout)
            self._caught_up(batch)
            late = layout.lab_delay * layout.stamped_on_arrival
            self._stream.add(batch, LABS, {time - late: row for time, row in rows.items()}, replace=replace)
            return self.estimate(batch, level=level)

    def estimate(self, batch: str, *, level: float = 0.95) -> Estimate:
        """At the batch's latest reading."""
        with self._lock:
            model = self._checked(batch, level)
            history, snapshot = self._caught_up(batch)
            labs = {name: _labs(snapshot.labs, name) for name in model.trackers}
            return model.latest(batch, history, labs, snapshot.done, level)

    def forget(self, batch: str) -> None:
        """Delete all that was sent for a batch: one that is long finished, or that got a wrong time."""
        check_batch_name(batch)
        self._stream.forget(batch)

    def batches(self) -> list[str]:
        return self._stream.batches()

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _checked(self, batch: str, level: float) -> SensorModel:
        """The model, which may have been trained anew since the last call."""
        check_batch_name(batch)
        check_level(level)
        if (version := stored.model_version(self.folder)) != self._version:
            self._model, self._version, self._histories = stored.read_model(self.folder), version, {}
        return self._model

    def _remembered(self, batch: str) -> tuple[int, History]:
        """The batch as it is in memory, and its count of rewrites when that was read."""
        return self._histories.get(batch) or (-1, History(self._model.plant))

    def _caught_up(self, batch: str) -> tuple[History, Snapshot]:
        """The history in memory takes only the new readings, unless earlier ones have changed."""
        rewrites, history = self._remembered(batch)
        self._histories.pop(batch, None)  # the one in use goes last
        snapshot = self._stream.read(batch, rewrites, history.times[-1] if history.count else -np.inf)
        if snapshot.rewrites != rewrites:
            history = History(self._model.plant)
        if snapshot.readings:
            history.append(np.array(list(snapshot.readings)), self._table(snapshot.readings))
        self._histories[batch] = snapshot.rewrites, history
        if snapshot.done and batch != self._ended:
            self._histories.pop(self._ended, None)
            self._ended = batch
        if len(self._histories) > MOST_IN_MEMORY:
            del self._histories[next(iter(self._histories))]
        return history, snapshot

    def _table(self, rows: Rows) -> Array:
        layout = self._model.layout
        for row in rows.values():
            if layout.phase in row:
                row[layout.phase] = layout.phase_number(row[layout.phase])
        return np.array([[row.get(tag, np.nan) for tag in layout.tags] for row in rows.values()])


def _labs(rows: Rows, name: str) -> Labs:
    times = [time for time, row in rows.items() if name in row]
    return Labs(np.array(times), np.array([rows[time][name] for time in times]), arrived=True)
