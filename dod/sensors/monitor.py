"""Whether the process is still what the sensor was trained on, and which tags say otherwise.

A moment is compared with the most similar moment of each training batch, so steps need not line up. Each
tag's deviation from those is counted in their spread, and the deviations are joined with their usual
correlations (Mahalanobis). There are two tests: the present deviation catches a large fault at once, and its
recent mean a small one that lasts. The limits come from what training batches reach when left out.
"""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.designs.folds import held_out, make_folds, thin
from dod.scaling import divide, mean_and_spread
from dod.sensors.features.history import History

MOMENTS = 100  # of each training batch
MOST_BATCHES = 60
STRETCHES = 20  # into which a continuous run is cut
LOOKS = 6  # moments in the recent mean, one smoothing window apart
CLIP = 4.0  # so that a few wild moments do not set the correlations
SHRINKAGE = 0.4  # of the correlations towards none
FLOOR = 0.005  # no tag counts as steadier than this share of its overall spread
MARGINS = np.array([4.0, 3.0])  # past the median peak, in steps from it to the 85th percentile
WILD = 2.0  # the least novelty of a reading far outside the training range
MOST_NAMED = 5


def _window(history: History) -> float:
    plant = history.plant
    return max(3 * plant.step, 0.0 if plant.continuous else 0.03 * plant.duration)


def _states(history: History, rows: Array) -> Array:
    """(n, tags + 1): the tags, smoothed against noise, and the time since the start."""
    elapsed = history.elapsed(rows) * (not history.plant.continuous)
    return np.column_stack([history.window_means(rows, np.array([_window(history)]))[:, 0], elapsed])


def _looks(history: History, rows: Array) -> Array:
    """(n, LOOKS): the rows that make each row's recent mean; -1 before the start."""
    return history.rows_at(history.times[rows, None] - _window(history) * np.arange(LOOKS))


@dataclass
class Monitor:
    references: Array  # (batches, MOMENTS, tags + 1), less `mean`
    blur: Array  # the same shape: a variance for what happens between one moment and the next
    mean: Array
    metric: Array  # what each column is multiplied by when similar moments are sought
    precisions: Array  # (2, tags + 1, tags + 1), for the two tests
    limits: Array  # (2,)

    @classmethod
    def learn(cls, histories: list[History]) -> tuple["Monitor", Array]:
        """The monitor, and which batches it finds unusual, and so does not take as references."""
        pieces = STRETCHES if histories[0].plant.continuous else 1
        stretches = [
            (history, rows)
            for history in histories
            for rows in np.linspace(0, history.count - 1, pieces * MOMENTS)
            .round()
            .astype(int)
            .reshape(pieces, -1)
        ]
        monitor, peaks = cls._fit(stretches)
        unusual = (peaks / monitor.limits).max(axis=1) > 1
        if unusual.any():  # they have widened the spreads by which the others are judged
            limits = monitor.limits
            monitor = cls._fit([each for each, odd in zip(stretches, unusual, strict=True) if not odd])[0]
            monitor.limits = np.maximum(monitor.limits, limits)
        return monitor, unusual

    @classmethod
    def _fit(cls, stretches: list[tuple[History, Array]]) -> tuple["Monitor", Array]:
        states = np.array([_states(*stretch) for stretch in stretches])
        mean, spread = mean_and_spread(np.concatenate(states), rounding=1e-8)
        floor = np.where(spread > 0, FLOOR * spread, 1e-3 * np.abs(mean) + 1e-12)
        kept = thin(np.arange(len(states)), MOST_BATCHES)
        monitor = cls(
            states[kept] - mean,
            np.gradient(states[kept], axis=1) ** 2 / 2 + floor**2,
            mean,
            1 / floor,
            np.empty(0),
            np.empty(0),
        )
        # Tags on which similar moments agree are the ones to find similar moments by.
        spreads = [monitor._compare(states[index], kept != index)[1] for index in kept]
        monitor.metric = 1 / np.sqrt(np.mean(np.square(spreads), axis=(0, 1)))
        deviations = np.array(
            [
                _both(
                    monitor._compare(states[index], kept != index)[0],
                    np.searchsorted(rows, _looks(history, rows), side="right") - 1,
                )
                for index, (history, rows) in enumerate(stretches)
            ]
        )
        monitor.precisions = _precisions(deviations)
        peaks = held_out(
            lambda fit, check: _distances(deviations[check], _precisions(deviations[fit])).max(axis=2),
            make_folds(len(states), 10),
            len(states),
        )
        middle, upper = np.quantile(np.log(np.maximum(peaks, 2.0)), [0.5, 0.85], axis=0)
        monitor.limits = np.exp(middle + MARGINS * np.maximum(upper - middle, 0.2))
        return monitor, peaks

    def check(self, history: History, rows: Array) -> tuple[Array, Array]:
        """Each row's distance as a share of its limit (n,), and each column's part in it (n, tags + 1)."""
        looks = _looks(history, rows)
        needed = np.unique(looks[looks >= 0])
        present = self._compare(_states(history, needed), slice(None))[0]
        deviations = _both(present, np.where(looks < 0, -1, np.searchsorted(needed, looks)))
        novelty = _distances(deviations, self.precisions) / self.limits[:, None]
        # A tag's part is its own deviation times its pull on the distance; the parts sum to the square.
        parts = (deviations @ self.precisions * deviations)[novelty.argmax(axis=0), np.arange(len(rows))]
        wild = np.pad(history.wild(rows), ((0, 0), (0, 1)))  # smoothing could hide a single such reading
        parts = divide(parts, parts.max(axis=1, keepdims=True)) + wild
        return np.maximum(novelty.max(axis=0), WILD * wild.any(axis=1)), parts

    def _compare(self, states: Array, batches: Array | slice) -> tuple[Array, Array]:
        """Each state's deviation from these batches' similar moments, in their spread; and that spread."""
        centred, references = states - self.mean, self.references[batches]
        weighted = references * self.metric**2
        closeness = (
            2 * centred @ weighted.reshape(-1, len(self.mean)).T - np.vecdot(weighted, references).ravel()
        )
        nearest = closeness.reshape(len(states), len(references), -1).argmax(axis=2)
        similar, blur = (
            each[np.arange(len(references)), nearest] for each in (references, self.blur[batches])
        )
        spread = np.sqrt(similar.var(axis=1) + blur.mean(axis=1))
        return (centred - similar.mean(axis=1)) / spread, spread


def _both(deviations: Array, looks: Array) -> Array:
    """(2, n, tags + 1): the present deviation and its recent mean. `looks` index `deviations`, or are -1."""
    recent = deviations[looks] * (looks >= 0)[:, :, None]
    # Without its extremes, so that one wild moment cannot pass for a lasting fault.
    trimmed = (recent.sum(axis=1) - recent.max(axis=1) - recent.min(axis=1)) / (LOOKS - 2)
    return np.stack([recent[:, 0], trimmed])


def _precisions(deviations: Array) -> Array:
    """The inverse covariance for each test, from deviations (batches, 2, n, tags + 1)."""
    columns = deviations.shape[-1]
    pooled = np.clip(deviations, -CLIP, CLIP).swapaxes(0, 1).reshape(2, -1, columns)
    covariances = pooled.mT @ pooled / pooled.shape[1]
    sizes = np.maximum(covariances.diagonal(axis1=1, axis2=2), 0.25)[:, None] * np.eye(columns)
    return np.linalg.inv((1 - SHRINKAGE) * covariances + SHRINKAGE * sizes)


def _distances(deviations: Array, precisions: Array) -> Array:
    return np.sqrt(np.vecdot(deviations @ precisions, deviations))


def responsible(parts: Array, names: list[str]) -> list[str]:
    """The tags with a large part in one state's distance, largest first."""
    return [names[index] for index in np.argsort(-parts)[:MOST_NAMED] if parts[index] >= 0.25]
