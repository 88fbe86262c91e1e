"""Commands that turn a study's model into decisions."""

from typing import TYPE_CHECKING, Annotated

import typer

from dod_api.terminal import (
    SHOWN_TIMES,
    AsJson,
    StudyFolder,
    Times,
    cell,
    names,
    numbers,
    say,
    show_json,
    show_table,
    working,
)

if TYPE_CHECKING:
    from dod.records.decisions import Best, DesignSpace, Forecast, Recipe
    from dod.spec import Spec

app = typer.Typer()

Formulas = Annotated[list[str] | None, typer.Option(metavar="FORMULA", help="May be given several times.")]


@app.command()
def best(
    folder: StudyFolder,
    maximize: Formulas = None,
    minimize: Formulas = None,
    subject_to: Formulas = None,
    as_json: AsJson = False,
) -> None:
    """The recipe that best meets the study's goal, or the goal given here."""
    parts = {"maximize": maximize, "minimize": minimize, "subject_to": subject_to}
    with working("Searching"):
        from dod.study import Study

        study = Study.open(folder)
        found = study.best({key: texts for key, texts in parts.items() if texts} or None)
    show_json(found) if as_json else _show_best(study.spec, found)


@app.command()
def design_space(
    folder: StudyFolder,
    subject_to: Formulas = None,
    level: Annotated[float, typer.Option(help="The least chance that counts as inside.")] = 0.9,
    axes: Annotated[str | None, typer.Option(metavar="a,b", help="The factors of the map.")] = None,
    end_time: Annotated[float | None, typer.Option(help="When the batch is stopped.")] = None,
    as_json: AsJson = False,
) -> None:
    """Where the goal's limits, or those given here, all hold: the largest box of settings, and a map."""
    with working("Mapping"):
        from dod.report.window import window_table
        from dod.study import Study

        study = Study.open(folder)
        space = study.design_space(subject_to, level, axes=names(axes), end_time=end_time)
    if as_json:
        return show_json(space)
    _show_map(space, end_time)
    if space.box:
        show_table(["factor", "keep within"], window_table(study.spec, space.box).rows, "The safe window")
    say(space.message)


@app.command()
def sensitivity(folder: StudyFolder, times: Times = None, as_json: AsJson = False) -> None:
    """What matters when: each factor's share of each response's variance over time."""
    with working("Varying the factors"):
        from dod.study import Study

        found = Study.open(folder).sensitivity(numbers(times))
    if as_json:
        return show_json(found)
    for name, factors in found.responses.items():
        rows = [
            [found.times[i], *(f"{f.first_order[i]:.0%} ({f.total[i]:.0%})" for f in factors.values())]
            for i in _shown(found.times, every=bool(times))
        ]
        show_table(["time", *factors], rows, f"{name}: each factor's share alone (and with interactions)")
    say(found.message)


@app.command()
def forecast(
    folder: StudyFolder,
    run: Annotated[str, typer.Argument(help="Its id, as `dod runs` lists it.")],
    times: Times = None,
    subject_to: Formulas = None,
    as_json: AsJson = False,
) -> None:
    """The rest of a running batch, and its chance of meeting the goal's limits or those given here."""
    with working("Forecasting"):
        from dod.study import Study

        found = Study.open(folder).forecast(run, numbers(times), subject_to)
    if as_json:
        return show_json(found)
    for name, response in found.responses.items():
        now, usual = response.forecast, response.expected
        rows = [
            (found.times[i], now.value[i], f"{cell(now.lower[i])} to {cell(now.upper[i])}", usual.value[i])
            for i in _shown(found.times, every=bool(times))
        ]
        show_table(["time", name, "95% band", "expected from other runs"], rows)
    _show_outcome(found)
    say(found.message)


def _show_best(spec: "Spec", found: "Best") -> None:
    from dod.report.recipe import settings_table

    if len(found.pareto) > 1:
        rows = [
            [*r.conditions.values(), r.end_time, *(estimate.value for estimate in r.objectives.values())]
            for r in found.pareto
        ]
        show_table([*found.conditions, "stop at", *found.objectives], rows, "The Pareto front")
    show_table(["factor", "best setting"], settings_table(spec, found).rows)
    _show_outcome(found)
    say(found.message)


def _show_outcome(found: "Recipe | Forecast") -> None:
    if found.objectives:
        rows = [
            (text, e.value, f"{cell(e.lower)} to {cell(e.upper)}") for text, e in found.objectives.items()
        ]
        show_table(["objective", "predicted", "95% interval"], rows)
    if found.limits:
        from dod.records.decisions import percent

        show_table(["limit", "chance"], [(text, percent(chance)) for text, chance in found.limits.items()])


def _show_map(space: "DesignSpace", end_time: float | None) -> None:
    """The first axis runs down and the second across."""
    if not space.axes:
        return
    time = space.box.end_time if space.box else end_time or space.times[-1]
    chances = {
        (point[space.axes[0]], point[space.axes[1]] if space.axes[1:] else "chance"): row[
            space.times.index(time)
        ]
        for point, row in zip(space.conditions, space.probability, strict=True)
    }
    down, across = (list(dict.fromkeys(settings)) for settings in zip(*chances, strict=True))
    down, across = (
        [settings[i] for i in _shown(settings, every=len(settings) < 20)] for settings in (down, across)
    )
    rows = [[a, *(round(100 * chances[a, b]) if (a, b) in chances else None for b in across)] for a in down]
    others = "in the middle of the safe window" if space.box else "where the chance is best"
    title = f"The chance in % at time {time:g}, with any other factors {others}"
    show_table([" \\ ".join(space.axes), *map(cell, across)], rows, title)


def _shown(values: list, every: bool) -> range:
    """The positions that fit on a screen."""
    return range(0, len(values), 1 if every else max(1, (len(values) - 1) // (SHOWN_TIMES - 1)))
