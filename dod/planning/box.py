"""The largest box of settings inside an irregular part of the region.

A box is its lowest and highest corner, (2, d), in Region's codes. Its shape comes from a cloud of tested
points; its faces are then placed by testing them, corners above all, since those poke out first.
"""

from collections.abc import Callable

import numpy as np

from dod.arrays import Array
from dod.designs.classical import factorial
from dod.spec import Region
from dod.spec.halton import halton

ROUNDS = 3
SEEDS = 24
PROBES = 96
SUSPECTS = 12
MOST_CORNERS = 256
HALVINGS = 6


class Boxes:
    """`chance` gives (n,) for points (n, d), and must be at least `level` all over a box."""

    def __init__(self, region: Region, chance: Callable[[Array], Array], level: float):
        self.region, self.chance, self.level = region, chance, level
        self.rng = np.random.default_rng(0)
        few = 2**region.size <= MOST_CORNERS
        corners = (
            factorial([2] * region.size) if few else self.rng.integers(2, size=(MOST_CORNERS, region.size))
        )
        inside = halton(PROBES, region.size, self.rng)
        self.pattern = np.vstack(
            [corners, np.where(self.rng.random(inside.shape) < 0.6, inside.round(), inside)]
        )
        self.orders: dict[int, Array] = {}

    def largest(self, x: Array, chances: Array) -> tuple[Array, Array]:
        """The box, and a good point within it, from tested points of which some are good."""
        good = chances >= self.level
        self._order_levels(x, good)
        x = self._reordered(x, inverse=True)
        for _ in range(ROUNDS):
            box = self._largest_clear(x[good], x[~good])
            around = 1.2 * self.rng.random((PROBES, x.shape[1])) - 0.1
            probes, usable = self._settable(box[0] + np.vstack([around, self.pattern]) * (box[1] - box[0]))
            probes = probes[usable]
            x, good = np.vstack([x, probes]), np.append(good, self._chances(probes) >= self.level)
        box = self._largest_clear(x[good], x[~good])
        inside = x[good & contains(box, x)]
        centre = inside[np.abs(inside - box.mean(axis=0)).max(axis=1).argmin()]
        self._centre = centre
        box = self._farthest(np.array([centre, centre]), box, self.pattern)
        for side, column in np.ndindex(box.shape):
            wider = box.copy()
            wider[side, column] = side
            if box[side, column] != self._inwards(wider)[side, column]:
                box = self._farthest(box, wider, self.pattern[self.pattern[:, column] != 1 - side])
        return box, self._reordered(centre[None])[0]

    def probes(self, box: Array) -> Array:
        """Points all over the box, in Region's codes."""
        x, usable = self._points_in(box, self.pattern)
        return self._reordered(x[usable])

    def holds(self, box: Array, x: Array) -> Array:
        """(n,) whether each point, in Region's codes, is in the box."""
        return contains(box, self._reordered(x, inverse=True))

    def _order_levels(self, x: Array, good: Array) -> None:
        """Named levels have no order. Put the best first, so that the good ones form a range."""
        for name, factor in self.region.factors.items():
            if factor.categorical:
                column = self.region.columns[name].start
                counts = np.bincount(
                    factor.position(x[good, column]).astype(int), minlength=factor.choices or 1
                )
                self.orders[column] = np.argsort(-counts, kind="stable")

    def _reordered(self, x: Array, inverse: bool = False) -> Array:
        x = x.copy()
        for column, order in self.orders.items():
            position = (x[:, column] * len(order)).astype(int).clip(0, len(order) - 1)
            x[:, column] = ((order.argsort() if inverse else order)[position] + 0.5) / len(order)
        return x

    def _chances(self, x: Array) -> Array:
        return self.chance(self._reordered(x)) if len(x) else np.empty(0)

    def _settable(self, x: Array) -> tuple[Array, Array]:
        """The nearest points that can be set, and which of them are feasible."""
        x = self.region.repair(self._reordered(x))
        return self._reordered(x, inverse=True), self.region.feasible(x)

    def _points_in(self, box: Array, shares: Array) -> tuple[Array, Array]:
        """At these shares of the box's sides. One that a constraint pushes out is drawn back to a face."""
        x, usable = self._settable(box[0] + shares * (box[1] - box[0]))
        out, away = ~contains(box, x), x - self._centre
        if out.any():
            room = np.abs(np.where(away > 0, box[1], box[0]) - self._centre) + 1e-12
            overshoot = (np.abs(away) / room)[out].max(axis=1, keepdims=True)
            x[out], usable[out] = self._settable(self._centre + away[out] / overshoot)
        return x, usable & contains(box, x)

    def _farthest(self, clear: Array, wanted: Array, pattern: Array) -> Array:
        """The box as far from `clear` towards `wanted` as passes at `pattern`.

        A test of the whole pattern is dear, so the search goes by the few points that failed worst.
        """
        for _ in range(ROUNDS + 2):
            wanted = self._inwards(wanted)
            chances = self._chances_in(wanted, pattern)
            if chances.min() >= self.level:
                return wanted
            failed = self.rng.permutation(np.flatnonzero(chances < self.level))
            worst, reached = pattern[failed[np.argsort(chances[failed], kind="stable")[:SUSPECTS]]], 0.0
            for step in 0.5 ** np.arange(1, HALVINGS + 1):
                box = self._inwards(clear + (reached + step) * (wanted - clear))
                reached += step * (self._chances_in(box, worst).min() >= self.level)
            wanted = clear + reached * (wanted - clear)
        return clear

    def _chances_in(self, box: Array, shares: Array) -> Array:
        """1 for a share that stands for no point that can be run."""
        x, usable = self._points_in(box, shares)
        chances = np.ones(len(x))
        chances[usable] = self._chances(x[usable])
        return chances

    def _inwards(self, box: Array) -> Array:
        """With its faces on the steps and levels that it holds."""
        box = box.copy()
        for name, factor in self.region.factors.items():
            if factor.choices:
                codes = box[:, self.region.columns[name]]
                outward = np.array([[-1], [1]])
                position = factor.position(codes)
                position -= outward * (outward * (factor.snap(codes) - codes) > 1e-9)
                codes[:] = factor.encode(factor.nth(position.clip(0, factor.choices - 1)))
        return box

    def _largest_clear(self, good: Array, bad: Array) -> Array:
        """Around each of some good points, cut off the nearest bad one until none is left; keep the best."""
        boxes = []
        for seed in good[self.rng.permutation(len(good))[:SEEDS]]:
            box, kept = np.array([np.zeros_like(seed), np.ones_like(seed)]), good
            left = bad[np.argsort(np.linalg.norm(bad - seed, axis=1))]
            while len(left):
                side = left[0] > seed
                behind = np.where(side, kept < left[0], kept > left[0]).sum(axis=0)
                column = int(np.where(left[0] == seed, -1, behind).argmax())
                box[int(side[column]), column] = left[0, column] + 1e-3 * (seed - left[0])[column]
                left, kept = left[1:][contains(box, left[1:])], kept[contains(box, kept)]
            boxes.append(box)
        return max(boxes, key=lambda box: (self._volume(box), contains(box, good).sum()))

    def _volume(self, box: Array) -> float:
        cells = [1 / (f.choices or np.inf) for f in self.region.factors.values() for _ in range(f.width)]
        return float(np.log(np.diff(self._inwards(box), axis=0) + cells + 1e-9).sum())


def contains(box: Array, x: Array) -> Array:
    return ((x >= box[0] - 1e-9) & (x <= box[1] + 1e-9)).all(axis=1)
