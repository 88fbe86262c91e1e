"""Looking for good points among those that may be run: feasible, pinned as asked, and not likely to fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from dod.arrays import Array
from dod.planning.hazard import TOO_RISKY, Hazard
from dod.records.run import Run
from dod.spec import Factor, Region, Spec

PARENTS = 8
CHILDREN = 48
FIRST_STEP = 0.3


@dataclass(frozen=True)
class Search:
    region: Region
    hazard: Hazard
    rng: np.random.Generator
    pinned: Mapping[str, Any] = field(default_factory=dict)
    avoid: frozenset[bytes] = frozenset()  # the `keys` of points that have been run

    @classmethod
    def of(cls, spec: Spec, runs: Sequence[Run]) -> Self:
        """Over the whole region, tried points included, and the same each time."""
        return cls(spec.region, Hazard(spec.region, runs), np.random.default_rng(spec.seed))

    def pool(self, count: int) -> Array:
        """Up to `count` points in random order: inside the region, on its faces and at its corners.

        It is empty only if every point has been run. Risky points are left out unless all are risky.
        """
        for size in (count, 16 * count):
            inside = self._rounded(self.region.sample(size, self.rng, self.pinned))
            outer = inside[: size // 2].copy()
            outer[::2] = smoothed(self.region, outer[::2])
            pushed = self.rng.random(outer.shape) < 1.25 * self.rng.random((len(outer), 1))
            outer = np.where(pushed & ~_named_levels(self.region), outer.round(), outer)
            x = self._fresh(np.vstack([inside[size // 2 :], self._feasible(outer), inside[: size // 2]]))
            if len(safe := self._safe(x)):
                return self.rng.permutation(safe[:count])
        return x[np.argsort(self.hazard.risk(x), kind="stable")[: 1 + len(x) // 10]]

    def allowed(self, x: Array) -> Array:
        """The points, moved to where they can be set; without repeats and those that may not be run."""
        return self._safe(self._fresh(self._feasible(x)))

    def climb(
        self, score: Callable[[Array], Array], x: Array, rounds: int, last_step: float
    ) -> tuple[Array, Array]:
        """The points that an evolution from `x` tries on its way up `score`, best first, and their scores.

        It needs no gradients, which steps, levels and features such as a peak do not have.
        """
        scores = score(x)
        for step in np.geomspace(FIRST_STEP, last_step, rounds):
            known = set(keys(x))
            children = self.allowed(self._breed(x[np.argsort(-scores, kind="stable")[:PARENTS]], step))
            children = children[np.array([key not in known for key in keys(children)], bool)]
            if len(children):
                x, scores = np.vstack([x, children]), np.concatenate([scores, score(children)])
        order = np.argsort(-scores, kind="stable")
        return x[order], scores[order]

    def _breed(self, parents: Array, step: float) -> Array:
        """Differences between parents follow ridges; changing few columns keeps the rest on bounds."""
        one, two, three = parents[(len(parents) * self.rng.random((3, CHILDREN)) ** 2).astype(int)]
        changed = self.rng.random(one.shape) < np.maximum(self.rng.random((CHILDREN, 1)), 1 / one.shape[1])
        jumps = self.rng.random(one.shape) < 0.3 / one.shape[1]  # to another level
        steps = np.where(jumps, 0.5, step)
        noise = changed * steps * self.rng.standard_normal(one.shape)
        noise[::2] = noise[::2] @ _smoothing(self.region)
        return one + noise + self.rng.random((CHILDREN, 1)) * (two - three)

    def _feasible(self, x: Array) -> Array:
        x = self.region.repair(x, self.pinned)
        return self._rounded(x[self.region.feasible(x)])

    def _rounded(self, x: Array) -> Array:
        """Unless that breaks a constraint."""
        rounded = x.copy()
        for name, factor in self.region.factors.items():
            if not factor.choices and name not in self.pinned:
                at = self.region.columns[name]
                rounded[:, at] = round_codes(factor, x[:, at], np.rint)
        return np.where(self.region.feasible(rounded)[:, None], rounded, x)

    def _fresh(self, x: Array) -> Array:
        rows = {key: row for row, key in enumerate(keys(x)) if key not in self.avoid}
        return x[list(rows.values())]

    def _safe(self, x: Array) -> Array:
        return x[self.hazard.risk(x) < TOO_RISKY]


def keys(x: Array) -> list[bytes]:
    """For each point, something to hash that rounding errors do not change."""
    return [row.tobytes() for row in np.round(x + np.pi, 7)]  # pi moves round numbers off the boundaries


def round_codes(factor: Factor, codes: Array, whole: np.ufunc) -> Array:
    """To the four digits or so that a reactor can be set to. The bounds stay as they are."""
    numbers, (low, high) = factor.decode(codes), factor.bounds
    size = np.minimum(numbers, high - low) if factor.scale == "log" else high - low
    unit = 10 ** (np.floor(np.log10(size)) - 3)
    return np.where(codes % 1, factor.encode(whole(numbers / unit) * unit).clip(0, 1), codes)


def column_names(region: Region, name: str) -> list[str]:
    """A factor's name, or one for each knot of a profile, as in tables."""
    factor = region.factors[name]
    return [f"{name}_{knot + 1}" for knot in range(factor.width)] if factor.profile else [name]


def smoothed(region: Region, x: Array) -> Array:
    """Uniform codes whose profiles move smoothly. Independent knots average out to much the same batch."""
    return ndtr(ndtri(x.clip(1e-9, 1 - 1e-9)) @ _smoothing(region)) if region.profiles else x


def _smoothing(region: Region) -> Array:
    """(d, d): takes independent normals to knots of unit variance, as cosines that weaken as they shorten."""
    mixing = np.eye(region.size)
    for name in region.profiles:
        if region.factors[name].profile != "legendre":
            at, order = region.columns[name], np.arange(region.factors[name].width)
            waves = np.cos(np.pi * np.outer(order, order + 0.5) / len(order)) / (1 + order[:, None] ** 2 / 2)
            mixing[at, at] = waves / np.linalg.norm(waves, axis=0)
    return mixing


def _named_levels(region: Region) -> Array:
    """(d,) the columns that have no ends."""
    return np.array([factor.categorical for factor in region.factors.values() for _ in range(factor.width)])
