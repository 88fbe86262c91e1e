"""What a study advises. These calls change nothing; they wait for a fit if there are new data."""

from functools import partial

from fastapi import APIRouter
from pydantic import Field

from dod.records.decisions import Best, DesignSpace, Forecast, Sensitivity
from dod.spec import Goal
from dod.spec.description import Formulas
from dod.spec.section import Section
from dod.study import Study
from dod_api.messages import Settings
from dod_api.server.dependencies import TheEngine, TheStudy

router = APIRouter(prefix="/v1/studies/{name}", tags=["decisions"])


class BestRequest(Section):
    goal: Goal | None = Field(None, description="By default the study's.")


class SensitivityRequest(Section):
    times: list[float] | None = Field(None, description="By default, evenly to the end.")


class ForecastRequest(SensitivityRequest):
    specifications: Formulas | None = Field(None, description="By default the limits of the study's goal.")


class DesignSpaceRequest(Section):
    specifications: Formulas | None = Field(None, description="By default the limits of the study's goal.")
    level: float = Field(0.9, description="The least chance that counts as inside.")
    conditions: list[Settings] | None = Field(None, description="Where to map the chance; by default a grid.")
    axes: list[str] | None = Field(None, description="The one or two factors that the grid varies.")
    end_time: float | None = Field(None, description="When the batch is stopped, for the box.")


@router.post("/best")
async def best(study: TheStudy, engine: TheEngine, request: BestRequest | None = None) -> Best:
    """The recipe that meets the goal best, with its predicted outcome."""
    return await engine.on_study(study, partial(Study.best, **dict(request or {})))


@router.post("/design-space")
async def design_space(
    study: TheStudy, engine: TheEngine, request: DesignSpaceRequest | None = None
) -> DesignSpace:
    """The chance that all specifications hold, across conditions and time, and the largest safe box."""
    return await engine.on_study(study, partial(Study.design_space, **dict(request or {})))


@router.post("/sensitivity")
async def sensitivity(
    study: TheStudy, engine: TheEngine, request: SensitivityRequest | None = None
) -> Sensitivity:
    """Sobol indices over time, and each factor's effect on each curve."""
    return await engine.on_study(study, partial(Study.sensitivity, **dict(request or {})))


@router.post("/runs/{run_id:path}/forecast")
async def forecast(
    study: TheStudy, run_id: str, engine: TheEngine, request: ForecastRequest | None = None
) -> Forecast:
    """The rest of a running batch, its chance of meeting the specifications, and whether it is off track."""
    return await engine.on_study(study, partial(Study.forecast, **dict(request or {})), run_id)
