"""Fitting a study's runs, and predicting all its responses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.arrays import Array
from dod.errors import ConflictError, InputError, LimitError
from dod.models.auto import Attempt, Entrant, attempts
from dod.models.candidate import Samples
from dod.models.readings import Prepared, Readings, prepare
from dod.models.response import Band, ResponseModel
from dod.parallel import one_thread, run_tasks
from dod.records.run import Run
from dod.spec import Spec

if TYPE_CHECKING:
    import xarray

    from dod.models.hybrid import Hybrid

LEARNT_FROM = ("running", "done")
MOST_PREDICTIONS = 20_000_000  # points x times x responses
DEFAULT_TIMES = 51
OVERRUN = 1.25  # times the study's end. A later sample, such as one left overnight, would squeeze all others


@dataclass(frozen=True)
class Model:
    spec: Spec
    responses: dict[str, ResponseModel]  # those that have data

    def predict(
        self, conditions: Any, times: Sequence[float] | None = None, level: float = 0.95, noise: bool = False
    ) -> "xarray.Dataset":
        """`value`, `sd`, `lower` and `upper` over (point, time, response); NaN if a response has no data."""
        import xarray

        x, grid = self.spec.region.encode(conditions), self.checked_times(times)
        names = list(self.spec.responses)
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(
                f"The level of a band must lie between 0 and 1, such as 0.95, but is {level!r:.40}."
            )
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
    with one_thread():
        prepared = screen(spec, runs)
        entrants = _entrants(spec, prepared)
        responses = {name: ResponseModel(p, entrants[name], spec, name) for name, p in prepared.items()}
    return Model(spec, responses)


def screen(spec: Spec, runs: Sequence[Run], overrun: float = OVERRUN) -> dict[str, Prepared]:
    """What there is to learn from, for each response that has data."""
    used = [run for run in runs if run.state in LEARNT_FROM and run.data["time"]]
    x = spec.region.encode([run.actual for run in used])
    until = overrun * spec.time.end
    readings = {name: found for name in spec.responses if (found := Readings.of(used, x, name, until))}
    if not readings:
        remedy = late_samples(spec, runs) or "Tell or add some runs first."
        raise ConflictError(f"The study has no measurements to learn from yet. {remedy}")
    plain = _never_transformed(spec)
    work = [(found, "none" if name in plain else spec.model.transform) for name, found in readings.items()]
    seconds = max(len(found.value) / 300_000 + found.block.any() for found in readings.values())
    prepared = run_tasks(partial(_prepare, spec), work, name="screening", seconds=seconds)
    return dict(zip(readings, prepared, strict=True))


def late_samples(spec: Spec, runs: Sequence[Run]) -> str:
    """Says which runs have samples that the model leaves out, if any do."""
    until = OVERRUN * spec.time.end
    used = (run for run in runs if run.state in LEARNT_FROM)
    late = [run.id for run in used if (np.array(run.data["time"]) > until).any()]
    if not late:
        return ""
    which = f"run {late[0]}" + f" and {len(late) - 1} more" * (len(late) > 1)
    return f"Samples after time {until:g} are not modelled ({which}); to use them, raise time.end."


def _never_transformed(spec: Spec) -> Collection[str]:
    """The published method knows no transform, and a mechanism predicts concentrations."""
    if spec.model.kind == "published":
        return spec.responses
    if spec.mechanism is None:
        return ()
    from dod.kinetics.network import Network

    return Network.from_spec(spec).system.outputs


def _prepare(spec: Spec, work: tuple[Readings, str]) -> Prepared:
    readings, transform = work
    return prepare(readings, spec.region, transform)


def _entrants(spec: Spec, prepared: dict[str, Prepared]) -> dict[str, list[Entrant]]:
    hybrids = _hybrids(spec, prepared)
    found: dict[str, list[Entrant]] = {name: [] for name in prepared}
    for name, hybrid in hybrids.items():
        found[name].append(Entrant.hybrid(hybrid, bool(hybrid.correction), len(prepared[name].samples.x)))
    work = [
        (name, attempt, ready.samples)
        for name, ready in prepared.items()
        if not (name in hybrids and spec.model.kind == "hybrid")
        for attempt in attempts(spec, ready)
    ]
    fitted = run_tasks(partial(_attempt, spec), work, name="fitting", seconds=0.1)
    for (name, _, _), entrant in zip(work, fitted, strict=True):
        found[name].append(entrant)
    return found


def _hybrids(spec: Spec, prepared: dict[str, Prepared]) -> dict[str, "Hybrid"]:
    if spec.mechanism is None or spec.model.kind not in ("auto", "hybrid"):
        return {}
    from dod.models.hybrid import fit_hybrid  # it brings the compiled solver

    try:
        return fit_hybrid(spec, {name: ready.samples for name, ready in prepared.items()})
    except ConflictError:
        if spec.model.kind == "hybrid":
            raise
        return {}  # the status shows that "hybrid" is not among the candidates, and `calibrate` says why


def _attempt(spec: Spec, work: tuple[str, Attempt, Samples]) -> Entrant:
    response, attempt, samples = work
    return attempt.fit(samples, spec, response)
