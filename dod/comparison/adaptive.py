"""A surrogate for a costly function, from no more evaluations than a stated accuracy takes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from sklearn.base import clone

from dod.arrays import Array
from dod.comparison.accuracy import Accuracy, measure
from dod.designs.space_filling import farthest_first
from dod.errors import InputError
from dod.parallel import report, run_tasks
from dod.surrogates import GeneticSearchCV, RBFNetwork

_MIN_TEST = 10
_CANDIDATES = 2000


@dataclass(frozen=True)
class Round:
    evaluations: int  # so far
    test: Accuracy  # on new points, which the model had not seen
    error: float  # their RMSE over the standard deviation of all values


@dataclass(frozen=True)
class Adapted:
    model: Any  # fitted to every value
    x: Array  # (n, d)
    y: Array  # (n,) NaN where the function failed
    rounds: list[Round]
    converged: bool
    failures: list[str]  # why, for each NaN


def adapt(
    function: Callable[[Array], float],
    bounds: ArrayLike,
    accuracy: float = 0.05,
    *,
    estimator: Any = None,
    max_evaluations: int = 500,
    seed: int = 0,
) -> Adapted:
    """Design, evaluate, fit, test and add samples, until the test error is within `accuracy` twice running.

    `function` takes a point (d,) inside `bounds` (d, 2), and runs on Dask when there is a client. The error
    is the RMSE over the standard deviation of the values. `estimator` defaults to GA-RBF.
    """
    estimator = GeneticSearchCV(RBFNetwork(), random_state=seed) if estimator is None else estimator
    samples = _Samples(function, np.asarray(bounds, dtype=float), np.random.default_rng(seed))
    if not accuracy > 0 or max_evaluations < 2 * _MIN_TEST:
        raise InputError(f"The accuracy must be above 0, and max_evaluations at least {2 * _MIN_TEST}.")
    samples.add(samples.design(min(10 * samples.size, max_evaluations // 2)))
    rounds: list[Round] = []
    while True:
        model = clone(estimator).fit(*samples.known())
        # One small test can be passed by luck.
        converged = len(rounds) > 1 and max(rounds[-2].error, rounds[-1].error) <= accuracy
        batch, left = max(_MIN_TEST, len(samples.y) // 5), max_evaluations - len(samples.y)
        if converged or left < batch:
            return Adapted(
                model, samples.scaled(samples.unit), samples.y, rounds, converged, samples.failures
            )
        start = len(samples.y)
        samples.add(samples.design(batch))
        x, y = samples.known(start)
        if len(y):
            test = measure(y, predicted := model.predict(x))
            error = np.sqrt(np.mean((predicted - y) ** 2)) / (np.nanstd(samples.y) or 1.0)
            rounds.append(Round(len(samples.y), test, float(error)))
            if error > accuracy:
                samples.add(samples.weak_spots(x, np.abs(predicted - y), min(batch // 2, left - batch)))
        report("evaluations", len(samples.y), max_evaluations)


class _Samples:
    """Every evaluation so far, at points kept in the unit cube."""

    def __init__(self, function: Callable[[Array], float], bounds: Array, rng: np.random.Generator) -> None:
        if bounds.shape[1:] != (2,) or not np.isfinite(bounds).all() or np.any(np.diff(bounds) <= 0):
            raise InputError("The bounds must be one finite (low, high) for each input, with low below high.")
        self.function, self.rng, self.size = function, rng, len(bounds)
        self.low, self.width = bounds[:, 0], bounds[:, 1] - bounds[:, 0]
        self.unit, self.y = np.empty((0, self.size)), np.empty(0)
        self.failures: list[str] = []

    def scaled(self, unit: Array) -> Array:
        return self.low + unit * self.width

    def design(self, count: int) -> Array:
        return qmc.LatinHypercube(self.size, rng=self.rng).random(count)

    def add(self, unit: Array) -> None:
        outcomes = run_tasks(partial(_evaluate, self.function), list(self.scaled(unit)), name="evaluate")
        self.failures += [outcome for outcome in outcomes if isinstance(outcome, str)]
        values = [np.nan if isinstance(outcome, str) else outcome for outcome in outcomes]
        self.unit, self.y = np.vstack([self.unit, unit]), np.r_[self.y, values]
        if np.isfinite(self.y).sum() < 2:
            raise InputError(
                f"The function failed nearly everywhere ({self.failures[0]}). Check it and the bounds."
            )

    def known(self, start: int = 0) -> tuple[Array, Array]:
        good = start + np.flatnonzero(np.isfinite(self.y[start:]))
        return self.scaled(self.unit[good]), self.y[good]

    def weak_spots(self, tested: Array, misses: Array, count: int) -> Array:
        """Points that are far from every sample, and near where the last test missed most."""
        candidates = np.clip(1.1 * self.design(_CANDIDATES) - 0.05, 0, 1)  # some on the faces, where fits sag
        weight = misses[cdist(candidates, (tested - self.low) / self.width).argmin(axis=1)] + misses.mean()
        return candidates[farthest_first(candidates, self.unit, count, weight)]


def _evaluate(function: Callable[[Array], float], point: Array) -> float | str:
    try:
        value = float(function(point))
    except Exception as error:  # one crash of a simulator must not lose the evaluations already paid for
        return f"{type(error).__name__}: {error}"
    return value if np.isfinite(value) else f"it returned {value}"
