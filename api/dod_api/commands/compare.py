"""`dod compare` ranks models of a table, and `dod apply` predicts with the winner."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dod.errors import InputError
from dod_api.terminal import (
    AsJson,
    Scheduler,
    TableFile,
    Workers,
    cell,
    check_not_an_input,
    names,
    note,
    option,
    say,
    show_json,
    show_table,
    working,
)

if TYPE_CHECKING:
    from dod.comparison.result import Comparison

app = typer.Typer()


@app.command()
def compare(
    table: TableFile,
    target: Annotated[str, option("COLUMN", "The column to predict.")],
    inputs: Annotated[str | None, option("A,B", "By default, every usable column.")] = None,
    ignore: Annotated[str | None, option("A,B", "Columns that are no inputs, such as other results.")] = None,
    models: Annotated[str | None, option("A,B", "Such as pls,svr,bpnn. By default, all that suit.")] = None,
    split: Annotated[str | None, option("KIND", "kennard-stone (the usual), group, time or random.")] = None,
    group: Annotated[str | None, option("COLUMN", "Keep rows with the same value together.")] = None,
    time: Annotated[str | None, option("COLUMN", "Test on the latest rows by this column.")] = None,
    test_share: Annotated[float, option("SHARE", "Of the rows.")] = 0.25,
    folds: Annotated[int | None, option("N", "By default 5, or 3 for a long table.")] = None,
    screen: Annotated[bool, typer.Option(help="Drop gross errors from the training rows.")] = True,
    pca: Annotated[
        float | None, option("SHARE", "Select inputs by PCA up to this share, such as 0.85.")
    ] = None,
    external: Annotated[Path | None, option("TABLE", "More rows, which are only predicted.")] = None,
    sheet: Annotated[str | None, option("NAME", "Of a workbook.")] = None,
    seed: int = 0,
    out: Annotated[
        Path | None, option("DIR", "For the winner and plots. By default a new folder here.")
    ] = None,
    scheduler: Scheduler = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Find the model that best predicts one column of a table, save it, and draw parity plots."""
    from dod_cluster.kinds.compare import PLOTS, WINNER, leave_files

    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    columns = {"inputs": names(inputs), "ignore": names(ignore) or [], "group": group, "time": time}
    rows = {"sheet": sheet, "split": split, "test_share": test_share, "screen": screen}
    contest = {"models": names(models), "pca": pca, "folds": folds, "seed": seed}
    with working("Comparing", scheduler, workers):
        from dod.comparison import ranking

        result, winner = ranking.compare(table, target, external=external, **columns, **rows, **contest)
        out = out or _new_folder(f"{table.stem}-comparison")
        leave_files(result, winner, out)
    (show_json if as_json else _show)(result)
    note(f"Parity plots: {out / PLOTS}\nTo predict: dod apply {out / WINNER} TABLE")


@app.command()
def apply(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The winner.dod that `dod compare` saved.")],
    table: TableFile,
    out: Annotated[
        Path | None, option("FILE", "Write the table with its predictions: .csv or .xlsx.")
    ] = None,
    sheet: Annotated[str | None, option("NAME", "Of a workbook.")] = None,
    as_json: AsJson = False,
) -> None:
    """Predict for each row of a table, with the winner of a comparison."""
    check_not_an_input(out, table, model)
    with working("Predicting"):
        from dod.comparison.predictor import Predictor
        from dod.storage.tables import read_table, write_table

        predictor, rows = Predictor.load(model), read_table(table, sheet=sheet)
        predictions = predictor.predict(rows)
        header = f"predicted {predictor.target}"
        frame = rows.frame.assign(**{header: predictions.values})
        if out:
            write_table(frame, out)
    if as_json:
        show_json(predictions)
    elif not out:
        shown = [*(rows.column(column.name) for column in predictor.columns[:6]), header]
        show_table(shown, frame[shown].itertuples(index=False))
    for remark in [*predictions.notes, *([f"Wrote {out}."] if out else [])]:
        note(remark)


def _new_folder(name: str) -> Path:
    """An earlier comparison's winner is never overwritten unasked."""
    choices = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in choices if not path.exists())


def _show(result: "Comparison") -> None:
    sizes = ", ".join(f"{rows.count:,} {part}" for part, rows in result.parts.items())
    say(f"{result.target} from {len(result.inputs)} inputs. Rows: {sizes} ({result.split} split).\n")
    _show_ranking(result)
    _show_winner(result)
    if result.outliers:
        show_table(
            ["where", "column", "value", "expected", "action"],
            [
                [o.where, o.column, o.value, o.expected, "dropped" if o.dropped else "kept: a test row"]
                for o in result.outliers
            ],
            "Likely gross errors",
        )
    for remark in [*result.notes, *(f"Skipped {name}: {why}" for name, why in result.skipped.items())]:
        say(remark)


def _show_ranking(result: "Comparison") -> None:
    rows = [
        [
            entry.name,
            entry.cross_validation.rmse,
            entry.cross_validation.r2,
            *(entry.accuracy[part].rmse for part in result.parts),
            entry.accuracy["test"].r2,
        ]
        for entry in result.models
    ]
    columns = ["model", "CV RMSE", "CV R²", *(f"{part} RMSE" for part in result.parts), "test R²"]
    show_table(columns, rows, "Ranked by cross-validation (CV) on the training rows")


def _show_winner(result: "Comparison") -> None:
    best = result.models[0]
    settings = "; ".join(f"{name} {cell(value)}" for name, value in best.settings.items())
    show_table(
        ["rows", "R²", "RMSE", "max error / sd", "mean relative error"],
        [[part, a.r2, a.rmse, a.rmae, a.mre] for part, a in best.accuracy.items()],
        f"Winner: {best.name}" + (f" ({settings})" if settings else ""),
    )
    for entry in result.models:
        if entry.formula:
            say(f"The formula of {entry.name}: {result.target} = {entry.formula}\n")
