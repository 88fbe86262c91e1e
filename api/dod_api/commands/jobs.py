"""`dod jobs`: long work that is recorded, on a data folder here or on a server."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dod_api.terminal import (
    DEFAULT_DATA,
    AsJson,
    DataOption,
    Scheduler,
    Workers,
    note,
    pairs,
    say,
    show_json,
    show_table,
    working,
)

if TYPE_CHECKING:
    from dod_api.client import RemoteJobs
    from dod_cluster.jobs.ledger import Jobs
    from dod_cluster.jobs.record import Job

app = typer.Typer()
group = typer.Typer(
    help="Submit, follow, cancel and delete long work.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(group, name="jobs")

FOLLOWING_PATIENCE = 60  # seconds without an answer, while we wait for a job

JobId = Annotated[str, typer.Argument(metavar="ID")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Use this server instead of a folder; its token is DOD_TOKEN."),
]


@group.command()
def kinds() -> None:
    """List the kinds of job, with their settings and input files."""
    from dod_cluster.kinds import NAMES, find_kind

    found = {name: find_kind(name) for name in NAMES}
    rows = [
        (n, k.summary, ", ".join(k.request.model_fields), k.inputs + k.optional_inputs)
        for n, k in found.items()
    ]
    show_table(["kind", "does", "settings", "files"], rows)


@group.command()
def submit(
    kind: str,
    request: Annotated[Path | None, typer.Argument(help="The settings, in a JSON or TOML file.")] = None,
    file: Annotated[list[str] | None, typer.Option(metavar="NAME=PATH", help="An input file.")] = None,
    wait: Annotated[
        bool, typer.Option(help="Without waiting, it is left to a server or to `resume`.")
    ] = True,
    data: DataOption = DEFAULT_DATA,
    server: Server = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Record a job, and see it through."""
    from dod.spec.description import read_settings

    files = {name: Path(path) for name, path in pairs(file, "NAME=PATH", "--file table=runs.csv").items()}
    job = _jobs(data, server, create=True).submit(kind, read_settings(request) if request else {}, files)
    if wait:
        note(f"Job {job.id} is recorded. If this is interrupted: dod jobs resume {job.id}")
        resume(job.id, data, server, scheduler, workers, as_json)
    else:
        _show(job, data, server, as_json)


@group.command()
def resume(
    job_id: JobId,
    data: DataOption = DEFAULT_DATA,
    server: Server = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Follow a job to its end, and run it here if nobody else does."""
    from dod_cluster.jobs.record import follow

    job = _jobs(data, server).get(job_id)
    with working(job.kind), ExitStack() as stack:
        if not server and not job.ended:
            from dod_cluster.host import hosted
            from dod_cluster.jobs.runner import Runner

            link = stack.enter_context(hosted(scheduler, workers))
            stack.enter_context(Runner(_ledger(data), link, only=job_id).in_background())
        job = follow(_jobs(data, server, patience=FOLLOWING_PATIENCE).get, job_id)
    _show(job, data, server, as_json)
    job.check_done()


@group.command("list")
def list_jobs(data: DataOption = DEFAULT_DATA, server: Server = None, as_json: AsJson = False) -> None:
    """List the newest jobs."""
    jobs = _jobs(data, server).recent()
    if as_json:
        return show_json({"jobs": jobs})
    rows = [(job.id, job.kind, _state(job), f"{job.submitted.astimezone():%Y-%m-%d %H:%M}") for job in jobs]
    show_table(["id", "kind", "state", "submitted"], rows)


@group.command()
def show(
    job_id: JobId, data: DataOption = DEFAULT_DATA, server: Server = None, as_json: AsJson = False
) -> None:
    """Show a job's state, result and files."""
    _show(_jobs(data, server).get(job_id), data, server, as_json)


@group.command()
def cancel(
    job_id: JobId, data: DataOption = DEFAULT_DATA, server: Server = None, as_json: AsJson = False
) -> None:
    """Stop a job."""
    _show(_jobs(data, server).cancel(job_id), data, server, as_json)


@group.command()
def delete(
    job_ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    data: DataOption = DEFAULT_DATA,
    server: Server = None,
) -> None:
    """Remove jobs that have ended, with their inputs and results, for good."""
    jobs = _jobs(data, server)
    for job_id in job_ids:
        say(f"Deleted job {job_id} ({jobs.delete(job_id).kind}).")


def _jobs(data: Path, server: str | None, create: bool = False, patience: float = 1) -> "Jobs | RemoteJobs":
    """Someone at a terminal wants to hear at once that a server is down."""
    if not server:
        return _ledger(data, create)
    from dod_api.client import Client

    return Client(server, patience=patience).jobs


def _ledger(data: Path, create: bool = False) -> "Jobs":
    from dod_cluster.folder import DataFolder
    from dod_cluster.jobs.ledger import Jobs

    return Jobs(DataFolder(data.resolve()), create)


def _state(job: "Job") -> str:
    step = job.progress
    return f"{job.state}: {step.name}, {step.done}/{step.total}" if step and not job.ended else job.state


def _show(job: "Job", data: Path, server: str | None, as_json: bool) -> None:
    if as_json:
        return show_json(job)
    say(f"Job {job.id} ({job.kind}) is {_state(job)}. {job.error or ''}")
    if job.result is not None:
        show_json(job.result)
    folder = f"{server}/v1/jobs/{job.id}/files" if server else _ledger(data).workspace(job.id).folder
    for name in job.files:
        say(f"{folder}/{name}")
