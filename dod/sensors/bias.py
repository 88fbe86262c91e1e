"""What the lab values that have arrived say about the sensor's error now.

Within a batch the error is taken as an offset, plus a drift that forgets, plus the lab's own noise. The
correction is the mean of that Gaussian process, given the last few errors.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

from dod.arrays import Array

REMEMBERED = 8
# Now and then a batch is off by far more than any in training, and then the lab must win quickly.
SHIFT_VARIANCE, SHIFT_ODDS = 50.0, 0.01
SHARES = [
    (offset, drift)
    for offset in (0.05, 0.2, 0.5)
    for drift in (0.1, 0.3, 0.45, 0.6, 0.75, 0.9)
    if offset + drift < 0.96
]


@dataclass
class Bias:
    spread: float  # of the whole error
    offset: float  # shares of its variance; the rest is noise
    drift: float
    memory: float  # the time in which the drift forgets

    @classmethod
    def learn(cls, now: Array, ages: Array, errors: Array, spacing: float) -> "Bias":
        """The shares that best predict the held-out errors `now` (n,) from those before them."""
        spread = float(np.sqrt(np.mean(now**2)))
        options = [cls(spread, *shares, spacing * steps) for shares, steps in product(SHARES, (1.5, 5, 15))]

        def surprise(option: Bias) -> float:
            correction, sd = option.correction(ages, errors)
            return float(np.sum(np.log(sd) + ((now - correction) / sd) ** 2 / 2))

        return min(options, key=surprise) if spread else options[0]

    def correction(self, ages: Array, errors: Array) -> tuple[Array, Array]:
        """The expected error now and its sd (n,), from past errors and their ages (n, past; NaN for none)."""
        known = np.isfinite(errors)
        if not (self.spread and known.any()):
            return np.zeros(len(errors)), np.full(len(errors), self.spread)
        ages, errors = np.where(known, ages, 0.0), np.where(known, errors, 0.0) / self.spread
        among = self._shared(ages[:, :, None] - ages[:, None]) * known[:, :, None] * known[:, None]
        among += (1 - self.offset - self.drift) * np.eye(known.shape[1])
        with_now = self._shared(ages) * known
        weights, level = np.moveaxis(np.linalg.solve(among, np.stack([with_now, known], axis=2)), 2, 0)
        # The same with a large offset added, by the Sherman-Morrison formula, weighed by its evidence.
        evidence, left = np.vecdot(level, errors), 1 - weights.sum(axis=1)
        shift_variance = 1 / (1 / SHIFT_VARIANCE + level.sum(axis=1))
        odds = (
            np.log(SHIFT_ODDS) + (np.log(shift_variance / SHIFT_VARIANCE) + evidence**2 * shift_variance) / 2
        )
        shifted = expit(odds) * known.any(axis=1)
        mean = np.vecdot(weights, errors) + shifted * left * shift_variance * evidence
        variance = 1 - np.vecdot(weights, with_now) + shifted * left**2 * shift_variance
        return self.spread * mean, self.spread * np.sqrt(variance)

    def _shared(self, apart: Array) -> Array:
        return self.offset + self.drift * np.exp(-np.abs(apart) / self.memory)
