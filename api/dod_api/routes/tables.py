"""Tables in and out: uploads of past runs and of results, exports, and run sheets."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, File, Form, Response, UploadFile

from dod.errors import InputError
from dod.spec import load_spec
from dod.storage.tables import Upload
from dod_api import importing
from dod_api.importing import Import, NewStudy, Preview
from dod_api.server.dependencies import TheData, TheEngine, TheKey, TheStudy
from dod_api.server.replies import download

router = APIRouter(prefix="/v1", tags=["tables"])

MEDIA = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zarr": "application/zip",
}
A_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {media: {} for media in MEDIA.values()}}}


async def _table(
    table: Annotated[UploadFile, File(description="CSV, TSV, xlsx, xls, ods or Parquet.")],
) -> Upload:
    return Upload(table.filename or "The table", await table.read())


async def _options(
    run: Annotated[str | None, Form(description="The column that names the runs.")] = None,
    time: Annotated[str | None, Form(description="The column of times.")] = None,
    factors: Annotated[list[str] | None, Form(description="A field for each, or one with commas.")] = None,
    responses: Annotated[list[str] | None, Form(description="A field for each, or one with commas.")] = None,
    block: Annotated[str | None, Form(description="The column of the day, plate or lot.")] = None,
    sheet: Annotated[str | None, Form(description="Read only this sheet.")] = None,
    decimal: Annotated[Literal[".", ","] | None, Form()] = None,
    conditions: Annotated[UploadFile | None, File(description="A table with a row for each run.")] = None,
) -> dict[str, Any]:
    options = {"run": run, "time": time, "block": block, "sheet": sheet, "decimal": decimal}
    lists = {"factors": factors, "responses": responses}
    files = {"conditions": await _table(conditions)} if conditions and conditions.size else {}
    given = {name: names[0] if len(names) == 1 else names for name, names in lists.items() if names}
    return {name: value for name, value in (options | given | files).items() if value}


TheTable = Annotated[Upload, Depends(_table)]
TheOptions = Annotated[dict[str, Any], Depends(_options)]


@router.post("/tables/previews")
async def preview_table(
    table: TheTable, options: TheOptions, engine: TheEngine, name: Annotated[str, Form()] = "study"
) -> Preview:
    """The table's columns, how it is read, and the study that it would make. Nothing is stored."""
    return await engine.run(importing.preview, table, name, options)


@router.post("/tables/studies", status_code=201)
async def create_study_from_table(
    table: TheTable,
    options: TheOptions,
    data: TheData,
    engine: TheEngine,
    name: Annotated[str, Form()],
    spec: Annotated[str | None, Form(description="The study as JSON. Left out, it is inferred.")] = None,
) -> NewStudy:
    """Create a study that holds the table's runs."""
    return await engine.run(_create, data.study(name), table, spec, options)


def _create(folder: Path, table: Upload, spec: str | None, options: dict[str, Any]) -> NewStudy:
    try:
        given = {**json.loads(spec), "name": folder.name} if spec else None
    except (ValueError, TypeError, RecursionError):
        raise InputError(
            "The field `spec` is not a JSON object. Send the study as one, or leave it out."
        ) from None
    return importing.create_study(folder, table, load_spec(given) if given else None, options)


@router.post("/studies/{name}/imports")
async def import_table(
    study: TheStudy,
    table: TheTable,
    options: TheOptions,
    engine: TheEngine,
    key: TheKey,
    replace: Annotated[bool, Form(description="Correct values that are recorded already.")] = False,
) -> Import:
    """Record past runs, or a run sheet that was filled in: all of the table, or none."""
    return await engine.on_study(study, importing.add_table, table, options, replace=replace, key=key)


@router.get("/studies/{name}/export", response_class=Response, responses=A_FILE)
async def export_study(
    study: TheStudy, engine: TheEngine, format: Literal["csv", "xlsx", "zarr"] = "csv"
) -> Response:
    """Every run with its conditions and measurements. Each format can be imported again."""
    content = await engine.on_study(study, importing.exported, format)
    return _download(content, format, study.folder.name)


@router.get("/studies/{name}/run-sheet", response_class=Response, responses=A_FILE)
async def get_run_sheet(
    study: TheStudy, engine: TheEngine, format: Literal["csv", "xlsx"] = "csv"
) -> Response:
    """The open runs with a row for each sample, to be filled in and imported."""
    content = await engine.on_study(study, importing.sheet_to_fill, format)
    return _download(content, format, f"{study.folder.name} run sheet")


def _download(content: bytes, format: str, stem: str) -> Response:
    return download(content, f"{stem}.{'zarr.zip' if format == 'zarr' else format}", MEDIA[format])
