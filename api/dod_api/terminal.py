"""What all commands share: common options, tables for people, JSON for programs, and progress bars.

Results go to standard output; progress and notes go to standard error. No text is read as rich markup.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dod import parallel
from dod.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

AsJson = Annotated[bool, typer.Option("--json", help="Print the API's JSON instead of tables.")]
StudyFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, TSV, xlsx or Parquet file.")]
Times = Annotated[str | None, typer.Option(metavar="0,1,2", help="By default, evenly to the end.")]
DataOption = Annotated[Path, typer.Option("--data", metavar="DIR", help="The folder of studies and jobs.")]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", envvar="DOD_SCHEDULER", help="Join this Dask scheduler, or `slurm`."),
]
Workers = Annotated[int | None, typer.Option(min=0, help="Dask workers to start; 0 works without Dask.")]
Token = Annotated[str | None, typer.Option(envvar="DOD_TOKEN", help="The secret that callers must send.")]

DEFAULT_DATA = Path("studies")
SHOWN_TIMES = 11


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = 400  # a pipe or a file has no edge to fold at
    return screen


def say(text: str) -> None:
    """A line of the result."""
    console().print(printable(text), soft_wrap=True)


def note(text: str) -> None:
    """A remark beside the result, which leaves `--json` output clean."""
    console(stderr=True).print(printable(text), soft_wrap=True, style="dim")


def show_json(value: Any) -> None:
    """Pydantic models, arrays and plain values, as the server would send them."""
    from dod_api.encoding import to_json

    typer.echo(to_json(value, indent=2))


def show_table(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None, digits: int = 4
) -> None:
    from rich import box
    from rich.table import Table

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(columns):
        words = any(isinstance(row[index], str) for row in rows)
        table.add_column(printable(name), justify="left" if words else "right", overflow="fold")
    for row in rows:
        table.add_row(*(cell(value, digits) for value in row))
    if title:
        console().print(printable(title), style="bold", soft_wrap=True)
    console().print(table, "")


def cell(value: Any, digits: int = 4) -> str:
    """A value for people: so many significant digits, and a dash for a gap."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"
    if isinstance(value, list | tuple):
        return ", ".join(cell(item, digits) for item in value)
    return printable(str(value))


def printable(text: str) -> str:
    """Users' names must not be able to steer the terminal with control characters."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def names(text: str | None) -> list[str] | None:
    """The value of an option such as `--factors pH,acid_mM`."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str | None) -> list[float] | None:
    """The value of an option such as `--times 0,1.5,3`."""
    try:
        return None if text is None else [float(word) for word in names(text) or []]
    except ValueError:
        raise InputError(f"{text!r} is not a list of numbers. Write it like 0,1.5,3.") from None


def pairs(options: list[str] | None, form: str, example: str) -> dict[str, str]:
    """The values of a repeated option such as `--pin temperature=70`. A value may hold `=` itself."""
    if bad := [given for given in options or [] if "=" not in given]:
        raise InputError(f"Write {bad[0]!r} as {form}, such as {example}.")
    return {name.strip(): text.strip() for name, text in (given.split("=", 1) for given in options or [])}


def check_new_table(path: Path | None) -> None:
    """Checked first, so that no runs are proposed for a sheet that cannot be written."""
    if path and path.exists():
        raise InputError(f"{path} exists, and may hold results. Choose another name.")
    if path and (path.suffix.lower() not in (".csv", ".xlsx") or not path.parent.is_dir()):
        raise InputError(f"Cannot write {path}. Name a .csv or .xlsx file in a folder that exists.")


def check_not_an_input(out: Path | None, *inputs: Path | None) -> None:
    if out and out.exists() and any(given and given.exists() and out.samefile(given) for given in inputs):
        raise InputError(f"Writing to {out} would overwrite an input. Give --out another name.")


@contextmanager
def working(what: str, scheduler: str | None = None, workers: int | None = 0) -> Iterator[None]:
    """Show a spinner for `what` and a bar for each loop inside it, while the work runs on the chosen cluster.

    With no `scheduler`, `workers` local processes start: None is one a core, and 0 keeps the work in this
    process, which is quickest for anything under some ten seconds.
    """
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    label, count = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[count]}"))
    columns = SpinnerColumn(), label, BarColumn(), count, TimeElapsedColumn()
    display = Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
    bars: dict[str, Any] = {}

    def advance(name: str, done: int, total: int) -> None:
        if name not in bars:
            bars[name] = display.add_task(printable(name), count="")
        display.update(bars[name], completed=done, total=total, count=f"{done}/{total}", visible=done < total)

    with display, ExitStack() as stack:
        display.add_task(printable(what), total=None, count="")
        client = None
        if scheduler or workers != 0:
            from dod_cluster.clusters import connect

            client = stack.enter_context(connect(scheduler, workers))
        with parallel.using(client, advance):
            yield
