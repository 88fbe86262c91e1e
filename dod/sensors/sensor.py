"""The soft sensor as Python users meet it: tables in, tables out."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from dod.arrays import Array
from dod.errors import ConflictError
from dod.parallel import one_thread
from dod.sensors import folder as stored
from dod.sensors.features.history import History
from dod.sensors.model import SensorModel
from dod.sensors.records import Summary
from dod.sensors.settings import Settings
from dod.sensors.tables.batches import Batch
from dod.sensors.tables.columns import find_layout
from dod.sensors.tables.reading import as_table, read_batches
from dod.spec.section import validated

if TYPE_CHECKING:
    import xarray as xr

ROWS_AT_ONCE = 500


class SoftSensor:
    """Estimates lab values from process logs.

    `regressor` is an estimator, or its short name in `dod.pls` or `dod.surrogates`; None chooses one by
    held-out batches. `dod.sensors.settings.Settings` lists the other keywords.
    """

    def __init__(self, regressor: Any = None, **settings: Any) -> None:
        self.regressor = regressor
        self.settings = validated(Settings, settings, "The sensor's settings")
        self._trained: tuple[SensorModel, Summary] | None = None
        self._logs: list[Batch] | Path = []

    def fit(self, logs: Any, labs: Any = None) -> Self:
        """`logs` and `labs` are paths or DataFrames; `logs` may also be a study.

        Without `labs`, the lab values are the logs' columns, or the study's responses, that `quality` names.
        """
        from dod.sensors.training import train

        notes: list[str] = []
        log_table, lab_table = as_table(logs, finished_only=True), None if labs is None else as_table(labs)
        notes += log_table.notes + (lab_table.notes if lab_table else [])
        layout = find_layout(log_table, lab_table, self.settings, notes)
        batches = read_batches(log_table, lab_table, layout, notes)
        self._trained, self._logs = train(batches, layout, self.settings, self.regressor, notes), batches
        return self

    @property
    def model(self) -> SensorModel:
        return self._parts()[0]

    @property
    def summary(self) -> Summary:
        """What was chosen, how well it did on held-out batches, and what cannot be predicted."""
        return self._parts()[1]

    def estimate(self, logs: Any, labs: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """What the sensor would have said at each reading, knowing nothing later.

        Columns: batch, time, each quality with its _lower and _upper, novelty, unusual, tags and missing.
        A lab value corrects the estimates from the moment it arrived.
        """
        frames = []
        with one_thread():
            for batch, history in self._histories(logs, labs):
                for start in range(0, history.count, ROWS_AT_ONCE):
                    rows = np.arange(start, min(start + ROWS_AT_ONCE, history.count))
                    frames.append(self._estimates(batch, history, rows, level))
        return pd.concat(frames, ignore_index=True)

    def forecast(
        self, logs: Any, labs: Any = None, *, done: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Each batch's final qualities, with _lower and _upper, from its log so far or, if `done`, all of it.

        Only the `conditions` are read from `labs`.
        """
        if not self.model.forecasters:
            raise ConflictError(
                "This sensor has no final values to forecast. Train it on batches sampled at their end."
            )
        rows = []
        for batch, history in self._histories(logs, labs):
            row: dict[str, Any] = {"batch": batch.name}
            for name, final in self.model.finals(history, done, level).items():
                row |= _band_columns(name, final.value, final.lower, final.upper)
            rows.append(row)
        return pd.DataFrame(rows)

    def cube(self) -> "xr.Dataset":
        """The training logs: `reading` over (batch, sample, tag), with `time` over (batch, sample)."""
        layout = self.model.layout
        return (
            stored.read_cube(self._logs)
            if isinstance(self._logs, Path)
            else stored.build_cube(self._logs, layout)
        )

    def save(self, folder: str | Path, *, replace: bool = False) -> None:
        stored.check_free(Path(folder), replace)
        stored.write(Path(folder), self.model, self.summary, self.cube())

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        sensor, folder = cls(), Path(folder).absolute()
        sensor._trained, sensor._logs = (stored.read_model(folder), stored.read_summary(folder)), folder
        return sensor

    def _parts(self) -> tuple[SensorModel, Summary]:
        if self._trained is None:
            raise ConflictError("The sensor has not been trained. Call `fit` first.")
        return self._trained

    def _histories(self, logs: Any, labs: Any) -> Iterator[tuple[Batch, History]]:
        model = self.model
        for batch in read_batches(as_table(logs), None if labs is None else as_table(labs), model.layout, []):
            yield batch, History.of(model.plant, batch)

    def _estimates(self, batch: Batch, history: History, rows: Array, level: float) -> pd.DataFrame:
        layout, times = self.model.layout, history.times[rows]
        columns: dict[str, Any] = {"batch": batch.name, "time": times}
        if layout.timestamps:
            columns["time"] = pd.to_datetime(np.round(times * 3.6e6).astype(np.int64), unit="ms", utc=True)
        for name, band in self.model.track(history, rows, batch.labs, level).items():
            columns |= _band_columns(name, *band)
        novelty, tags, missing = self.model.watch(history, rows)
        columns |= {"novelty": novelty, "unusual": (novelty > 1) | np.array(list(map(bool, missing)))}
        return pd.DataFrame(columns | {"tags": map(", ".join, tags), "missing": map(", ".join, missing)})


def _band_columns(name: str, value: Any, lower: Any, upper: Any) -> dict[str, Any]:
    return {name: value, f"{name}_lower": lower, f"{name}_upper": upper}
