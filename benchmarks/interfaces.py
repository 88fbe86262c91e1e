"""Times every feature through Python, the command line and HTTP: cold and warm, small and ten times as large.

    python -m benchmarks.interfaces [FEATURE ...] [--scales 1 10]

Cold is from the start of a new process, or the first such call to a running server; warm is a second call.
Memory is the peak of a process and its children together. A command writes to what it takes for a terminal,
and its silence is the longest time in which that showed nothing new.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.features import FEATURES, SIZES, Remote, sweep_size, twice, write_inputs
from benchmarks.lab import served
from benchmarks.timing import print_table
from dod_api import Client

MOST_SILENCE = 2  # seconds
TERMINAL = {"FORCE_COLOR": "1", "TTY_COMPATIBLE": "1", "TERM": "xterm", "PYTHONUNBUFFERED": "1"}
COLUMNS = ["Python cold", "warm", "MB", "Command", "silence", "MB", "HTTP cold", "warm", "MB"]
BLANK = ["-"] * 3


@contextmanager
def watched(process: psutil.Process) -> Iterator[list[int]]:
    """Readings in MB of the memory of a process and its children."""
    readings, ended = [0], threading.Event()

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                readings.append(sum(member.memory_info().rss for member in family) // 10**6)
            if ended.wait(0.1):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        ended.set()
        watcher.join()


def run_python(*arguments: str) -> tuple[bytes, list[float], int]:
    """A new process's output; when it began, each time that it wrote, and when it ended; and its peak MB."""
    output, moments = b"", [time.time()]
    settings = os.environ | TERMINAL | {"PYTHONPATH": str(Path(__file__).parents[1])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        psutil.Popen([sys.executable, *arguments], env=settings, **pipes) as process,
        watched(process) as memory,
    ):
        while written := process.stdout.read1():
            output += written
            moments.append(time.time())
        if process.wait():
            raise RuntimeError(f"{arguments} failed: {output[-2000:].decode(errors='replace')}")
    return output, [*moments, time.time()], max(memory)


def in_python(name: str) -> list[object]:
    output, _, memory = run_python("-m", "benchmarks.features", name, str(time.time()))
    return [*(json.loads(output.splitlines()[-1]) + BLANK)[:2], memory]


def as_command(name: str) -> list[object]:
    if not (command := FEATURES[name].command):
        return BLANK
    _, moments, memory = run_python("-m", "dod_api", *shlex.split(command.format(runs=sweep_size())))
    silence = float(np.diff(moments).max())
    return [moments[-1] - moments[0], f"**{silence:.3g}**" if silence > MOST_SILENCE else silence, memory]


def over_http(name: str, server: psutil.Process, remote: Remote) -> list[object]:
    if not (call := FEATURES[name].http):
        return BLANK
    with watched(server) as memory:
        seconds = twice(partial(call, remote), time.time())
    return [*(seconds + BLANK)[:2], max(memory)]


def rows(names: list[str], scale: int, folder: Path) -> Iterator[list[object]]:
    """Each interface has its own copy of the inputs, so that none finds another's work done."""
    python, command, http = (folder / name for name in ("python", "command", "http"))
    python.mkdir()
    with chdir(python):
        write_inputs(scale)
    shutil.copytree(python, command)
    shutil.copytree(python, http)
    with chdir(python):
        called = [in_python(name) for name in names]
    with chdir(command):
        commanded = [as_command(name) for name in names]
    with (
        chdir(http),
        served(http) as (server, url),
        Client(url) as client,
        httpx.Client(base_url=url) as plain,
    ):
        plain.timeout = None
        client.studies()  # answers once the engine is up
        for name, first, second in zip(names, called, commanded, strict=True):
            yield [name, *first, *second, *over_http(name, server, Remote(client, plain))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("features", nargs="*", help=f"those that start so, of: {', '.join(FEATURES)}")
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    given = parser.parse_args()
    names = [name for name in FEATURES if name.startswith(tuple(given.features) or "")]
    for scale in given.scales:
        print("Seconds, with", ", ".join(f"{scale * count:,} {what}" for what, count in SIZES.items()), "\n")
        with tempfile.TemporaryDirectory() as folder:
            print_table(["Feature", *COLUMNS], rows(names, scale, Path(folder)))


if __name__ == "__main__":
    main()
