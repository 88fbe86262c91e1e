"""Cross-validation of many settings, which gives up early on those that have clearly lost."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags

from dod.arrays import Array
from dod.designs.folds import Fold
from dod.errors import InputError
from dod.parallel import run_tasks

Settings = dict[str, Any]

_LEADERS = 3  # a newcomer is measured against this many of the best so far


@dataclass(frozen=True)
class Trial:
    settings: Settings
    scores: Array  # of the folds that were run; higher is better
    seconds: float
    failure: Exception | None = None


@dataclass(frozen=True)
class Course:
    """What every trial is run on."""

    estimator: Any
    x: Any
    y: Any
    folds: list[Fold]
    scorer: Callable[..., float]

    def run(self, settings: Settings, cutoffs: Array) -> Trial:
        """Score fold after fold, and stop once the mean so far is below that fold's cutoff."""
        start, scores = time.perf_counter(), []
        try:
            model = clone(self.estimator).set_params(**clone(settings, safe=False))
            for (fit, check), cutoff in zip(self.folds, cutoffs, strict=True):
                fitted = clone(model).fit(*self._rows(fit, fit))
                scores.append(self.scorer(fitted, *self._rows(check, fit)))
                if not np.mean(scores) >= cutoff:
                    break
        except Exception as error:  # some corner of a space often cannot be fitted; the rest still counts
            return Trial(settings, np.array([np.nan]), time.perf_counter() - start, error)
        return Trial(settings, np.array(scores), time.perf_counter() - start)

    def _rows(self, rows: Array, fit: Array) -> tuple[Any, Any]:
        x = _take(self.x, rows)
        if get_tags(self.estimator).input_tags.pairwise:
            x = _safe_indexing(x, fit, axis=1)
        return x, None if self.y is None else _take(self.y, rows)


def _take(table: Any, rows: Array) -> Any:
    """scikit-learn's indexing is a tenth of a small trial's time, so an array goes around it."""
    return table[rows] if isinstance(table, np.ndarray) else _safe_indexing(table, rows)


@dataclass
class Race:
    """Every trial so far. Cutoffs move only between generations, so the order of work changes nothing."""

    course: Course
    trials: dict[str, Trial] = field(default_factory=dict)

    def errors(self, generation: list[Settings]) -> Array:
        """The negated mean score of each. Settings seen before are not run again."""
        new = {repr(settings): settings for settings in generation if repr(settings) not in self.trials}
        if not self.trials:
            new = self._qualify(new)
        self._run(new, self._cutoffs())
        leaders = self._leaders()
        return np.array([_error(self.trials[repr(settings)], leaders) for settings in generation])

    def finished(self) -> list[Trial]:
        """The trials that were scored on every fold, in the order they were run."""
        folds = len(self.course.folds)
        return [t for t in self.trials.values() if len(t.scores) == folds and np.isfinite(t.scores).all()]

    def require_a_finisher(self) -> None:
        if self.finished():
            return
        failure = next((trial.failure for trial in self.trials.values() if trial.failure), None)
        if isinstance(failure, ValueError | None):
            raise InputError(f"No setting could be scored: {failure or 'every score is NaN'}") from failure
        raise failure

    def _qualify(self, entrants: dict[str, Settings]) -> dict[str, Settings]:
        """With no leaders yet to measure against, all run one fold, and the best of them go on."""
        self._run(entrants, np.full(len(self.course.folds), np.inf))
        firsts = {key: np.nan_to_num(self.trials[key].scores[0], nan=-np.inf) for key in entrants}
        return {key: entrants[key] for key in sorted(firsts, key=lambda key: -firsts[key])[: _LEADERS + 1]}

    def _run(self, entrants: dict[str, Settings], cutoffs: Array) -> None:
        seconds = fmean([trial.seconds for trial in self.trials.values()] or [1.0])
        run = partial(self.course.run, cutoffs=cutoffs)
        trials = run_tasks(run, list(entrants.values()), name="cross-validate", seconds=max(seconds, 1e-3))
        self.trials.update(zip(entrants, trials, strict=True))

    def _leaders(self) -> Array:
        """(up to _LEADERS, folds): their mean scores over the first 1, 2, 3... folds."""
        best = sorted(self.finished(), key=lambda trial: -trial.scores.mean())[:_LEADERS]
        return np.array([np.cumsum(trial.scores) / np.arange(1, len(trial.scores) + 1) for trial in best])

    def _cutoffs(self) -> Array:
        """(folds,): a middling leader's mean so far, less the luck that leaders have had on those folds."""
        leaders = self._leaders()
        if len(leaders) < _LEADERS:
            return np.full(len(self.course.folds), -np.inf)
        return np.median(leaders, axis=0) - np.ptp(leaders - leaders[:, -1:], axis=0)


def _error(trial: Trial, leaders: Array) -> float:
    """Folds differ in difficulty, so an abandoned trial goes behind the leaders by as far as it trailed."""
    if not (len(leaders) and np.isfinite(trial.scores).all()):
        return np.inf
    if len(trial.scores) == leaders.shape[1]:
        return -trial.scores.mean()
    behind = np.median(leaders[:, len(trial.scores) - 1]) - trial.scores.mean()
    return -leaders[-1, -1] + abs(behind)
