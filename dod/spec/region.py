"""The conditions that a study may try, coded as points in the unit cube.

Shapes: n points of d columns, one for each factor and `knots` for each profile; m times. Conditions that were
achieved, or tried before the bounds changed, may lie outside the cube.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.spec.constraints import holds, read_constraints
from dod.spec.factor import Factor
from dod.spec.halton import halton
from dod.spec.names import unknown
from dod.spec.polytope import Polytope
from dod.spec.profiles import profile_at, setpoint_table

EDGE = 1e-9  # how far outside the cube rounding may put a point
MOST_TRIES = 200_000  # points tested before a region counts as empty
RARE = 0.05  # with a smaller share of the cube inside the linear limits, walking beats rejection

Conditions = Mapping[str, Any]


class Region:
    def __init__(self, factors: Mapping[str, Factor], constraints: Sequence[str], end: float) -> None:
        self.factors, self.end = dict(factors), end
        edges = np.cumsum([0, *(factor.width for factor in factors.values())]).tolist()
        self.size: int = edges[-1]
        self.columns = {name: slice(*edges[i : i + 2]) for i, name in enumerate(factors)}
        self.profiles = [name for name, factor in factors.items() if factor.profile]
        self.feature_factors = [name for name, factor in factors.items() for _ in range(_features(factor))]
        self._constraints = read_constraints(constraints, factors, self.columns, end)

    def encode(self, conditions: Any) -> Array:
        """(n, d) from a list of dicts, or from a DataFrame, whose other columns are ignored."""
        settings = self._by_factor(conditions)
        return np.hstack([f.encode(f.numbers(settings[name], name)) for name, f in self.factors.items()])

    def decode(self, x: Array) -> list[dict[str, Any]]:
        """Conditions as a user would write them. Numbers are not moved to their steps: `snap` does that."""
        x = np.atleast_2d(x)
        columns = [f.settings(f.clean(x[:, self.columns[name]])) for name, f in self.factors.items()]
        return [dict(zip(self.factors, row, strict=True)) for row in zip(*columns, strict=True)]

    def numbers(self, x: Array) -> Array:
        """(n, d) in the factors' own units; a named level is its position."""
        return self._each(Factor.decode, x)

    def values(self, x: Array) -> dict[str, Array]:
        """`numbers` by factor: (n,) for each, and (n, knots) for a profile."""
        numbers = self.numbers(x)
        return {
            name: numbers[:, at if name in self.profiles else at.start] for name, at in self.columns.items()
        }

    def checked(self, some: Conditions) -> dict[str, Any]:
        """Settings of some of the factors, as Python's own values. They may lie outside the region."""
        if not isinstance(some, Mapping):
            raise InputError(f"Give conditions as a dict from factors' names to values, not {some!r:.80}.")
        self._check_names(some)
        known = ((name, factor) for name, factor in self.factors.items() if name in some)
        return {name: factor.settings(factor.numbers([some[name]], name))[0] for name, factor in known}

    def snap(self, x: Array) -> Array:
        """The nearest points on the steps and levels, and within the bounds and the limits of profiles."""
        return self._settle(self._each(Factor.snap, x), self._constraints.of_profiles)

    def repair(self, x: Array, pinned: Conditions | None = None) -> Array:
        """`snap`, and then moved onto the linear constraints. The caller filters with `feasible`."""
        fixed = self._fixed(pinned)
        polytope = self._constraints.polytope.holding(fixed)
        start = np.where(polytope.involved, np.clip(x, 0, 1), self._each(Factor.snap, x))
        return self._pin(self._settle(start, polytope), fixed)

    def feasible(self, x: Array) -> Array:
        """(n,) whether each point is within the bounds and meets every constraint."""
        x = np.atleast_2d(x)
        inside = np.all(np.abs(x - 0.5) <= 0.5 + EDGE, axis=1)
        if len(self._constraints.polytope.rows):
            inside &= ~self._constraints.polytope.broken(self.numbers(x)).any(axis=1)
        for met in self._rules(x):
            inside &= met
        return inside

    def sample(self, count: int, rng: np.random.Generator, pinned: Conditions | None = None) -> Array:
        """(count, d) feasible points, evenly spread. They repeat when the region has few."""
        fixed = self._fixed(pinned)
        polytope = self._constraints.polytope.holding(fixed)
        found, tried, walk = np.empty((0, self.size)), 0, polytope.flat
        batch = max(count, 256) if len(polytope.rows) or self._constraints.rules else count
        while len(found) < count and tried < max(MOST_TRIES, 50 * count):
            x = self._pin(self._each(_spread, halton(batch, self.size, rng)), fixed)
            walk = walk or polytope.broken(self.numbers(x)).any(axis=1).mean() > 1 - RARE
            if walk:
                x = self.repair(self._recode(x, polytope.scatter(self.numbers(x), rng), polytope), pinned)
                x = self._or_corners(x, polytope, rng, pinned)
            good = x[self.feasible(x)]
            found = np.vstack([found, good])
            tried += batch * (20 if walk else 1)
            wanted = 1.2 * (count - len(found)) * batch / max(len(good), 1)
            batch = int(np.clip(wanted, 256, max(count, 2000 if walk else 20_000)))
        if count and not len(found):
            raise _empty(self._suspects(x), pinned)
        return np.resize(found, (count, self.size))

    def features(self, x: Array) -> Array:
        """(n, f) for models: numbers on their scale, two named levels as 0 or 1, and more as one-hot."""
        x = np.atleast_2d(x)
        return np.hstack(
            [_featured(factor, x[:, self.columns[name]]) for name, factor in self.factors.items()]
        )

    def profile_values(self, x: Array, times: Array) -> Array:
        """(n, m, profiles), with each factor's bounds at 0 and 1."""
        values = np.empty((len(x), len(times), len(self.profiles)))
        for i, name in enumerate(self.profiles):
            factor = self.factors[name]
            low, high = factor.bounds
            knots = factor.decode(x[:, self.columns[name]])
            values[..., i] = (profile_at(factor, knots, times, self.end) - low) / (high - low)
        return values

    def setpoints(self, conditions: Conditions) -> dict[str, list[float]] | None:
        """The table that a reactor follows: `time`, and a column for each profile. None without profiles."""
        varying = {name: self.factors[name] for name in self.profiles}
        return setpoint_table(varying, conditions, self.end) if varying else None

    def _each(self, convert: Callable[[Factor, Array], Array], x: Array) -> Array:
        x = np.atleast_2d(np.asarray(x, dtype=float))
        return np.hstack([convert(factor, x[:, self.columns[name]]) for name, factor in self.factors.items()])

    def _by_factor(self, conditions: Any) -> dict[str, Sequence[Any]]:
        if hasattr(conditions, "columns"):
            self._check_complete(list(conditions.columns), "The table of conditions")
            return {name: conditions[name].tolist() for name in self.factors}
        rows = [conditions] if isinstance(conditions, Mapping) else conditions
        if not isinstance(rows, Sequence) or not all(isinstance(row, Mapping) for row in rows):
            raise InputError(
                "Conditions must be a DataFrame, or a list of dicts from factors' names to values."
            )
        for number, row in enumerate(rows, start=1):
            if row.keys() != self.factors.keys():
                self._check_names(row)
                self._check_complete(list(row), f"Set {number} of the conditions")
        return {name: [row[name] for row in rows] for name in self.factors}

    def _check_names(self, some: Conditions) -> None:
        for name in some:
            if name not in self.factors:
                raise InputError(f"The conditions have the {unknown('factor', name, self.factors)}")

    def _check_complete(self, given: Sequence[str], what: str) -> None:
        if missing := [name for name in self.factors if name not in given]:
            raise InputError(f"{what} has no value for {', '.join(map(repr, missing))}; give every factor.")

    def _fixed(self, pinned: Conditions | None) -> Array:
        """(d,) the pinned numbers, and NaN elsewhere. A pinned number need not be on a step."""
        fixed = np.full(self.size, np.nan)
        for name, setting in self.checked(pinned or {}).items():
            factor = self.factors[name]
            numbers = factor.numbers([setting], name)
            if factor.levels and setting not in factor.levels:
                raise InputError(f"Cannot pin {name!r}: {unknown('level', setting, factor.levels)}")
            if np.any(np.abs(factor.encode(numbers) - 0.5) > 0.5 + EDGE):
                low, high = factor.bounds
                raise InputError(f"Cannot pin {name!r} at {setting}: its range is {low:g} to {high:g}.")
            fixed[self.columns[name]] = numbers
        return fixed

    def _pin(self, x: Array, fixed: Array) -> Array:
        free = np.isnan(fixed)
        return x if free.all() else np.where(free, x, self._each(Factor.encode, np.where(free, 1, fixed)))

    def _settle(self, x: Array, polytope: Polytope) -> Array:
        return self._recode(x, polytope.settle(self.numbers(x)), polytope) if len(polytope.rows) else x

    def _recode(self, x: Array, numbers: Array, polytope: Polytope) -> Array:
        return np.where(polytope.involved, np.clip(self._each(Factor.encode, numbers), 0, 1), x)

    def _or_corners(
        self, x: Array, polytope: Polytope, rng: np.random.Generator, pinned: Conditions | None
    ) -> Array:
        """If every point breaks a linear limit, an exact solver finds some that do not, if there are any."""
        if not polytope.broken(self.numbers(x)).any(axis=1).all():
            return x
        corners = []
        for direction in rng.standard_normal((8, self.size)):
            corner = polytope.corner(direction)
            if corner is None:
                raise _empty(polytope.clashing(), pinned)
            corners.append(corner)
        return self.repair(self._recode(x, np.resize(corners, x.shape), polytope), pinned)

    def _rules(self, x: Array) -> list[Array]:
        """For each rule, (n,) whether it holds for the conditions as they will be written."""
        rules = self._constraints.rules
        names = frozenset().union(*(rule.names for rule in rules))
        values = {name: self.factors[name].clean(x[:, self.columns[name]])[:, 0] for name in names}
        return [np.broadcast_to(holds(rule, values), len(x)) for rule in rules]

    def _suspects(self, x: Array) -> list[str]:
        """The rules that none of these points meets, or failing that, every constraint."""
        texts = [repr(rule.text) for rule in self._constraints.rules]
        never = [text for text, met in zip(texts, self._rules(x), strict=True) if not met.any()]
        return list(dict.fromkeys(never or [*self._constraints.polytope.sources, *texts]))


def _empty(limits: Sequence[str], pinned: Conditions | None) -> InputError:
    held = f", with {', '.join(f'{name} at {value}' for name, value in pinned.items())}," if pinned else ""
    return InputError(
        f"No conditions within the factors' ranges and steps{held} meet {' together with '.join(limits)}. "
        "Loosen that limit or widen a range."
    )


def _spread(factor: Factor, uniform: Array) -> Array:
    """Codes that can be set. Rounding would give the first and last step half the share of the others."""
    if factor.choices and factor.scale == "linear":
        return factor.snap(factor.encode(factor.nth(np.floor(uniform * factor.choices))))
    return factor.snap(uniform)


def _features(factor: Factor) -> int:
    return factor.choices if factor.categorical and factor.choices and factor.choices > 2 else factor.width


def _featured(factor: Factor, codes: Array) -> Array:
    if factor.categorical:
        position = factor.position(codes)
        return position if _features(factor) == 1 else 1.0 * (position == np.arange(_features(factor)))
    if factor.levels:
        low, high = factor.bounds
        return (factor.decode(codes) - low) / (high - low)
    return codes
