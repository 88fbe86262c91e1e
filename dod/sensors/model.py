"""A trained soft sensor on arrays: what `SoftSensor` and `LiveSensor` both ask."""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.estimators import check_level
from dod.sensors.features.history import History
from dod.sensors.features.plant import Plant
from dod.sensors.monitor import Monitor, responsible
from dod.sensors.quality.forecaster import Forecaster
from dod.sensors.quality.scale import Band
from dod.sensors.quality.tracker import Tracker
from dod.sensors.records import Estimate, Value
from dod.sensors.tables.batches import Labs, Layout


@dataclass
class SensorModel:
    layout: Layout
    plant: Plant
    monitor: Monitor
    trackers: dict[str, Tracker]
    forecasters: dict[str, Forecaster]

    def track(self, history: History, rows: Array, labs: dict[str, Labs], level: float) -> dict[str, Band]:
        check_level(level)
        return {
            name: tracker.estimate(history, rows, labs.get(name, Labs()), self.layout.lab_delay, level)
            for name, tracker in self.trackers.items()
        }

    def watch(self, history: History, rows: Array) -> tuple[Array, list[list[str]], list[list[str]]]:
        """For each row: its novelty, the tags responsible if that is above 1, and the tags gone missing."""
        novelty, parts = self.monitor.check(history, rows)
        tags = self.layout.tags
        blamed = [
            responsible(part, [*tags, "elapsed time"]) if far > 1 else []
            for far, part in zip(novelty, parts, strict=True)
        ]
        return novelty, blamed, [[tags[tag] for tag in np.flatnonzero(row)] for row in history.missing(rows)]

    def finals(self, history: History, done: bool, level: float) -> dict[str, Value]:
        check_level(level)
        return {name: _value(*each.forecast(history, done, level)) for name, each in self.forecasters.items()}

    def latest(
        self, name: str, history: History, labs: dict[str, Labs], done: bool, level: float
    ) -> Estimate:
        """All that can be said at the last reading."""
        rows, now = np.array([history.count - 1]), history.times[-1]
        (novelty,), (tags,), (missing,) = self.watch(history, rows)
        concerns = {
            "The process has left what the sensor was trained on": tags,
            "These tags have stopped arriving": missing,
            "Never sampled this early in training": [
                quality for quality, each in self.trackers.items() if each.earliness(history, rows)[0]
            ],
            "The last lab value is far outside those of training, so check it": [
                quality
                for quality, each in labs.items()
                if self.trackers[quality].scale.is_far(each.values[-1:])
            ],
        }
        warnings = [f"{concern}: {', '.join(names)}." for concern, names in concerns.items() if names]
        return Estimate(
            batch=name,
            time=self.layout.shown(now),
            readings=history.count,
            quality={
                quality: _value(band, self.trackers[quality].predictable)
                for quality, band in self.track(history, rows, labs, level).items()
            },
            final=self.finals(history, done, level),
            labs_used=sum(int(np.sum(history.matched(each).times <= now)) for each in labs.values()),
            novelty=novelty,
            unusual=novelty > 1 or bool(missing),
            tags=tags,
            missing=missing,
            warning=" ".join(warnings) or None,
        )


def _value(band: Band, predictable: bool) -> Value:
    return Value(value=band.value[0], lower=band.lower[0], upper=band.upper[0], predictable=predictable)
