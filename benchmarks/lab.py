"""A simulated lab and a real `dod serve`, for the benchmarks of faults and of load."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from dod.records.run import Run

STUDIES = [f"simulated-{number}" for number in range(1, 5)]
END = 10


def spec(name: str, kind: str) -> dict[str, Any]:
    return {
        "name": name,
        "seed": STUDIES.index(name),
        "time": {"end": END, "unit": "h"},
        "factors": {factor: {"low": 0.2, "high": 1} for factor in ("charge", "rate", "decay")},
        "responses": {"product": {"unit": "mol/L"}, "impurity": {"unit": "mol/L"}},
        "model": {"kind": kind},
    }


def readings(run: Run, count: int) -> list[dict[str, list[float]]]:
    """A batch as `count` uploads of one time each. The noise makes every value unlike any other."""
    charge, rate, decay = (run.conditions[factor] for factor in ("charge", "rate", "decay"))
    times = np.linspace(0, END, count)
    made, left = charge * (1 - np.exp(-rate * times)), np.exp(-decay * times / END)
    measured = np.random.default_rng(list(run.id.encode())).normal([made * left, made * (1 - left)], 0.003)
    rows = np.vstack([times, measured]).T.tolist()
    return [
        {"time": [time], "product": [product], "impurity": [impurity]} for time, product, impurity in rows
    ]


@contextmanager
def served(data: Path, *options: str, **variables: str) -> Iterator[tuple[psutil.Popen, str]]:
    """The server's process and its address, on a free port of loopback. Its log goes to `data`."""
    command = [sys.executable, "-m", "dod_api", "serve", "--data", str(data), "--port", "0", *options]
    with (
        (data / "server.log").open("ab") as log,
        psutil.Popen(
            command, stdout=subprocess.PIPE, stderr=log, env=os.environ | variables, encoding="utf-8"
        ) as server,
    ):
        try:
            if not (greeting := server.stdout.readline()):
                raise RuntimeError((data / "server.log").read_text(encoding="utf-8")[-2000:])
            yield server, greeting.split()[-1]
        finally:
            with suppress(psutil.NoSuchProcess):
                server.terminate()
            server.communicate(timeout=300)  # its children share the pipe, so this waits for them too
