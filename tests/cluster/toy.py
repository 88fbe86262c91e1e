"""A kind of job that tests can hold up, break and watch."""

import os
import time
from functools import partial

from pydantic import BaseModel

from dod import parallel
from dod.errors import InputError
from dod_cluster.kinds import Kind


class Squares(BaseModel):
    count: int = 4
    gate: bool = False  # the second half waits for the file `open` in the data folder
    fault: str = ""


def square(request, folder, number):
    (folder / f"{number}-by-{os.getpid()}").touch()
    while request.gate and number >= request.count / 2 and not (folder / "open").exists():
        time.sleep(0.05)
    return number**2


def run(request, workspace):
    if request.fault == "input":
        raise InputError("that will not do")
    if request.fault == "crash":
        os._exit(1)
    work = partial(square, request, workspace.data.root)
    squares = parallel.run_tasks(work, range(request.count), name="square")
    (workspace.folder / "cube").mkdir(exist_ok=True)
    (workspace.folder / "cube" / "chunk").write_bytes(
        b"".join(p.read_bytes() for p in workspace.inputs.values())
    )
    return {"squares": squares, "undefined": float("nan")}


KIND = Kind("Squares numbers.", Squares, run, optional_inputs=("table",))
