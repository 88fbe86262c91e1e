"""A soft sensor on a server, with the methods and the return types of `dod.sensors.LiveSensor`."""

from collections.abc import Mapping
from typing import Any

from dod.sensors.records import Estimate, Summary
from dod_api.client.jobs import RemoteJobs
from dod_api.client.line import Line, segment


class RemoteSensor:
    """No call needs a key: sending the same values again changes nothing."""

    def __init__(self, line: Line, name: str) -> None:
        self.name, self._line, self._path = name, line, f"/v1/sensors/{segment(name)}"

    @property
    def summary(self) -> Summary:
        return Summary(**self._line.get(self._path))

    def train(self, logs: Any, labs: Any = None, **settings: Any) -> Summary:
        """From paths or DataFrames, as a job. `settings` are those of `SoftSensor`, and `replace`."""
        request, tables = {"name": self.name, **settings}, {"logs": logs, "labs": labs}
        return Summary(**RemoteJobs(self._line).run("sensor", request, tables))

    def read(
        self,
        batch: str,
        data: Mapping[str, Any],
        *,
        done: bool = False,
        replace: bool = False,
        level: float = 0.95,
    ) -> Estimate:
        return self._send(
            f"{self._batch_path(batch)}/readings", data, done=done, replace=replace, level=level
        )

    def correct(
        self, batch: str, data: Mapping[str, Any], *, replace: bool = False, level: float = 0.95
    ) -> Estimate:
        return self._send(f"{self._batch_path(batch)}/labs", data, replace=replace, level=level)

    def estimate(self, batch: str, *, level: float = 0.95) -> Estimate:
        return Estimate(**self._line.get(f"{self._batch_path(batch)}/estimate", level=level))

    def forget(self, batch: str) -> None:
        self._line.change("DELETE", self._batch_path(batch), None, None)

    def batches(self) -> list[str]:
        return self._line.get(f"{self._path}/batches")["batches"]

    def _batch_path(self, batch: str) -> str:
        return f"{self._path}/batches/{segment(batch)}"

    def _send(self, path: str, data: Mapping[str, Any], **options: Any) -> Estimate:
        return Estimate(**self._line.compute(path, {"data": dict(data), **options}))
