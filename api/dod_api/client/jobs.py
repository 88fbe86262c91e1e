"""A server's jobs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dod_api.client.line import Line, encoded, segment
from dod_api.messages import JobList
from dod_cluster.jobs.record import File, Job, follow, named_content


class RemoteJobs:
    def __init__(self, line: Line) -> None:
        self._line = line

    def submit(
        self, kind: str, request: Any, files: Mapping[str, File] | None = None, key: str | None = None
    ) -> Job:
        """`files` has a path, or a file's name and content, for each input that this kind takes."""
        parts = {name: named_content(file) for name, file in (files or {}).items()}
        parts["request"] = "request.json", encoded(request)
        return Job(**self._line.change("POST", _path(kind), None, key, files=parts))

    def get(self, job_id: str) -> Job:
        return Job(**self._line.get(_path(job_id)))

    def recent(self, limit: int = 100) -> list[Job]:
        return JobList(**self._line.get("/v1/jobs", limit=limit)).jobs

    def cancel(self, job_id: str) -> Job:
        return Job(**self._line.compute(f"{_path(job_id)}/cancel", None))

    def download(self, job_id: str, name: str, target: Path | str) -> None:
        """Save one of the job's `files`. A folder comes as a zip archive."""
        Path(target).write_bytes(self._line.send("GET", f"{_path(job_id)}/files/{segment(name)}").content)

    def wait(self, job_id: str) -> Job:
        return follow(self.get, job_id)


def _path(name: str) -> str:
    return f"/v1/jobs/{segment(name)}"
