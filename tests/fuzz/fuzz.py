"""Fuzzes the parsers with atheris. Whatever the input, they return or raise one of our own errors.

    python tests/fuzz/fuzz.py cells|tables|formulas|equations -max_total_time=30

`cells` stops at the typed table, and so is quicker than `tables`, which goes on to runs.
Other arguments go to libFuzzer. atheris is not among the test dependencies: install it first.
"""

import json
import random
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
from mutations import EQUATIONS, FORMULAS, TABLES, mutated_formula, mutated_table

with atheris.instrument_imports(include=["dod"]):
    from dod.errors import DodError
    from dod.kinetics import Network
    from dod.spec import load_spec
    from dod.spec.formula import parse
    from dod.storage import past_runs
    from dod.storage.tables import Upload, infer_spec, read_runs, read_table, read_times, time_column

SPEC = load_spec(
    {
        "name": "fuzz",
        "time": {"end": 2, "unit": "h"},
        "factors": {"T": {"low": 50, "high": 90, "unit": "degC"}, "solvent": {"levels": ["THF", "MeCN"]}},
        "responses": {"y": {"unit": "mM"}},
    }
)
BYTEWISE = 0.15  # the share of mutations that libFuzzer makes blindly; most of those spoil the whole input


def cells(content):
    with suppress(DodError):
        table = read_table(Upload("fuzz.csv", content))
        assert len(table.frame) == len(table.grid.lines)
        if time := time_column(table):
            assert len(read_times(table, time).values) == len(table.frame)


def tables(content):
    spec = SPEC if len(content) % 2 else None
    with suppress(DodError):
        imported = read_runs(Upload("fuzz.csv", content), spec)
        spec = spec or infer_spec(imported, "fuzz")
        for run in imported.runs:
            times = run.data.get("time", [])
            assert times == sorted(times) and all(len(values) == len(times) for values in run.data.values())
            json.dumps(past_runs.checked(spec, run, replace=False).conditions, allow_nan=False)


def formulas(content):
    with suppress(DodError):
        formula = parse(content.decode("utf-8", "replace"), ["x", "A mol/L"])
        formula.evaluate(dict.fromkeys(formula.names, 0.5))


def equations(content):
    equation, _, rate = content.decode("utf-8", "replace").partition("\n")
    reaction = {"equation": equation} | ({"rate": rate} if rate else {"k": 1})
    with suppress(DodError):
        Network({"initial": {"A": 1}, "reactions": [reaction]})


# For each target: the function, inputs to start from, and how to change one.
TARGETS = {
    "cells": (cells, TABLES, mutated_table),
    "tables": (tables, TABLES, mutated_table),
    "formulas": (formulas, FORMULAS, mutated_formula),
    "equations": (equations, EQUATIONS, mutated_formula),
}


def main():
    if sys.argv[1:2] not in ([name] for name in TARGETS):
        sys.exit(__doc__)
    target, seeds, mutated = TARGETS[sys.argv[1]]

    def mutate(content, most, seed):
        rng = random.Random(seed)
        if rng.random() < BYTEWISE:
            return atheris.Mutate(content, most)
        return mutated(content.decode("utf-8", "replace"), rng).encode("utf-8")[:most]

    scratch = Path(tempfile.mkdtemp(prefix="dod-fuzz-"))  # kept, since libFuzzer leaves its finds here
    (scratch / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (scratch / "corpus" / str(number)).write_text(seed, encoding="utf-8")
    warnings.simplefilter("error", RuntimeWarning)
    options = [f"-artifact_prefix={scratch}/", "-max_len=1000", "-len_control=0", "-timeout=20"]
    arguments = [sys.argv[0], *options, *sys.argv[2:], str(scratch / "corpus")]
    atheris.Setup(arguments, target, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
