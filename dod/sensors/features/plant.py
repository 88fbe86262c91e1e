"""What is usual in a plant's logs, learned without the lab values."""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.sensors.features.alignment import Alignment, Clock, Indicator, Warp
from dod.sensors.settings import Settings
from dod.sensors.tables.batches import Batch, Layout
from dod.spec.names import unknown

BATCH_LAGS = np.array([0.005, 0.02, 0.06, 0.2])  # shares of the usual duration
CONTINUOUS_LAGS = np.array([1, 2, 3, 5, 7, 10, 13, 16, 20, 25, 32])  # readings


@dataclass
class Plant:
    continuous: bool  # one long run, in which the time since the start means nothing
    step: float  # the usual time between readings
    duration: float  # of the usual batch
    start: Array  # (tags,), which stand in for a tag until it is first read
    bounds: Array  # (2, tags), far outside the training range, so that a -9999 cannot spoil a whole batch
    moving: Array  # (tags,), whether it ever changes within a batch
    patience: Array  # (tags,), how long it may go unread before it counts as missing
    log_floors: Array  # (tags,), below which a logarithm is level; zero for a tag that has none
    lags: Array
    phase: int | None  # which tag
    alignment: Alignment

    @property
    def reach(self) -> float:
        """How long after a reading a lab sample may be taken and still belong to it."""
        return max(3 * self.step, 0.0 if self.continuous else 0.02 * self.duration)


def learn_plant(batches: list[Batch], layout: Layout, settings: Settings) -> Plant:
    intervals = np.concatenate([np.diff(batch.times) for batch in batches])
    step = float(np.median(intervals)) if len(intervals) else 1.0
    duration = max(float(np.median([np.ptp(batch.times) for batch in batches])), step)
    firsts = [
        batch.readings[np.isfinite(batch.readings).argmax(axis=0), range(len(layout.tags))]
        for batch in batches
    ]
    start = np.nanmedian(firsts, axis=0)
    filled = [
        carried_forward(batch.readings, np.where(np.isnan(first), start, first))
        for batch, first in zip(batches, firsts, strict=True)
    ]
    moving = np.any([np.ptp(readings, axis=0) > 0 for readings in filled], axis=0)
    continuous = len(batches) == 1
    lags = (
        step * CONTINUOUS_LAGS if continuous else np.maximum(duration * BATCH_LAGS, step * 2 ** np.arange(4))
    )
    # A set-point may be logged only when it changes, so each tag is judged by its own habit.
    usual_gap = np.quantile([_longest_gaps(batch) for batch in batches], 0.75, axis=0)
    patience = np.maximum(1.5 * usual_gap, max(5 * step, 0.0 if continuous else 0.02 * duration))
    patience[np.isin(layout.tags, layout.conditions) | (usual_gap > duration / 2)] = np.inf
    return Plant(
        continuous=continuous,
        step=step,
        duration=duration,
        start=start,
        bounds=_bounds(filled),
        moving=moving,
        patience=patience,
        log_floors=_log_floors(filled) * moving,
        lags=np.unique(settings.lags or lags),
        phase=layout.tags.index(layout.phase) if layout.phase else None,
        alignment=Clock(duration) if continuous else _alignment(filled, duration, layout, settings),
    )


def carried_forward(values: Array, before: Array) -> Array:
    """`values` (n, tags) with each gap filled by the last value, or by `before` (tags,) at the top."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    source = np.maximum.accumulate(np.where(gaps, 0, np.arange(1, len(values) + 1)[:, None]), axis=0)
    return np.take_along_axis(np.vstack([before, values]), source, axis=0)


def last_read(times: Array, readings: Array, before: Array) -> Array:
    """(n, tags): when each tag was last read."""
    return carried_forward(np.where(np.isnan(readings), np.nan, times[:, None]), before)


def _bounds(filled: list[Array]) -> Array:
    low = np.min([readings.min(axis=0) for readings in filled], axis=0)
    high = np.max([readings.max(axis=0) for readings in filled], axis=0)
    margin = 2 * np.where(high > low, high - low, 1 + np.abs(high))
    return np.array([low - margin, high + margin])


def _log_floors(filled: list[Array]) -> Array:
    sample = np.vstack([readings[:: 1 + len(readings) // 200] for readings in filled])
    low, middle, high = np.quantile(sample, [0.01, 0.5, 0.99], axis=0)
    return np.maximum(low / 2, high / 1000) * (middle > 0) * (low > -0.05 * high)


def _longest_gaps(batch: Batch) -> Array:
    read = last_read(batch.times, batch.readings, np.full(batch.readings.shape[1], batch.times[0]))
    return np.max(batch.times[:, None] - read, axis=0)


def _alignment(filled: list[Array], duration: float, layout: Layout, settings: Settings) -> Alignment:
    how = settings.align
    if how == "auto":
        how = "indicator" if settings.indicator else "phase" if layout.phase else "warp"
    if how == "clock":
        return Clock(duration)
    if how == "warp":
        return Warp.learn(filled)
    if how == "phase":
        if not layout.phase:
            raise InputError("Aligning by phase needs a column that names the step. Give it as `phase`.")
        return Indicator(layout.tags.index(layout.phase), -0.5, len(layout.phases) - 0.5, len(layout.phases))
    if settings.indicator not in layout.tags:
        raise InputError(
            f"The indicator must be a tag: {unknown('tag', settings.indicator or '', layout.tags)}"
        )
    tag = layout.tags.index(settings.indicator)
    first, last = np.median([readings[[0, -1], tag] for readings in filled], axis=0)
    if first == last:
        raise InputError(
            f"{settings.indicator!r} ends where it starts. Choose an indicator that rises or falls."
        )
    return Indicator(tag, first, last)
