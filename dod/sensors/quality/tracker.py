"""The quality now: from the readings alone until a lab value arrives, and then with the lab's help."""

from dataclasses import dataclass, replace

import numpy as np

from dod.arrays import Array
from dod.scaling import divide
from dod.sensors.features.history import History
from dod.sensors.quality.bias import FEWEST_ROWS, HALF_LIFE, REMEMBERED, Bias, widening
from dod.sensors.quality.candidates import Search
from dod.sensors.quality.choice import Contest
from dod.sensors.quality.regression import Regression, Samples
from dod.sensors.quality.scale import Band, HeldOut, Scale
from dod.sensors.tables.batches import TIE, Labs

PAST_LABS = 4
WATCHED = 4 * HALF_LIFE
FEWEST_FOR_PAST_LABS = 50


@dataclass
class Informed:
    """A regression that also takes the last lab values, for as long as they are as fresh as in training."""

    regression: Regression
    oldest: Array  # (PAST_LABS,), the greatest age of each


@dataclass
class Tracker:
    scale: Scale
    alone: Regression  # the best at getting the level right
    corrected: Regression  # the best at following the changes, once the lab has set the level
    bias: Bias
    earliest: float  # the time of the first training sample in any batch
    informed: Informed | None = None
    watched: int = 0  # how many of the latest lab values may widen the band

    @property
    def predictable(self) -> bool:
        return bool(self.alone.members or self.corrected.members or self.informed)

    @classmethod
    def learn(cls, samples: Samples, search: Search, delay: float) -> tuple["Tracker", HeldOut]:
        scale = Scale.learn(samples, search.probes())
        scaled = replace(samples, values=scale.forward(samples.values))
        earlier = _earlier_samples(scaled, delay)
        past = earlier[:, :REMEMBERED]
        ages, spacing = scaled.times[:, None] - _taken(scaled.times, past), _spacing(scaled)

        contest = Contest(search.tracking(), scaled)
        alone, sensors_only = contest.winner()
        known = np.isfinite(_taken(sensors_only, past))
        helped = known[:, 0] & np.isfinite(sensors_only)
        typical = Bias.typical(spacing).weights(ages, known)[0]

        def after_correction(errors: Array) -> Array:
            return np.where(helped, errors - np.nansum(typical * _taken(errors, past), axis=1), np.nan)

        enough = helped.sum() >= FEWEST_ROWS
        corrected, predicted = contest.winner(after_correction) if enough else (alone, sensors_only)
        errors = scaled.values - predicted
        bias = Bias.learn(errors, ages, _taken(errors, past), spacing)
        correction, sd = bias.correction(ages, _taken(errors, past))
        centre, sd = np.where(helped, predicted + correction, sensors_only), np.where(helped, sd, alone.error)

        earliest = 0.0 if samples.continuous else float(samples.times.min())
        tracker = cls(scale, alone, corrected, bias, earliest, watched=WATCHED)
        if samples.continuous:
            tracker._inform(scaled, search, past[:, :PAST_LABS], centre, sd)
        surprises = np.where(helped, divide(scaled.values - centre, sd), np.nan)
        sd *= widening(_taken(surprises, earlier))
        return tracker, HeldOut(samples, scale.band(centre, sd), scale.band(sensors_only, 0.0).value)

    def _inform(self, samples: Samples, search: Search, past: Array, centre: Array, sd: Array) -> None:
        """Keep a regression on past lab values if it beats the bias correction; update `centre` and `sd`."""
        rows = np.flatnonzero((past >= 0).all(axis=1))
        if len(rows) < FEWEST_FOR_PAST_LABS:
            return
        informed = replace(samples, features=samples.features | {"past labs": _taken(samples.values, past)})
        regression, predicted = Contest(search.with_labs(), informed.where(rows)).winner()
        if regression.members and regression.error**2 < np.nanmean((centre - samples.values) ** 2):
            ages = samples.times[rows, None] - samples.times[past[rows]]
            self.informed = Informed(regression, np.quantile(ages, 0.95, axis=0) + TIE)
            centre[rows], sd[rows] = predicted, regression.error

    def estimate(self, history: History, rows: Array, labs: Labs, delay: float, level: float) -> Band:
        """The quality at these rows, with the lab values that had arrived by then."""
        labs = history.matched(labs)
        labs = replace(labs, values=self.scale.forward(labs.values))
        now, wait = history.times[rows], 0.0 if labs.arrived else delay
        recent = labs.latest(now, wait, self.watched)
        # What was expected at the recent samples is worked out along with the rows that were asked for.
        checked = np.unique(recent[recent > 0])  # the very first tests the model that has no lab values
        then = history.rows_at(labs.times[checked])
        past = [labs.latest(now, wait, REMEMBERED), labs.before(history.times[then], delay, REMEMBERED)]
        centre, sd = self._expected(history, np.r_[rows, then], labs, np.vstack(past))
        asked = len(rows)
        surprises = np.full(len(labs.values), np.nan)
        surprises[checked] = divide(labs.values[checked] - centre[asked:], sd[asked:])
        return self.scale.band(centre[:asked], sd[:asked] * widening(_taken(surprises, recent)), level)

    def _expected(self, history: History, rows: Array, labs: Labs, past: Array) -> tuple[Array, Array]:
        """Mean and sd (n,) on the model's scale, with the help of the lab values `past` (n, REMEMBERED)."""
        ages = history.times[rows, None] - _taken(labs.times, past)
        alone = past[:, 0] < 0
        fresh = np.all(ages[:, :PAST_LABS] <= (self.informed.oldest if self.informed else -np.inf), axis=1)
        centre, sd = np.empty((2, len(rows)))
        if alone.any():
            centre[alone], sd[alone] = self.alone.at(history, rows[alone]), self.alone.error
        if self.informed and fresh.any():
            regression, values = self.informed.regression, labs.values[past[fresh, :PAST_LABS]]
            centre[fresh], sd[fresh] = regression.at(history, rows[fresh], values), regression.error
        if (rest := ~alone & ~fresh).any():
            centre[rest], sd[rest] = self._corrected(history, rows[rest], labs, past[rest], ages[rest])
        # Held-out errors say nothing of times before any sample was taken, so the band opens up there.
        unsampled = self.earliness(history, rows) * np.ptp(self.scale.forward(self.scale.range)) / 2
        return centre, np.hypot(sd, unsampled)

    def earliness(self, history: History, rows: Array) -> Array:
        """1 at a batch's start, falling to 0 when the first training sample was taken."""
        return np.maximum(self.earliest - history.elapsed(rows) - TIE, 0) / max(self.earliest, TIE)

    def _corrected(
        self, history: History, rows: Array, labs: Labs, past: Array, ages: Array
    ) -> tuple[Array, Array]:
        used = np.unique(past[past >= 0])
        needed, places = np.unique(np.r_[rows, history.rows_at(labs.times[used])], return_inverse=True)
        predicted = self.corrected.at(history, needed)[places]
        errors = np.full(len(labs.values), np.nan)
        errors[used] = labs.values[used] - predicted[len(rows) :]
        correction, sd = self.bias.correction(ages, _taken(errors, past))
        return predicted[: len(rows)] + correction, sd


def _taken(values: Array, positions: Array) -> Array:
    """NaN for a negative position."""
    return np.append(values, np.nan)[np.maximum(positions, -1)]


def _earlier_samples(samples: Samples, delay: float) -> Array:
    """(n, WATCHED): for each sample, those of its batch that had arrived before it was taken."""
    past = np.empty((len(samples.times), WATCHED), dtype=int)
    for batch in np.unique(samples.batches):
        own = np.flatnonzero(samples.batches == batch)
        times = samples.times[own]
        latest = Labs(times, samples.values[own]).before(times, delay, WATCHED)
        past[own] = np.where(latest < 0, -1, latest + own[0])
    return past


def _spacing(samples: Samples) -> float:
    """The usual time between the samples of a batch."""
    intervals = np.diff(samples.times)[np.diff(samples.batches) == 0]
    return float(np.median(intervals[intervals > 0])) if intervals.any() else float(samples.times.max() or 1)
