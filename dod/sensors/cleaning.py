"""Gross errors in the training data: one logger's -9999 or one slipped decimal point would spoil a fit."""

from dataclasses import replace

import numpy as np

from dod.arrays import Array
from dod.comparison.screening import contradicted
from dod.sensors.features.history import History
from dod.sensors.monitor import STRETCHES
from dod.sensors.tables.batches import Batch, Labs
from dod.storage.tables.notes import listed

FAR = 5.0  # times the usual batch's range
MOST_CODES = 10  # more different values than this were measured, and are not error codes
SCREENED_AT_ONCE = 3000  # lab values


def without_error_codes(batches: list[Batch], tags: list[str], notes: list[str]) -> list[Batch]:
    """Copies in which a measured tag's few values far outside its usual range are gaps."""
    readings = [batch.readings for batch in batches]
    stretches = (
        readings if len(batches) > 1 else np.array_split(readings[0], min(STRETCHES, len(readings[0])))
    )
    lows, highs = (np.array([end.reduce(each) for each in stretches]) for end in (np.fmin, np.fmax))
    cleaned = [replace(batch, readings=batch.readings.copy()) for batch in batches]
    for index, tag in enumerate(tags):
        low, high = np.nanmedian(lows[:, index]), np.nanmedian(highs[:, index])
        values = np.concatenate([each[:, index] for each in readings])
        off = np.maximum(low - values, values - high)
        codes = np.unique(values[off > FAR * (high - low)])
        if high > low and 0 < len(codes) <= MOST_CODES < len(np.unique(values[off <= 0])):
            for batch in cleaned:
                batch.readings[np.isin(batch.readings[:, index], codes), index] = np.nan
            shown = listed([f"{code:g}" for code in codes])
            notes.append(f"These readings of {tag} lie far outside its range, and count as gaps: {shown}.")
    return cleaned


def without_gross_errors(
    quality: str, batches: list[Batch], histories: list[History], notes: list[str]
) -> list[Batch]:
    """Copies without the values of `quality` that those sampled at similar readings contradict."""
    samples = [_samples(quality, *pair) for pair in zip(batches, histories, strict=True)]
    features = [
        history.features("current", history.rows_at(labs.times))
        for history, labs in zip(histories, samples, strict=True)
    ]
    times, values = np.hstack([[labs.times, labs.values] for labs in samples])
    owners = np.repeat(np.arange(len(batches)), [len(labs.values) for labs in samples])
    cleaned, dropped = list(batches), []
    for row in _contradicted(np.vstack(features), values):
        cleaned[owners[row]] = _without(cleaned[owners[row]], quality, times[row], values[row])
        dropped.append(f"{values[row]:g} in {batches[owners[row]].name}")
    if dropped:
        notes.append(
            f"These values of {quality} look like gross errors, and were left out: {listed(dropped)}."
        )
    return cleaned


def _samples(quality: str, batch: Batch, history: History) -> Labs:
    """Those taken during the batch, or else its final value."""
    if quality in batch.finals and quality not in batch.labs:
        return Labs(batch.times[-1:], np.array([batch.finals[quality]]))
    return history.matched(batch.labs.get(quality, Labs()))


def _contradicted(features: Array, values: Array) -> list[int]:
    parts = np.array_split(np.arange(len(values)), 1 + len(values) // SCREENED_AT_ONCE)
    return [rows[row] for rows in parts for row in contradicted(features[rows], values[rows])]


def _without(batch: Batch, quality: str, time: float, value: float) -> Batch:
    labs, finals = dict(batch.labs), dict(batch.finals)
    if own := labs.get(quality):
        labs[quality] = own.where((own.times != time) | (own.values != value))
    if finals.get(quality) == value:
        del finals[quality]
    return replace(batch, labs=labs, finals=finals)
