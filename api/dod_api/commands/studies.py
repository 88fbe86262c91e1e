"""Commands on a study as a whole. Like all on a folder, they may run while a server is serving it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dod.storage.tables.headers import with_unit
from dod_api.terminal import (
    DEFAULT_DATA,
    SHOWN_TIMES,
    AsJson,
    Scheduler,
    StudyFolder,
    Times,
    Workers,
    cell,
    check_new_table,
    note,
    numbers,
    say,
    show_json,
    show_table,
    working,
)

if TYPE_CHECKING:
    import xarray as xr

    from dod.records.status import Status
    from dod.spec import Spec

app = typer.Typer()

SpecFile = Annotated[Path, typer.Argument(metavar="FILE", help="The study file, in TOML or JSON.")]
NewTable = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a .csv or .xlsx file.")]
SHOWN_RESPONSES = 2


@app.command()
def create(
    spec: SpecFile,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default studies/NAME.")] = None,
    as_json: AsJson = False,
) -> None:
    """Start a study from a study file."""
    from dod.spec import load_spec
    from dod.study import Study

    checked = load_spec(spec)
    folder = out or DEFAULT_DATA / checked.name
    study = Study.create(checked, folder)
    if as_json:
        return show_json({"name": folder.name, "revision": study.revision, "spec": checked})
    say(f"The study is in {folder}. For its first runs: dod ask {folder} -n 8")


@app.command()
def update(folder: StudyFolder, spec: SpecFile) -> None:
    """Change a study's bounds, goal or settings. Every run stays."""
    from dod.study import Study

    with Study.open(folder) as study:
        study.update(spec)
    say(f"Updated {folder}.")


@app.command()
def status(
    folder: StudyFolder, scheduler: Scheduler = None, workers: Workers = 0, as_json: AsJson = False
) -> None:
    """Say how well the curves are known, and whether to stop."""
    from dod.study import Study

    with working("Fitting", scheduler, workers):
        found = Study.open(folder).status()
    show_json(found) if as_json else show_status(found)


@app.command()
def predict(
    folder: StudyFolder,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A row of conditions for each point.")],
    times: Times = None,
    level: Annotated[float, typer.Option(help="The probability that the band holds.")] = 0.95,
    noise: Annotated[bool, typer.Option("--noise", help="The band for a new measured run.")] = False,
    out: NewTable = None,
    scheduler: Scheduler = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Predict curves, with bands, at the conditions in a table."""
    from dod.storage.tables import read_conditions, write_table
    from dod.study import Study
    from dod_api.messages import Prediction

    check_new_table(out)
    with working("Predicting", scheduler, workers):
        study = Study.open(folder)
        spec, at = study.spec, numbers(times)
        if at is None and not (out or as_json):
            at = [spec.time.end * step / (SHOWN_TIMES - 1) for step in range(SHOWN_TIMES)]
        conditions = read_conditions(table, spec)
        prediction = study.predict(conditions, at, level, noise)
    if out:
        write_table(_long_table(conditions, prediction), out)
        note(f"Wrote {out}.")
    if as_json:
        show_json(Prediction.of(prediction))
    elif not out:
        for point, settings in enumerate(conditions):
            _show_prediction(spec, settings, prediction.isel(point=point), level)


@app.command()
def backup(folder: StudyFolder, target: Annotated[Path, typer.Argument(help="A new folder.")]) -> None:
    """Copy a study, even while it is being served. The copy is itself a study."""
    from dod.study import Study

    say(f"Copied {folder} to {Study.open(folder).backup(target)}.")


def show_status(found: "Status") -> None:
    rows = [
        (name, r.error, r.cross_validated_error, r.fit_index, r.noise) for name, r in found.responses.items()
    ]
    if rows:
        show_table(["response", "curve error", "cross-validated error", "Q2", "noise"], rows)
    for name, response in found.responses.items():
        say(f"Model of {name}: {response.choice}")
        if response.strays:
            count, first = len(response.strays), response.strays[0]
            say(f"  Stray samples that it ignores: {count}, the first in {first.run} at time {first.time:g}.")
    say(f"Runs: {', '.join(f'{count} {state}' for state, count in found.runs.items()) or 'none'}.")
    say(found.message)


def _long_table(conditions: list[dict[str, Any]], prediction: "xr.Dataset") -> Any:
    """A row for each point, time and response."""
    import pandas as pd

    curves = prediction.to_dataframe().reset_index()
    settings = pd.DataFrame(conditions).iloc[curves["point"]].reset_index(drop=True)
    return pd.concat([curves[["point"]] + 1, settings, curves.drop(columns="point")], axis=1)


def _show_prediction(spec: "Spec", settings: dict[str, Any], curves: "xr.Dataset", level: float) -> None:
    """One point's curves, a few responses to a table so that each fits the screen."""
    title = ", ".join(f"{name} = {cell(value)}" for name, value in settings.items())
    responses = list(spec.responses)
    for start in range(0, len(responses), SHOWN_RESPONSES):
        header, columns = [with_unit("time", spec.time.unit)], [curves["time"].values.tolist()]
        for name in responses[start : start + SHOWN_RESPONSES]:
            curve = curves.sel(response=name)
            bands = zip(curve["lower"].values, curve["upper"].values, strict=True)
            header += [with_unit(name, spec.responses[name].unit), f"{100 * level:g}% band"]
            columns += [curve["value"].values, [f"{cell(low)} to {cell(high)}" for low, high in bands]]
        show_table(header, zip(*columns, strict=True), title)
