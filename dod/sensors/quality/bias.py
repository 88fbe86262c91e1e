"""What the lab values that have arrived say about the sensor's error now.

Within a batch the error is taken as an offset, plus a drift that forgets, plus the lab's own noise. The
correction is the mean of that Gaussian process, given the last few errors. What is left after it says
whether the band is still wide enough.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit

from dod.arrays import Array
from dod.designs.folds import thin
from dod.scaling import divide

REMEMBERED = 8
# Now and then a batch is off by far more than any in training, and then the lab must win quickly.
SHIFT_VARIANCE, SHIFT_ODDS = 50.0, 0.01
SHARES = [
    (offset * shared, (1 - offset) * shared)
    for offset in (0.1, 0.5)
    for shared in (0.3, 0.6, 0.8, 0.9, 0.96, 0.99)
]
MEMORIES = (2, 6, 20)  # in intervals between samples
FEWEST_ROWS, MOST_ROWS = 10, 1000
HALF_LIFE = 25  # lab values, after which a surprise counts half towards the band's width
TRUST = 5  # the training's errors count as this many lab values
LARGEST_SURPRISE = 8.0  # in standard deviations, so that one mistyped value cannot open the band for long


@dataclass
class Bias:
    spread: float  # of the whole error
    offset: float  # shares of its variance; the rest is noise
    drift: float
    memory: float  # the time in which the drift forgets

    @classmethod
    def typical(cls, spacing: float) -> "Bias":
        return cls(1.0, 0.3, 0.5, 5 * spacing)

    @classmethod
    def learn(cls, now: Array, ages: Array, errors: Array, spacing: float) -> "Bias":
        """The shares that best predict the held-out errors `now` (n,) from those before them."""
        spread = float(np.sqrt(np.nanmean(now**2)))
        rows = thin(np.flatnonzero(np.isfinite(now + errors[:, 0])), MOST_ROWS)
        if not spread or len(rows) < FEWEST_ROWS:
            return replace(cls.typical(spacing), spread=spread)

        def surprises(option: Bias) -> tuple[float, float]:
            """Minus the log likelihood, and the factor that makes the bands just wide enough."""
            correction, sd = option.correction(ages[rows], errors[rows])
            factor = np.sqrt(np.mean(((now[rows] - correction) / sd) ** 2)) + 1e-12
            return float(np.mean(np.log(sd * factor))), float(factor)

        options = [cls(spread, *shares, spacing * steps) for shares, steps in product(SHARES, MEMORIES)]
        best = min(options, key=surprises)
        return replace(best, spread=spread * surprises(best)[1])

    def weights(self, ages: Array, known: Array) -> tuple[Array, Array, Array]:
        """With C the covariance of the past errors and c their covariance with now: C⁻¹c, C⁻¹1 and c."""
        ages = np.where(known, ages, 0.0)
        among = self._shared(ages[:, :, None] - ages[:, None]) * known[:, :, None] * known[:, None]
        among += (1 - self.offset - self.drift) * np.eye(known.shape[1])
        with_now = self._shared(ages) * known
        solved = np.linalg.solve(among, np.stack([with_now, known], axis=2))
        return solved[:, :, 0], solved[:, :, 1], with_now

    def correction(self, ages: Array, errors: Array) -> tuple[Array, Array]:
        """The expected error now and its sd (n,), from past errors and their ages (n, past; NaN for none)."""
        known = np.isfinite(errors)
        weights, level, with_now = self.weights(ages, known)
        errors = np.where(known, errors, 0.0)
        # The same with a large offset added, by the Sherman-Morrison formula, weighed by its evidence.
        shift, left = np.vecdot(level, errors), 1 - weights.sum(axis=1)
        shift_variance = 1 / (1 / SHIFT_VARIANCE + level.sum(axis=1))
        evidence = divide(shift, np.array(self.spread)) ** 2 * shift_variance
        odds = np.log(SHIFT_ODDS) + (np.log(shift_variance / SHIFT_VARIANCE) + evidence) / 2
        shifted = expit(odds) * known.any(axis=1)
        mean = np.vecdot(weights, errors) + shifted * left * shift_variance * shift
        variance = 1 - np.vecdot(weights, with_now) + shifted * left**2 * shift_variance
        return mean, self.spread * np.sqrt(variance)

    def _shared(self, apart: Array) -> Array:
        return self.offset + self.drift * np.exp(-np.abs(apart) / self.memory)


def widening(surprises: Array) -> Array:
    """(n,): the factor on a band, from past errors in their own sds (n, past; newest first, NaN for none).

    It is their recent root mean square, and at least 1: a calm spell is no promise.
    """
    weights = 0.5 ** (np.arange(surprises.shape[1]) / HALF_LIFE) * np.isfinite(surprises)
    squares = np.nansum(weights * np.minimum(surprises**2, LARGEST_SURPRISE**2), axis=1)
    return np.sqrt(np.maximum((TRUST + squares) / (TRUST + weights.sum(axis=1)), 1))
