"""The measurements as an xarray cube."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Row
from typing import TYPE_CHECKING

import numpy as np

from dod.arrays import Array
from dod.spec import Spec
from dod.storage import editions
from dod.storage.disk import drafting, replace_folder
from dod.storage.ledger import Ledger, Page
from dod.storage.uploads import Curves

if TYPE_CHECKING:
    import xarray as xr

FOLDER = "cube.zarr"
FORMAT = 1
SMALL = 10_000_000  # cells: up to here, the runs share one time axis however many gaps that leaves
SPARSEST = 4  # cells per reading; a larger cube with more becomes a list of readings


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """A draft folder to fill. If the block ends well, it takes the place of `path` whole."""
    with drafting(path) as draft:
        yield draft
        replace_folder(path, draft)


def write_zarr(dataset: "xr.Dataset", path: Path) -> None:
    """For a cube that is written once: format 2, which the readers of every language take."""
    dataset.to_zarr(path, mode="w-", zarr_format=2, consolidated=True)


def publish(ledger: Ledger, path: Path) -> None:
    """Costs nothing if the cube at `path` is current."""
    if editions.attributes(path).get("revision") != ledger.read(lambda page: page.revision):
        with drafting(path) as draft:  # built under its lock, so that an older cube never replaces a newer
            editions.publish(build(ledger), path, draft)


def build(ledger: Ledger) -> "xr.Dataset":
    """Users' names are labels, never the names of variables, which zarr turns into paths."""
    import xarray as xr

    spec, revision, rows, curves = ledger.read(_contents)
    responses = list(dict.fromkeys([*spec.responses, *(name for run in curves for name in run)]))
    units = [spec.responses[name].unit if name in spec.responses else "" for name in responses]
    cube = xr.Dataset(attrs={"name": spec.name, "format": FORMAT, "revision": revision})
    cube.coords["run"] = _text([row["id"] for row in rows])
    cube.coords["response"] = _text(responses)
    cube.coords["unit"] = "response", _text(units)
    cube.coords["state"] = "run", _text(["excluded" if row["excluded"] else row["state"] for row in rows])
    for name in ("label", "reactor", "block"):
        cube.coords[name] = "run", _text([row[name] or "" for row in rows])
    _add_values(cube, curves, responses)
    cube["time"].attrs["unit"] = spec.time.unit  # not `units`, by which xarray turns hours into durations
    _add_conditions(cube, spec, rows)
    cube.attrs["spec"] = spec.model_dump_json(exclude_none=True)
    return cube


def _contents(page: Page) -> tuple[Spec, int, list[Row], list[Curves]]:
    rows = page.rows()
    return page.spec, page.revision, rows, [page.curves(row) for row in rows]


def _add_values(cube: "xr.Dataset", runs: list[Curves], responses: list[str]) -> None:
    curves = {
        (i, j): run[name] for i, run in enumerate(runs) for j, name in enumerate(responses) if name in run
    }
    time, value = np.concatenate([np.empty((0, 2)), *curves.values()]).T
    lengths = [len(curve) for curve in curves.values()]
    run, response = np.repeat(np.array(list(curves), np.int32).reshape(-1, 2), lengths, axis=0).T
    times = np.unique(time)
    shape = len(runs), len(times), len(responses)
    if math.prod(shape) > max(SMALL, SPARSEST * len(value)):
        indices = {"time": time, "run_index": run, "response_index": response}
        cube.coords.update({name: ("reading", index) for name, index in indices.items()})
        cube["value"] = "reading", value
        return
    cell = np.ravel_multi_index((run, np.searchsorted(times, time), response), shape)
    sums, counts = (np.bincount(cell, each, math.prod(shape)).reshape(shape) for each in (value, None))
    cube.coords["time"] = times
    cube["value"] = ("run", "time", "response"), sums / np.where(counts, counts, np.nan)
    cube["assays"] = ("run", "time", "response"), counts.astype(np.int32)


def _add_conditions(cube: "xr.Dataset", spec: Spec, rows: list[Row]) -> None:
    requested = [json.loads(row["conditions"]) for row in rows]
    actual = [asked | json.loads(row["achieved"]) for asked, row in zip(requested, rows, strict=True)]
    columns = [(name, factor, knot) for name, factor in spec.factors.items() for knot in range(factor.width)]
    cube.coords["factor"] = _text([f"{name}[{knot + 1}]" if f.profile else name for name, f, knot in columns])
    cube.coords["factor_unit"] = "factor", _text([factor.unit for _, factor, _ in columns])
    named = np.array([factor.categorical for _, factor, _ in columns])
    for variable, conditions in (("condition", actual), ("requested", requested)):
        numbers = [f.numbers([run[name] for run in conditions], name) for name, f in spec.factors.items()]
        cube[variable] = ("run", "factor"), np.where(named, np.nan, np.hstack(numbers))
    levels = [str(run[name]) if factor.categorical else "" for run in actual for name, factor, _ in columns]
    cube["level"] = ("run", "factor"), _text(levels).reshape(len(rows), len(columns))


def _text(labels: Sequence[str]) -> Array:
    return np.array(labels, dtype=str)
