"""Where, and for how long, a batch can be run so that all specifications hold together."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.arrays import Array
from dod.designs.classical import factorial
from dod.errors import InputError, LimitError
from dod.parallel import one_thread
from dod.planning.draws import Draws
from dod.planning.goal import Aim, read_goal
from dod.planning.hazard import TOO_RISKY
from dod.planning.outcomes import Merit
from dod.planning.peeling import largest_box
from dod.planning.search import Search, column_names, round_codes
from dod.records.decisions import Box, DesignSpace, percent
from dod.records.run import Run
from dod.spec import Factor, Region, Spec
from dod.spec.names import unknown

if TYPE_CHECKING:
    from dod.models import Model

CLOUD = 512
GRID, MOST_LEVELS = 21, 100  # settings along each axis of the map, of a range and of a list
MOST_CONDITIONS = 10_000


def design_space(
    spec: Spec,
    runs: Sequence[Run],
    model: "Model",
    specifications: str | Sequence[str] | None = None,
    level: float = 0.9,
    *,
    conditions: Any = None,
    axes: str | Sequence[str] | None = None,
    end_time: float | None = None,
) -> DesignSpace:
    """The chance that a new batch meets the specifications, or else the limits of the study's goal.

    The map is of `conditions`, or else of a grid over two factors, `axes`, through the middle of the box.
    """
    if not (isinstance(level, Real) and 0 < level <= 0.999):
        raise InputError(f"The level is a probability above 0 and at most 0.999, such as 0.9, not {level!r}.")
    space = _Space(spec, runs, model, specifications, level, end_time)
    given = None if conditions is None else _checked_points(spec.region, conditions)
    axes = (
        None if axes is None else _checked_axes(spec.region, [axes] if isinstance(axes, str) else list(axes))
    )
    with one_thread():
        x, scores = space.explore(spec.region.sample(CLOUD, space.search.rng))
        share, safest = float((scores[:CLOUD] >= level).mean()), x[[scores.argmax()]]
        box = space.box(x, scores) if scores.max() >= level else None
        if given is None:
            axes = axes or _narrowest(spec.region, box)
            mapped = _grid(spec.region, axes, spec.region.encode(box.centre) if box else safest)
        else:
            axes, mapped = [], given
        probability = space.chance(mapped, space.grid, range(1, len(space.grid)))
    return DesignSpace(
        specifications=[formula.text for formula in space.aim.limits],
        level=level,
        share=share,
        box=box,
        axes=axes,
        conditions=spec.region.decode(mapped),
        times=space.grid[1:].tolist(),
        probability=probability.tolist(),
        message=_in_words(share, level, box) if box else space.why_empty(safest),
    )


class _Space:
    def __init__(
        self,
        spec: Spec,
        runs: Sequence[Run],
        model: "Model",
        specifications: str | Sequence[str] | None,
        level: float,
        end_time: float | None,
    ):
        specifications = specifications or (spec.goal.subject_to if spec.goal else None)
        if not specifications:
            raise InputError("There are no specifications. Give some, such as ['max(impurity) <= 0.02'].")
        if end_time is not None and not (isinstance(end_time, Real) and 0 < end_time <= spec.time.end):
            raise InputError(f"The end time must be above 0 and at most {spec.time.end:g}, not {end_time!r}.")
        self.aim = Aim(spec, read_goal({"subject_to": specifications}))
        self.aim.require(model)
        self.model, self.level, self.region = model, level, spec.region
        self.search = Search.of(spec, runs)
        self.grid = np.union1d(self.aim.grid(21), [end_time or spec.time.end])
        self.times = self.grid if self.aim.whole_curve or end_time else self.aim.times()
        self.free_end = self.aim.free_end and end_time is None
        self.stop = int(np.searchsorted(self.times, end_time)) if end_time else len(self.times) - 1
        # So many that ten or more fail at the level.
        self.draws = Draws(2 * int(max(256, 5 / (1 - level))), new_batch=True)
        typical = spec.region.sample(32, np.random.default_rng(0))
        self.merit = Merit(self.aim.outcomes(model, typical, self.times, self.draws, [self.stop]))

    def chance(self, x: Array, times: Array, stops: Sequence[int]) -> Array:
        """(n, s). It is 0 where a run is likely to be infeasible."""
        parts = np.array_split(x, 1 + len(x) * len(stops) * self.draws.count // 1_000_000)
        chances = [self.aim.outcomes(self.model, part, times, self.draws, stops).chance for part in parts]
        return np.vstack(chances) * (self.search.hazard.risk(x) < TOO_RISKY)[:, None]

    def score(self, x: Array) -> Array:
        """(n,): the chance at the stop. Where that is below the level, less by how far batches miss."""
        outcomes = self.aim.outcomes(self.model, x, self.times, self.draws, [self.stop])
        chance, missed = outcomes.chance[:, 0], self.merit.missed(outcomes).mean(axis=0)[:, 0]
        risk = self.search.hazard.risk(x)
        return np.where(risk < TOO_RISKY, chance - missed * (chance < self.level), -1 - risk)

    def explore(self, x: Array) -> tuple[Array, Array]:
        """These points, and more if few are good, with their scores. A free end goes where most are good."""
        if self.free_end:
            chances = self.chance(x, self.times, range(1, len(self.times)))
            self.stop = 1 + int(((chances >= self.level).sum(axis=0) + chances.max(axis=0) / 2).argmax())
        scores = self.score(x)
        if (scores >= self.level).sum() < 20:
            starts = x[np.argsort(-scores, kind="stable")[:16]]
            more, their = self.search.climb(self.score, starts, 4 + self.region.size, last_step=0.02)
            x, scores = np.vstack([x, more]), np.append(scores, their)
        return x, scores

    def box(self, x: Array, scores: Array) -> Box:
        found = largest_box(self.region, self.score, self.level, x, scores)
        ranges: dict[str, list[float]] = {}
        levels = {}
        for name, factor in self.region.factors.items():
            at = self.region.columns[name]
            if factor.levels:
                held = np.unique(factor.position(found.points[:, at])).astype(int)
                levels[name] = [factor.ordered_levels[position] for position in held]
            else:
                ends = _ends(factor, found.corners[:, at])
                ranges |= dict(zip(column_names(self.region, name), ends, strict=True))
        rounded = self.search.allowed(found.centre[None])
        return Box(
            ranges=ranges,
            levels=levels,
            centre=self.region.decode(rounded if len(rounded) else found.centre)[0],
            end_time=self.times[self.stop] if self.times is self.grid else self.region.end,
            share=found.share,
            lowest_chance=self.score(found.points).min(),
        )

    def why_empty(self, best: Array) -> str:
        x = np.vstack([best, self.search.pool(128)])
        outcomes = self.aim.outcomes(self.model, x, self.times, self.draws, [self.stop])
        alone = (outcomes.shortfalls == 0).mean(axis=1).max(axis=(1, 2))
        weakest = f"{self.aim.limits[alone.argmin()].text!r} alone holds with at most {alone.min():.0%}"
        cause = weakest if alone.min() < self.level else "each can be met, but not all together"
        return (
            f"No conditions meet the specifications with a chance of {100 * self.level:g}%; the highest is "
            f"{outcomes.chance.max():.0%}: {cause}. Loosen a specification, or make more runs."
        )


def _ends(factor: Factor, codes: Array) -> list[list[float]]:
    """The low and high setting of each column, rounded inwards."""
    inward = np.array([round_codes(factor, codes[0], np.ceil), round_codes(factor, codes[1], np.floor)])
    return factor.clean(codes if factor.choices or (inward[0] > inward[1]).any() else inward).T.tolist()


def _checked_points(region: Region, conditions: Any) -> Array:
    x = region.encode(conditions)
    if not 1 <= len(x) <= MOST_CONDITIONS:
        raise LimitError(f"A map takes 1 to {MOST_CONDITIONS:,} sets of conditions, not {len(x):,}.")
    return x


def _checked_axes(region: Region, axes: list[str]) -> list[str]:
    if not 1 <= len(set(axes)) == len(axes) <= 2:
        raise InputError(f"A map has one or two different axes, but these are {axes!r:.200}.")
    for name in axes:
        if name not in (scalars := _scalars(region)):
            raise InputError(
                f"An axis must be a factor without a profile: {unknown('factor', name, scalars)}"
            )
    return axes


def _narrowest(region: Region, box: Box | None) -> list[str]:
    """The two factors that the box narrows most, in the study's order."""

    def kept(name: str) -> float:
        factor = region.factors[name]
        if box is None:
            return 1
        if factor.levels:
            return len(box.levels[name]) / len(factor.levels)
        return float(np.ptp(factor.encode(np.array(box.ranges[name]))))

    scalars = _scalars(region)
    return sorted(sorted(scalars, key=kept)[:2], key=scalars.index)


def _scalars(region: Region) -> list[str]:
    return [name for name in region.factors if name not in region.profiles]


def _grid(region: Region, axes: Sequence[str], through: Array) -> Array:
    """The feasible points of a grid, its last axis fastest. Other factors give way to constraints."""
    factors = [region.factors[name] for name in axes]
    shares = factorial([min(f.choices or GRID, MOST_LEVELS if f.levels else GRID) for f in factors])
    x = np.repeat(through, len(shares), axis=0)
    for name, factor, column in zip(axes, factors, shares.T, strict=True):
        x[:, region.columns[name].start] = factor.snap(column)
    for row in np.flatnonzero(~region.feasible(x)):
        settings = region.decode(x[row])[0]
        x[row] = region.repair(x[row], {name: settings[name] for name in axes})[0]
    x = x[region.feasible(x)]
    return x if len(x) else through


def _in_words(share: float, level: float, box: Box) -> str:
    return (
        f"In {percent(share)} of the region, the chance of meeting the specifications is {100 * level:g}% or "
        f"more. The largest safe window found, a range for each factor, covers {percent(box.share)}."
    )
