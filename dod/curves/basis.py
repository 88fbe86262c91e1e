"""Cubic B-splines with knots where the samples are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dod.arrays import Array
from dod.curves.observations import Observations

FEWEST_KNOTS, MOST_KNOTS = 10, 50
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)  # exact for the product of two cubics


@dataclass(frozen=True)
class Basis:
    """p = knots + 2 functions. Outside the knots each keeps its last value."""

    knots: Array  # ascending, both ends included

    @classmethod
    def suited_to(cls, observations: Observations, most_knots: int = MOST_KNOTS) -> "Basis":
        """As many knots as the longest curve has samples, at quantiles of all the sample times."""
        longest = int(observations.counts.max())
        times = np.sort(observations.time[: longest if observations.share_times else None])
        knots = np.unique(times)
        if len(knots) == 1:
            return cls(knots[0] + np.array([0, abs(knots[0]) or 1.0]))
        count = min(max(longest, FEWEST_KNOTS), most_knots)
        if len(knots) > min(1.5 * count, most_knots):
            knots = np.unique(times[np.linspace(0, len(times) - 1, count).round().astype(int)])
        return cls(_without_twins(knots))

    @property
    def size(self) -> int:
        return len(self.knots) + 2

    def __call__(self, times: Array) -> Array:
        """(m, p)"""
        first, values = self.local(np.asarray(times, float))
        matrix = np.zeros((len(first), self.size))
        matrix[np.arange(len(first)), first + np.arange(4)[:, None]] = values
        return matrix

    def local(self, times: Array) -> tuple[Array, Array]:
        """The first (m,) of the four functions that are not zero at each time, and their values (4, m).

        This is de Boor's recurrence; importing SciPy's would take longer than most fits.
        """
        times = np.clip(times, self.knots[0], self.knots[-1])
        first = np.searchsorted(self.knots[1:-1], times, side="right")
        padded = np.concatenate([self.knots[[0, 0]], self.knots, self.knots[[-1, -1]]])
        left = [times - padded[first + 2 - j] for j in range(3)]
        right = [padded[first + 3 + j] - times for j in range(3)]
        values = np.zeros((4, len(times)))
        values[0] = 1
        for degree in range(3):
            carried = 0.0
            for j in range(degree + 1):
                share = values[j] / (right[j] + left[degree - j])
                values[j], carried = carried + right[j] * share, left[degree - j] * share
            values[degree + 1] = carried
        return first, values

    @cached_property
    def inner_products(self) -> Array:
        """(p, p): the integral over time of each product of two functions."""
        weighted = self._at_nodes * np.sqrt(np.diff(self.knots)[:, None] * NODE_WEIGHTS / 2)[..., None]
        return weighted.reshape(-1, self.size).T @ weighted.reshape(-1, self.size)

    def bending(self, stiffness: Array) -> Array:
        """(n, p, p): the same for second derivatives, with each interval stretched to length 1.

        `stiffness` (n, intervals) weighs the intervals.
        """
        powers = np.linalg.solve(np.vander((NODES + 1) / 2, increasing=True), self._at_nodes)
        middle, change = 2 * powers[:, 2] + 3 * powers[:, 3], 6 * powers[:, 3]  # of a second derivative
        return weighted_products(middle, stiffness) + weighted_products(change, stiffness / 12)

    @cached_property
    def _at_nodes(self) -> Array:
        """(intervals, 4, p)"""
        times = self.knots[:-1, None] + np.diff(self.knots)[:, None] * (NODES + 1) / 2
        return self(times.ravel()).reshape(len(times), 4, self.size)


def weighted_products(rows: Array, weights: Array) -> Array:
    """(n, p, p): R'WR for each row of `weights` (n, m). A row of R (m, p) spans four neighbours at most."""
    p = rows.shape[1]
    products = np.zeros((len(weights), p, p))
    for k in range(4):
        band = np.arange(p - k)
        products[:, band, band + k] = products[:, band + k, band] = weights @ (rows[:, : p - k] * rows[:, k:])
    return products


def _without_twins(knots: Array) -> Array:
    """Two knots at nearly one time, as when samples are taken a little late, would allow a kink there."""
    gaps = np.diff(knots)
    beside = np.minimum(np.append(gaps[1:], np.inf), np.append(np.inf, gaps[:-1]))
    twin = gaps < np.where(np.isfinite(beside), beside, 0) / 10
    twin[0] &= gaps[0] < 1e-6 * gaps.sum()  # an early sample right after the start is usually meant
    dropped = np.minimum(np.flatnonzero(twin) + 1, len(knots) - 2)  # the ends stay
    return np.delete(knots, dropped)
