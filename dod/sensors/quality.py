"""The models of one quality: a tracker for its value now, and a forecaster for its value at the end."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dod.arrays import Array
from dod.sensors.batches import TIE, Labs
from dod.sensors.bias import REMEMBERED, Bias
from dod.sensors.candidates import Search
from dod.sensors.history import History
from dod.sensors.regression import Candidate, Features, Regression, Samples, choose, cross_validate

PAST_LABS = 4
CHECKPOINTS = np.array([0.0, 0.2, 0.4, 0.6, 0.8])  # shares of the usual duration


class Band(NamedTuple):
    value: Array
    lower: Array
    upper: Array


@dataclass
class Scale:
    """The scale on which a quality is modelled, and how its errors are spread there."""

    log: bool
    smallest: float  # of the training values
    largest: float
    freedom: int  # of Student's t: errors go together within a batch, so batches are what count

    @classmethod
    def learn(cls, samples: Samples, probe: Candidate) -> "Scale":
        """Logarithms if the values span a wide range and `probe`'s held-out errors are likelier that way."""
        values = samples.values
        independent = min(len(values), 30) if samples.continuous else len(set(samples.batches))
        scale = cls(False, float(values.min()), float(values.max()), max(independent - 1, 1))
        if 0 < 2 * scale.smallest < scale.largest and len(values) > 6 and samples.folds():
            plain, logged = (
                np.nanmean((cross_validate([probe], replace(samples, values=each))[0] - each) ** 2)
                for each in (values, np.log(values))
            )
            scale.log = bool(logged * np.exp(2 * np.log(values).mean()) < plain)
        return scale

    def forward(self, values: Array) -> Array:
        return np.log(np.maximum(values, self.smallest / 10)) if self.log else values

    def band(self, centre: Array, sd: Array | float, level: float = 0.95) -> Band:
        half = sd * stdtrit(self.freedom, (1 + level) / 2)
        ends = np.array([centre, centre - half, centre + half])
        if not self.log:
            return Band(*ends)
        # Far above the training range the exponential continues as its tangent, so it cannot overflow.
        top = np.log(10 * self.largest)
        return Band(*(np.exp(np.minimum(ends, top)) * (1 + np.maximum(ends - top, 0))))


class HeldOut(NamedTuple):
    """What a model made of values that it was not fitted to."""

    samples: Samples  # in the quality's own unit
    band: Band
    sensors_only: Array


@dataclass
class Informed:
    """A regression that also takes the last lab values, for as long as they are as fresh as in training."""

    regression: Regression
    sd: float
    oldest: Array  # (PAST_LABS,), the greatest age of each


@dataclass
class Tracker:
    scale: Scale
    regression: Regression
    bias: Bias
    informed: Informed | None = None

    @property
    def predictable(self) -> bool:
        return bool(self.regression.members or self.informed)

    @classmethod
    def learn(cls, samples: Samples, search: Search, delay: float) -> tuple["Tracker", HeldOut]:
        candidates = search.tracking()
        scale = Scale.learn(samples, candidates[-1])
        scaled = replace(samples, values=scale.forward(samples.values))
        regression, predicted = choose(candidates, scaled)
        errors, checked = scaled.values - predicted, np.isfinite(predicted)
        ages, past_errors = _past_in_batches(scaled, errors, delay, REMEMBERED)
        spacings = np.diff(scaled.times)[(np.diff(scaled.batches) == 0) & (np.diff(scaled.times) > 0)]
        spacing = float(np.median(spacings)) if len(spacings) else 1.0
        bias = Bias.learn(errors[checked], ages[checked], past_errors[checked], spacing)
        correction, sd = bias.correction(ages, past_errors)
        tracker, centre = cls(scale, regression, bias), predicted + correction
        if samples.continuous:
            tracker._inform(scaled, search, delay, centre, sd)
        return tracker, HeldOut(samples, scale.band(centre, sd), scale.band(predicted, 0.0).value)

    def _inform(self, samples: Samples, search: Search, delay: float, centre: Array, sd: Array) -> None:
        """Keep a regression on past lab values if it beats the bias correction, and update `centre` and `sd`."""
        ages, past = _past_in_batches(samples, samples.values, delay, PAST_LABS)
        rows = np.flatnonzero(np.isfinite(past).all(axis=1))
        if len(rows) < 50:
            return
        informed = replace(samples, features=samples.features | {"past labs": past}).where(rows)
        regression, predicted = choose(search.with_labs(), informed)
        error = np.sqrt(np.nanmean((predicted - informed.values) ** 2))
        if regression.members and error**2 < np.nanmean((centre - samples.values) ** 2):
            self.informed = Informed(regression, float(error), np.quantile(ages[rows], 0.95, axis=0) + TIE)
            centre[rows], sd[rows] = predicted, error

    def estimate(self, history: History, rows: Array, labs: Labs, delay: float, level: float) -> Band:
        """The quality at these rows, corrected by the lab values that had arrived by then."""
        times, labs = history.times[rows], matched(history, labs)
        latest = labs.latest(times, delay, REMEMBERED)
        used = np.unique(latest[latest >= 0])
        both = np.concatenate([rows, history.rows_at(labs.times[used])])
        predicted = self.regression.predict(
            features(history, both, self.regression.groups), history.phases(both)
        )
        values, errors = self.scale.forward(labs.values), np.full(len(labs.values), np.nan)
        errors[used] = values[used] - predicted[len(rows) :]
        ages = times[:, None] - _taken(labs.times, latest)
        correction, sd = self.bias.correction(ages, _taken(errors, latest))
        centre = predicted[: len(rows)] + correction
        if self.informed and (fresh := (ages[:, :PAST_LABS] <= self.informed.oldest).all(axis=1)).any():
            regression = self.informed.regression
            inputs = features(history, rows[fresh], regression.groups - {"past labs"})
            inputs["past labs"] = _taken(values, latest[fresh, :PAST_LABS])
            centre[fresh], sd[fresh] = (
                regression.predict(inputs, history.phases(rows[fresh])),
                self.informed.sd,
            )
        return self.scale.band(centre, sd, level)


@dataclass
class Forecaster:
    """A regression for each checkpoint along a batch, and a last one for the finished batch."""

    scale: Scale
    regressions: list[Regression]
    errors: Array  # held-out, of each regression

    @classmethod
    def learn(cls, stops: list[Samples], search: Search) -> tuple["Forecaster", list[HeldOut]]:
        """`stops` are the batches that were still running at each checkpoint, and then all at their ends."""
        scale = Scale.learn(stops[-1], search.final(finished=False)[0])
        final = replace(stops[-1], values=scale.forward(stops[-1].values))
        last = choose(search.final(finished=True), final)
        regressions, errors, held = [], [], []
        for stop in stops:
            # What a whole batch does not tell, a part of it would seem to tell only by luck.
            usable = last[0].members and len(stop.values) >= len(final.values) / 2
            stop = stop if usable else stops[-1]
            scaled = replace(stop, values=scale.forward(stop.values))
            candidates = search.final(finished=False) if usable else []
            regression, predicted = (
                last if len(regressions) == len(CHECKPOINTS) else choose(candidates, scaled)
            )
            regressions.append(regression)
            errors.append(np.sqrt(np.mean((predicted - scaled.values) ** 2)))
            band = scale.band(predicted, errors[-1])
            held.append(HeldOut(stop, band, band.value))
        return cls(scale, regressions, np.array(errors)), held

    def forecast(self, history: History, stop: int, row: int, level: float) -> Band:
        regression, rows = self.regressions[stop], np.array([row])
        centre = regression.predict(features(history, rows, regression.groups), history.phases(rows))
        return self.scale.band(centre, self.errors[stop], level)


def checkpoint_rows(history: History) -> Array:
    """The first reading at or after each checkpoint; past the last reading for those not yet reached."""
    return np.searchsorted(history.times, history.times[0] + CHECKPOINTS * history.plant.duration - TIE)


def features(history: History, rows: Array, groups: set[str]) -> Features:
    return {group: history.features(group, rows) for group in groups}


def matched(history: History, labs: Labs) -> Labs:
    """The lab values whose samples were taken while the process was being logged."""
    rows = history.rows_at(labs.times)
    return labs.where((rows >= 0) & (labs.times - history.times[rows] <= history.plant.reach))


def _taken(values: Array, positions: Array) -> Array:
    return np.append(values, np.nan)[np.maximum(positions, -1)]


def _past_in_batches(samples: Samples, values: Array, delay: float, count: int) -> tuple[Array, Array]:
    """For each sample, the ages and `values` (n, count) of its batch's samples that had arrived before it."""
    ages, past = np.empty((2, len(values), count))
    for batch in np.unique(samples.batches):
        own = samples.batches == batch
        times = samples.times[own]
        latest = Labs(times, values[own]).latest(times, max(delay, 2 * TIE), count)
        ages[own], past[own] = times[:, None] - _taken(times, latest), _taken(values[own], latest)
    return ages, past
