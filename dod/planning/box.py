"""The largest box of settings inside an irregular part of the region.

A box is its lowest and highest corner, (2, d), in Region's codes. A cloud of tested points says roughly where
it lies. It is then inflated and peeled back, in ever finer steps. Peeling takes the faces that do its worst
point most good for the volume lost, so a factor that does not matter keeps its whole range.
"""

from collections.abc import Callable

import numpy as np

from dod.arrays import Array
from dod.designs.classical import factorial
from dod.spec import Region
from dod.spec.halton import halton

SEEDS = 24
PROBES = 64
MOST_CORNERS = 128
SAMPLE = 8192  # points by which a box's share of the region is counted
FIRST_STEP, *STEPS = (
    0.1,
    0.3,
    0.15,
    0.07,
    0.03,
    0.015,
)  # by which a face is peeled, as shares of the box's width
INFLATION = 3  # steps
OUTWARD = np.array([[-1], [1]])


class Boxes:
    """`score` gives (n,) for points (n, d), and must be at least `level` all over a box.

    Below the level it should keep falling as points get worse, since peeling follows its slope.
    """

    def __init__(self, region: Region, score: Callable[[Array], Array], level: float):
        self.region, self.score, self.level = region, score, level
        self.rng = np.random.default_rng(0)
        few = 2**region.size <= MOST_CORNERS
        corners = (
            factorial([2] * region.size) if few else self.rng.integers(2, size=(MOST_CORNERS, region.size))
        )
        inside = halton(PROBES, region.size, self.rng)
        on_faces = np.where(self.rng.random(inside.shape) < 0.6, inside.round(), inside)
        # Where a box is tested, as shares of its sides: everywhere, and where earlier boxes were worst.
        self.pattern, self.suspects = np.vstack([corners, on_faces]), corners[:0].astype(float)
        self.cells = np.array(
            [1 / (f.choices or np.inf) for f in region.factors.values() for _ in range(f.width)]
        )
        self.orders: dict[int, Array] = {}

    def largest(self, x: Array, scores: Array) -> tuple[Array, Array]:
        """The box, and a good point within it, from tested points of which some are good."""
        passed = scores >= self.level
        self._order_levels(x, passed)
        x = self._reordered(x, inverse=True)
        self._sample = self._reordered(self.region.sample(SAMPLE, self.rng), inverse=True)
        good, bad = x[passed], x[~passed]
        whole = np.repeat([[0.0], [1.0]], self.region.size, axis=1)
        rough = (_cleared(whole, seed, good, bad) for seed in self.rng.permutation(good)[:SEEDS])
        box = max(rough, key=self._size)
        inside = good[contains(box, good)]
        self._centre = inside[np.abs(inside - box.mean(axis=0)).max(axis=1).argmin()]
        box = self._passing(self._inwards(box), FIRST_STEP, good, bad)
        for step in STEPS:
            self._recentre(box)
            wider = box + OUTWARD * np.maximum(INFLATION * step * (box[1] - box[0] + step / 4), self.cells)
            box = max(box, self._passing(self._inwards(wider.clip(0, 1)), step, good, bad), key=self._size)
        self._recentre(box)
        return box, self._reordered(self._centre[None])[0]

    def share(self, box: Array) -> float:
        """Of the region."""
        return float(contains(box, self._sample).mean())

    def probes(self, box: Array) -> Array:
        """Points all over the box, in Region's codes."""
        x, usable = self._points_in(box, self.pattern)
        return self._reordered(x[usable])

    def _passing(self, box: Array, step: float, good: Array, bad: Array) -> Array:
        """The box, peeled until it passes. A test of the whole pattern is dear, so the suspects go first."""
        while (box[1] - box[0]).max() > 1e-6:
            if (scores := self._scores_in(box, self.suspects)).min(initial=1) < self.level:
                box = self._peeled(box, self.suspects[scores.argmin()], step)
            elif (scores := self._scores_in(box, self.pattern)).min() < self.level:
                self.suspects = np.vstack([self.suspects, self._worsened(box, self.pattern[scores.argmin()])])
            elif (inside := contains(box, bad)).any():
                box, bad = self._inwards(_cleared(box, self._centre, good, bad)), bad[~inside]
            else:
                return box
        return np.array([self._centre, self._centre])

    def _worsened(self, box: Array, share: Array) -> Array:
        """With each column at the end where it does most harm: a corner that the pattern may have missed."""
        moves = np.where(np.eye(len(share), dtype=bool), np.array([0.0, 1.0])[:, None, None], share)
        scores = self._scores_in(box, np.vstack([*moves, share]))
        at_ends = scores[:-1].reshape(2, -1)
        both = np.array([share, np.where(at_ends.min(axis=0) < scores[-1], at_ends.argmin(axis=0), share)])
        return both[self._scores_in(box, both).argmin()]

    def _peeled(self, box: Array, share: Array, step: float) -> Array:
        """With those faces moved in that most help the point at `share`. None passes the centre."""
        moved = box - OUTWARD * step * (box[1] - box[0])
        moved = self._inwards(
            np.array([np.minimum(moved[0], self._centre), np.maximum(moved[1], self._centre)])
        )
        faces = np.eye(box.size, dtype=bool).reshape(-1, *box.shape)
        trials = np.where(faces, moved, box)
        scores = self._scores_in(np.stack([*trials, box], axis=1), share)
        lost = np.log((box[1] - box[0] + self.cells + 1e-9) / (np.abs(moved - box[::-1]) + self.cells + 1e-9))
        worth = np.where(lost > 1e-3 * step, (scores[:-1] - scores[-1]).reshape(box.shape) / (lost + 1e-9), 0)
        if worth.max() > 0:
            return np.where(worth >= 0.6 * worth.max(), moved, box)
        return self._inwards(box + step * (self._centre - box))

    def _recentre(self, box: Array) -> None:
        middle, usable = self._points_in(box, np.full((1, self.region.size), 0.5))
        if usable[0] and self.score(self._reordered(middle))[0] >= self.level:
            self._centre = middle[0]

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

    def _scores_in(self, box: Array, shares: Array) -> Array:
        """1 for a share that stands for no point that can be run. `box` may be several, (2, n, d)."""
        x, usable = self._points_in(box, shares)
        scores = np.ones(len(x))
        if usable.any():
            scores[usable] = self.score(self._reordered(x[usable]))
        return scores

    def _inwards(self, box: Array) -> Array:
        """With its faces on the steps and levels that it holds."""
        box = box.copy()
        for name, factor in self.region.factors.items():
            if factor.choices:
                codes = box[:, self.region.columns[name]]
                position = factor.position(codes)
                position -= OUTWARD * (OUTWARD * (factor.snap(codes) - codes) > 1e-9)
                codes[:] = factor.encode(factor.nth(position.clip(0, factor.choices - 1)))
        return box

    def _size(self, box: Array) -> tuple[float, float]:
        """Constraints leave part of a box empty, so volume only ranks those that are too small to count."""
        log_volume = np.log(np.diff(self._inwards(box), axis=0) + self.cells + 1e-9).sum()
        return max(self.share(box), 200 / SAMPLE), log_volume


def _cleared(box: Array, seed: Array, good: Array, bad: Array) -> Array:
    """The box with its `bad` points cut off, from `seed` outwards, by the faces that keep most `good`."""
    box, kept, left = box.copy(), good[contains(box, good)], bad[contains(box, bad)]
    left = left[np.argsort(np.linalg.norm(left - seed, axis=1))]
    while len(left):
        side = left[0] > seed
        behind = np.where(side, kept < left[0], kept > left[0]).sum(axis=0)
        column = int(np.where(np.abs(left[0] - seed) < 1e-5, -1, behind).argmax())
        box[int(side[column]), column] = left[0, column] + 1e-3 * (seed - left[0])[column]
        left, kept = left[1:][contains(box, left[1:])], kept[contains(box, kept)]
    return box


def contains(box: Array, x: Array) -> Array:
    return ((x >= box[0] - 1e-9) & (x <= box[1] + 1e-9)).all(axis=1)
