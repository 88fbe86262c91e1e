"""`dod simulate` and `dod calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dod.errors import InputError, LimitError
from dod_api.terminal import (
    AsJson,
    Scheduler,
    StudyFolder,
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
    from dod.kinetics import Network
    from dod.kinetics.sweeps.plan import Plan

app = typer.Typer()

MOST_SHOWN = 100_000  # values
LOCAL_RUNS = 200_000  # fewer are done before a cluster would have started


@app.command()
def simulate(
    model: Annotated[
        Path, typer.Argument(help="A study's folder or file, a mechanism in TOML or JSON, or SBML.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="CUBE", help="Write a zarr folder; repeat to resume.")
    ] = None,
    times: Annotated[
        str | None, typer.Option(help="Such as 0,1,2.5, or 0:10:21 for 21 from 0 to 10.")
    ] = None,
    conditions: Annotated[Path | None, typer.Option(metavar="TABLE", help="One row for each run.")] = None,
    runs: Annotated[int | None, typer.Option(help="So many, spread over the ranges and factors.")] = None,
    vary: Annotated[list[str] | None, typer.Option(metavar="NAME=LOW:HIGH[:log]", help="A range.")] = None,
    grid: Annotated[list[str] | None, typer.Option(metavar="NAME=A,B,C", help="Values to combine.")] = None,
    fixed: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="For all runs.")
    ] = None,
    outputs: Annotated[str | None, typer.Option(help="Such as A,E,volume; by default all species.")] = None,
    rtol: float = 1e-6,
    atol: float = 1e-9,
    seed: int = 0,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a reaction network: a few runs to the screen, or millions to a zarr cube."""
    settings: dict[str, Any] = {
        "times": _times(times) if times else None,
        "runs": runs,
        "vary": {name: _range(text) for name, text in pairs(vary, "NAME=LOW:HIGH", "k1=1:5").items()},
        "grid": {
            name: list(map(_setting, text.split(",")))
            for name, text in pairs(grid, "NAME=A,B,C", "k1=1,2,5").items()
        },
        "outputs": names(outputs),
        "rtol": rtol,
        "atol": atol,
        "seed": seed,
    }
    shared = {name: _setting(text) for name, text in pairs(fixed, "NAME=VALUE", "k1=2").items()}
    with working("Reading the network"):
        from dod.kinetics import sweep
        from dod.kinetics.files import read_conditions_table
        from dod.kinetics.sweeps.plan import Plan, SweepSettings
        from dod.spec.section import validated

        network, fitted = _network(model)
        table = read_conditions_table(conditions, network) if conditions else None
        chosen = {*settings["vary"], *settings["grid"], *(() if table is None else table)}
        settings["fixed"] = {name: value for name, value in fitted.items() if name not in chosen} | shared
        plan = Plan.of(network, validated(SweepSettings, settings, "The sweep"), table)
    if fitted:
        note("Fitted to the study's runs: " + ", ".join(f"{name} = {cell(k)}" for name, k in fitted.items()))
    if out is None:
        return _show_runs(plan, as_json)
    with working("Simulating", scheduler, 0 if workers is None and plan.stop < LOCAL_RUNS else workers):
        done = sweep(network, out, table, **settings)
    if as_json:
        return show_json(done)
    ends = ", ".join(f"{count:,} {status}" for status, count in done.status.items())
    say(f"{out} holds {done.runs:,} runs ({ends}) at {done.times} times. Open it with xarray.open_zarr.")


@app.command()
def calibrate(
    folder: StudyFolder,
    starts: Annotated[int | None, typer.Option(help="How many searches to start.")] = None,
    scheduler: Scheduler = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Fit the unknown constants of a study's mechanism, with 95% intervals."""
    with working("Calibrating", scheduler, workers):
        from dod import Study
        from dod.records.calibration import STARTS

        with Study.open(folder) as study:
            found = study.calibrate(STARTS if starts is None else starts)
    if as_json:
        return show_json(found)
    rows = [
        (name, c.value, c.lower, c.upper, "yes" if c.determined else "no", c.meaning)
        for name, c in found.constants.items()
    ]
    show_table(["constant", "value", "95% from", "to", "determined", "of"], rows)
    fits = [(name, fit.samples, fit.rmse, fit.r2) for name, fit in found.responses.items()]
    show_table(["response", "samples", "RMSE", "R²"], fits)
    for line in found.notes:
        say(line)


def _network(model: Path) -> tuple["Network", dict[str, float]]:
    """And, for a study's folder, the constants that its runs give."""
    from dod.kinetics import Network
    from dod.kinetics.files import read_network

    if not model.is_dir():
        return read_network(model), {}
    from dod import Study

    with Study.open(model) as study:
        network = Network.from_spec(study.spec)
        return network, study.calibrate().values if network.unknowns else {}


def _show_runs(plan: "Plan", as_json: bool) -> None:
    from dod.kinetics.solver.control import STATUS

    if plan.stop * len(plan.times) * len(plan.outputs) > MOST_SHOWN:
        raise LimitError(f"That is over {MOST_SHOWN:,} values, too many to show; write them with --out.")
    with working("Simulating"):
        conditions, values, outcomes = plan.simulate()
    runs = [
        {"conditions": plan.settings(row), "status": STATUS[outcome], "values": curves}
        for row, outcome, curves in zip(conditions, outcomes, values, strict=True)
    ]
    if as_json:
        return show_json({"times": plan.times, "species": plan.outputs, "runs": runs})
    for number, run in enumerate(runs):
        given = "".join(f", {name} = {cell(value)}" for name, value in run["conditions"].items())
        rows = ([time, *row] for time, row in zip(plan.times.tolist(), run["values"].tolist(), strict=True))
        show_table(["time", *plan.outputs], rows, f"Run {number} ({run['status']}){given}")


def _setting(text: str) -> float | str | list[float]:
    """A number, a level's name, or a profile's knots with spaces between them."""
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        return text.strip()
    return values[0] if len(values) == 1 else values


def _range(text: str) -> dict[str, str]:
    if text.count(":") not in (1, 2):
        raise InputError(f"Write the range {text!r} as LOW:HIGH or LOW:HIGH:log.")
    return dict(zip(("low", "high", "scale"), text.split(":"), strict=False))


def _times(text: str) -> list[float] | None:
    import numpy as np

    from dod.spec.description import MAX_SAMPLES

    match numbers(text.replace(":", ",")):
        case listed if ":" not in text:
            return listed
        case [first, last, count] if 1 <= count <= MAX_SAMPLES:
            return np.linspace(first, last, int(count)).tolist()
    raise InputError(f"Write the times {text!r} as FIRST:LAST:COUNT, with a count up to {MAX_SAMPLES:,}.")
