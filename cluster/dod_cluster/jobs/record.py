"""What is known about a job."""

import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from dod import parallel

POLL_SECONDS = 0.3

State = Literal["queued", "running", "done", "failed", "cancelled"]
File = Path | str | tuple[str, bytes]  # a path, or a file's name and its content


def named_content(file: File) -> tuple[str, bytes]:
    return file if isinstance(file, tuple) else (Path(file).name, Path(file).read_bytes())


class Progress(BaseModel):
    name: str = Field(description="The step that the job has reached.")
    done: int
    total: int


class Job(BaseModel):
    id: str
    kind: str
    state: State = "queued"
    request: dict[str, Any]
    inputs: dict[str, str] = Field({}, description="The files that came with the request, by input name.")
    submitted: datetime
    finished: datetime | None = None
    progress: Progress | None = None
    result: Any = None
    files: list[str] = Field([], description="The result files and folders of a job that is done.")
    error: str | None = None

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


def follow(get: Callable[[str], Job], job_id: str) -> Job:
    """Wait for a job to end, and pass its progress on to whoever is watching."""
    while not (job := get(job_id)).ended:
        if job.progress:
            parallel.report(job.progress.name, job.progress.done, job.progress.total)
        time.sleep(POLL_SECONDS)
    return job
