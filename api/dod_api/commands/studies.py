"""Commands on a study's folder. They need no server, and may run while one is serving the same folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dod.errors import InputError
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
    import xarray as xr

    from dod.records.run import Run
    from dod.records.status import Status
    from dod.spec import Spec

app = typer.Typer()

SpecFile = Annotated[Path, typer.Argument(metavar="FILE", help="The study file, in TOML or JSON.")]
RunIds = Annotated[list[str], typer.Argument(metavar="RUN...", help="The ids that `dod runs` lists.")]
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

    _check_new_table(out)
    with working("Choosing runs", scheduler, workers):
        study = Study.open(folder)
        runs = study.ask(count, reactors=names(reactors), pinned=_pinned(study.spec, pin))
    show_json({"runs": runs}) if as_json else show_runs(study.spec, runs)
    if out:
        from dod.storage.tables import run_sheet, write_table

        write_table(run_sheet(study.spec, runs), out)
        note(f"Fill in {out}, and then: dod tell {folder} {out}")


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

    _check_new_table(out)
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
def status(
    folder: StudyFolder, scheduler: Scheduler = None, workers: Workers = 0, as_json: AsJson = False
) -> None:
    """Say how well the curves are known, and whether to stop."""
    from dod.study import Study

    with working("Fitting", scheduler, workers):
        found = Study.open(folder).status()
    show_json(found) if as_json else show_status(found)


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


@app.command()
def backup(folder: StudyFolder, target: Annotated[Path, typer.Argument(help="A new folder.")]) -> None:
    """Copy a study, even while it is being served. The copy is itself a study."""
    from dod.study import Study

    say(f"Copied {folder} to {Study.open(folder).backup(target)}.")


def show_runs(spec: "Spec", proposed: list["Run"]) -> None:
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


def _check_new_table(path: Path | None) -> None:
    """Checked first, so that no runs are proposed for a sheet that cannot be written."""
    if path and path.exists():
        raise InputError(f"{path} exists, and may hold results. Choose another name.")
    if path and (path.suffix.lower() not in (".csv", ".xlsx") or not path.parent.is_dir()):
        raise InputError(f"Cannot write {path}. Name a .csv or .xlsx file in a folder that exists.")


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
            value, lower, upper = (
                curves[part].sel(response=name).values for part in ("value", "lower", "upper")
            )
            header += [with_unit(name, spec.responses[name].unit), f"{100 * level:g}% band"]
            columns += [
                value,
                [f"{cell(low)} to {cell(high)}" for low, high in zip(lower, upper, strict=True)],
            ]
        show_table(header, zip(*columns, strict=True), title)
