"""The `dod` command. Each module of `dod_api.commands` brings its own Typer app."""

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
    "decisions",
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
)
for module in COMMANDS:
    app.add_typer(import_module(f"dod_api.commands.{module}").app)


def main() -> None:
    """Run a command. A fault on the user's side is one message and exit status 1, without a traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # like Ctrl-C, it closes whatever we started
    try:
        app()
    except (DodError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
