"""Which runs a sweep simulates. Any stretch of them can be made alone, so that no process lists them all."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.kinetics.conditions import Numbers, as_numbers, by_name, check_names, numbers_at, read_times
from dod.kinetics.network import Network
from dod.kinetics.solver.control import Accuracy
from dod.spec import Factor, Region
from dod.spec.description import MAX_COLUMNS, MAX_SAMPLES
from dod.spec.factor import Setting
from dod.spec.section import Section

MAX_RUNS = 1_000_000_000


class SweepSettings(Section):
    """Give `runs`, a `grid` or a table of conditions. With none of them, it is one run as written."""

    times: list[float] | None = Field(None, max_length=MAX_SAMPLES, description="By default, the study's.")
    runs: int | None = Field(None, ge=1, description="So many, spread over `vary` and the study's factors.")
    vary: dict[str, Factor] = Field({}, max_length=MAX_COLUMNS, description="Ranges, written like factors.")
    grid: dict[str, list[Setting]] = Field(
        {}, max_length=30, description="Every combination of these values."
    )
    fixed: dict[str, Setting] = Field({}, description="Values that all runs share, such as fitted constants.")
    outputs: list[str] | None = Field(None, description="By default, every species.")
    rtol: float = Accuracy.rtol
    atol: float = Accuracy.atol
    seed: int = Field(0, ge=0, lt=2**63)


@dataclass(frozen=True)
class Plan:
    """Runs `start` to `stop` of a sweep. Each of `table`, `grid` and `region` gives some of their inputs."""

    network: Network
    times: Array
    outputs: list[str]
    accuracy: Accuracy
    start: int
    stop: int
    table: Numbers  # a row for each of these runs
    grid: Numbers  # a row for each value; a fixed input has one
    region: Region | None
    pinned: dict[str, Setting]  # the region's factors that are fixed
    seed: int

    @classmethod
    def of(cls, network: Network, settings: SweepSettings, conditions: Any = None) -> Self:
        if sum([settings.runs is not None, bool(settings.grid), conditions is not None]) > 1:
            raise InputError("Give only one of a number of runs, a grid and a table of conditions.")
        rows, table = (1, {}) if conditions is None else by_name(conditions)
        given = [*table, *settings.grid, *settings.vary, *settings.fixed]
        if twice := [name for name in set(given) if given.count(name) > 1]:
            raise InputError(f"The sweep gives {min(twice)!r} in two ways; keep one.")
        region = _region(network, settings)
        sampled = region.factors if region else {}
        check_names([*given, *sampled], network.system, network.factors, strict=True)
        pinned = {name: value for name, value in settings.fixed.items() if name in sampled}
        grid = settings.grid | {
            name: [value] for name, value in settings.fixed.items() if name not in sampled
        }
        count = settings.runs or rows * math.prod(map(len, grid.values()))
        if not 1 <= count <= MAX_RUNS:
            raise (LimitError if count else InputError)(
                f"A sweep takes 1 to {MAX_RUNS:,} runs, not {count:.4g}."
            )
        times, outputs = _times(network, settings), network.checked_outputs(settings.outputs)
        table, values = (as_numbers(columns, network.system, network.factors) for columns in (table, grid))
        accuracy = Accuracy(settings.rtol, settings.atol)
        return cls(network, times, outputs, accuracy, 0, count, table, values, region, pinned, settings.seed)

    def part(self, start: int, size: int) -> Self:
        stop = min(start + size, self.stop)
        return replace(
            self, start=start, stop=stop, table={n: rows[start:stop] for n, rows in self.table.items()}
        )

    def numbers(self) -> Numbers:
        numbers, place = dict(self.table), np.arange(self.start, self.stop)
        stride = math.prod(map(len, self.grid.values()))
        for name, values in self.grid.items():  # the last changes fastest
            stride //= len(values)
            numbers[name] = values[place // stride % len(values)]
        if self.region:
            x = self.region.sample(len(place), np.random.default_rng([self.seed, self.start]), self.pinned)
            numbers |= numbers_at(self.region, x)
        return numbers

    def simulate(self) -> tuple[Array, Array, Array]:
        """The runs' conditions (runs, len(labels)), values (runs, times, outputs) and outcomes (runs,)."""
        numbers, count = self.numbers(), self.stop - self.start
        conditions = np.hstack([np.empty((count, 0)), *numbers.values()])
        return conditions, *self.network.at_times(numbers, count, self.times, self.outputs, self.accuracy)

    def settings(self, conditions: Array) -> dict[str, Setting]:
        """One run's row of conditions, as a user would write it."""
        widths = self._widths
        parts = zip(widths, np.split(conditions, np.cumsum(list(widths.values()), dtype=int)), strict=False)
        factors = self.network.factors
        return {
            name: factors[name].settings(row[None])[0] if name in factors else row.item()
            for name, row in parts
        }

    @property
    def labels(self) -> list[str]:
        """Of the conditions' columns. A profile has one for each knot."""
        widths = self._widths
        return [
            f"{name}[{i + 1}]" if width > 1 else name for name, width in widths.items() for i in range(width)
        ]

    @cached_property
    def _widths(self) -> dict[str, int]:
        return {name: values.shape[1] for name, values in self.part(0, 1).numbers().items()}


def _region(network: Network, settings: SweepSettings) -> Region | None:
    if settings.runs is None:
        if settings.vary:
            raise InputError("Say how many runs to spread over the ranges.")
        return None
    for name, factor in settings.vary.items():
        usual = network.factors.get(name)
        if factor.profile or factor.categorical or (usual and (usual.profile or usual.categorical)):
            raise InputError(
                f"Only a plain number can be given a range here; put {name!r} on a grid, or fix it."
            )
    if not (factors := network.factors | settings.vary):
        raise InputError("Nothing varies between the runs; give some inputs a range.")
    spec = network.spec
    return Region(factors, spec.constraints if spec else [], spec.time.end if spec else 1.0)


def _times(network: Network, settings: SweepSettings) -> Array:
    if settings.times is not None:
        return read_times(settings.times)
    if network.spec is None:
        raise InputError("Give the times at which to record each run.")
    time = network.spec.time
    return (
        np.linspace(0, time.end, max(time.samples, 2))
        if isinstance(time.samples, int)
        else np.array(time.samples)
    )
