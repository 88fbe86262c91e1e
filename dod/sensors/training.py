"""From batches to a trained sensor and its summary."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError, LimitError
from dod.parallel import one_thread, report
from dod.sensors.cleaning import without_error_codes, without_gross_errors
from dod.sensors.features.history import History
from dod.sensors.features.plant import learn_plant
from dod.sensors.model import SensorModel
from dod.sensors.monitor import Monitor
from dod.sensors.quality.candidates import Search
from dod.sensors.quality.forecaster import Forecaster, checkpoint_rows
from dod.sensors.quality.regression import Candidate, Samples
from dod.sensors.quality.scale import HeldOut
from dod.sensors.quality.tracker import Tracker
from dod.sensors.records import QualitySummary, Summary
from dod.sensors.settings import Settings
from dod.sensors.summary import summarise, summarise_quality
from dod.sensors.tables.batches import Batch, Labs, Layout

FEWEST_BATCHES = 3
FEWEST_IN_A_RUN = 10
MOST_TAGS, MOST_QUALITIES = 1000, 100


@dataclass
class Trainer:
    histories: list[History]
    batches: list[Batch]
    search: Search
    notes: list[str]

    def learn(self, quality: str, model: SensorModel) -> QualitySummary:
        """Give `model` whichever of a tracker and a forecaster the lab values allow."""
        self.batches = without_gross_errors(quality, self.batches, self.histories, self.notes)
        during = None
        ahead: list[HeldOut] = []
        if samples := self.tracked(quality):
            model.trackers[quality], during = Tracker.learn(samples, self.search, model.layout.lab_delay)
        if stops := self.stops(quality):
            model.forecasters[quality], ahead = Forecaster.learn(stops, self.search)
        return summarise_quality(model, quality, during, ahead, [batch.name for batch in self.batches])

    def tracked(self, quality: str) -> Samples | None:
        """Each lab value with the reading at which its sample was taken."""
        given = [batch.labs.get(quality, Labs()) for batch in self.batches]
        labs = [history.matched(each) for history, each in zip(self.histories, given, strict=True)]
        if lost := sum(len(each.times) for each in given) - sum(len(each.times) for each in labs):
            self.notes.append(f"{lost} values of {quality} were sampled while nothing was logged.")
        # One sample at the end of each batch says nothing of the way there.
        if all(
            (history.rows_at(own.times) >= 0.95 * (history.count - 1)).all()
            for history, own in zip(self.histories, labs, strict=True)
        ):
            return None
        return self._enough(self._samples(self.search.tracking(), labs))

    def stops(self, quality: str) -> list[Samples] | None:
        """The final values with the features at each checkpoint, and then with those at the end."""
        if self.search.continuous:
            return None
        rows = np.array([[*checkpoint_rows(history), history.count - 1] for history in self.histories])
        stops = [self._finals(quality, at_stop) for at_stop in rows.T]
        return stops if self._enough(stops[-1]) else None

    def _finals(self, quality: str, rows: Array) -> Samples:
        """At one row of each batch; but not of those that had ended by then, or have no final value."""
        labs = [
            Labs(history.times[[row]], np.array([batch.finals[quality]]))
            if row < history.count and quality in batch.finals
            else Labs()
            for row, history, batch in zip(rows, self.histories, self.batches, strict=True)
        ]
        return self._samples(self.search.final(finished=True), labs)

    def _samples(self, candidates: list[Candidate], labs: list[Labs]) -> Samples:
        """Each batch's `labs`, with the features that the candidates take."""
        groups = {group for candidate in [*candidates, *self.search.probes()] for group in candidate.groups}
        pairs = list(zip(self.histories, labs, strict=True))
        moments = [(history, history.rows_at(own.times)) for history, own in pairs]
        return Samples(
            features={
                group: np.vstack([history.features(group, rows) for history, rows in moments])
                for group in groups
            },
            phases=np.concatenate([history.phases(rows) for history, rows in moments]),
            values=np.concatenate([own.values for own in labs]),
            batches=np.repeat(np.arange(len(labs)), [len(own.values) for own in labs]),
            times=np.concatenate([own.times - history.times[0] for history, own in pairs]),
            continuous=self.search.continuous,
        )

    def _enough(self, samples: Samples) -> Samples | None:
        if samples.continuous:
            return samples if len(samples.values) >= FEWEST_IN_A_RUN else None
        return samples if len(set(samples.batches)) >= FEWEST_BATCHES else None


def train(
    batches: list[Batch], layout: Layout, settings: Settings, regressor: Any, notes: list[str]
) -> tuple[SensorModel, Summary]:
    _check_size(batches, layout)
    with one_thread():
        batches = without_error_codes(batches, layout.tags, notes)
        plant = learn_plant(batches, layout, settings)
        histories = [History.of(plant, batch) for batch in batches]
        trainer = Trainer(histories, batches, Search(settings, regressor, plant.continuous), notes)
        monitor, unusual = Monitor.learn(histories)
        model = SensorModel(layout, plant, monitor, {}, {})
        qualities: list[QualitySummary] = []
        for quality in layout.qualities:
            report("qualities", len(qualities), len(layout.qualities))
            qualities.append(trainer.learn(quality, model))
    if layout.qualities and not (model.trackers or model.forecasters):
        raise InputError(
            f"Too few lab values match the logs: a quality needs {FEWEST_BATCHES} batches, or "
            f"{FEWEST_IN_A_RUN} values in a continuous run. Check that both tables have the same batch names "
            f"and the same clock. {' '.join(notes)}"
        )
    report("qualities", len(qualities), len(qualities))
    unusual_names = [] if plant.continuous else [batches[index].name for index in np.flatnonzero(unusual)]
    return model, summarise(model, batches, qualities, unusual_names, notes)


def _check_size(batches: list[Batch], layout: Layout) -> None:
    if len(layout.tags) > MOST_TAGS or len(layout.qualities) > MOST_QUALITIES:
        raise LimitError(
            f"A sensor takes up to {MOST_TAGS:,} tags and {MOST_QUALITIES} qualities. "
            "Name those that matter with `tags` and `quality`."
        )
    if 1 < len(batches) < FEWEST_BATCHES:
        raise InputError(f"Validating by whole batches takes at least {FEWEST_BATCHES}. Add more batches.")
