"""A study's runs as one long table, which `read_runs` reads back as it was."""

import io
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from dod.errors import InputError
from dod.records.run import OPEN, Run
from dod.spec import Spec
from dod.storage.cube import write_zarr
from dod.storage.disk import files_in
from dod.storage.tables.files.unpacking import RUNS_IN_ARCHIVE
from dod.storage.tables.headers import matching, with_unit
from dod.storage.tables.writing import table_bytes

if TYPE_CHECKING:
    import xarray as xr


def export_bytes(kind: str, spec: Spec, runs: Sequence[Run], cube: Callable[[], "xr.Dataset"]) -> bytes:
    """`kind` is csv or xlsx, or zip or zarr for the zipped cube."""
    if kind not in ("csv", "xlsx", "zip", "zarr"):
        raise InputError(f"A study cannot be exported as {kind!r}. End the name with .csv, .xlsx or .zip.")
    table = runs_table(spec, runs)
    return _zipped(cube(), table) if kind in ("zip", "zarr") else table_bytes(table, kind)


def runs_table(spec: Spec, runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run and time. A run with no measurements has one row, with no time."""
    uses = Counter(name for run in runs for name in {run.label, run.id})
    names = [run.label if run.label and uses[run.label] == 1 else run.id for run in runs]
    about = [
        {"run": name, **_books(spec, state=run.state, block=run.block, reactor=run.reactor)}
        | _settings(spec, run.conditions)
        | _settings(spec, run.achieved, "achieved ")
        for name, run in zip(names, runs, strict=True)
    ]
    return _long(spec, about, [run.data for run in runs])


def run_sheet(spec: Spec, runs: Sequence[Run]) -> pd.DataFrame:
    """The open runs among `runs`, with a row for each sample to take and empty cells for the responses."""
    runs = [run for run in runs if run.state in OPEN]
    about = [
        {"run": run.id, **_books(spec, reactor=run.reactor)} | _settings(spec, run.conditions) for run in runs
    ]
    return _long(spec, about, [{"time": run.sample_times} for run in runs])


def _long(
    spec: Spec, about: list[dict[str, Any]], data: Sequence[Mapping[str, Sequence[Any]]]
) -> pd.DataFrame:
    counts = [max(len(curves["time"]), 1) for curves in data]
    frame = pd.DataFrame(about).dropna(axis=1, how="all") if about else pd.DataFrame({"run": []})
    columns = {}
    for name, unit in {"time": spec.time.unit, **{n: r.unit for n, r in spec.responses.items()}}.items():
        values = (curves.get(name) or [None] * count for curves, count in zip(data, counts, strict=True))
        columns[with_unit(name, unit)] = np.array(list(chain.from_iterable(values)), float)
    frame = frame.loc[frame.index.repeat(counts)].reset_index(drop=True)
    return pd.concat([frame, pd.DataFrame(columns)], axis=1)


def _books(spec: Spec, **entries: str | None) -> dict[str, str | None]:
    """A factor may itself be called block or state."""
    taken = [*spec.factors, *spec.responses]
    return {f"run {name}" if matching(name, taken) else name: entry for name, entry in entries.items()}


def _settings(spec: Spec, settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, factor in spec.factors.items():
        if name in settings and factor.profile:
            knots = factor.numbers([settings[name]], name)[0]
            cells |= {with_unit(f"{prefix}{name}_{n}", factor.unit): knot for n, knot in enumerate(knots, 1)}
        elif name in settings:
            cells[with_unit(prefix + name, factor.unit)] = settings[name]
    return cells


def _zipped(cube: "xr.Dataset", runs: pd.DataFrame) -> bytes:
    """The cube as a zarr store in a zip file, with the runs beside it as CSV.

    Reading back uses the CSV: the cube averages repeated assays, and an uploaded zarr could name any codec.
    """
    content = io.BytesIO()
    with TemporaryDirectory() as scratch, ZipFile(content, "w", ZIP_DEFLATED) as archive:
        store = Path(scratch) / "cube"
        write_zarr(cube, store)
        for file in files_in(store):
            archive.write(file, file.relative_to(store).as_posix())
        archive.writestr(RUNS_IN_ARCHIVE, table_bytes(runs, "csv"))
    return content.getvalue()
