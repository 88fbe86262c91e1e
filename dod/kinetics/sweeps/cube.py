"""Writes a sweep to zarr, chunk by chunk, straight from the workers.

Until its last chunk is on the disk, the cube lies in a folder of another name and has no group metadata, so
xarray cannot open it. A chunk's `status` is written after its values: resuming skips those that have one.
"""

import hashlib
import json
import os
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from dod.arrays import Array
from dod.errors import ConflictError, LimitError, StorageError
from dod.kinetics.network import Network
from dod.kinetics.solver.control import STATUS
from dod.kinetics.sweeps.plan import Plan, SweepSettings
from dod.parallel import run_tasks
from dod.spec.section import validated
from dod.storage.disk import flush, storage_errors

FORMAT = 1
CHUNK_VALUES = 2_000_000  # 16 MB, and a task of at least 0.1 s
CHUNK_RUNS = 50_000
ENOUGH_TASKS, MOST_CHUNKS_A_TASK = 500, 20  # longer tasks let one scheduler keep more workers busy


class Sweep(BaseModel):
    """A finished cube. Open it with `xarray.open_zarr(path)`."""

    path: Path
    runs: int
    times: int
    outputs: list[str]
    status: dict[str, int] = Field(description="How many runs ended in each way.")


def sweep(network: Network, out: str | os.PathLike[str], conditions: Any = None, **settings: Any) -> Sweep:
    """Simulate into the zarr folder `out`, with the keywords of `SweepSettings`. Call it again to resume."""
    checked = validated(SweepSettings, settings, "The sweep")
    plan, out = Plan.of(network, checked, conditions), Path(out).resolve()
    size = min(plan.stop, CHUNK_RUNS, max(1, CHUNK_VALUES // (len(plan.times) * len(plan.outputs))))
    mark = {"format": FORMAT, "sweep": _fingerprint(plan, checked, size)}
    lock = out.with_name(f".{out.name}.lock")
    with storage_errors(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(lock, timeout=0):
                if not _holds(out, mark):
                    _write(plan, size, out, mark)
        except Timeout:
            raise ConflictError(
                f"Another sweep is writing {out}; wait for it, or choose another folder."
            ) from None
        lock.unlink(missing_ok=True)  # the cube is whole, so whoever comes next only reads it
        status = _count_status(out, plan.stop, size)
    return Sweep(path=out, runs=plan.stop, times=len(plan.times), outputs=plan.outputs, status=status)


def _fingerprint(plan: Plan, settings: SweepSettings, size: int) -> str:
    digest = hashlib.sha256(
        json.dumps([plan.network.source, settings.model_dump(), list(plan.table), plan.stop, size]).encode()
    )
    for column in plan.table.values():
        digest.update(column.tobytes())
    return digest.hexdigest()


def _holds(folder: Path, mark: dict[str, Any]) -> bool:
    """Whether the folder has this very sweep. Anything else that is there is refused, and left as it is."""
    if not folder.exists():
        return False
    try:
        found = json.loads((folder / "status" / ".zattrs").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        found = {}
    if found.get("format", FORMAT) > FORMAT:
        raise StorageError(f"{folder} was written by a newer dod; upgrade, or choose another folder.")
    if found.get("sweep") != mark["sweep"]:
        raise ConflictError(
            f"{folder} exists, and is not from this sweep. Remove it, or choose another folder."
        )
    return True


def _write(plan: Plan, size: int, out: Path, mark: dict[str, Any]) -> None:
    import zarr

    draft = out.with_name(f"{out.name}.unfinished")
    if not _holds(draft, mark):
        _lay_out(plan, size, draft, mark)
    parts = [plan.part(start, size) for start in _missing(draft, plan.stop, size)]
    each = min(1 + len(parts) // ENOUGH_TASKS, MOST_CHUNKS_A_TASK)
    tasks = [parts[first : first + each] for first in range(0, len(parts), each)]
    run_tasks(partial(_write_parts, draft), tasks, name="sweep")
    if _missing(draft, plan.stop, size):
        raise StorageError(
            f"Some workers' chunks did not arrive in {draft}. It must be on a disk that they share."
        )
    levels = {name: f.ordered_levels for name, f in plan.network.factors.items() if f.categorical}
    about: dict[str, Any] = {"format": FORMAT, "simulated": "by dod", "levels": json.dumps(levels)}
    zarr.open_group(draft, mode="a", zarr_format=2).attrs.update(about)
    zarr.consolidate_metadata(draft, zarr_format=2)
    for file in draft.glob(".z*"):
        flush(file)
    draft.rename(out)


def _lay_out(plan: Plan, size: int, draft: Path, mark: dict[str, Any]) -> None:
    """Empty arrays and their labels. Users' names are labels only, as zarr makes paths of arrays' names."""
    import zarr

    axes = {"time": plan.times, "species": np.array(plan.outputs), "factor": np.array(plan.labels, dtype=str)}
    needed = 8 * plan.stop * (len(plan.times) * len(plan.outputs) + len(axes["factor"]))
    if needed > (free := shutil.disk_usage(draft.parent).free):
        raise LimitError(
            f"The cube needs {needed / 1e9:,.1f} GB, but {draft.parent} has {free / 1e9:,.1f} GB free."
        )
    blank = draft.with_name(f".{draft.name}")
    shutil.rmtree(blank, ignore_errors=True)

    def create(name: str, dimensions: list[str], dtype: Any, **attributes: Any) -> Any:
        shape = [plan.stop if axis == "run" else len(axes[axis]) for axis in dimensions]
        chunks = [size if axis == "run" else max(1, len(axes[axis])) for axis in dimensions]
        return zarr.create_array(
            blank / name,
            shape=shape,
            chunks=tuple(chunks),
            dtype=dtype,
            fill_value=np.nan if dtype is float else None,
            compressors=None,  # simulated digits hardly compress
            zarr_format=2,
            attributes={"_ARRAY_DIMENSIONS": dimensions, **attributes},
            config={"write_empty_chunks": True},  # such as the one time 0
        )

    for name, labels in axes.items():
        create(name, [name], labels.dtype)[:] = labels
    create("concentration", ["run", "time", "species"], float)
    create("condition", ["run", "factor"], float)
    meanings = " ".join(word.replace(" ", "_") for word in STATUS)
    create("status", ["run"], np.int8, flag_values=list(range(len(STATUS))), flag_meanings=meanings, **mark)
    for file in filter(Path.is_file, blank.rglob("*")):
        flush(file)
    blank.rename(draft)


def _write_parts(draft: Path, parts: list[Plan]) -> None:
    """Writing a chunk twice does no harm, as when a lost task is run again."""
    if not draft.is_dir():
        raise StorageError(f"A worker cannot see {draft}. Write the cube to a disk that all workers share.")
    with storage_errors(draft):
        for part in parts:
            for name, values in zip(("condition", "concentration", "status"), part.simulate(), strict=True):
                _write_chunk(draft / name, part.start, values)


def _write_chunk(folder: Path, start: int, values: Array) -> None:
    import zarr

    array = zarr.open_array(folder, mode="r+", zarr_format=2)
    array[start : start + len(values)] = values
    chunk = folder / ".".join([str(start // array.chunks[0]), *"0" * (array.ndim - 1)])
    if chunk.exists():  # zarr leaves out a chunk that is all NaN, and reads it back as that
        flush(chunk)


def _status_file(folder: Path, start: int, size: int) -> Path:
    return folder / "status" / str(start // size)


def _missing(draft: Path, runs: int, size: int) -> list[int]:
    """The first run of each chunk whose status, a byte a run, is absent or cut short."""
    files = ((start, _status_file(draft, start, size)) for start in range(0, runs, size))
    return [start for start, file in files if not (file.exists() and file.stat().st_size == size)]


def _count_status(cube: Path, runs: int, size: int) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for start in range(0, runs, size):
        outcomes = np.fromfile(_status_file(cube, start, size), np.int8, min(size, runs - start))
        counts += dict(zip(STATUS, np.bincount(outcomes).tolist(), strict=False))
    return dict(counts)
