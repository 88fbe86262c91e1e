"""From features to one quality: the candidates, and the choice among them by held-out batches."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from dod.arrays import Array
from dod.designs.folds import Fold, held_out, make_folds, thin
from dod.parallel import run_tasks
from dod.pls.core import divide

Features = dict[str, Array]  # by group, (n, features) each

MOST_AVERAGED = 3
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

    def __str__(self) -> str:
        return f"{self.name} on {', '.join(self.groups)}" + (", per phase" if self.per_phase else "")


@dataclass
class Regressor:
    """An estimator behind its scaling. Gaps become the training mean, and constant columns are left out."""

    columns: Array
    mean: Array
    factors: Array
    estimator: Any

    @classmethod
    def fit(cls, candidate: Candidate, samples: Samples) -> "Regressor":
        samples = samples.where(thin(np.arange(len(samples.values)), MOST_ROWS))
        inputs = _joined(samples.features, candidate.groups)
        known = np.isfinite(inputs)
        mean = divide(np.nansum(inputs, axis=0), known.sum(axis=0))
        spread = np.sqrt(divide(np.nansum((inputs - mean) ** 2, axis=0), known.sum(axis=0)))
        varying = spread > 1e-8 * np.abs(mean)
        columns = np.flatnonzero(varying) if varying.any() else np.zeros(1, dtype=int)
        fitted = cls(
            columns, mean[columns], divide(1.0, spread * varying)[columns], clone(candidate.estimator)
        )
        # An estimator that tunes itself must hold out whole batches too, or it would learn them by heart.
        settings = fitted.estimator.get_params(deep=False)
        folds = samples.folds() if "cv" in settings else []
        if folds:
            fitted.estimator.set_params(cv=folds)
        with warnings.catch_warnings(action="ignore"):
            fitted.estimator.fit(fitted._scaled(inputs), samples.values)
        if folds:
            fitted.estimator.set_params(cv=settings["cv"])
        return fitted

    def predict(self, inputs: Array) -> Array:
        return np.ravel(self.estimator.predict(self._scaled(inputs)))

    def _scaled(self, inputs: Array) -> Array:
        scaled = (inputs[:, self.columns] - self.mean) * self.factors
        return np.where(np.isnan(scaled), 0.0, scaled)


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
        inputs, values = _joined(features, self.groups), np.empty(len(phases))
        for phase in np.unique(phases):
            values[phases == phase] = self.by_phase.get(phase, self.overall).predict(inputs[phases == phase])
        return values


@dataclass
class Regression:
    """The mean of its members, or with none the training mean."""

    mean: float
    members: list[Member] = field(default_factory=list)
    choice: str = "the mean of the training values"

    @property
    def groups(self) -> set[str]:
        return {group for member in self.members for group in member.groups}

    def predict(self, features: Features, phases: Array) -> Array:
        if not self.members:
            return np.full(len(phases), self.mean)
        return np.mean([member.predict(features, phases) for member in self.members], axis=0)


def cross_validate(candidates: list[Candidate], samples: Samples) -> Array:
    """(candidates, n): held-out values, NaN where no fold checks."""
    seconds = max(0.02, len(samples.values) / 1000)
    return np.array(run_tasks(partial(_held_out, samples), candidates, name="choose-sensor", seconds=seconds))


def choose(candidates: list[Candidate], samples: Samples) -> tuple[Regression, Array]:
    """The best candidate, or the mean of the best few if that does better, and its held-out values.

    If that does not clearly beat the mean of the training values, the answer is that mean.
    """
    mean = float(samples.values.mean())
    baseline = held_out(
        lambda fit, check: np.full(len(check), samples.values[fit].mean()),
        samples.folds(),
        len(samples.values),
    )
    if not candidates or np.ptp(samples.values) == 0 or np.isfinite(baseline).sum() < 6:
        return Regression(mean), baseline
    predicted = cross_validate(candidates, samples)
    order = np.argsort(np.nanmean((predicted - samples.values) ** 2, axis=1), kind="stable")[:MOST_AVERAGED]
    averages = np.cumsum(predicted[order], axis=0) / np.arange(1, len(order) + 1)[:, None]
    best = np.nanmean((averages - samples.values) ** 2, axis=1).argmin()
    if not _beats(averages[best], baseline, samples):
        return Regression(mean), baseline
    chosen = [candidates[index] for index in order[: best + 1]]
    members = run_tasks(partial(Member.fit, samples=samples), chosen, name="fit-sensor", seconds=0.05)
    choice = ("the mean of: " if best else "") + "; ".join(map(str, chosen))
    return Regression(mean, members, choice), averages[best]


def _held_out(samples: Samples, candidate: Candidate) -> Array:
    def predict(fit: Array, check: Array) -> Array:
        checked = samples.where(check)
        return Member.fit(candidate, samples.where(fit)).predict(checked.features, checked.phases)

    return held_out(predict, samples.folds(), len(samples.values))


def _beats(predicted: Array, baseline: Array, samples: Samples) -> bool:
    """Whether the gain is a tenth of the variance or more, and not the luck of a few batches."""
    checked = np.isfinite(baseline)
    before, after = ((values - samples.values)[checked] ** 2 for values in (baseline, predicted))
    share = 1 - after.sum() / before.sum()
    units = np.arange(len(before)) * 10 // len(before) if samples.continuous else samples.batches[checked]
    gains = np.bincount(np.unique(units, return_inverse=True)[1], before - after)
    return bool(share > 0.5 or (share > 0.1 and gains.mean() > 1.3 * gains.std() / np.sqrt(len(gains))))


def _joined(features: Features, groups: list[str]) -> Array:
    return np.hstack([features[group] for group in groups])
