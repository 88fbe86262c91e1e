"""The kinds of long work that can run as a job. Each module here defines `KIND`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dod.errors import NotFoundError
from dod_cluster.folder import DataFolder

NAMES: list[str] = ["compare", "sensor", "sweep", "calibrate"]


@dataclass(frozen=True)
class Workspace:
    """Where a job reads and writes."""

    folder: Path  # for result files; it keeps what an interrupted attempt left, so that work can resume
    inputs: dict[str, Path]  # the files sent with the request, by input name; each keeps its suffix
    data: DataFolder  # the studies and sensors, by name


@dataclass(frozen=True)
class Kind:
    """`run(request, workspace)` returns the job's result: a pydantic model, or a dict that JSON can hold.

    It reaches Dask and reports progress through `dod.parallel`, and a `DodError` is the job's failure.
    After a crash it is called again, so it must take its random numbers from a seed in the request.
    """

    summary: str
    request: type[BaseModel]
    run: Callable[[Any, Workspace], Any]
    inputs: tuple[str, ...] = ()  # files that must come with the request
    optional_inputs: tuple[str, ...] = ()


def find_kind(name: str) -> Kind:
    if name not in NAMES:
        raise NotFoundError(f"There is no kind of job named {name!r}. Choose from: {', '.join(NAMES)}.")
    return import_module(f"{__name__}.{name}").KIND
