"""A study as a `gest-api` generator, for drivers such as Xopt."""

import itertools
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from gest_api import Generator
from gest_api.vocs import VOCS

from dod.errors import InputError
from dod.planning.search import column_names
from dod.spec import Spec

Row = Mapping[str, Any]


def vocs_of(spec: Spec) -> VOCS:
    """The factors as variables and the curves as observables.

    Drivers take numbers, so a named level is its position from 0, and a profile is `feed_1`, `feed_2`...
    """
    variables: dict[str, Any] = {}
    for name, factor in spec.factors.items():
        if factor.levels:
            variables[name] = set(factor.numbers(factor.levels, name)[:, 0].tolist())
        else:
            ends = factor.clean(np.repeat([[0.0], [1.0]], factor.width, axis=1)).T.tolist()
            variables |= dict(zip(column_names(spec.region, name), ends, strict=True))
    return VOCS(variables=variables, observables=["time", *spec.responses])


class StudyGenerator(Generator):
    """`study` is a `dod.Study` or a client's. Its spec, and not the VOCS, sets the bounds and the goal.

    A result holds `time` and the responses: as lists, or as a row for each time, all with the run's `_id`.
    """

    returns_id = True

    def __init__(self, vocs: VOCS, study: Any):
        self.vocs, self.study, self._spec = vocs, study, study.spec
        super().__init__(vocs)

    def _validate_vocs(self, vocs: VOCS) -> None:
        own = vocs_of(self._spec).variable_names
        if set(vocs.variable_names) != set(own):
            raise InputError(f"The variables must be the study's, {own}. Use `vocs_of(study.spec)`.")
        if vocs.objectives or vocs.constraints:
            raise InputError("Objectives and constraints belong in the study's [goal], and not in the VOCS.")

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        runs = self.study.ask(num_points)
        return [self._variables(run.conditions) | constants | {"_id": run.id} for run in runs]

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """A result with no measurements is a failed run. One with no `_id` is added as a past run."""
        known = {run.id for run in self.study.runs()}
        if strange := [row["_id"] for row in results if "_id" in row and row["_id"] not in known]:
            raise InputError(
                f"The study has no run {strange[0]!r:.80}. Leave `_id` out for a run of your own."
            )
        told: dict[str, list[Row]] = {}
        for row in results:
            told.setdefault(row.get("_id", ""), []).append(row)
        for run_id, rows in told.items():
            if not run_id:
                self._add(rows)
            elif (data := self._curves(rows))["time"]:
                self.study.tell(run_id, data, done=True)
            else:
                self.study.tell(run_id, state="failed")

    def __deepcopy__(self, memo: object) -> Self:
        return self  # drivers copy their generator, but all its state is in the study

    def _variables(self, conditions: Row) -> dict[str, float]:
        variables: dict[str, float] = {}
        for name, factor in self._spec.factors.items():
            numbers = factor.numbers([conditions[name]], name)[0].tolist()
            variables |= dict(zip(column_names(self._spec.region, name), numbers, strict=True))
        return variables

    def _settings(self, row: Row) -> dict[str, Any]:
        """As a table has them."""
        settings = {name: row[name] for name in self.vocs.variable_names}
        for name, factor in self._spec.factors.items():
            if factor.categorical:
                if row[name] not in range(len(factor.ordered_levels)):
                    raise InputError(
                        f"{name} must be a position in {factor.levels}, but is {row[name]!r:.80}."
                    )
                settings[name] = factor.ordered_levels[int(row[name])]
        return settings

    def _curves(self, rows: Sequence[Row]) -> dict[str, list[Any]]:
        timed = [row for row in rows if np.isfinite(np.asarray(row.get("time"), float)).any()]
        names = ["time", *(name for name in self._spec.responses if any(name in row for row in timed))]
        return {
            name: [value for row in timed for value in np.ravel(row.get(name, [None] * np.size(row["time"])))]
            for name in names
        }

    def _add(self, rows: Sequence[Row]) -> None:
        """Rows that follow each other with the same settings are one run, unless each holds whole curves."""
        table = []
        for _, group in itertools.groupby(
            rows, lambda row: id(row) if np.ndim(row.get("time", 0)) else self._settings(row)
        ):
            own = list(group)
            run, data = {"run": uuid.uuid4().hex[:8]} | self._settings(own[0]), self._curves(own)
            table += [
                run | dict(zip(data, sample, strict=True)) for sample in zip(*data.values(), strict=True)
            ]
        if table:
            self.study.add(table)
