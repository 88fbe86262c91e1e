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

_MAX_TIED, _MAX_MEMBERS = 3, 5
_TIED = 1.05  # cross-validation cannot tell apart errors that are this close
_CLOSE = 1.3  # a model further behind may seem to help an average, and then fail badly on new rows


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

    def error(self, *team: Runner) -> float:
        """The RMSE of a runner, or of the mean of several."""
        held_out = np.mean([runner.held_out for runner in team], axis=0)
        return float(np.sqrt(np.mean((held_out - self.measured) ** 2)))

    def ranked(self) -> list[Runner]:
        return sorted(self.runners, key=self.error)

    def average(self) -> list[Runner]:
        """The mean of the tied leaders and of close runners that improve it; nothing if one leads clearly.

        The best of several close models is mostly the luckiest, and their mean holds up better on new rows.
        """
        ranked = self.ranked()
        least = self.error(ranked[0])
        team = [runner for runner in ranked[:_MAX_TIED] if self.error(runner) < _TIED * least]
        others = [runner for runner in ranked[len(team) :] if self.error(runner) < _CLOSE * least]
        while others and len(team) < _MAX_MEMBERS:
            errors = [self.error(*team, runner) for runner in others]
            if min(errors) >= self.error(*team):
                break
            team.append(others.pop(int(np.argmin(errors))))
        if len(team) < 2:
            return []
        model, held_out = Average([r.model for r in team]), np.mean([r.held_out for r in team], axis=0)
        return [Runner("average", model, held_out, tuple(runner.name for runner in team))]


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
