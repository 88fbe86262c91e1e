"""Boxes of settings in a region that has steps, levels and constraints.

A box is its lowest and highest corner, (2, d). A place in it is given as shares of its sides, (d,).
"""

import numpy as np

from dod.arrays import Array
from dod.spec import Region

OUTWARD = np.array([[-1], [1]])  # the direction of a box's low faces and of its high ones
SAMPLE = 8192  # points by which a box's share of the region is counted
COUNTABLE = 200 / SAMPLE


class Boxes:
    """Its codes are Region's, except that named levels are ranked by how many `good` points they have.

    The good levels then form a range, as a box needs.
    """

    def __init__(self, region: Region, good: Array, rng: np.random.Generator):
        self.region, factors = region, region.factors.values()
        self.cells = np.array([1 / (f.choices or np.inf) for f in factors for _ in range(f.width)])
        self._rankings: dict[int, Array] = {}
        for name, factor in region.factors.items():
            if factor.categorical:
                column = region.columns[name].start
                positions = factor.position(good[:, column]).astype(int)
                counts = np.bincount(positions, minlength=len(factor.ordered_levels))
                self._rankings[column] = np.argsort(-counts, kind="stable")
        self._sample = self.from_region(region.sample(SAMPLE, rng))

    def from_region(self, x: Array) -> Array:
        return _moved(x, {column: ranking.argsort() for column, ranking in self._rankings.items()})

    def to_region(self, x: Array) -> Array:
        return _moved(x, self._rankings)

    def share(self, box: Array) -> float:
        """Of the region."""
        return float(contains(box, self._sample).mean())

    def size(self, box: Array) -> tuple[float, float]:
        """To rank by. Constraints leave part of a box empty, so volume only counts where the share cannot."""
        return max(self.share(box), COUNTABLE), np.log(self.widths(*self.inwards(box))).sum()

    def widths(self, faces: Array, opposite: Array) -> Array:
        """Above 0. A step or level counts with the cell around it."""
        return np.abs(faces - opposite) + self.cells + 1e-9

    def inwards(self, box: Array) -> Array:
        """With its faces on the steps and levels that it holds."""
        box = box.copy()
        for name, factor in self.region.factors.items():
            if factor.choices:
                codes = box[:, self.region.columns[name]]
                position = factor.position(codes)
                position -= OUTWARD * (OUTWARD * (factor.snap(codes) - codes) > 1e-9)
                codes[:] = factor.encode(factor.nth(position.clip(0, factor.choices - 1)))
        return box

    def points_in(self, box: Array, places: Array, centre: Array) -> tuple[Array, Array]:
        """The points at these places, and which of them can be run. `box` may be several, (2, n, d).

        A point that a constraint pushes out of the box is drawn back towards `centre`, onto a face.
        """
        x, usable = self._settable(box[0] + places * (box[1] - box[0]))
        out, away = ~contains(box, x), x - centre
        if out.any():
            room = np.abs(np.where(away > 0, box[1], box[0]) - centre) + 1e-12
            overshoot = (np.abs(away) / room)[out].max(axis=1, keepdims=True)
            x[out], usable[out] = self._settable(centre + away[out] / overshoot)
        return x, usable & contains(box, x)

    def _settable(self, x: Array) -> tuple[Array, Array]:
        """The nearest points that can be set, and which of them are feasible."""
        x = self.region.repair(self.to_region(x))
        return self.from_region(x), self.region.feasible(x)


def contains(box: Array, x: Array) -> Array:
    return ((x >= box[0] - 1e-9) & (x <= box[1] + 1e-9)).all(axis=1)


def _moved(x: Array, orders: dict[int, Array]) -> Array:
    """In each of these columns, the level at position i goes to position `order[i]`."""
    x = x.copy()
    for column, order in orders.items():
        position = (x[:, column] * len(order)).astype(int).clip(0, len(order) - 1)
        x[:, column] = (order[position] + 0.5) / len(order)
    return x
