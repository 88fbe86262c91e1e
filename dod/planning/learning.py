"""Runs that teach most about the curves.

A run's result is unknown beforehand, but how much it will shrink the model's variance is not. So a batch is
built one run at a time, each chosen as if those before it had been measured.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dod.arrays import Array
from dod.planning.draws import Draws
from dod.planning.goal import Aim
from dod.planning.search import Search

if TYPE_CHECKING:
    from dod.models import Model
    from dod.models.response import ResponseModel

CANDIDATES = 160
REFERENCE = 160
MOST_PENDING = 96
MOST_RESPONSES = 12  # those known least well stand for the rest
SHARES = np.array([0.06, 0.3, 0.6, 0.94])  # of the batch: the times that stand for a whole curve


class Uncertainty:
    """One response's covariance between possible runs and reference points, in units of its spread."""

    def __init__(self, response: "ResponseModel", runs: Array, reference: Array, times: Array, samples: int):
        n, self.m = len(runs), len(times)
        joint = response.covariance(np.vstack([runs, reference]), times)[:n] / response.spread**2
        joint = joint.reshape(n * self.m, -1)
        self._prior, self._cross = joint[:, : n * self.m], joint[:, n * self.m :].copy()
        self._explained = np.empty((n * self.m, 0))  # the covariance now is _prior less this times itself
        self._own = self._prior.reshape(n, self.m, n, self.m)[np.arange(n), :, np.arange(n)]
        # Each of the few times stands for several samples, which average their noise.
        averaged = response.noise_variance(runs, times) * (1 - self.m / samples)
        added = response.run_covariance(runs, times) - averaged[..., None] * np.eye(self.m)
        self._noise = added / response.spread**2 + 1e-8 * np.eye(self.m)

    def largest(self) -> Array:
        """(runs,) the mean squared error of each run's own curve."""
        return np.trace(self._own, axis1=1, axis2=2)

    def integrated(self) -> Array:
        """(runs,) how far each run would lower the mean squared error summed over the reference points."""
        cross = self._cross.reshape(len(self._own), self.m, -1)
        return np.trace(np.linalg.solve(self._own + self._noise, cross @ cross.mT), axis1=1, axis2=2)

    def suppose_measured(self, run: int) -> None:
        rows = slice(run * self.m, (run + 1) * self.m)
        sizes, axes = np.linalg.eigh(self._own[run] + self._noise[run])
        whiten = axes / np.sqrt(sizes.clip(1e-8 + 1e-12 * sizes.max()))
        explained = (self._prior[:, rows] - self._explained @ self._explained[rows].T) @ whiten
        self._cross -= explained @ (whiten.T @ self._cross[rows])
        self._explained = np.hstack([self._explained, explained])
        each = explained.reshape(-1, self.m, self.m)
        self._own -= each @ each.mT


def learn_curves(model: "Model", search: Search, pending: Array, count: int, largest: bool) -> Array:
    """By integrated variance over the region, or by the `largest` mean squared error."""
    responses = sorted(model.responses.values(), key=lambda response: -response.error)[:MOST_RESPONSES]
    times = SHARES * model.spec.time.end
    if largest:
        x = search.pool(8 * CANDIDATES)
        risk = search.hazard.risk(x)
        unlikely_to_fail = risk <= max(risk.min(initial=1), 0.25)
        error = sum(response.variance(x, times).sum(axis=1) / response.spread**2 for response in responses)
        x, error = (part[unlikely_to_fail] for part in (x, np.asarray(error)))
        worst_first = x[np.argsort(-error, kind="stable")]
        candidates = np.vstack([worst_first[:CANDIDATES], worst_first[CANDIDATES::7]])
        reference = x[:0]
    else:
        candidates, reference = search.pool(CANDIDATES), search.region.sample(REFERENCE, search.rng)
        risk = search.hazard.risk(reference)
        reference = reference[risk <= max(risk.min(), 0.25)]
    return _greedy(
        model, responses, candidates, reference, np.vstack([search.hazard.x, pending]), times, count
    )


def learn_edge(model: "Model", aim: Aim, search: Search, pending: Array, count: int) -> Array:
    """By integrated variance over the points where it is in most doubt whether the specifications hold."""
    x = search.pool(8 * CANDIDATES)
    if not len(x):
        return x
    outcomes = aim.outcomes(model, x, aim.times(), Draws(64, rough=True))
    chance = outcomes.chance.max(axis=1)
    misses = outcomes.shortfalls.mean(axis=1).min(axis=2)
    remoteness = (misses / misses.mean(axis=1, keepdims=True).clip(1e-300)).sum(axis=0)
    doubtful = x[np.lexsort([np.where(chance < 0.5, remoteness, np.inf), -chance * (1 - chance)])]
    reference = doubtful[: np.clip(((chance > 0.02) & (chance < 0.98)).sum(), 16, REFERENCE)]
    few = not aim.whole_curve and len(aim.times()) <= len(SHARES)
    times = aim.times() if few else SHARES * model.spec.time.end
    responses = [model.responses[name] for name in aim.responses[:MOST_RESPONSES]]
    return _greedy(model, responses, doubtful[: max(len(reference), count)], reference, pending, times, count)


def _greedy(
    model: "Model",
    responses: Sequence["ResponseModel"],
    candidates: Array,
    reference: Array,
    pending: Array,
    times: Array,
    count: int,
) -> Array:
    """Without `reference` points, each candidate is judged by its own error."""
    if not len(candidates):
        return candidates
    runs = np.vstack([candidates, pending[-MOST_PENDING:]])
    samples = model.spec.time.samples
    samples = samples if isinstance(samples, int) else len(samples)
    beliefs = [Uncertainty(response, runs, reference, times, samples) for response in responses]
    picks: list[int] = []
    measured = list(range(len(candidates), len(runs)))
    for _ in range(min(count, len(candidates))):
        gain = np.zeros(len(runs))
        for belief in beliefs:
            for run in measured:
                belief.suppose_measured(run)
            gain += belief.integrated() if len(reference) else belief.largest()
        gain[picks] = -np.inf
        measured = [int(gain[: len(candidates)].argmax())]
        picks += measured
    return candidates[picks]
