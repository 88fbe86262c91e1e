"""A sensor's folder: its model, its summary, the training logs in zarr, and what was streamed to it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.errors import ConflictError, NotFoundError, StorageError
from dod.sensors.records import Summary
from dod.sensors.tables.batches import Batch, Layout
from dod.storage import archive

if TYPE_CHECKING:
    import xarray as xr

    from dod.sensors.model import SensorModel

MODEL, SUMMARY, LOGS, STREAM = "model.dod", "summary.dod", "logs.zarr", "stream.sqlite"
CUBE_FORMAT = 1


def holds_sensor(folder: Path) -> bool:
    return (folder / MODEL).is_file()


def check_free(folder: Path, replace: bool) -> None:
    if folder.is_file():
        raise ConflictError(f"{folder} is a file. A sensor needs a folder.")
    if holds_sensor(folder) and not replace:
        raise ConflictError(
            f"There is already a sensor named {folder.name!r}. Choose another name, or replace it."
        )
    if not holds_sensor(folder) and (folder / LOGS).exists() and not (folder / SUMMARY).exists():
        raise ConflictError(f"{folder} holds a {LOGS} that is not a sensor's. Choose another folder.")


def write(folder: Path, model: "SensorModel", summary: Summary, cube: "xr.Dataset") -> None:
    """The model goes last, so a first save that is cut short leaves no sensor. Streamed data are kept."""
    from dod.storage.cube import publishing, write_zarr

    archive.to_bytes(model)  # refuses a regressor that cannot be stored, before anything is touched
    archive.save(summary.model_dump(), folder / SUMMARY)
    with publishing(folder / LOGS) as draft:
        write_zarr(cube, draft)
    archive.save(model, folder / MODEL)


def read_summary(folder: Path) -> Summary:
    return Summary.model_validate(archive.load(_existing(folder) / SUMMARY, dict))


def read_model(folder: Path) -> "SensorModel":
    from dod.sensors.model import SensorModel

    return archive.load(_existing(folder) / MODEL, SensorModel)


def model_version(folder: Path) -> int:
    """It changes when the sensor is trained anew."""
    return (_existing(folder) / MODEL).stat().st_mtime_ns


def read_cube(folder: Path) -> "xr.Dataset":
    import xarray as xr

    cube = xr.open_zarr(folder / LOGS, chunks=None)
    if (found := cube.attrs["format"]) > CUBE_FORMAT:
        raise StorageError(f"{folder / LOGS} has format {found}, which this dod cannot read. Upgrade dod.")
    return cube.load()


def build_cube(batches: list[Batch], layout: Layout) -> "xr.Dataset":
    """Shorter batches are padded with NaN. Users' names are labels, never the names of variables."""
    import xarray as xr

    longest = max(len(batch.times) for batch in batches)
    times = np.full((len(batches), longest), np.nan)
    readings = np.full((*times.shape, len(layout.tags)), np.nan)
    for index, batch in enumerate(batches):
        times[index, : len(batch.times)], readings[index, : len(batch.times)] = batch.times, batch.readings
    attributes: dict[str, Any] = {"format": CUBE_FORMAT, "phases": layout.phases}
    attributes["time_unit"] = "hours since 1970" if layout.timestamps else layout.unit or ""
    return xr.Dataset(
        {"reading": (("batch", "sample", "tag"), readings)},
        coords={
            "batch": [batch.name for batch in batches],
            "tag": layout.tags,
            "time": (("batch", "sample"), times),
        },
        attrs=attributes,
    )


def _existing(folder: Path) -> Path:
    if not holds_sensor(folder):
        raise NotFoundError(f"There is no sensor named {folder.name!r}. Train one, or check the name.")
    return folder
