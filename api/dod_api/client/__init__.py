"""A server's studies, soft sensors and jobs, from Python."""

import os
from typing import Any, Self

from dod.spec import load_spec
from dod_api.client.jobs import RemoteJobs
from dod_api.client.line import Line, ServerError
from dod_api.client.sensors import RemoteSensor
from dod_api.client.study import RemoteStudy
from dod_api.messages import StudyList

__all__ = ["Client", "RemoteJobs", "RemoteSensor", "RemoteStudy", "ServerError"]


class Client:
    """Safe to share between threads. It raises the same errors as a study in a folder does.

    A call that gets no answer is repeated for `patience` seconds, and never takes effect twice. The token
    defaults to the environment variable DOD_TOKEN. `options` go to `httpx.Client`, such as `verify`.
    """

    def __init__(self, url: str, token: str | None = None, *, patience: float = 60, **options: Any) -> None:
        self._line = Line(url, token or os.environ.get("DOD_TOKEN"), patience, options)
        self.jobs = RemoteJobs(self._line)

    def create(self, spec: Any, *, key: str | None = None) -> RemoteStudy:
        """Start a study on the server, from a dict or the path of a study file."""
        checked = load_spec(spec)
        self._line.change("POST", "/v1/studies", checked, key)
        return self.study(checked.name)

    def study(self, name: str) -> RemoteStudy:
        return RemoteStudy(self._line, name)

    def studies(self) -> list[str]:
        return [entry.name for entry in StudyList(**self._line.get("/v1/studies")).studies]

    def sensor(self, name: str) -> RemoteSensor:
        return RemoteSensor(self._line, name)

    def sensors(self) -> list[str]:
        return [entry["name"] for entry in self._line.get("/v1/sensors")["sensors"]]

    def close(self) -> None:
        self._line.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
