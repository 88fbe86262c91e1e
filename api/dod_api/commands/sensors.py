"""`dod sensor`: train a soft sensor, and apply it to logs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dod import sensors
from dod.errors import ConflictError
from dod_api.terminal import (
    AsJson,
    Scheduler,
    Workers,
    check_not_an_input,
    names,
    note,
    numbers,
    say,
    show_json,
    show_table,
    working,
)

if TYPE_CHECKING:
    import pandas as pd

    from dod.sensors.records import Summary

app = typer.Typer()
sensor = typer.Typer(help="Soft sensors: lab values now, from process logs.", no_args_is_help=True)
app.add_typer(sensor, name="sensor")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The sensor's folder.")]
Logs = Annotated[Path, typer.Argument(help="A table with a row for each reading, or a study's folder.")]
Labs = Annotated[Path | None, typer.Argument(help="A table with a row for each lab sample.")]
Level = Annotated[float, typer.Option(help="The probability that the band holds the lab value.")]
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write every row to this .csv or .xlsx.")]


@sensor.command()
def train(
    logs: Logs,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to keep the sensor in.")],
    labs: Labs = None,
    quality: Annotated[
        str | None, typer.Option(help="The lab values to learn, as a,b. Default: all.")
    ] = None,
    tags: Annotated[
        str | None, typer.Option(help="The columns to read, as a,b. Default: all numbers.")
    ] = None,
    conditions: Annotated[str, typer.Option(help="Lab columns that are known when a batch starts.")] = "",
    batch: Annotated[str | None, typer.Option(help="The column that names the batch.")] = None,
    time: Annotated[str | None, typer.Option(help="The logs' time column.")] = None,
    phase: Annotated[str | None, typer.Option(help="The column that names the recipe's step.")] = None,
    lab_time: Annotated[str | None, typer.Option(help="The lab table's time column.")] = None,
    lab_delay: Annotated[str, typer.Option(help="From sample to result, such as 20min.")] = "0",
    lab_stamp: Annotated[str, typer.Option(help="Lab times are when `sampled` or `arrived`.")] = "sampled",
    align: Annotated[str, typer.Option(help="auto, phase, indicator, warp or clock.")] = "auto",
    indicator: Annotated[str | None, typer.Option(help="A tag that rises or falls through a batch.")] = None,
    features: Annotated[str | None, typer.Option(help="Such as lags,summaries. Default: chosen.")] = None,
    lags: Annotated[str | None, typer.Option(help="How far back the windows end, as 0.5,2,8.")] = None,
    per_phase: Annotated[bool | None, typer.Option(help="A model for each phase. Default: chosen.")] = None,
    regressor: Annotated[str | None, typer.Option(help="Such as pls or kriging. Default: chosen.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Train the sensor in DIR anew.")] = False,
    scheduler: Scheduler = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Learn lab values from process logs, choosing the model by held-out batches."""
    from dod.sensors.folder import check_free

    check_free(out, replace)
    columns = {"batch": batch, "time": time, "phase": phase, "lab_time": lab_time, "indicator": indicator}
    lists = {"quality": quality, "tags": tags, "conditions": conditions, "features": features}
    ways = {"lab_delay": lab_delay, "lab_stamp": lab_stamp, "align": align, "per_phase": per_phase}
    settings = columns | ways | {name: names(text) for name, text in lists.items()} | {"lags": numbers(lags)}
    with working("Training", scheduler, workers):
        trained = sensors.SoftSensor(regressor, **settings).fit(_source(logs), labs)
        trained.save(out, replace=replace)
    _show_summary(trained.summary, as_json)
    note(f"Saved in {out}.")


@sensor.command()
def show(folder: Folder, as_json: AsJson = False) -> None:
    """What a sensor chose, how well it did, and what it cannot predict."""
    from dod.sensors.folder import read_summary

    _show_summary(read_summary(folder), as_json)


@sensor.command()
def estimate(
    folder: Folder,
    logs: Logs,
    labs: Labs = None,
    level: Level = 0.95,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """The quality at each batch's last reading; with --out or --json, at every reading."""
    check_not_an_input(out, logs, labs)
    with working("Estimating"):
        estimates = sensors.SoftSensor.load(folder).estimate(_source(logs), labs, level=level)
    _show_rows(estimates, estimates.groupby("batch").tail(1), out, as_json)
    for batch, rows in estimates[estimates.unusual].groupby("batch"):
        worst = rows.loc[rows.novelty.idxmax()]
        cause = worst.tags or f"no readings of {worst.missing}"
        note(f"Batch {batch} is unusual at {len(rows)} readings, first at {rows.time.iloc[0]}: {cause}.")


@sensor.command()
def forecast(
    folder: Folder,
    logs: Logs,
    labs: Labs = None,
    done: Annotated[bool, typer.Option("--done", help="The batches have ended.")] = False,
    level: Level = 0.95,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Each batch's final quality, from its log so far."""
    check_not_an_input(out, logs, labs)
    with working("Forecasting"):
        trained = sensors.SoftSensor.load(folder)
        finals = trained.forecast(_source(logs), labs, done=done, level=level)
    _show_rows(finals, finals, out, as_json)
    for quality in trained.summary.qualities:
        if quality.final and not quality.final.predictable:
            note(f"{quality.name} cannot be predicted, so its training mean is given.")
        elif quality.final and not done:
            known = [stop.time for stop in quality.forecasts if stop.predictable]
            if not known or known[0]:
                until = f"{known[0]:.3g} {trained.summary.time_unit or 'time steps'}" if known else "--done"
                note(f"Until {until}, the forecast of {quality.name} is only its training mean.")


@sensor.command()
def example(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    batches: Annotated[int, typer.Option(min=1, max=200)] = 33,
    seconds: Annotated[float, typer.Option(min=10, max=600, help="Between readings.")] = 30,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write the logs and lab values of a simulated resin plant, to try a sensor on."""
    from dod.storage.tables import write_table

    paths = folder / "simulated_logs.csv", folder / "simulated_labs.csv"
    if any(path.exists() for path in paths):
        raise ConflictError(f"{folder} already holds such files. Choose another folder.")
    with working("Simulating"):
        for table, path in zip(sensors.simulate_plant(batches, seconds, seed), paths, strict=True):
            write_table(table, path)
    say(f"Wrote simulated data. Next: dod sensor train {paths[0]} {paths[1]} --lab-delay 20min --out sensor")


def _source(logs: Path) -> object:
    from dod.study import Study

    return Study.open(logs) if logs.is_dir() else logs


def _show_summary(summary: "Summary", as_json: bool) -> None:
    if as_json:
        return show_json(summary)
    aligned = f", aligned {summary.alignment}" if summary.alignment else ""
    what = f"{summary.batches} batches" if summary.batches > 1 else "One run"
    parts = [
        (quality.name, when, part)
        for quality in summary.qualities
        for when, part in (("during", quality.during), ("final", quality.final))
        if part
    ]
    show_table(
        ["quality", "when", "values", "spread", "RMSE", "without labs", "in 95% band"],
        [
            (name, when, p.samples, p.spread, p.rmse, p.rmse_sensors_only, f"{p.coverage:.0%}")
            for name, when, p in parts
        ],
        f"{what}, {len(summary.tags)} tags{aligned}; validated {summary.validation}",
    )
    for quality in summary.qualities:
        say(quality.statement)
    for name, when, part in parts:
        if part.predictable:
            note(f"{name}, {when}: {part.model}")
    if summary.unusual_batches:
        say(f"Unlike the other training batches: {', '.join(summary.unusual_batches)}.")
    for remark in summary.notes:
        note(remark)


def _show_rows(every: "pd.DataFrame", shown: "pd.DataFrame", out: Path | None, as_json: bool) -> None:
    """On the screen each quality has a row, so that any number of them fit."""
    from dod.storage.tables import write_table

    if out:
        write_table(every, out)
    if as_json:
        return show_json(every.to_dict("records"))
    qualities = [name for name in shown if f"{name}_lower" in shown]
    if not qualities:
        return say(
            "This sensor only watches running batches. `dod sensor forecast` gives their final values."
        )
    show_table(
        ["batch", "quality", "value", "lower", "upper"],
        [
            (row["batch"], name, row[name], row[f"{name}_lower"], row[f"{name}_upper"])
            for row in shown.to_dict("records")
            for name in qualities
        ],
    )
