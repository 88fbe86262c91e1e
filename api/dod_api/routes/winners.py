"""Predictions from the winner of a comparison."""

from typing import Annotated, Any

from fastapi import APIRouter, File, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from dod.comparison.result import Predictions
from dod_api.routes.jobs import TheJobs
from dod_api.routes.tables import TheTable
from dod_api.server.dependencies import TheEngine
from dod_cluster.kinds.compare import WINNER

router = APIRouter(prefix="/v1", tags=["comparisons"])

MAX_ROWS = 100_000


class InputRows(BaseModel, extra="forbid"):
    rows: list[dict[str, float | bool | str | None]] = Field(min_length=1, max_length=MAX_ROWS)


@router.post("/jobs/{job_id}/predictions")
async def predict_from_comparison(
    job_id: str, body: InputRows, jobs: TheJobs, engine: TheEngine
) -> Predictions:
    """The target at each row, from the winner of a `compare` job that is done."""
    saved = await run_in_threadpool(lambda: jobs.file(job_id, WINNER).read_bytes())
    return await engine.run(_predict, saved, body.rows)


@router.post("/models/predictions")
async def predict_from_saved_model(
    model: Annotated[UploadFile, File(description=f"The {WINNER} of a comparison.")],
    table: TheTable,
    engine: TheEngine,
) -> Predictions:
    """The target at each row of a table, from a saved winner. Nothing is stored."""
    return await engine.run(_predict, await model.read(), table)


def _predict(saved: bytes, table: Any) -> Predictions:
    from dod.comparison.predictor import Predictor

    return Predictor.load(saved).predict(table)
