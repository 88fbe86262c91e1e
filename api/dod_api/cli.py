"""The `dod` command. Each module of `dod_api.commands` brings its own Typer app."""

import atexit
import gc
import signal
import sys
from importlib import import_module

import typer

from dod.errors import DodError

# In the order of `dod --help`. These modules import the numerical stack inside their commands only.
COMMANDS = [
    "demo",
    "tables",
    "studies",
    "runs",
    "decisions",
    "report",
    "compare",
    "kinetics",
    "sensors",
    "serve",
    "jobs",
]

app = typer.Typer(
    help="Design of dynamic experiments: what batch reactors should run next, and what their curves say.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 120, "help_option_names": ["-h", "--help"]},
)
for module in COMMANDS:
    app.add_typer(import_module(f"dod_api.commands.{module}").app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print("dod", import_module("importlib.metadata").version("dod"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def main() -> None:
    """Run a command. A fault on the user's side is one message and exit status 1, without a traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # like Ctrl-C, it closes whatever we started
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # a pipe on Windows cannot take every name
    # Loading the libraries makes many objects and little garbage. Looking for it took a sixth of a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (DodError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
