"""The largest box of settings inside an irregular part of the region.

A cloud of tested points says roughly where it lies. It is then inflated and peeled back, in ever finer steps.
Peeling takes the faces that do its worst point most good for the volume lost, so a factor that does not
matter keeps its whole range.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.designs.classical import factorial
from dod.planning.box import OUTWARD, Boxes, contains
from dod.spec import Region
from dod.spec.halton import halton

SEEDS = 24
MOST_CORNERS, OTHER_PLACES = 128, 64
FIRST_STEP = 0.1  # by which a face is peeled, as a share of the box's width
STEPS = (0.3, 0.15, 0.07, 0.03, 0.015)
INFLATION = 3  # steps
TOGETHER = 0.6  # faces are peeled with the best one if they are worth this share of it

Score = Callable[[Array], Array]


class Found(NamedTuple):
    """In Region's codes."""

    corners: Array  # (2, d); they mean nothing for named levels
    centre: Array  # (d,)
    points: Array  # (n, d) all over the box
    share: float  # of the region


def largest_box(region: Region, score: Score, level: float, x: Array, scores: Array) -> Found:
    """One all over which `score` is at least `level`, from tested points `x` of which some reach that.

    Below the level, the score should keep falling as points get worse, since peeling follows its slope.
    """
    rng, passed = np.random.default_rng(0), scores >= level
    boxes, places = Boxes(region, x[passed], rng), _test_places(region.size, rng)
    good, bad = boxes.from_region(x[passed]), boxes.from_region(x[~passed])
    whole = np.repeat([[0.0], [1.0]], region.size, axis=1)
    box = max((_cleared(whole, seed, good, bad) for seed in rng.permutation(good)[:SEEDS]), key=boxes.size)
    inside = good[contains(box, good)]
    centre = inside[np.abs(inside - box.mean(axis=0)).max(axis=1).argmin()]

    peeler = _Peeler(boxes, lambda x: score(boxes.to_region(x)) - level, places, centre, good, bad)
    box = peeler.improved(np.array([centre, centre]), box, FIRST_STEP)
    for step in STEPS:
        growth = np.maximum(INFLATION * step * (box[1] - box[0] + step / 4), boxes.cells)
        box = peeler.improved(box, (box + OUTWARD * growth).clip(0, 1), step)
    points, usable = boxes.points_in(box, places, peeler.centre)
    points = boxes.to_region(np.vstack([peeler.middle(box), points[usable]]))
    return Found(box, points[0], points, boxes.share(box))


class _Peeler:
    """A point passes if its `margin` is 0 or more. The `centre` does, and no face is moved past it."""

    def __init__(self, boxes: Boxes, margin: Score, places: Array, centre: Array, good: Array, bad: Array):
        self.boxes, self.margin, self.places = boxes, margin, places
        self.centre, self.good, self.bad = centre, good, bad
        self.suspects = places[:0]  # where earlier boxes were worst

    def improved(self, best: Array, box: Array, step: float) -> Array:
        """`box` peeled until it passes, or else `best` as soon as that is the larger."""
        box, bad, tested_from = self.boxes.inwards(box), self.bad, self.centre
        self.centre = self.middle(best)
        while self.boxes.size(box) > self.boxes.size(best):
            if (place := self._failing(box)) is not None:
                box = self._peeled(box, place, step)
            elif (inside := contains(box, bad)).any():
                box, bad = self.boxes.inwards(_cleared(box, self.centre, self.good, bad)), bad[~inside]
            else:
                return box
        self.centre = tested_from  # under constraints, it decides which points a box is tested at
        return best

    def middle(self, box: Array) -> Array:
        """The point nearest the middle if that passes, and else the centre."""
        middle, usable = self.boxes.points_in(box, np.full((1, len(self.centre)), 0.5), self.centre)
        return middle[0] if usable[0] and self.margin(middle)[0] >= 0 else self.centre

    def _failing(self, box: Array) -> Array | None:
        """The worst place, if any fails. A test of them all is dear, so the suspects go first."""
        if (margins := self._margins(box, self.suspects)).min(initial=0) < 0:
            return self.suspects[margins.argmin()]
        if (margins := self._margins(box, self.places)).min() >= 0:
            return None
        self.suspects = np.vstack([self.suspects, self._worsened(box, self.places[margins.argmin()])])
        return self.suspects[-1]

    def _worsened(self, box: Array, place: Array) -> Array:
        """With each column at the end where it does most harm: a corner that may not have been tested."""
        low, high = (np.where(np.eye(len(place), dtype=bool), end, place) for end in (0, 1))
        margins = self._margins(box, np.vstack([low, high, place]))
        at_ends = margins[:-1].reshape(2, -1)
        both = np.array([place, np.where(at_ends.min(axis=0) < margins[-1], at_ends.argmin(axis=0), place)])
        return both[self._margins(box, both).argmin()]

    def _peeled(self, box: Array, place: Array, step: float) -> Array:
        """With those faces moved in that most help this place, or all of them if none does."""
        low, high = box - OUTWARD * step * (box[1] - box[0])
        moved = self.boxes.inwards(np.array([np.minimum(low, self.centre), np.maximum(high, self.centre)]))
        one_face_each = np.where(np.eye(box.size, dtype=bool).reshape(-1, *box.shape), moved, box)
        margins = self._margins(np.stack([*one_face_each, box], axis=1), place)
        gained = (margins[:-1] - margins[-1]).reshape(box.shape)
        lost = np.log(self.boxes.widths(*box) / self.boxes.widths(moved, box[::-1]))
        worth = gained / np.where(lost > 1e-3 * step, lost, np.inf)
        if worth.max() > 0:
            return np.where(worth >= TOGETHER * worth.max(), moved, box)
        shrunk = box + step * (self.centre - box)
        return self.boxes.inwards(np.where(np.abs(shrunk - self.centre) < 1e-6, self.centre, shrunk))

    def _margins(self, box: Array, places: Array) -> Array:
        """A place that stands for no point that can be run passes."""
        x, usable = self.boxes.points_in(box, places, self.centre)
        margins = np.zeros(len(x))
        if usable.any():
            margins[usable] = self.margin(x[usable])
        return margins


def _test_places(size: int, rng: np.random.Generator) -> Array:
    """Corners above all, since they poke out first."""
    corners = factorial([2] * size) if 2**size <= MOST_CORNERS else rng.integers(2, size=(MOST_CORNERS, size))
    inside = halton(OTHER_PLACES, size, rng)
    return np.vstack([corners, np.where(rng.random(inside.shape) < 0.6, inside.round(), inside)])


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
