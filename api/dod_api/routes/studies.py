"""A study as a whole: its spec, its status, its predictions, its cube and its backup."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic import SkipValidation

from dod.errors import DodError, LimitError
from dod.records.decisions import Forecast
from dod.records.status import Status
from dod.spec import Spec
from dod.spec.section import validated
from dod.storage.ledger import FILE
from dod.study import Study
from dod_api.encoding import from_dataset, to_json
from dod_api.messages import Predict, Prediction, StudyEntry, StudyList, StudyOverview, StudySpec
from dod_api.server.dependencies import TheData, TheEngine, TheKey, TheStudy
from dod_api.server.replies import A_FILE, Encoded, made_file
from dod_cluster.folder import DataFolder

router = APIRouter(prefix="/v1/studies", tags=["studies"])

MOST_VALUES = 2_000_000  # in one reply; on its way to JSON each takes some 200 bytes

EXAMPLE = {
    "name": "coupling",
    "time": {"end": 10, "unit": "h"},
    "factors": {
        "temperature": {"low": 50, "high": 90, "unit": "degC"},
        "solvent": {"levels": ["THF", "MeCN"]},
    },
    "responses": {"product": {"unit": "mol/L", "low": 0}},
}
# Checking a spec explores its constraints, so that is left to the engine.
UncheckedSpec = Annotated[SkipValidation[Spec], Body(examples=[EXAMPLE])]


@router.post("", status_code=201)
async def create_study(spec: UncheckedSpec, data: TheData, engine: TheEngine, key: TheKey) -> StudySpec:
    """The body has the structure of a study file."""
    return await engine.run(_create, spec, data, key)


@router.get("")
async def list_studies(data: TheData, engine: TheEngine) -> StudyList:
    return await engine.run(_list, data)


@router.get("/{name}")
async def get_study(study: TheStudy, engine: TheEngine) -> StudyOverview:
    """The spec and the status. If there are new data, this waits for a fit."""
    status = await engine.on_study(study, Study.status)
    return StudyOverview(**dict(get_spec(study)), status=status)


@router.put("/{name}")
async def update_study(study: TheStudy, spec: UncheckedSpec, engine: TheEngine, key: TheKey) -> StudySpec:
    """Change bounds, responses, the goal or any setting. Every run and measurement stays."""
    return await engine.on_study(study, _update, spec, key)


@router.get("/{name}/spec")
def get_spec(study: TheStudy) -> StudySpec:
    """The spec and the revision, which never wait for a fit. Poll this to learn of any change."""
    return StudySpec(name=study.folder.name, revision=study.revision, spec=study.spec)


@router.get("/{name}/status")
async def get_status(study: TheStudy, engine: TheEngine) -> Status:
    """Whether to stop and why, with the estimated curve error."""
    return await engine.on_study(study, Study.status)


@router.post("/{name}/predictions", response_model=Prediction)
async def predict(study: TheStudy, request: Predict, engine: TheEngine) -> Response:
    """Curves with bands, at any conditions."""
    return Encoded(await engine.on_study(study, _predict, dict(request)))


@router.get("/{name}/cube", response_model=dict[str, Any])
async def get_cube(study: TheStudy, engine: TheEngine) -> Response:
    """All measurements and conditions, as in xarray's `Dataset.to_dict`."""
    return Encoded(await engine.on_study(study, _cube))


@router.get("/{name}/forecasts")
async def get_forecasts(study: TheStudy, engine: TheEngine) -> dict[str, Forecast]:
    """The rest of every open run, by id. They share one fit, to the runs that have ended."""
    return await engine.on_study(study, Study.forecasts)


@router.get("/{name}/backup", **A_FILE)
def get_backup(study: TheStudy) -> Response:
    """A consistent copy of the ledger. Saved as `ledger.sqlite` in a new folder, it is the whole study."""
    return made_file(lambda scratch: study.backup(scratch) / FILE, study.folder)


def _create(given: Any, data: DataFolder, key: str | None) -> StudySpec:
    spec = validated(Spec, given, "The study")  # not `load_spec`, which would take a string for a path
    return get_spec(Study.create(spec, data.study(spec.name), key=key))


def _update(study: Study, given: Any, key: str | None) -> StudySpec:
    study.update(validated(Spec, given, "The study"), key=key)
    return get_spec(study)


def _list(data: DataFolder) -> StudyList:
    entries = []
    for folder in data.studies():
        try:
            entries.append(StudyEntry(name=folder.name, revision=Study.open(folder).revision))
        except DodError as error:
            entries.append(StudyEntry(name=folder.name, error=str(error)))
    return StudyList(studies=entries)


def _predict(study: Study, request: dict[str, Any]) -> bytes:
    from dod.models.model import DEFAULT_TIMES

    times = len(request["times"] or range(DEFAULT_TIMES))
    _check_size(len(request["conditions"]) * times * len(study.spec.responses), "Ask for fewer at a time.")
    return to_json(Prediction.of(study.predict(**request)))


def _cube(study: Study) -> bytes:
    cube = study.cube()
    _check_size(cube["value"].size, "Download the study's export as zarr instead.")
    return to_json(from_dataset(cube))


def _check_size(values: int, remedy: str) -> None:
    if values > MOST_VALUES:
        raise LimitError(f"That is {values:,} values, and one reply holds at most {MOST_VALUES:,}. {remedy}")
