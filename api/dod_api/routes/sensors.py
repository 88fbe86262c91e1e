"""Trained soft sensors: stream readings and lab values in, get estimates back. A job trains them.

Sensors have an engine of their own. Here they would hold up uploads, and in the other wait for fits.
"""

from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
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


def _call(folder: Path, method: str, *args: Any, **options: Any) -> Any:
    return getattr(_live(folder), method)(*args, **options)


async def _sensor(request: Request, name: str, data: TheData) -> Callable[..., Awaitable[Any]]:
    return partial(request.app.state.sensor_engine.run, _call, data.sensor(name))


# Calls a method of `LiveSensor`, by its name, on the sensor that the path names.
TheSensor = Annotated[Callable[..., Awaitable[Any]], Depends(_sensor)]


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
async def list_batches(sensor: TheSensor) -> BatchList:
    """The batches streamed to it, oldest first."""
    return BatchList(batches=await sensor("batches"))


@router.post("/{name}/batches/{batch:path}/readings")
async def add_readings(batch: str, body: Readings, sensor: TheSensor) -> Estimate:
    """Store readings, in any order, and estimate at the latest. The first reading starts the batch."""
    return await sensor("read", batch, **dict(body))


@router.post("/{name}/batches/{batch:path}/labs")
async def add_lab_values(batch: str, body: LabValues, sensor: TheSensor) -> Estimate:
    """Store lab values that have just arrived, with the times of their samples, and correct the bias."""
    return await sensor("correct", batch, **dict(body))


@router.delete("/{name}/batches/{batch:path}", status_code=204)
async def forget_batch(batch: str, sensor: TheSensor) -> None:
    """Delete all that was streamed for this batch."""
    await sensor("forget", batch)


@router.get("/{name}/batches/{batch:path}/estimate")
async def get_estimate(
    batch: str, sensor: TheSensor, level: Annotated[float, Query(gt=0, lt=1)] = 0.95
) -> Estimate:
    """At the batch's latest reading."""
    return await sensor("estimate", batch, level=level)
