"""Tables into studies, for the command line and the server alike."""

from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from pydantic import BaseModel, Field

from dod.errors import ConflictError, InputError
from dod.records.run import State
from dod.spec import Spec
from dod.storage.ledger import FILE
from dod.study import Study

if TYPE_CHECKING:
    from dod.storage.tables import Imported, Source, Table

PREVIEW_ROWS = 8
PREVIEW_COLUMNS = 500


class AddedRun(BaseModel):
    id: str
    state: State
    new: bool = Field(description="False if the study had this run already.")


class Import(BaseModel):
    runs: list[AddedRun]
    notes: list[str] = Field(description="How the table was read.")


class NewStudy(Import):
    spec: Spec


class Column(BaseModel):
    header: str
    unit: str | None
    numeric: bool
    cells: list[str | None] = Field(description="The first few, as written.")


class Preview(BaseModel):
    """What a table holds, and the study that it would make. Nothing is stored."""

    sheets: list[str]
    rows: int
    columns: list[Column] = Field(description="Of the first sheet.")
    notes: list[str]
    runs: int = 0
    spec: Spec | None = None
    roles: dict[str, str] = Field({}, description="For each column that is used, the option that names it.")
    problem: str | None = Field(None, description="Why no study comes of it with these options.")


def add_table(
    study: Study, table: "Source", options: dict[str, Any], running: bool = False, **how: Any
) -> Import:
    """`options` are the reader's, and `how` those of `Study.add`."""
    from dod.storage.tables import read_runs

    known = {run.id for run in study.runs()}
    imported = read_runs(table, study.spec, known=known, **options)
    if running:
        runs = [replace(run, state=run.state or "running") for run in imported.runs]
        imported = replace(imported, runs=runs)
    return _record(study, imported, known, **how)


def _record(study: Study, imported: "Imported", known: Container[str], **how: Any) -> Import:
    runs = [AddedRun(id=r.id, state=r.state, new=r.id not in known) for r in study.add(imported, **how)]
    return Import(runs=runs, notes=imported.notes)


def read_study(
    table: "Source", name: str, spec: Spec | None, options: dict[str, Any]
) -> tuple[Spec, "Imported"]:
    """The table's runs, and the study for them: `spec`, or else one that suits them."""
    from dod.storage.tables import infer_spec, read_runs

    imported = read_runs(table, spec, **options)
    return spec or infer_spec(imported, name), imported


def create_study(folder: Path, table: "Source", spec: Spec | None, options: dict[str, Any]) -> NewStudy:
    spec, imported = read_study(table, folder.name, spec, options)
    with whole_or_nothing(spec, folder) as study:
        return NewStudy(spec=spec, **dict(_record(study, imported, set())))


@contextmanager
def whole_or_nothing(spec: Spec, folder: Path) -> Iterator[Study]:
    """A new study, which appears in `folder` only if the block ends well."""
    _refuse_taken(folder)
    with TemporaryDirectory() as scratch, closing(Study.create(spec, scratch)) as draft:
        yield draft
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".new.lock"):
            _refuse_taken(folder)
            draft.backup(folder)
    with closing(Study.open(folder)) as study:
        study.publish_cube()


def _refuse_taken(folder: Path) -> None:
    if folder.is_file():
        raise ConflictError(f"{folder.name!r} is a file, and a study needs a folder. Choose another name.")
    if (folder / FILE).exists():
        raise ConflictError(f"The study {folder.name!r} exists. Choose another name, or add the table to it.")


def exported(study: Study, kind: str) -> bytes:
    from dod.storage.tables import export_bytes

    return export_bytes(kind, study.spec, study.runs(), study.cube)


def sheet_to_fill(study: Study, kind: str) -> bytes:
    from dod.storage.tables import run_sheet, table_bytes

    sheet = run_sheet(study.spec, study.runs())
    if sheet.empty:
        raise ConflictError("No run is open, so there is nothing to fill in. Ask for runs first.")
    return table_bytes(sheet, kind)


def preview(table: "Source", name: str, options: dict[str, Any]) -> Preview:
    from dod.storage.tables import read_sheets

    sheets = read_sheets(table, sheet=options.get("sheet"), decimal=options.get("decimal"))
    first = sheets[0]
    seen = Preview(
        sheets=[sheet.grid.sheet for sheet in sheets if sheet.grid.sheet],
        rows=sum(len(sheet.frame) for sheet in sheets),
        columns=[_column(first, header) for header in first.headers[:PREVIEW_COLUMNS]],
        notes=first.notes,
    )
    try:
        spec, imported = read_study(table, name, None, options)
    except InputError as error:
        return seen.model_copy(update={"problem": str(error)})
    read = {"runs": len(imported.runs), "notes": imported.notes, "roles": imported.roles}
    return seen.model_copy(update=read | {"spec": spec})


def _column(table: "Table", header: str) -> Column:
    cells = table.labels(header)[:PREVIEW_ROWS].to_numpy(object, na_value=None).tolist()
    return Column(
        header=header, unit=table.units.get(header), numeric=table.holds_numbers(header), cells=cells
    )
