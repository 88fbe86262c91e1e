"""What is known about a job."""

import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from dod import parallel
from dod.errors import DodError, InputError, LimitError

POLL_SECONDS = 0.3
ERRORS: dict[str | None, type[DodError]] = {
    kind.__name__: kind for kind in (*DodError.__subclasses__(), LimitError)
}

State = Literal["queued", "running", "done", "failed", "cancelled"]
File = Path | str | tuple[str, bytes]  # a path, or a file's name and its content


def named_content(file: File) -> tuple[str, bytes]:
    try:
        return file if isinstance(file, tuple) else (Path(file).name, Path(file).read_bytes())
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Give the path of a file.") from error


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
    error_type: str | None = Field(None, description="The class in `dod.errors`, such as InputError.")

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def check_done(self) -> None:
        """Raise what the job raised, as if its work had been done here."""
        if self.state != "done":
            raise ERRORS.get(self.error_type, DodError)(self.error or f"The job is {self.state}.")


def follow(get: Callable[[str], Job], job_id: str) -> Job:
    """Wait for a job to end, and pass its progress on to whoever is watching."""
    while not (job := get(job_id)).ended:
        if job.progress:
            parallel.report(job.progress.name, job.progress.done, job.progress.total)
        time.sleep(POLL_SECONDS)
    return job
