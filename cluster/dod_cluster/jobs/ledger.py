"""The record of jobs: a SQLite ledger, and a folder for each job with its `inputs` and `results`."""

import hashlib
import logging
import re
import secrets
import shutil
import sqlite3
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from dod.errors import ConflictError, InputError, LimitError, NotFoundError
from dod.spec.names import unknown
from dod.spec.section import validated
from dod.storage.database import Database
from dod.storage.disk import flush, storage_errors
from dod_cluster.folder import DataFolder
from dod_cluster.jobs.record import File, Job, named_content
from dod_cluster.kinds import Kind, Workspace, find_kind

log = logging.getLogger("dod.jobs")

MOST_WAITING = 100
STOPPING_SECONDS = 10

SCHEMA = """
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, state TEXT NOT NULL, key TEXT UNIQUE, fingerprint TEXT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX jobs_by_state ON jobs (state)
"""
UNFINISHED = "SELECT id FROM jobs WHERE state IN ('queued', 'running') ORDER BY rowid"


class Jobs:
    def __init__(self, data: DataFolder, create: bool = True) -> None:
        self.data = data
        self._database = Database(data.jobs / "jobs.sqlite", "job ledger", SCHEMA, create=create)

    def submit(
        self, kind: str, request: Any, files: Mapping[str, File] | None = None, key: str | None = None
    ) -> Job:
        """Record a job for a runner to take up. A repeat with the same `key` gives the first job back."""
        found, inputs = find_kind(kind), {name: named_content(file) for name, file in (files or {}).items()}
        _check_inputs(found, inputs)
        checked = validated(found.request, request, "The job's request")
        job = Job(
            id=secrets.token_hex(6),
            kind=kind,
            request=checked.model_dump(mode="json", exclude_unset=True, by_alias=True),
            inputs={name: name + _suffix(filename) for name, (filename, _) in inputs.items()},
            submitted=datetime.now(UTC),
        )
        digest = hashlib.sha256(job.model_dump_json(include={"kind", "request"}).encode())
        for name in sorted(inputs):
            digest.update(hashlib.sha256(inputs[name][1]).digest())
        recorded = None
        try:
            self._keep_inputs(job, inputs)
            return (recorded := self._record(job, key, digest.hexdigest()))
        finally:
            if recorded is not job:
                shutil.rmtree(self.folder(job.id), ignore_errors=True)

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _job(connection, job_id)

    def recent(self, limit: int = 100) -> list[Job]:
        """Newest first, and without their requests and results, which can be large."""
        brief = "json_set(record, '$.result', NULL, '$.request', json('{}'))"
        with self._database.read() as connection:
            rows = connection.execute(f"SELECT {brief} FROM jobs ORDER BY rowid DESC LIMIT ?", [limit])
            return [Job.model_validate_json(record) for (record,) in rows]

    def unfinished(self) -> list[str]:
        with self._database.read() as connection:
            return [job_id for (job_id,) in connection.execute(UNFINISHED)]

    def cancel(self, job_id: str) -> Job:
        return self.advance(job_id, state="cancelled")

    def delete(self, job_id: str) -> Job:
        """Remove a job that has ended, with its inputs and results. Returns its last record."""
        job, folder = self.get(job_id), self.folder(job_id)
        if not job.ended:
            raise ConflictError(f"Job {job_id} is {job.state}. Let it end, or cancel it, first.")
        with storage_errors(folder), self.lock(job_id).acquire(STOPPING_SECONDS):
            pass  # the process of a cancelled job has stopped writing
        with self._database.write() as connection:  # first, so that half a result is never handed out
            connection.execute("DELETE FROM jobs WHERE id = ?", [job_id])
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            log.warning("Some files of job %s are in use. Remove %s by hand.", job_id, folder)
        return job

    def advance(self, job_id: str, **changes: Any) -> Job:
        """Change a job's record, unless the job has ended: the first end, such as a cancel, stands."""
        with self._database.write() as connection:
            job = _job(connection, job_id)
            if job.ended:
                return job
            job = job.model_copy(update=changes)
            if job.ended:
                job.finished, job.progress = datetime.now(UTC), None
            row = job.state, job.model_dump_json(), job.id
            connection.execute("UPDATE jobs SET state = ?, record = ? WHERE id = ?", row)
        return job

    def folder(self, job_id: str) -> Path:
        return self.data.jobs / job_id

    def lock(self, job_id: str) -> BaseFileLock:
        """Held by whoever runs the job. The system frees it when its holder dies."""
        return FileLock(self.folder(job_id) / "running.lock")

    def workspace(self, job_id: str) -> Workspace:
        job, folder = self.get(job_id), self.folder(job_id)
        inputs = {name: folder / "inputs" / filename for name, filename in job.inputs.items()}
        return Workspace(folder / "results", inputs, self.data)

    def file(self, job_id: str, path: str) -> Path:
        """A result of a job that is done. What an unfinished job has written so far is never handed out."""
        job = self.get(job_id)
        if job.state != "done":
            raise ConflictError(f"Job {job_id} is {job.state}. Only a job that is done has files.")
        parts = path.split("/")
        plain = all(re.fullmatch(r"[^\\:\0]{1,200}", part) and part.strip(". ") for part in parts)
        found = self.workspace(job_id).folder.joinpath(*parts)
        if parts[0] not in job.files or not plain or len(path) > 1000 or not found.exists():
            raise NotFoundError(f"Job {job_id}: {unknown('file', path, job.files)}.")
        return found

    def _keep_inputs(self, job: Job, inputs: Mapping[str, tuple[str, bytes]]) -> None:
        folder = self.folder(job.id)
        with storage_errors(folder):
            (folder / "results").mkdir(parents=True)
            (folder / "inputs").mkdir()
            for name, (_, content) in inputs.items():
                path = folder / "inputs" / job.inputs[name]
                path.write_bytes(content)
                flush(path)

    def _record(self, job: Job, key: str | None, fingerprint: str) -> Job:
        with self._database.write() as connection:
            if earlier := connection.execute("SELECT * FROM jobs WHERE key = ?", [key]).fetchone():
                if earlier["fingerprint"] != fingerprint:
                    raise ConflictError("This idempotency key was used for a different job. Use a new key.")
                return Job.model_validate_json(earlier["record"])
            if len(connection.execute(UNFINISHED).fetchall()) >= MOST_WAITING:
                raise LimitError(
                    f"{MOST_WAITING} jobs are unfinished, which is the limit. Wait, or cancel some."
                )
            row = job.id, job.state, key, fingerprint, job.model_dump_json()
            connection.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", row)
        return job


def _job(connection: sqlite3.Connection, job_id: str) -> Job:
    row = connection.execute("SELECT record FROM jobs WHERE id = ?", [job_id]).fetchone()
    if not row:
        raise NotFoundError(f"There is no job {job_id!r:.80}. `dod jobs list` and GET /v1/jobs list them.")
    return Job.model_validate_json(row["record"])


def _check_inputs(kind: Kind, given: Mapping[str, object]) -> None:
    known = kind.inputs + kind.optional_inputs
    for name in given:
        if name not in known:
            raise InputError(f"The job cannot be used: {unknown('input file', name, known)}.")
    for name in kind.inputs:
        if name not in given:
            raise InputError(f"This kind of job needs the input file {name!r}. Send it with the request.")


def _suffix(filename: str) -> str:
    """The ending tells a reader the format. Nothing else of a sender's file name reaches our disk."""
    found = re.search(r"(\.[a-z0-9]{1,10}){1,2}\Z", filename.lower())
    return found.group() if found else ""
