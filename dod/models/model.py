"""Fitting a study's runs, and predicting all its responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.arrays import Array
from dod.errors import ConflictError, InputError, LimitError
from dod.models.auto import Attempt, attempts
from dod.models.candidate import Candidate, Samples
from dod.models.readings import Prepared, Readings, prepare
from dod.models.response import Band, ResponseModel
from dod.parallel import one_thread, run_tasks
from dod.records.run import Run
from dod.spec import Spec

if TYPE_CHECKING:
    import xarray

LEARNT_FROM = ("running", "done")
MOST_PREDICTIONS = 20_000_000  # points x times x responses
DEFAULT_TIMES = 51


@dataclass(frozen=True)
class Model:
    spec: Spec
    responses: dict[str, ResponseModel]  # those that have data

    def predict(
        self, conditions: Any, times: Sequence[float] | None = None, level: float = 0.95, noise: bool = False
    ) -> "xarray.Dataset":
        """`value`, `sd`, `lower` and `upper` over (point, time, response); NaN for a response with no data."""
        import xarray

        x, grid, names = (
            self.spec.region.encode(conditions),
            self.checked_times(times),
            list(self.spec.responses),
        )
        if not 0 < level < 1:
            raise InputError(f"The level of a band must lie between 0 and 1, such as 0.95, but is {level}.")
        if len(x) * len(grid) * len(names) > MOST_PREDICTIONS:
            raise LimitError(f"The limit is {MOST_PREDICTIONS:,} predicted values; ask for fewer at a time.")
        bands = np.full((len(Band._fields), len(x), len(grid), len(names)), np.nan)
        with one_thread():
            for name, response in self.responses.items() if len(x) else ():
                bands[..., names.index(name)] = response.band(x, grid, level, noise)
        return xarray.Dataset(
            {
                field: (("point", "time", "response"), band)
                for field, band in zip(Band._fields, bands, strict=True)
            },
            coords={
                "point": np.arange(len(x)),
                "time": ("time", grid, {"units": self.spec.time.unit}),
                "response": names,
                "unit": ("response", [response.unit for response in self.spec.responses.values()]),
            },
            attrs={"level": level},
        )

    def checked_times(self, times: Sequence[float] | None) -> Array:
        if times is None:
            return np.linspace(0, self.spec.time.end, DEFAULT_TIMES)
        end = max(response.samples.end for response in self.responses.values())
        try:
            grid = np.atleast_1d(np.asarray(times, dtype=float))
        except (TypeError, ValueError) as error:
            raise InputError(f"The times must be numbers, but are {times!r:.80}.") from error
        if grid.ndim != 1 or not grid.size or not np.all((grid >= 0) & (grid <= end * (1 + 1e-9))):
            raise InputError(
                f"Give a list of times between 0 and the study's end, {end:g}; not {times!r:.80}."
            )
        return grid


def fit(spec: Spec, runs: Sequence[Run]) -> Model:
    """The same spec and runs give the same model, in one process or on any number of workers."""
    used = [run for run in runs if run.state in LEARNT_FROM and run.data["time"]]
    x = spec.region.encode([run.actual for run in used])
    readings = {name: found for name in spec.responses if (found := Readings.of(used, x, name))}
    if not readings:
        raise ConflictError("The study has no measurements to learn from yet; tell or add some runs first.")
    with one_thread():
        seconds = max(len(r.value) / 300_000 + bool(r.block.any()) for r in readings.values())
        tidied = run_tasks(
            partial(_prepare, spec), list(readings.values()), name="screening", seconds=seconds
        )
        prepared = dict(zip(readings, tidied, strict=True))
        candidates = _candidates(spec, prepared)
        return Model(
            spec, {n: ResponseModel(prepared[n], candidates[n], spec.responses[n]) for n in prepared}
        )


def _prepare(spec: Spec, readings: Readings) -> Prepared:
    plain = spec.model.kind in ("published", "hybrid") or spec.mechanism is not None
    return prepare(readings, spec.region, "none" if plain else spec.model.transform)


def _candidates(spec: Spec, prepared: dict[str, Prepared]) -> dict[str, dict[str, Candidate]]:
    found: dict[str, dict[str, Candidate]] = {name: {} for name in prepared}
    work = [(name, attempt, p.samples) for name, p in prepared.items() for attempt in attempts(spec, p)]
    seconds = (
        0.3
        if spec.model.kind in ("auto", "clock")
        else 0.05 + max(len(p.samples.x) for p in prepared.values()) / 1000
    )
    fitted = run_tasks(partial(_attempt, spec), work, name="fitting", seconds=seconds)
    for (name, attempt, _), candidate in zip(work, fitted, strict=True):
        found[name][attempt.name] = candidate
    return found


def _attempt(spec: Spec, work: tuple[str, Attempt, Samples]) -> Candidate:
    response, attempt, samples = work
    return attempt.fit(samples, spec, response)
