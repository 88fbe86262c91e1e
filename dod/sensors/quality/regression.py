"""From features to one quality: a candidate, and what it becomes once fitted."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from dod.arrays import Array
from dod.designs.folds import Fold, make_folds, thin
from dod.scaling import mean_and_factor
from dod.sensors.features.history import History

Features = dict[str, Array]  # by group, (n, features) each

MOST_ROWS = 3000
PHASE_SAMPLES, PHASE_BATCHES = 20, 4  # fewer than this, and a phase uses the model of all phases


@dataclass
class Samples:
    """Lab values with the features of their moments, in order of batch and time."""

    features: Features
    phases: Array  # (n,)
    values: Array  # (n,)
    batches: Array  # (n,), numbered
    times: Array  # (n,)
    continuous: bool

    def where(self, rows: Array) -> "Samples":
        features = {group: columns[rows] for group, columns in self.features.items()}
        return Samples(
            features,
            self.phases[rows],
            self.values[rows],
            self.batches[rows],
            self.times[rows],
            self.continuous,
        )

    def folds(self) -> list[Fold]:
        """Whole batches are held out. A continuous run is checked only on what follows its training rows."""
        if self.continuous:
            return make_folds(len(self.values), ordered=True)
        return make_folds(len(self.values), groups=self.batches)


@dataclass
class Candidate:
    groups: list[str]
    name: str
    estimator: Any  # unfitted
    per_phase: bool = False
    # The share of each batch's mean that is taken out before a linear fit. Errors go together within a batch,
    # so its ups and downs teach more than its level does (least squares with a random effect for the batch).
    within: float = 0.0
    clip: float = np.inf  # standard deviations at which each feature is cut off

    def __str__(self) -> str:
        ways = ", per phase" * self.per_phase + f", {self.within:.0%} within batches" * bool(self.within)
        return f"{self.name} on {' + '.join(self.groups)}{ways}" + ", clipped" * (self.clip < np.inf)


@dataclass
class Regressor:
    """An estimator behind its scaling. Gaps become the training mean, and constant columns are left out."""

    columns: Array
    mean: Array
    factors: Array
    clip: float
    estimator: Any

    @classmethod
    def fit(cls, candidate: Candidate, samples: Samples) -> "Regressor":
        samples = samples.where(thin(np.arange(len(samples.values)), MOST_ROWS))
        inputs = _joined(samples.features, candidate.groups)
        mean, factors = mean_and_factor(inputs, rounding=1e-8)  # features are differences of long sums
        columns = np.flatnonzero(factors) if factors.any() else np.zeros(1, dtype=int)
        fitted = cls(columns, mean[columns], factors[columns], candidate.clip, clone(candidate.estimator))
        # An estimator that tunes itself must hold out whole batches too, or it would learn them by heart.
        settings = fitted.estimator.get_params(deep=False)
        folds = samples.folds() if "cv" in settings else []
        if folds:
            fitted.estimator.set_params(cv=folds)
        x, y = (
            _within(each, samples.batches, candidate.within)
            for each in (fitted._scaled(inputs), samples.values)
        )
        fitted.estimator.fit(x, y)
        if folds:
            fitted.estimator.set_params(cv=settings["cv"])
        return fitted

    def predict(self, inputs: Array) -> Array:
        return np.ravel(self.estimator.predict(self._scaled(inputs)))

    def _scaled(self, inputs: Array) -> Array:
        scaled = (inputs[:, self.columns] - self.mean) * self.factors
        return np.where(np.isnan(scaled), 0.0, np.clip(scaled, -self.clip, self.clip))


@dataclass
class Member:
    """A fitted candidate."""

    groups: list[str]
    overall: Regressor
    by_phase: dict[int, Regressor]

    @classmethod
    def fit(cls, candidate: Candidate, samples: Samples) -> "Member":
        by_phase = {}
        for phase in np.unique(samples.phases) if candidate.per_phase else []:
            own = samples.where(samples.phases == phase)
            if len(own.values) >= PHASE_SAMPLES and (
                own.continuous or len(set(own.batches)) >= PHASE_BATCHES
            ):
                by_phase[int(phase)] = Regressor.fit(candidate, own)
        return cls(candidate.groups, Regressor.fit(candidate, samples), by_phase)

    def predict(self, features: Features, phases: Array) -> Array:
        inputs = _joined(features, self.groups)
        values = self.overall.predict(inputs)
        for phase in self.by_phase.keys() & phases.tolist():
            values[phases == phase] = self.by_phase[phase].predict(inputs[phases == phase])
        return values


@dataclass
class Regression:
    """The mean of its members, or with none the training mean."""

    mean: float
    error: float  # the held-out RMSE
    members: list[Member] = field(default_factory=list)
    choice: str = "the mean of the training values"

    def at(self, history: History, rows: Array, past_labs: Array | None = None) -> Array:
        if not self.members:
            return np.full(len(rows), self.mean)
        groups = {group for member in self.members for group in member.groups}
        features = {group: history.features(group, rows) for group in groups - {"past labs"}}
        features |= {} if past_labs is None else {"past labs": past_labs}
        phases = history.phases(rows)
        return np.mean([member.predict(features, phases) for member in self.members], axis=0)


def _within(values: Array, batches: Array, share: float) -> Array:
    if not share:
        return values
    members = batches == np.unique(batches)[:, None]
    means = members / members.sum(axis=1, keepdims=True) @ values
    return values - share * members.T @ (means - values.mean(axis=0))


def _joined(features: Features, groups: list[str]) -> Array:
    return np.hstack([features[group] for group in groups])
