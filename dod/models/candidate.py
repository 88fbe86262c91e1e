"""What every kind of model learns from, and what it must answer.

Shapes, here and in the rest of the package: n points (sets of conditions, coded by `Region`) of d columns,
m times, and N samples in all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from dod.arrays import Array


@dataclass(frozen=True)
class Samples:
    """One response's measurements: one curve for each distinct set of conditions, replicates pooled."""

    x: Array  # (n, d)
    curve: Array  # (N,) the row of x that each sample belongs to; ascending, every row present
    time: Array  # (N,) ascending within a curve
    value: Array  # (N,) finite
    variance: Array  # (N,) the estimated noise of each value; positive
    end: float  # the study's end time, or the last sample's if that is later

    @cached_property
    def slices(self) -> list[slice]:
        """Where each curve's samples lie."""
        edges = np.searchsorted(self.curve, np.arange(len(self.x) + 1))
        return [slice(start, stop) for start, stop in zip(edges[:-1], edges[1:], strict=True)]


class Candidate(Protocol):
    """A fitted Gaussian distribution of the true curves of one response, without measurement noise."""

    @property
    def held_out(self) -> tuple[Array, Array]:
        """Mean and variance, each (N,), of the true curve at every sample, with its whole curve left out."""

    def mean(self, x: Array, times: Array) -> Array:
        """(n, m)"""

    def variance(self, x: Array, times: Array) -> Array:
        """(n, m)"""

    def curve_covariance(self, x: Array, times: Array) -> Array:
        """(n, m, m): between the times of one curve."""

    def covariance(self, x: Array, times: Array) -> Array:
        """(n, m, n, m): between all points and times."""
