"""Trained soft sensors: stream readings and lab values in, get estimates back. A job trains them.

An estimate is a millisecond or two of work, so it is made here: in the engine it would queue behind fits.
"""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, SkipValidation

from dod.errors import DodError
from dod.sensors.folder import holds_sensor, read_summary
from dod.sensors.records import Estimate, Summary
from dod.spec.section import Section
from dod_api.server.dependencies import TheData

if TYPE_CHECKING:
    from dod.sensors.streaming.live import LiveSensor

router = APIRouter(prefix="/v1/sensors", tags=["sensors"])

MOST_OPEN = 32
Cell = float | str | None


class LabValues(Section):
    # The library checks the values, and names the one at fault.
    data: dict[str, SkipValidation[list[Cell] | Cell]] = Field(
        description="`time` and each column, as lists or as one value each; null is a gap."
    )
    replace: bool = Field(False, description="Correct values that were sent before.")
    level: float = Field(0.95, gt=0, lt=1)


class Readings(LabValues):
    done: bool = Field(False, description="The batch has ended, so the final values use all of it.")


class SensorEntry(BaseModel):
    name: str
    qualities: list[str] = []
    unpredictable: list[str] = []
    error: str | None = Field(None, description="Why the sensor cannot be opened.")


class SensorList(BaseModel):
    sensors: list[SensorEntry]


class BatchList(BaseModel):
    batches: list[str]


@lru_cache(MOST_OPEN)
def _live(folder: Path) -> "LiveSensor":
    from dod.sensors.streaming.live import LiveSensor

    return LiveSensor(folder)


def _entry(folder: Path) -> SensorEntry:
    try:
        summary = read_summary(folder)
    except DodError as error:
        return SensorEntry(name=folder.name, error=str(error))
    qualities = [quality.name for quality in summary.qualities]
    return SensorEntry(name=folder.name, qualities=qualities, unpredictable=summary.unpredictable)


@router.get("")
def list_sensors(data: TheData) -> SensorList:
    """POST /v1/jobs/sensor trains one."""
    return SensorList(
        sensors=[_entry(folder) for folder in sorted(data.sensors.glob("*")) if holds_sensor(folder)]
    )


@router.get("/{name}")
def get_sensor(name: str, data: TheData) -> Summary:
    """What was chosen, how well it did on held-out batches, and what cannot be predicted."""
    return read_summary(data.sensor(name))


@router.get("/{name}/batches")
def list_batches(name: str, data: TheData) -> BatchList:
    """The batches streamed to it, oldest first."""
    return BatchList(batches=_live(data.sensor(name)).batches())


@router.post("/{name}/batches/{batch:path}/readings")
def add_readings(name: str, batch: str, body: Readings, data: TheData) -> Estimate:
    """Store readings, in any order, and estimate at the latest. The first reading starts the batch."""
    return _live(data.sensor(name)).read(
        batch, body.data, done=body.done, replace=body.replace, level=body.level
    )


@router.post("/{name}/batches/{batch:path}/labs")
def add_lab_values(name: str, batch: str, body: LabValues, data: TheData) -> Estimate:
    """Store lab values that have just arrived, with the times of their samples, and correct the bias."""
    return _live(data.sensor(name)).correct(batch, body.data, replace=body.replace, level=body.level)


@router.delete("/{name}/batches/{batch:path}", status_code=204)
def forget_batch(name: str, batch: str, data: TheData) -> None:
    """Delete all that was streamed for this batch."""
    _live(data.sensor(name)).forget(batch)


@router.get("/{name}/batches/{batch:path}/estimate")
def get_estimate(
    name: str, batch: str, data: TheData, level: Annotated[float, Query(gt=0, lt=1)] = 0.95
) -> Estimate:
    """At the batch's latest reading."""
    return _live(data.sensor(name)).estimate(batch, level=level)
