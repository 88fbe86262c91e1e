"""The job that trains a soft sensor."""

from pydantic import Field

from dod.sensors.folder import check_free
from dod.sensors.records import Summary
from dod.sensors.settings import Settings
from dod_cluster.kinds import Kind, Workspace


class SensorRequest(Settings):
    name: str = Field(description="The sensor's name under /v1/sensors.")
    regressor: str | None = Field(
        None, description="A short name such as pls or kriging. By default, chosen."
    )
    replace: bool = Field(
        False, description="Train an existing sensor anew. What was streamed to it is kept."
    )


def run(request: SensorRequest, workspace: Workspace) -> Summary:
    from dod.sensors import SoftSensor

    folder, saving = workspace.data.sensor(request.name), workspace.folder / "sensor.txt"
    replace = request.replace or saving.exists()  # a resumed job may find its own earlier save
    check_free(folder, replace)
    sensor = SoftSensor(request.regressor, **request.model_dump(include=set(Settings.model_fields)))
    sensor.fit(workspace.inputs["logs"], workspace.inputs.get("labs"))
    saving.write_text(request.name, encoding="utf-8")
    sensor.save(folder, replace=replace)
    return sensor.summary


KIND = Kind(
    "Train a soft sensor on process logs and lab values.",
    SensorRequest,
    run,
    inputs=("logs",),
    optional_inputs=("labs",),
)
