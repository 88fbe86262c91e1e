"""Findings and figures, as the page shows them. Nothing here changes a study."""

from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from dod.errors import ConflictError
from dod.report.parts import Profile, Section
from dod.spec.description import Formulas
from dod.spec.section import Section as Request
from dod.study import Study
from dod_api.encoding import to_json
from dod_api.messages import Settings
from dod_api.routes.decisions import BestRequest
from dod_api.routes.jobs import TheJobs
from dod_api.routes.sensors import get_sensor
from dod_api.server.dependencies import TheData, TheEngine, TheStudy
from dod_api.server.replies import Encoded, download

router = APIRouter(prefix="/v1", tags=["figures"])

Topic = Literal["progress", "measured", "readings", "forecasts", "components", "sensitivity", "validation"]
SECTIONS: dict[str, Any] = {"response_model": list[Section]}


class MapRequest(Request):
    specifications: Formulas | None = Field(None, description="By default the limits of the study's goal.")
    level: float = Field(0.9, description="The least chance that counts as inside.")
    axes: list[str] | None = Field(None, description="The one or two factors that the map varies.")


class ProfileRequest(Request):
    conditions: Settings | None = Field(None, description="By default, the middle of the region.")
    responses: list[str] | None = Field(None, max_length=12, description="The dials trace the first.")
    time: float | None = Field(None, description="When the responses are read; by default at the end.")
    moved: str | None = Field(None, description="The factor to which others give way, under constraints.")
    pinned: Settings | None = Field(None, description="Conditions to compare with.")
    noise: bool = Field(False, description="The band for a new measured run, rather than for the true curve.")
    traced: bool = Field(True, description="If not, the dials are left out, which is quicker.")
    fresh: bool = Field(True, description="If not, the last model answers without waiting for a fit.")


def _shown(function: str, /, *args: Any, **kwargs: Any) -> bytes:
    """Calls a function of `showing` by name, so that only the engine imports the models behind it."""
    from dod_api import showing

    return to_json(getattr(showing, function)(*args, **kwargs))


@router.get("/studies/{name}/sections", **SECTIONS)
async def study_sections(
    study: TheStudy, engine: TheEngine, topic: Topic, response: str | None = None, factor: str | None = None
) -> Response:
    """One topic, for one response. `measured`, coloured by `factor`, and `readings` never wait for a fit."""
    return Encoded(await engine.on_study(study, partial(_shown, "study_sections"), topic, response, factor))


@router.get("/studies/{name}/sections/run", **SECTIONS)
async def run_sections(study: TheStudy, engine: TheEngine, run: str) -> Response:
    """One run's curves among the others."""
    return Encoded(await engine.on_study(study, partial(_shown, "run_sections"), run))


@router.post("/studies/{name}/sections/best", **SECTIONS)
async def recipe_sections(study: TheStudy, engine: TheEngine, request: BestRequest) -> Response:
    """The best recipe, and the curves to expect from it."""
    return Encoded(await engine.on_study(study, partial(_shown, "recipe_sections", **dict(request))))


@router.post("/studies/{name}/sections/design-space", **SECTIONS)
async def window_sections(study: TheStudy, engine: TheEngine, request: MapRequest) -> Response:
    """The design space as a map."""
    return Encoded(await engine.on_study(study, partial(_shown, "window_sections", **dict(request))))


@router.post("/studies/{name}/profile", response_model=Profile)
async def profile(study: TheStudy, engine: TheEngine, request: ProfileRequest) -> Response:
    """The curves at one set of conditions, and what moving each factor would do."""
    return Encoded(await engine.on_study(study, partial(_shown, "profile", **dict(request))))


@router.get(
    "/studies/{name}/report", response_class=Response, responses={200: {"content": {"text/html": {}}}}
)
async def report(study: TheStudy, engine: TheEngine) -> Response:
    """The file that `dod report` writes."""
    return download(await engine.on_study(study, _report), f"{study.folder.name} report.html", "text/html")


def _report(study: Study) -> bytes:
    return study.contents().html().encode("utf-8")


@router.get("/jobs/{job_id}/sections", **SECTIONS)
async def comparison_sections(job_id: str, jobs: TheJobs, engine: TheEngine) -> Response:
    """The ranking and parity plots of a `compare` job that is done."""
    job = await run_in_threadpool(jobs.get, job_id)
    if (job.kind, job.state) != ("compare", "done"):
        raise ConflictError(f"Only a finished comparison has sections; this {job.kind} job is {job.state}.")
    return Encoded(await engine.run(_shown, "comparison_sections", job.result))


@router.get("/sensors/{name}/sections", **SECTIONS)
async def sensor_sections(name: str, data: TheData, engine: TheEngine) -> Response:
    """How well a soft sensor did on batches that it was not trained on."""
    summary = await run_in_threadpool(get_sensor, name, data)
    return Encoded(await engine.run(_shown, "sensor_sections", summary))
