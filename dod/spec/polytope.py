"""The points that meet a set of linear limits: testing, reaching and walking among them.

Points are rows of factors' numbers, in their own units: n points of d columns, under r limits.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dod.arrays import Array

TOLERANCE = 1e-11  # of a limit, relative to the size of its terms
MOST_MOVES = 400
SOLVER_SECONDS = 2.0
MOST_SUSPECTS = 20  # limits that are dropped in turn, to find which of them clash


@dataclass(frozen=True)
class Polytope:
    rows: Array  # (r, d): least <= rows @ point <= most
    least: Array  # (r,) may be -inf
    most: Array  # (r,) may be inf
    sources: Array  # (r,) the user's words for each limit
    low: Array  # (d,)
    high: Array  # (d,)
    spacing: Array  # (d,) 0 where continuous

    @cached_property
    def involved(self) -> Array:
        """(d,) whether a column is in any limit."""
        return np.any(self.rows != 0, axis=0)

    @cached_property
    def slack(self) -> Array:
        """(r,) by how much rounding may break each limit."""
        return TOLERANCE * (np.abs(self.rows) @ np.maximum(np.abs(self.low), np.abs(self.high)))

    @property
    def flat(self) -> bool:
        """Whether there is an equality, which no random point would meet."""
        return bool(np.any(self.least == self.most))

    def only(self, chosen: Array) -> "Polytope":
        """With just the chosen limits."""
        limits = {name: getattr(self, name)[chosen] for name in ("rows", "least", "most", "sources")}
        return replace(self, **limits)

    def holding(self, fixed: Array) -> "Polytope":
        """With each column held at its number in `fixed` (d,), unless that is NaN."""
        free = np.isnan(fixed)
        low, high = np.where(free, self.low, fixed), np.where(free, self.high, fixed)
        return replace(self, low=low, high=high, spacing=self.spacing * free)

    def broken(self, points: Array) -> Array:
        """(n, r) whether each limit is broken."""
        return np.abs(self._excess(points @ self.rows.T)) > self.slack

    def settle(self, points: Array) -> Array:
        """Nearby points on the steps and inside the limits. Where that fails, a point is left `broken`."""
        points = self._project(np.clip(points, self.low, self.high), self.high > self.low)
        stepped = self.involved & (self.spacing > 0)
        if not stepped.any():
            return points
        low, spacing = self.low[stepped], self.spacing[stepped]
        last = np.floor((self.high[stepped] - low) / spacing + 1e-9)
        points[:, stepped] = low + spacing * np.minimum(np.rint((points[:, stepped] - low) / spacing), last)
        continuous = (self.high > self.low) & ~stepped
        points = self._leaving_room_for(continuous)._step_inside(points, np.flatnonzero(stepped))
        return self._project(points, continuous)

    def scatter(self, points: Array, rng: np.random.Generator) -> Array:
        """n points spread evenly over the polytope, however thin it is, ignoring steps.

        Hit and run: a point jumps to a random place on a chord through it. Chords run parallel to the line
        between two starting points, so they keep every equality and fit the polytope's shape.
        """
        points = self._project(np.clip(points, self.low, self.high), self.high > self.low)
        inside = ~self.broken(points).any(axis=1)
        if inside.sum() < 2:
            return points
        moving = self.involved & (self.high > self.low)
        starts = np.resize(points[inside], points.shape)[:, moving]
        walkers = (starts + starts.mean(axis=0)) / 2  # off the faces, where most chords have no length
        walls, room = self._walls(moving)
        for _ in range(10 + 6 * moving.sum()):
            chords = rng.permutation(starts) - rng.permutation(starts)
            nearness = (walls @ chords.T) / np.maximum(room[:, None] - walls @ walkers.T, 1e-300)
            ahead, behind = nearness.max(axis=0, initial=1e-3), nearness.min(axis=0, initial=-1e-3)
            walkers += chords * rng.uniform(1 / behind, 1 / ahead)[:, None]
        points[:, moving] = walkers
        return points

    def corner(self, direction: Array) -> Array | None:
        """The point on the steps that lies furthest against `direction` (d,); None if there is no point."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        stepped = self.spacing > 0
        unit = np.where(stepped, self.spacing, np.maximum(self.high - self.low, 1e-300))
        size = np.maximum(np.abs(self.rows * unit).max(axis=1), self.slack + 1e-300)
        offset = self.rows @ self.low
        limits = LinearConstraint(
            self.rows * unit / size[:, None], (self.least - offset) / size, (self.most - offset) / size
        )
        bounds = Bounds(0, (self.high - self.low) / unit + 1e-9 * stepped)
        options = {"time_limit": SOLVER_SECONDS, "mip_rel_gap": 0.1}
        found = milp(direction, constraints=limits, integrality=stepped, bounds=bounds, options=options).x
        return None if found is None else self.low + unit * found

    def clashing(self) -> list[str]:
        """Of an empty polytope: limits that cannot hold together, though they can without any one of them."""
        kept = list(dict.fromkeys(self.sources))
        for source in kept[:MOST_SUSPECTS]:
            others = [other for other in kept if other != source]
            if others and self.only(np.isin(self.sources, others)).corner(np.zeros(len(self.low))) is None:
                kept = others
        return kept

    def _excess(self, sums: Array) -> Array:
        return sums - np.clip(sums, self.least, self.most)

    def _leaving_room_for(self, columns: Array) -> "Polytope":
        """The limits on the other columns, widened by all that these ones could make up."""
        ends = np.sort([self.rows * self.low * columns, self.rows * self.high * columns], axis=0).sum(axis=2)
        return replace(self, rows=self.rows * ~columns, least=self.least - ends[1], most=self.most - ends[0])

    def _walls(self, moving: Array) -> tuple[Array, Array]:
        """Every inequality and bound on the moving columns, as walls @ point <= room."""
        held = self.rows[:, ~moving] @ self.low[~moving]
        rows, box = self.rows[:, moving], np.eye(moving.sum())
        most = np.where(self.least == self.most, np.inf, self.most - held + self.slack)
        least = np.where(self.least == self.most, -np.inf, self.least - held - self.slack)
        margin = TOLERANCE * (self.high - self.low)
        room = np.concatenate([most, -least, (self.high + margin)[moving], (margin - self.low)[moving]])
        return np.vstack([rows, -rows, box, -box])[np.isfinite(room)], room[np.isfinite(room)]

    def _project(self, points: Array, movable: Array) -> Array:
        """Mend each point's worst limit by the shortest move, again and again (Motzkin's relaxation)."""
        reach = (self.high - self.low) * movable
        lengths = np.linalg.norm(self.rows * reach, axis=1)
        if not lengths.any():
            return points
        limits, lengths = self.only(lengths > 0), lengths[lengths > 0]
        inward = np.where(limits.least < limits.most, limits.slack / 2, 0)  # so that rounding stays inside
        points, active = points.copy(), np.arange(len(points))
        for _ in range(MOST_MOVES):
            now = points[active]
            excess = limits._excess(now @ limits.rows.T)
            excess[np.abs(excess) <= limits.slack / 100] = 0
            worst = np.argmax(np.abs(excess) / lengths, axis=1)
            gap = excess[np.arange(len(now)), worst]
            push = -np.sign(gap)[:, None] * limits.rows[worst] * reach**2
            push *= np.where(push > 0, now < self.high, now > self.low)
            effect = np.abs(np.sum(push * limits.rows[worst], axis=1))
            live = effect > 0
            if not live.any():
                break
            move = push[live] * ((np.abs(gap) + inward[worst])[live] / effect[live])[:, None]
            active = active[live]
            points[active] = np.clip(now[live] + move, self.low, self.high)
        return points

    def _step_inside(self, points: Array, columns: Array) -> Array:
        """Move one column by one step, whichever mends most, for as long as that helps."""
        active = np.flatnonzero(self.broken(points).any(axis=1))
        moves = np.vstack([np.diag(self.spacing)[columns], -np.diag(self.spacing)[columns]])
        weights = 1 / np.maximum(np.abs(self.rows) @ (self.high - self.low), 1e-300)
        margin = 1e-9 * self.spacing
        while len(active):
            now = points[active]
            sums = now @ self.rows.T
            before = np.abs(self._excess(sums)) @ weights
            after = np.array([np.abs(self._excess(sums + self.rows @ move)) @ weights for move in moves])
            room = np.hstack([(self.high + margin - now)[:, columns], (now + margin - self.low)[:, columns]])
            after[(room < np.tile(self.spacing[columns], 2)).T] = np.inf
            # Ties go round the columns in turn, so that none of them takes up all the rounding.
            turn = (np.arange(len(moves))[:, None] + active) % len(columns)
            best = np.argmin(after + 1e-14 * turn, axis=0)
            helps = after[best, np.arange(len(now))] < before - 1e-12
            active = active[helps]
            points[active] += moves[best[helps]]
        return points
