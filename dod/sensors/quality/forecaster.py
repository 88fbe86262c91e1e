"""The quality at the end of a batch, from as much of the batch as there is."""

from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from dod.arrays import Array
from dod.sensors.features.history import History
from dod.sensors.quality.candidates import Search
from dod.sensors.quality.choice import Contest
from dod.sensors.quality.regression import Candidate, Regression, Samples
from dod.sensors.quality.scale import Band, HeldOut, Scale
from dod.sensors.tables.batches import TIE

CHECKPOINTS = np.array([0.0, 0.2, 0.4, 0.6, 0.8])  # shares of the usual duration


@dataclass
class Forecaster:
    """A regression for each checkpoint along a batch, and a last one for the finished batch."""

    scale: Scale
    regressions: list[Regression]
    answering: tuple[int, ...] = tuple(range(len(CHECKPOINTS)))  # whose regression serves at each checkpoint

    @classmethod
    def learn(cls, stops: list[Samples], search: Search) -> tuple["Forecaster", list[HeldOut]]:
        """`stops` are the batches that were still running at each checkpoint, and then all at their ends."""
        *along, end = stops
        scale = Scale.learn(end, search.probes())

        def fit(stop: Samples, candidates: list[Candidate]) -> tuple[Regression, HeldOut]:
            scaled = replace(stop, values=scale.forward(stop.values))
            regression, predicted = Contest(candidates, scaled).winner()
            band = scale.band(predicted, regression.error)
            return regression, HeldOut(stop, band, band.value)

        last, mean = fit(end, search.final(finished=True)), fit(end, [])
        # What a whole batch does not tell, a part of it would seem to tell only by luck.
        fits = [
            fit(stop, search.final(finished=False))
            if last[0].members and 2 * len(stop.values) > len(end.values)
            else mean
            for stop in along
        ]
        regressions, held = zip(*fits, last, strict=True)
        # What an earlier checkpoint has told is not forgotten at one that tells nothing.
        telling = [index * bool(regression.members) for index, (regression, _) in enumerate(fits)]
        answering = tuple(accumulate(telling, max))
        return cls(scale, list(regressions), answering), [held[stop] for stop in (*answering, -1)]

    def forecast(self, history: History, done: bool, level: float) -> tuple[Band, bool]:
        """From the last checkpoint passed, or all of a batch that is `done`; and if it beats the mean."""
        rows = checkpoint_rows(history)
        stop = -1 if done else self.answering[np.sum(rows < history.count) - 1]
        regression, row = self.regressions[stop], history.count - 1 if done else rows[stop]
        band = self.scale.band(regression.at(history, np.array([row])), regression.error, level)
        return band, bool(regression.members)


def checkpoint_rows(history: History) -> Array:
    """The first reading at or after each checkpoint; past the last reading for those not yet reached."""
    return np.searchsorted(history.times, history.times[0] + CHECKPOINTS * history.plant.duration - TIE)
