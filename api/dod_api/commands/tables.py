"""`dod fit`, `dod tell` and `dod export`: tables in and out of a study's folder."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dod.errors import InputError
from dod_api.terminal import (
    AsJson,
    Scheduler,
    StudyFolder,
    TableFile,
    Workers,
    cell,
    option,
    say,
    show_json,
    show_table,
    working,
)

if TYPE_CHECKING:
    from dod.spec import Factor, Spec

app = typer.Typer()


RunColumn = Annotated[str | None, option("COLUMN", "The column that names the runs.")]
TimeColumn = Annotated[str | None, option("COLUMN", "The column of times.")]
BlockColumn = Annotated[str | None, option("COLUMN", "The column of the day, plate or lot that runs share.")]
Factors = Annotated[str | None, option("A,B", "The conditions. Left out: all that differ only between runs.")]
Responses = Annotated[str | None, option("Y,Z", "What was measured. Left out: all that changes with time.")]
Conditions = Annotated[Path | None, option("TABLE", "A second table, with a row of conditions for each run.")]
Sheet = Annotated[str | None, option("NAME", "Read only this sheet of a workbook.")]
Decimal = Annotated[str | None, option(".|,", "The decimal mark, if the file leaves it open.")]


@app.command()
def fit(
    table: TableFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new study's folder.")],
    factors: Factors = None,
    responses: Responses = None,
    spec: Annotated[Path | None, option("FILE", "The study file. Left out, the table decides.")] = None,
    run: RunColumn = None,
    time: TimeColumn = None,
    block: BlockColumn = None,
    conditions: Conditions = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    scheduler: Scheduler = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Make a study from a table of past runs, and say how well it predicts them."""
    from dod.spec import load_spec
    from dod.spec.names import is_folder_name
    from dod_api import importing
    from dod_api.commands.studies import show_status

    if spec and factors:
        raise InputError("The study file names the factors. Give --spec or --factors, not both.")
    options = {"factors": factors, "responses": responses, "run": run, "time": time, "block": block}
    layout = {"conditions": conditions, "sheet": sheet, "decimal": decimal}
    name = out.absolute().name if is_folder_name(out.absolute().name) else "study"
    with working("Reading"):
        given = load_spec(spec) if spec else None
        described, imported = importing.read_study(table, name, given, options | layout)
    if not as_json:
        _show_notes(imported.notes)
        _show_spec(described, len(imported.runs))
    with working("Fitting", scheduler, workers), importing.whole_or_nothing(described, out) as study:
        study.add(imported)
        study.model()
        status = study.status()
    if as_json:
        return show_json({"spec": described, "status": status, "notes": imported.notes})
    show_status(status)
    say(f"The study is in {out}. For the next runs: dod ask {out} -n 8")


@app.command()
def tell(
    folder: StudyFolder,
    table: TableFile,
    run: RunColumn = None,
    time: TimeColumn = None,
    responses: Annotated[str | None, option("Y,Z", "Read only these responses.")] = None,
    block: BlockColumn = None,
    conditions: Conditions = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    running: Annotated[bool, typer.Option("--running", help="The runs are not over yet.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Correct values that are recorded already.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Record a filled-in run sheet, or more past runs: all of the table, or none."""
    from dod.study import Study
    from dod_api import importing

    options = {"responses": responses, "run": run, "time": time, "block": block}
    layout = {"conditions": conditions, "sheet": sheet, "decimal": decimal}
    with working("Reading"), Study.open(folder) as study:
        result = importing.add_table(study, table, options | layout, running=running, replace=replace)
    if as_json:
        return show_json(result)
    _show_notes(result.notes)
    counts = Counter(("new" if added.new else "known", added.state) for added in result.runs)
    for (kind, state), count in counts.items():
        say(f"Recorded {count} {kind} run{'s' * (count > 1)} as {state}.")


@app.command()
def export(
    folder: StudyFolder,
    out: Annotated[Path, typer.Argument(metavar="FILE", help="Ends in .csv, .xlsx or .zip (zarr).")],
    run_sheet: Annotated[
        bool, typer.Option("--run-sheet", help="Only the open runs, to be filled in.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Write over FILE if it exists.")] = False,
) -> None:
    """Write every run with its measurements, or a run sheet. `dod tell` reads either back."""
    from dod.storage.disk import write_file
    from dod.study import Study
    from dod_api import importing

    if out.exists() and not force:
        raise InputError(f"{out} exists, and may hold results. Choose another name, or give --force.")
    contents = importing.sheet_to_fill if run_sheet else importing.exported
    with working("Writing"), Study.open(folder) as study:
        write_file(out, contents(study, out.suffix.lower().lstrip(".")))
    say(f"Wrote {out}.")


def _show_notes(notes: list[str]) -> None:
    say("How the table was read:")
    for note in notes:
        say(f"  {note}")


def _show_spec(spec: "Spec", runs: int) -> None:
    rows = [(name, "factor", _range(factor), factor.unit) for name, factor in spec.factors.items()]
    rows += [
        (name, "response", "" if response.low is None else f"at least {response.low:g}", response.unit)
        for name, response in spec.responses.items()
    ]
    rows += [("time", "", f"0 to {cell(spec.time.end)}", spec.time.unit)]
    rows += [("", "constraint", constraint, "") for constraint in spec.constraints]
    show_table(["name", "role", "range", "unit"], rows, title=f"\n{runs} run{'s' * (runs > 1)}")


def _range(factor: "Factor") -> str:
    if factor.levels:
        return cell(factor.levels) if len(factor.levels) <= 6 else f"{len(factor.levels)} levels"
    kinds = ["log scale"] * (factor.scale == "log") + ["whole numbers"] * factor.integer
    return ", ".join([f"{cell(factor.low)} to {cell(factor.high)}", *kinds])
