"""A batch so far, and the features of any moment in it.

Training and streaming both go through here. Row i of every array depends only on readings 0 to i, and a
feature of row i reads no later row: that is why an estimate cannot use the future. A new reading costs the
same however long the batch has run.
"""

import numpy as np

from dod.arrays import Array
from dod.errors import LimitError
from dod.scaling import divide
from dod.sensors.features.plant import Plant, carried_forward, last_read
from dod.sensors.tables.batches import TIE, Batch, Labs

MOST_VALUES = 20_000_000  # readings times tags, in one batch
SLICES = 20
STRIDE = 64  # readings


class History:
    def __init__(self, plant: Plant) -> None:
        self.plant, self.count = plant, 0
        self._clocks = np.empty((2, 0))  # time and progress
        self._tags = np.empty((3, 0, len(plant.start)))  # latest value, its integral, and when it was read
        self._alignment_states = [np.empty(0)]  # at the start of each stride

    @classmethod
    def of(cls, plant: Plant, batch: Batch) -> "History":
        history = cls(plant)
        history.append(batch.times, batch.readings)
        return history

    @property
    def times(self) -> Array:
        return self._clocks[0, : self.count]

    @property
    def progress(self) -> Array:
        return self._clocks[1, : self.count]

    def append(self, times: Array, readings: Array) -> None:
        """Readings (n, tags), later than any before."""
        plant, old, new = self.plant, self.count, self.count + len(times)
        self._reserve(new)
        if old:
            time, (value, integral, read) = self.times[-1], self._tags[:, old - 1]
        else:
            time = times[0]
            value, integral, read = plant.start, np.zeros_like(plant.start), np.full_like(plant.start, time)
        values = carried_forward(np.clip(readings, *plant.bounds), value)
        self._tags[0, old:new] = values
        self._tags[1, old:new] = integral + np.cumsum(values * np.diff(times, prepend=time)[:, None], axis=0)
        self._tags[2, old:new] = last_read(times, readings, read)
        self._clocks[0, old:new] = times
        self.count = new
        self._align(old)

    def rewind(self, time: float) -> None:
        """Drop the readings from `time` on, so that they can be appended again with one that came late."""
        self.count = int(np.searchsorted(self.times, time))

    def rows_at(self, times: Array) -> Array:
        """The last reading at or before each time; -1 before the first."""
        return np.searchsorted(self.times, times + TIE, side="right") - 1

    def matched(self, labs: Labs) -> Labs:
        """The lab values whose samples were taken while the process was being logged."""
        rows = self.rows_at(labs.times)
        return labs.where((rows >= 0) & (labs.times - self.times[rows] <= self.plant.reach))

    def elapsed(self, rows: Array) -> Array:
        return self.times[rows] - self.times[0]

    def missing(self, rows: Array) -> Array:
        """(n, tags): which tags have gone unread for too long."""
        return self.times[rows, None] - self._tags[2, rows] > self.plant.patience

    def wild(self, rows: Array) -> Array:
        """(n, tags): which readings lay so far outside the training range that they were cut off."""
        return (self._tags[0, rows, None] == self.plant.bounds).any(axis=1)

    def phases(self, rows: Array) -> Array:
        """The phase at each row; without a phase column, the stage of progress."""
        if self.plant.phase is not None:
            return self._tags[0, rows, self.plant.phase].astype(int)
        stages = self.plant.alignment.stages
        return np.minimum(self.progress[rows] * stages, stages - 1).astype(int)

    def window_means(self, rows: Array, lags: Array) -> Array:
        """(n, lags, tags): the mean of each tag between one lag and the next, starting from now."""
        edges = np.append(0.0, lags)
        integrals = self._integrals(self.times[rows, None] - edges, rows[:, None])
        means = -np.diff(integrals, axis=1) / np.diff(edges)[:, None]
        # Differences of integrals carry rounding error, which scaling would blow up in a steady tag.
        now = self._tags[0, rows, None]
        return np.where(np.abs(means - now) <= 1e-8 * np.abs(now), now, means)

    def features(self, group: str, rows: Array) -> Array:
        """(n, features), NaN for a stage that has not begun."""
        if group == "current":
            clocks = [] if self.plant.continuous else [self.elapsed(rows), self.progress[rows]]
            return np.column_stack([self._tags[0, rows], *clocks])
        if group == "logs":
            return self._logs(rows)
        if group == "lags":
            means = self.window_means(rows, self.plant.lags)[:, :, self.plant.moving]
            return means.reshape(len(rows), means.shape[1] * means.shape[2])
        if group == "summaries":
            means = self._means(np.zeros_like(rows), rows)
            return np.hstack([means, self._tags[1, rows][:, self.plant.moving]])
        return self._stages(rows) if group == "stages" else self._trajectory(rows)

    def _align(self, first: int) -> None:
        """The progress from row `first` on. A state for every row would outweigh the readings."""
        states, progress = self._alignment_states, self.progress
        for start in range(first - first % STRIDE, self.count, STRIDE):
            rows, stride = np.arange(start, min(start + STRIDE, self.count)), start // STRIDE
            reached, state = self.plant.alignment.advance(
                self._tags[0, rows], self.elapsed(rows), states[stride]
            )
            states[stride + 1 :] = [state]
            progress[rows] = np.maximum.accumulate(np.maximum(reached, progress[start - 1] if start else 0.0))

    def _trajectory(self, rows: Array) -> Array:
        """The batch so far, stretched to a fixed length and unfolded."""
        edges = rows[:, None] * np.arange(SLICES + 1) // SLICES
        return np.hstack([self._means(edges[:, index], edges[:, index + 1]) for index in range(SLICES)])

    def _logs(self, rows: Array) -> Array:
        """Of the smoothed positive tags and the time, since rates and properties tend to be power laws."""
        plant, positive = self.plant, self.plant.log_floors > 0
        smoothed = self.window_means(rows, plant.lags[:1])[:, 0, positive]
        clocks = [] if plant.continuous else [self.elapsed(rows) + 0.02 * plant.duration]
        return np.log(np.column_stack([np.maximum(smoothed, plant.log_floors[positive]), *clocks]))

    def _stages(self, rows: Array) -> Array:
        """The time spent in each stage so far, and each tag's mean and last value in it."""
        count = self.plant.alignment.stages
        borders = np.searchsorted(self.progress, np.arange(1, count) / count).tolist()
        columns = []
        for first, following in zip([0, *borders], [*borders, self.count], strict=True):
            last = np.clip(following - 1, 0, rows)
            before = np.minimum(max(first - 1, 0), last)
            values = np.hstack([self._means(before, last), self._tags[0, last][:, self.plant.moving]])
            columns += [
                self.times[last] - self.times[before],
                np.where((first <= last)[:, None], values, np.nan),
            ]
        return np.column_stack(columns)

    def _means(self, before: Array, last: Array) -> Array:
        """Of the moving tags, over the rows after `before` up to `last`."""
        span = (self.times[last] - self.times[before])[:, None]
        means = divide(self._tags[1, last] - self._tags[1, before], span)
        return np.where(span > 0, means, self._tags[0, last])[:, self.plant.moving]

    def _integrals(self, times: Array, latest: Array) -> Array:
        """A reading stands for the time since the one before it, and the first for all time before."""
        following = np.minimum(np.searchsorted(self.times, times), latest)
        return (
            self._tags[1, following] - self._tags[0, following] * (self.times[following] - times)[..., None]
        )

    def _reserve(self, count: int) -> None:
        check_length(count, self._tags.shape[2])
        if (lacking := count - self._clocks.shape[1]) > 0:
            more = max(lacking, self.count)  # doubling keeps the cost of copying level
            self._clocks = np.pad(self._clocks, ((0, 0), (0, more)))
            self._tags = np.pad(self._tags, ((0, 0), (0, more), (0, 0)))


def check_length(readings: int, tags: int) -> None:
    if readings * tags > MOST_VALUES:
        raise LimitError(
            f"A batch may hold {MOST_VALUES // tags:,} readings of {tags} tags. "
            "Log less often, or go on under a new batch name."
        )
