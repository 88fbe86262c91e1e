"""Commands on a study's runs: ask for them, list them, give them up and leave them out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dod.storage.tables.headers import with_unit
from dod_api.terminal import (
    AsJson,
    Scheduler,
    StudyFolder,
    Workers,
    cell,
    check_new_table,
    names,
    note,
    numbers,
    pairs,
    say,
    show_json,
    show_table,
    working,
)

if TYPE_CHECKING:
    from dod.records.run import Run
    from dod.spec import Spec

app = typer.Typer()

RunIds = Annotated[list[str], typer.Argument(metavar="RUN...", help="The ids that `dod runs` lists.")]


@app.command()
def ask(
    folder: StudyFolder,
    count: Annotated[int | None, typer.Option("-n", "--count", help="How many runs; by default one.")] = None,
    reactors: Annotated[str | None, typer.Option(metavar="R1,R2", help="A run for each of these.")] = None,
    pin: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR=VALUE", help="Hold a factor fixed.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv or .xlsx sheet to fill in.")
    ] = None,
    scheduler: Scheduler = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Propose the next runs, and record them as pending."""
    from dod.study import Study

    check_new_table(out)
    with working("Choosing runs", scheduler, workers):
        study = Study.open(folder)
        runs = study.ask(count, reactors=names(reactors), pinned=_pinned(study.spec, pin))
    show_json({"runs": runs}) if as_json else _show_runs(study.spec, runs)
    if out:
        from dod.storage.tables import run_sheet, write_table

        write_table(run_sheet(study.spec, runs), out)
        note(f"Fill in {out}, and then: dod tell {folder} {out}")


@app.command()
def runs(folder: StudyFolder, as_json: AsJson = False) -> None:
    """List a study's runs."""
    from dod.study import Study

    study = Study.open(folder)
    found = study.runs()
    if as_json:
        return show_json({"runs": found})
    factors = list(study.spec.factors)
    rows = [(r.id, r.state, r.reactor, *(r.actual[f] for f in factors), len(r.data["time"])) for r in found]
    show_table(["run", "state", "reactor", *factors, "samples"], rows)


@app.command()
def cancel(folder: StudyFolder, run_ids: RunIds) -> None:
    """Give up open runs."""
    _change(folder, run_ids, "cancel")


@app.command()
def exclude(
    folder: StudyFolder,
    run_ids: RunIds,
    undo: Annotated[bool, typer.Option("--undo", help="Include them again.")] = False,
) -> None:
    """Leave runs out of every model. Their data stay."""
    _change(folder, run_ids, "include" if undo else "exclude")


def _show_runs(spec: "Spec", proposed: list["Run"]) -> None:
    """With more digits than usual, since someone will dial the settings in."""
    header = ["run", "reactor", *(with_unit(name, f.unit) for name, f in spec.factors.items()), "why"]
    rows: list[list[Any]] = [
        [
            run.id,
            run.reactor,
            *(run.conditions[name] for name in spec.factors),
            run.reason + " (a replicate)" * run.replicate,
        ]
        for run in proposed
    ]
    if not any(run.reactor for run in proposed):
        for row in (header, *rows):
            del row[1]
    show_table(header, rows, digits=6)
    label = with_unit("Sample times", spec.time.unit)
    if len({tuple(run.sample_times) for run in proposed}) == 1:
        say(f"{label}: {cell(proposed[0].sample_times)}")
    else:
        show_table(["run", label], [(run.id, run.sample_times) for run in proposed])


def _change(folder: Path, run_ids: list[str], action: str) -> None:
    from dod.study import Study

    with Study.open(folder) as study:
        for run_id in run_ids:
            receipt = getattr(study, action)(run_id)
            say(f"{receipt.id} is {receipt.state}.")


def _pinned(spec: "Spec", options: list[str] | None) -> dict[str, Any]:
    pinned: dict[str, Any] = {}
    for name, text in pairs(options, "FACTOR=VALUE", "--pin temperature=70").items():
        factor = spec.factors.get(name)
        if factor is None or factor.categorical:
            levels = {str(level).lower(): level for level in (factor and factor.levels) or []}
            pinned[name] = levels.get(text.lower(), text)
        else:
            values = numbers(text) or []
            pinned[name] = values if factor.profile or len(values) != 1 else values[0]
    return pinned
