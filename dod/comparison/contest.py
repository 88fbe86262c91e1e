"""Tuning, fitting and cross-validating every model on the training rows."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.comparison.average import Average
from dod.comparison.contenders import Training
from dod.designs.folds import Fold
from dod.errors import InputError
from dod.parallel import run_tasks

_MAX_MEMBERS = 5
_WORTHWHILE = 0.997  # each further member must bring an average's squared error down to this share


@dataclass(frozen=True)
class Runner:
    """A model fitted to all training rows, and what it predicted for rows that it had not seen."""

    name: str
    model: Any
    held_out: Array  # at the checked rows, fold after fold
    members: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contest:
    measured: Array  # at the checked rows
    runners: list[Runner]
    failures: dict[str, str]

    def error(self, held_out: Array) -> float:
        return float(np.mean((held_out - self.measured) ** 2))

    def ranked(self) -> list[Runner]:
        return sorted(self.runners, key=lambda runner: self.error(runner.held_out))

    def average(self) -> list[Runner]:
        """The best model joined by those that help it most, or nothing if none does.

        The best of many close models is partly the luckiest, so their mean tends to hold up better.
        """

        def mean(team: list[Runner]) -> Array:
            return np.mean([runner.held_out for runner in team], axis=0)

        team, rest = self.ranked()[:1], self.ranked()[1:]
        while rest and len(team) < _MAX_MEMBERS:
            errors = [self.error(mean([*team, runner])) for runner in rest]
            if min(errors) >= _WORTHWHILE * self.error(mean(team)):
                break
            team.append(rest.pop(int(np.argmin(errors))))
        model, names = Average([runner.model for runner in team]), tuple(runner.name for runner in team)
        return [Runner("average", model, mean(team), names)] if len(team) > 1 else []


def hold_contest(names: list[str], training: Training, count: int) -> Contest:
    """Each model tunes itself afresh inside every fold, so one with many settings gains no unfair edge."""
    everything = np.arange(len(training.y))
    folds = training.folds(everything, count)
    if not folds:
        raise InputError("Too few rows or groups are left to cross-validate. Lower the test share.")
    laps = [(name, fold) for name in names for fold in [*folds, (everything, everything[:0])]]
    outcomes = run_tasks(partial(_run, training), laps, name="models")
    runners, failures = [], {}
    for index, name in enumerate(names):
        *parts, model = own = outcomes[index * (len(folds) + 1) : (index + 1) * (len(folds) + 1)]
        if failed := [outcome for outcome in own if isinstance(outcome, str)]:
            failures[name] = failed[0]
        else:
            runners.append(Runner(name, model, np.concatenate(parts)))
    if not runners:
        raise InputError(f"No model could be fitted. {'; '.join(map(': '.join, failures.items()))}")
    return Contest(training.y[np.concatenate([check for _, check in folds])], runners, failures)


def _run(training: Training, lap: tuple[str, Fold]) -> Any:
    """Predictions at the fold's check rows; the model, if it has none; or why it failed."""
    name, (fit, check) = lap
    try:
        with warnings.catch_warnings(action="ignore"):
            model = training.fit(name, fit)
            predicted = model.predict(training.x[check if len(check) else fit[:100]])
    except (ValueError, ArithmeticError, MemoryError) as error:  # the other models can still be ranked
        return str(error)
    if not np.isfinite(predicted @ predicted):
        return "Some of its predictions are not finite."
    return predicted if len(check) else model
