"""A server's jobs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dod.comparison.result import Predictions
from dod_api.client.line import QUICK, Line, encoded, segment
from dod_api.messages import JobList
from dod_cluster.jobs.record import Job, follow, named_content


class RemoteJobs:
    def __init__(self, line: Line) -> None:
        self._line = line

    def submit(
        self, kind: str, request: Any, files: Mapping[str, Any] | None = None, key: str | None = None
    ) -> Job:
        """`files` has a path, a DataFrame, or a file's name and content, for each input of this kind."""
        parts = {name: as_file(file) for name, file in (files or {}).items() if file is not None}
        parts["request"] = "request.json", encoded(request)
        return Job(**self._line.change("POST", _path(kind), None, key, files=parts))

    def get(self, job_id: str) -> Job:
        return Job(**self._line.get(_path(job_id), QUICK))

    def recent(self, limit: int = 100) -> list[Job]:
        return JobList(**self._line.get("/v1/jobs", limit=limit)).jobs

    def cancel(self, job_id: str) -> Job:
        return Job(**self._line.compute(f"{_path(job_id)}/cancel", None))

    def delete(self, job_id: str) -> Job:
        """Remove a job that has ended, with its inputs and results, for good. Returns its last record."""
        return Job(**self._line.change("DELETE", _path(job_id), None, None))

    def download(self, job_id: str, name: str, target: Path | str) -> Path:
        """Save one of the job's `files`. A folder comes as a zip archive."""
        return self._line.download(f"{_path(job_id)}/files/{segment(name)}", Path(target))

    def wait(self, job_id: str) -> Job:
        return follow(self.get, job_id)

    def run(self, kind: str, request: Any, files: Mapping[str, Any] | None = None) -> Any:
        """Submit a job, wait for it, and return its result."""
        job = self.wait(self.submit(kind, request, files).id)
        job.check_done()
        return job.result

    def predict(self, job_id: str, rows: Any) -> Predictions:
        """With the winner of a `compare` job. `rows` is a DataFrame or a list of dicts."""
        return Predictions(**self._line.compute(f"{_path(job_id)}/predictions", {"rows": rows}))


def as_file(table: Any) -> tuple[str, bytes]:
    """Parquet carries a DataFrame's numbers, times and labels exactly."""
    if isinstance(table, str | Path | tuple):
        return named_content(table)
    import pandas as pd

    frame = pd.DataFrame(table).rename(columns=str)
    frame = frame.reset_index(drop=not any(frame.index.names))
    mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer")]
    return "table.parquet", frame.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)


def _path(name: str) -> str:
    return f"/v1/jobs/{segment(name)}"
