"""What a reactor does: ask for a run, and report on it. A run's id may be a label with a slash in it."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from dod.planning.asking import Offer, Order
from dod.records.run import Receipt, Run, State
from dod.study import Study
from dod_api.encoding import to_json
from dod_api.messages import Ask, Measurements, RunList
from dod_api.server.dependencies import TheEngine, TheKey, TheStudy
from dod_api.server.replies import Encoded

router = APIRouter(prefix="/v1/studies/{name}", tags=["runs"])


@router.post("/proposals")
async def ask(study: TheStudy, engine: TheEngine, key: TheKey, request: Ask | None = None) -> RunList:
    """The next runs. It answers when they are ready, which may take a fit."""

    # Recorded here and only planned in the engine, where fits would prolong its hold on the ledger's lock.
    def hand_out() -> list[Run]:
        order = Order.checked(study.spec, **dict(request or Ask()))
        return study.desk.ask(order, key, partial(engine.wait_on_study, study, _offers))

    return RunList(runs=await engine.attend(hand_out))


@router.post("/runs/{run_id:path}/measurements")
async def tell(study: TheStudy, run_id: str, report: Measurements, key: TheKey) -> Receipt:
    """Record measurements, in any pieces and however late, or a run's state. The reply means: on the disk."""
    # One trip to a thread. A plain `def` would take a second, to check the reply.
    return await run_in_threadpool(study.tell, run_id, **dict(report), key=key)


@router.post("/runs/{run_id:path}/cancel")
def cancel(study: TheStudy, run_id: str, key: TheKey) -> Receipt:
    """Give up an open run, which frees its reactor."""
    return study.cancel(run_id, key=key)


@router.post("/runs/{run_id:path}/exclude")
async def exclude(study: TheStudy, run_id: str, engine: TheEngine, key: TheKey) -> Receipt:
    """Leave a run out of every model. Its data stay."""
    return await engine.on_study(study, Study.exclude, run_id, key=key)


@router.post("/runs/{run_id:path}/include")
async def include(study: TheStudy, run_id: str, engine: TheEngine, key: TheKey) -> Receipt:
    """Undo an exclusion."""
    return await engine.on_study(study, Study.include, run_id, key=key)


@router.get("/runs", response_model=RunList)
async def list_runs(
    study: TheStudy,
    engine: TheEngine,
    state: Annotated[list[State], Query(description="Only runs in these states.", default_factory=list)],
    silent: Annotated[
        float | None,
        Query(ge=0, allow_inf_nan=False, description="Only open runs not heard from for this many seconds."),
    ] = None,
) -> Response:
    """The runs with their measurements, oldest first."""
    return Encoded(await engine.on_study(study, _runs, state, silent))


@router.get("/runs/{run_id:path}")
def get_run(study: TheStudy, run_id: str) -> Run:
    """The run, with its measurements under `data`."""
    return study.run(run_id)


def _offers(study: Study, *wanted: Any) -> list[Offer]:
    return study.desk.offers(*wanted)


def _runs(study: Study, states: list[State], silent: float | None) -> bytes:
    runs = study.runs() if silent is None else study.silent(silent)
    return to_json(RunList(runs=[run for run in runs if not states or run.state in states]))
