"""Results kept as files in benchmarks/results/, so that only what is missing or stale is computed."""

import argparse
import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from dod.parallel import stream_tasks

RESULTS = Path(__file__).parent / "results"

# The model table of the spec for each method that runs through dod. The others are in curve_peers.py.
MODELS = {
    "dod": {},
    "published": {"kind": "published"},
    "fpca": {"kind": "fpca", "transform": "none", "variance": 0.9999},
    "drsm": {"kind": "drsm", "transform": "none"},
}
RIVALS = ["fpca", "drsm", "podi", "kronecker"]
METHODS = ["dod", "published", *RIVALS]


def common_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--redo", nargs="+", choices=METHODS, default=[], help="ignore their saved results")
    parser.add_argument("--workers", type=int, help="by default one a core; 0 works in this process")
    parser.add_argument("--scheduler", help="the address of a Dask cluster that can import these benchmarks")
    return parser


def results(
    compute: Callable[..., Any], cases: Sequence[tuple], options: argparse.Namespace
) -> dict[tuple, Any]:
    """`compute(*case)` for each case, whose first item is the method. Each is saved as it comes."""
    RESULTS.mkdir(exist_ok=True)
    missing = [case for case in cases if case[0] in options.redo or not _path(case).exists()]
    with _cluster(options) if missing else nullcontext():
        found = stream_tasks(partial(_call, compute), missing, name="benchmark")
        for case, result in zip(missing, found, strict=True):
            _path(case).write_text(json.dumps(result), encoding="utf-8")
    return {case: json.loads(_path(case).read_text(encoding="utf-8")) for case in cases}


def _cluster(options: argparse.Namespace) -> Any:
    from dod_cluster.clusters import connect

    return nullcontext() if options.workers == 0 else connect(options.scheduler, options.workers)


def _call(compute: Callable[..., Any], case: tuple) -> Any:
    return compute(*case)


def _path(case: tuple) -> Path:
    return RESULTS / ("_".join(map(str, case)) + ".json")
