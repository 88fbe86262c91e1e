"""The measurements as an xarray cube."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Row
from typing import TYPE_CHECKING

import numpy as np

from dod.spec import Spec
from dod.storage import editions
from dod.storage.disk import drafting, replace_folder
from dod.storage.editions import Contents, Variable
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
            editions.publish(_contents(ledger), path, draft)


def build(ledger: Ledger) -> "xr.Dataset":
    import xarray as xr

    return xr.Dataset(*_contents(ledger))


def _contents(ledger: Ledger) -> Contents:
    """Users' names are labels, never the names of variables, which zarr turns into paths."""
    spec, revision, rows, curves = ledger.read(_recorded)
    responses = list(dict.fromkeys([*spec.responses, *(name for run in curves for name in run)]))
    units = [spec.responses[name].unit if name in spec.responses else "" for name in responses]
    coords = {
        "run": _text("run", [row["id"] for row in rows]),
        "response": _text("response", responses),
        "unit": _text("response", units),
        "state": _text("run", ["excluded" if row["excluded"] else row["state"] for row in rows]),
        **{name: _text("run", [row[name] or "" for row in rows]) for name in ("label", "reactor", "block")},
    }
    attrs = {"name": spec.name, "format": FORMAT, "revision": revision}
    cube = Contents({}, coords, attrs | {"spec": spec.model_dump_json(exclude_none=True)})
    _add_values(cube, curves, responses, spec.time.unit)
    _add_conditions(cube, spec, rows)
    return cube


def _recorded(page: Page) -> tuple[Spec, int, list[Row], list[Curves]]:
    rows = page.rows()
    return page.spec, page.revision, rows, [page.curves(row) for row in rows]


def _add_values(cube: Contents, runs: list[Curves], responses: list[str], time_unit: str) -> None:
    curves = {
        (i, j): run[name] for i, run in enumerate(runs) for j, name in enumerate(responses) if name in run
    }
    time, value = np.concatenate([np.empty((0, 2)), *curves.values()]).T
    lengths = [len(curve) for curve in curves.values()]
    run, response = np.repeat(np.array(list(curves), np.int32).reshape(-1, 2), lengths, axis=0).T
    times = np.unique(time)
    unit = {"unit": time_unit}  # not `units`, by which xarray turns hours into durations
    shape = len(runs), len(times), len(responses)
    if math.prod(shape) > max(SMALL, SPARSEST * len(value)):
        cube.coords["time"] = Variable(("reading",), time, unit)
        cube.coords["run_index"] = Variable(("reading",), run)
        cube.coords["response_index"] = Variable(("reading",), response)
        cube.data_vars["value"] = Variable(("reading",), value)
        return
    cell = np.ravel_multi_index((run, np.searchsorted(times, time), response), shape)
    sums, counts = (np.bincount(cell, each, math.prod(shape)).reshape(shape) for each in (value, None))
    cube.coords["time"] = Variable(("time",), times, unit)
    cube.data_vars["value"] = Variable(("run", "time", "response"), sums / np.where(counts, counts, np.nan))
    cube.data_vars["assays"] = Variable(("run", "time", "response"), counts.astype(np.int32))


def _add_conditions(cube: Contents, spec: Spec, rows: list[Row]) -> None:
    requested = [json.loads(row["conditions"]) for row in rows]
    actual = [asked | json.loads(row["achieved"]) for asked, row in zip(requested, rows, strict=True)]
    columns = [(name, factor, knot) for name, factor in spec.factors.items() for knot in range(factor.width)]
    labels = [f"{name}[{knot + 1}]" if factor.profile else name for name, factor, knot in columns]
    cube.coords["factor"] = _text("factor", labels)
    cube.coords["factor_unit"] = _text("factor", [factor.unit for _, factor, _ in columns])
    named = np.array([factor.categorical for _, factor, _ in columns])
    for variable, conditions in (("condition", actual), ("requested", requested)):
        numbers = [f.numbers([run[name] for run in conditions], name) for name, f in spec.factors.items()]
        cube.data_vars[variable] = Variable(("run", "factor"), np.where(named, np.nan, np.hstack(numbers)))
    levels = [str(run[name]) if factor.categorical else "" for run in actual for name, factor, _ in columns]
    cube.data_vars["level"] = Variable(("run", "factor"), np.array(levels, str).reshape(-1, len(columns)))


def _text(dimension: str, labels: Sequence[str]) -> Variable:
    return Variable((dimension,), np.array(labels, str))
