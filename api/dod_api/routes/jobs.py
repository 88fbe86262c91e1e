"""Long work: submit it, poll it, cancel it, fetch its files and delete it."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any
from zipfile import ZipFile

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic_core import from_json

from dod.errors import InputError
from dod.storage.disk import files_in
from dod_api.messages import JobList
from dod_api.server.dependencies import TheKey
from dod_api.server.replies import A_FILE, BYTES, made_file
from dod_cluster.jobs.ledger import Jobs
from dod_cluster.jobs.record import Job
from dod_cluster.kinds import NAMES, Kind, find_kind

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


async def _jobs(request: Request) -> Jobs:
    return request.app.state.jobs


TheJobs = Annotated[Jobs, Depends(_jobs)]


def add_kind(name: str) -> None:
    kind = find_kind(name)

    @router.post(
        f"/{name}",
        status_code=202,
        name=f"submit_{name}",
        summary=kind.summary,
        openapi_extra=_described(kind),
    )
    async def submit(request: Request, response: Response, jobs: TheJobs, key: TheKey) -> Job:
        text, files = await _read(request)
        try:
            settings = from_json(text)
        except ValueError as error:
            raise InputError(f"The job's request is not valid JSON: {error}.") from None
        job = await run_in_threadpool(jobs.submit, name, settings, files, key)
        response.headers["Location"] = f"{router.prefix}/{job.id}"
        return job


async def _read(request: Request) -> tuple[bytes, dict[str, tuple[str, bytes]]]:
    """A JSON body, or a form with that JSON in the field `request` and a file in each of the others."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return await request.body() or b"{}", {}
    files = {}
    async with request.form(max_files=16, max_fields=16) as form:
        for field, value in form.items():
            if not isinstance(value, str):
                files[field] = value.filename or "", await value.read()
            elif field == "request":
                files[field] = "", value.encode("utf-8")
            else:
                raise InputError(
                    f"The field {field!r:.80} must be a file. Settings go in `request`, as JSON."
                )
    return files.pop("request", ("", b"{}"))[1], files


def _described(kind: Kind) -> dict[str, Any]:
    schema = kind.request.model_json_schema(ref_template="#/components/schemas/{model}")
    content: dict[str, Any] = {} if kind.inputs else {"application/json": {"schema": schema}}
    if inputs := kind.inputs + kind.optional_inputs:
        fields = {"request": schema} | {name: {"type": "string", "format": "binary"} for name in inputs}
        content["multipart/form-data"] = {
            "schema": {"type": "object", "properties": fields, "required": list(kind.inputs)},
            "encoding": {"request": {"contentType": "application/json"}},
        }
    return {"requestBody": {"required": True, "content": content}, "x-schemas": schema.pop("$defs", {})}


for _name in NAMES:
    add_kind(_name)


@router.get("")
def list_jobs(jobs: TheJobs, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> JobList:
    """The newest jobs, without their requests and results."""
    return JobList(jobs=jobs.recent(limit))


@router.get("/{job_id}")
def get_job(job_id: str, jobs: TheJobs) -> Job:
    """Poll this until `state` is done, failed or cancelled."""
    return jobs.get(job_id)


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, jobs: TheJobs) -> Job:
    """Stops a queued or running job. One that has ended stays as it is."""
    return jobs.cancel(job_id)


@router.delete("/{job_id}")
def delete_job(job_id: str, jobs: TheJobs) -> Job:
    """Removes a job that has ended, with its inputs and result files, for good. Gives its last record."""
    return jobs.delete(job_id)


@router.get("/{job_id}/files/{path:path}", **A_FILE)
def get_job_file(job_id: str, path: str, jobs: TheJobs) -> FileResponse:
    """One of the job's `files`, or a file inside one. A folder, such as a cube, comes as a zip archive."""
    found = jobs.file(job_id, path)
    if found.is_file():
        return FileResponse(found, filename=found.name, media_type=BYTES)
    return made_file(partial(_zipped, found), jobs.folder(job_id))


def _zipped(folder: Path, scratch: Path) -> Path:
    """Not compressed: a cube's chunks are already."""
    path = scratch / f"{folder.name}.zip"
    with ZipFile(path, "w") as archive:
        for file in files_in(folder):
            archive.write(file, file.relative_to(folder))
    return path
