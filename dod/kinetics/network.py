"""A reaction network that can be simulated."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.kinetics.conditions import Numbers, as_numbers, by_name, check_names, read_times
from dod.kinetics.scheme import build_system
from dod.kinetics.solver.control import STATUS, Accuracy
from dod.kinetics.system import System
from dod.kinetics.terms import PIECE, TIME, Graph
from dod.spec import Spec, load_spec
from dod.spec.mechanism import Mechanism
from dod.spec.names import unknown
from dod.spec.section import validated

if TYPE_CHECKING:
    import xarray as xr

    from dod.kinetics.solver.ensemble import Solver

MAX_VALUES = 500_000_000  # 4 GB; a sweep writes larger results to disk
VALUES_AT_ONCE = 500_000  # keeps the solver's working arrays in the processor's cache
REMEMBERED = 32  # networks, so that a worker reads each only once


class Network:
    """Built from a `[mechanism]` table, a study's spec or an SBML file. It pickles as that source."""

    def __init__(self, mechanism: Mechanism | Mapping[str, Any]) -> None:
        self.__setstate__(("mechanism", validated(Mechanism, mechanism, "The mechanism").model_dump_json()))

    @classmethod
    def from_spec(cls, spec: Spec | Mapping[str, Any] | str | os.PathLike[str]) -> Self:
        """A study's mechanism, which then knows its factors' units, levels and profiles."""
        spec = load_spec(spec)
        if spec.mechanism is None:
            raise InputError(f"The study {spec.name!r} has no [mechanism]; add one to its spec.")
        return cls._from_source("study", spec.model_dump_json())

    @classmethod
    def from_sbml(cls, path: str | os.PathLike[str]) -> Self:
        from dod.kinetics.sbml.document import read_text

        return cls._from_source("sbml", read_text(path))

    @classmethod
    def _from_source(cls, kind: str, text: str) -> Self:
        network = cls.__new__(cls)
        network.__setstate__((kind, text))
        return network

    def __getstate__(self) -> tuple[str, str]:
        return self.source

    def __setstate__(self, source: tuple[str, str]) -> None:
        self.source = source
        self.system, self.spec = _read(*source)
        self.factors = self.spec.factors if self.spec else {}

    def __repr__(self) -> str:
        return f"<Network of {len(self.species)} species: {', '.join(self.species):.80}>"

    @property
    def species(self) -> list[str]:
        return list(self.system.shown)

    @property
    def inputs(self) -> list[str]:
        """What a run may set: factors, parameters, rate constants, and each species' starting value."""
        return list(self.system.inputs)

    @property
    def unknowns(self) -> list[str]:
        """The constants that are to be fitted."""
        return list(self.system.unknowns)

    def simulate(
        self,
        conditions: Any,
        times: Any,
        rtol: float = 1e-6,
        atol: float = 1e-9,
        *,
        outputs: Sequence[str] | None = None,
        max_steps: int = 100_000,
    ) -> "xr.DataArray":
        """Concentrations over (run, time, species), for a DataFrame or a list of dicts of conditions.

        `outputs` picks species, and also definitions, profiles or `volume`. A run that fails is NaN from
        there on, and the coordinate `status` says why.
        """
        times, names = read_times(times), self.checked_outputs(outputs)
        count, columns = by_name(conditions)
        check_names(list(columns), self.system, self.factors, strict=self.spec is not None)
        numbers, accuracy = as_numbers(columns, self.system, self.factors), Accuracy(rtol, atol, max_steps)
        if count * len(times) * len(names) > MAX_VALUES:
            raise LimitError(f"The result would hold over {MAX_VALUES:,} values; use dod.kinetics.sweep.")
        values, outcomes = self.at_times(numbers, count, times, names, accuracy)
        return _labelled(values, outcomes, times, names)

    def checked_outputs(self, outputs: Sequence[str] | None) -> list[str]:
        names = [outputs] if isinstance(outputs, str) else list(dict.fromkeys(outputs or self.species))
        for name in names:
            if name not in self.system.outputs:
                raise InputError(f"The network has the {unknown('output', name, self.system.outputs)}")
        return names

    def at_times(
        self, numbers: Numbers, count: int, times: Array, outputs: Sequence[str], accuracy: Accuracy
    ) -> tuple[Array, Array]:
        """`solve`, for `count` runs that share `times` (m,), in any order."""
        ascending, order = np.unique(times, return_inverse=True)
        values, outcomes = self.solve(
            numbers, np.broadcast_to(ascending, (count, len(ascending))), outputs, accuracy
        )
        return values if np.array_equal(ascending, times) else values[:, order], outcomes

    def solve(
        self, numbers: Numbers, times: Array, outputs: Sequence[str], accuracy: Accuracy
    ) -> tuple[Array, Array]:
        """Values (runs, m, outputs) at each run's ascending `times` (runs, m), and each run's `Outcome`."""
        values, outcomes = np.empty((*times.shape, len(outputs))), np.empty(len(times), np.int8)
        wanted = Graph(self.system.outputs[name] for name in outputs)
        each = max(times.shape[1], 20) * len(self.system.states) + len(self.system.breakpoints)
        size = max(1, VALUES_AT_ONCE // each)
        for start in range(0, len(times), size):
            part = slice(start, start + size)
            inputs = self.system.input_values({name: rows[part] for name, rows in numbers.items()})
            plain = wanted.results == self.system.states
            states = values[part] if plain else np.empty((*times[part].shape, len(self.system.states)))
            outcomes[part] = _solver(self.system).solve(
                inputs, np.array(times[part], order="C"), accuracy, states
            )
            if not plain:
                known = {term: np.reshape(value, (-1, 1)) for term, value in inputs.items()}
                known |= dict(zip(self.system.states, np.moveaxis(states, 2, 0), strict=True))
                for i, column in enumerate(wanted.evaluate(known | {TIME: times[part], PIECE: times[part]})):
                    values[part, :, i] = column
        return values, outcomes


def _labelled(values: Array, outcomes: Array, times: Array, names: list[str]) -> "xr.DataArray":
    import pandas as pd
    import xarray as xr

    # Given bare arrays, xarray would import dask.array to learn what they are, which takes 0.4 s.
    data = xr.Variable(("run", "time", "species"), values, fastpath=True)
    status = xr.Variable("run", np.array(STATUS)[outcomes], fastpath=True)
    axes = {
        "run": pd.RangeIndex(len(values)),
        "time": pd.Index(times),
        "species": pd.Index(names, dtype=object),
    }
    return xr.DataArray(data, axes | {"status": status}, data.dims, "concentration")


@lru_cache(REMEMBERED)
def _read(kind: str, text: str) -> tuple[System, Spec | None]:
    if kind == "sbml":
        from dod.kinetics.sbml.model import read_model

        return read_model(text), None
    spec = Spec.model_validate_json(text) if kind == "study" else None
    return build_system(spec and spec.mechanism or Mechanism.model_validate_json(text), spec), spec


@lru_cache(REMEMBERED)
def _solver(system: System) -> "Solver":
    from dod.kinetics.solver.ensemble import Solver  # checking a mechanism should not wait for numba

    return Solver(system)
