"""A goal's formulas, checked against the study and worked out on random curves from the model.

Shapes: c draws, n points, m times, and s times at which the batch might be stopped.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.arrays import Array
from dod.errors import ConflictError, InputError
from dod.planning.draws import Draws
from dod.planning.features import FEATURES, LAST_TIME, AtEnd, Batch
from dod.planning.outcomes import WORST, Outcomes
from dod.spec import Goal, Spec
from dod.spec.formula import Formula, parse
from dod.spec.profiles import profile_at
from dod.spec.section import validated

if TYPE_CHECKING:
    from dod.models import Model

SEARCH_TIMES = 25  # enough to compare recipes
FINE_TIMES = 101  # for what is reported
MOST_VALUES = 8_000_000  # of curves held at once; one response takes at most a quarter


class Aim:
    """What a goal asks of the curves. The batch's end is free if a formula reads `time` outside a feature."""

    def __init__(self, spec: Spec, goal: Goal):
        self.spec = spec
        self.curves = [*spec.responses, *spec.region.profiles]
        named = (factor.ordered_levels for factor in spec.factors.values() if factor.categorical)
        self.constants = {"end": spec.time.end} | {str(level): str(level) for some in named for level in some}
        self.objectives = [self._objective(text) for text in (*goal.maximize, *goal.minimize)]
        self.signs = [1] * len(goal.maximize) + [-1] * len(goal.minimize)
        self.limits = [self._limit(text) for text in goal.subject_to]
        self.limits += [limit for formula in self.objectives for limit in _must_reach(formula)]
        formulas = [*self.objectives, *self.limits]
        self.used = frozenset().union(*(formula.names | formula.calls for formula in formulas))
        self.responses = [name for name in spec.responses if name in self.used]
        at_end = AtEnd(self.curves)
        self._trees = {formula.text: at_end.visit(deepcopy(formula.tree)) for formula in formulas}
        self.free_end = at_end.reads_time
        readings = [reading for formula in formulas for reading in self._readings(formula.tree)]
        self.fixed_times = sorted({when for _, when in readings if when is not None})
        self._read_whole = {name for name, when in readings if when is None}
        self.whole_curve = bool(self._read_whole) or not self.used.isdisjoint({"time", *FEATURES})

    def times(self, count: int = SEARCH_TIMES) -> Array:
        """The times at which the formulas need the curves."""
        if self.whole_curve:
            return self.grid(count)
        return np.array(self.fixed_times or [self.spec.time.end])

    def grid(self, count: int) -> Array:
        """Even times, more near the start where fast runs do everything, and those that formulas name."""
        even = np.linspace(0, 1, count)
        shares = np.concatenate([even[:-1], even[1] * np.array([0.25, 0.5, 1.5])])
        times = np.array([float(f"{time:.12g}") for time in shares * self.spec.time.end])
        return np.union1d(times, [*self.fixed_times, self.spec.time.end])

    def stops(self, times: Array) -> range:
        """The positions in `times` at which the batch may end."""
        return range(1 if self.free_end else len(times) - 1, len(times))

    def require(self, model: "Model") -> None:
        if missing := [name for name in self.responses if name not in model.responses]:
            raise ConflictError(f"No run has measured {missing[0]!r} yet, which the goal needs. Report some.")

    def outcomes(
        self, model: "Model", x: Array, times: Array, draws: Draws, stops: Sequence[int] | None = None
    ) -> Outcomes:
        stops = self.stops(times) if stops is None else stops
        stopped_early = times[stops[0]] < self.spec.time.end
        size, parts = draws.count * len(x) * len(times) * max(len(self.responses), 4), []
        for some in np.array_split(x, 1 if draws.joint else min(len(x), 1 + size // MOST_VALUES)):
            curves = {
                name: draws.of(model, name, some, times, self.fixed_times)
                if stopped_early or name in self._read_whole
                else draws.only_at(model, name, some, times, self.fixed_times)
                for name in self.responses
            }
            parts.append(self.judge(curves, some, times, draws.count, stops))
        objectives = np.concatenate([part.objectives for part in parts], axis=2)
        return Outcomes(objectives, np.concatenate([part.shortfalls for part in parts], axis=2))

    def judge(
        self, curves: Mapping[str, Array], x: Array, times: Array, count: int, stops: Sequence[int]
    ) -> Outcomes:
        """The formulas on the responses' `curves`, each (c, n, m)."""
        objectives = np.empty((len(self.objectives), count, len(x), len(stops)))
        shortfalls = np.empty((len(self.limits), count, len(x), len(stops)))
        settings, profiles = self._factors(x, times)
        for column, stop in enumerate(stops):
            so_far = {name: values[..., : stop + 1] for name, values in {**curves, **profiles}.items()}
            batch = Batch(times[: stop + 1], so_far, settings)
            for row, (formula, sign) in enumerate(zip(self.objectives, self.signs, strict=True)):
                objectives[row, ..., column] = sign * batch.read(self._trees[formula.text])
            for row, formula in enumerate(self.limits):
                shortfalls[row, ..., column] = batch.shortfall(self._trees[formula.text])
        return Outcomes(np.nan_to_num(objectives, nan=-WORST).clip(-WORST, WORST), shortfalls)

    def _factors(self, x: Array, times: Array) -> tuple[dict[str, Any], dict[str, Array]]:
        """The constant settings (n, 1), and the profiles (n, m)."""
        settings: dict[str, Any] = dict(self.constants)
        profiles = {}
        for name, values in self.spec.region.values(x).items():
            factor = self.spec.factors[name]
            if factor.profile:
                profiles[name] = profile_at(factor, values, times, self.spec.time.end)
            elif factor.categorical:
                settings[name] = np.array(list(map(str, factor.ordered_levels)))[values.astype(int), None]
            else:
                settings[name] = values[:, None]
        return settings, profiles

    def _objective(self, text: str) -> Formula:
        formula, value = self._tried(text)
        if value.dtype.kind != "f":
            raise InputError(f"The objective {text!r} is not a number. A limit belongs under `subject_to`.")
        return formula

    def _limit(self, text: str) -> Formula:
        formula, value = self._tried(text)
        if value.dtype != bool:
            raise InputError(f"The limit {text!r} compares nothing; write it with <= or >=.")
        exact = isinstance(formula.tree, ast.Compare) and isinstance(formula.tree.ops[0], ast.Eq)
        if exact and not (formula.names | formula.calls).isdisjoint(self.spec.responses):
            raise InputError(f"No batch meets {text!r} exactly. Allow a band, as in '0.9 <= y <= 1.1'.")
        return formula

    def _tried(self, text: str) -> tuple[Formula, Array]:
        """The formula, and its value on a made-up batch, which shows whether it can be worked out at all."""
        names = [*self.spec.factors, *self.spec.responses, "time", *self.constants]
        formula, end = parse(text, names).check(names, [*self.curves, *FEATURES]), self.spec.time.end
        for _, when in self._readings(formula.tree):
            if when is not None and not 0 <= when <= end:
                raise InputError(f"In {text!r}: time {when:g} is outside the batch, which lasts {end:g}.")
        times = np.linspace(0, end, 3)
        settings, profiles = self._factors(np.full((1, self.spec.region.size), 0.5), times)
        batch = Batch(times, dict.fromkeys(self.spec.responses, times[None]) | profiles, settings)
        try:
            with np.errstate(all="ignore"):
                return formula, np.asarray(formula.evaluate(batch.values, batch.functions))
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"In {text!r}: {error}.") from error

    def _readings(self, node: ast.AST, in_feature: bool = False) -> Iterator[tuple[str, float | None]]:
        """Each curve that a formula reads, and when: None unless that is one time, known beforehand."""
        match node:
            case ast.Call(ast.Name(name), [ast.Constant(float(when))]) if name in self.curves:
                yield name, when
            case ast.Call(ast.Name(name), [ast.UnaryOp(ast.USub(), ast.Constant(float(when)))]) if (
                name in self.curves
            ):
                yield name, -when
            case ast.Call(ast.Name(name), arguments):
                if name in self.curves:
                    yield name, None
                for argument in arguments:
                    yield from self._readings(argument, in_feature or name in FEATURES)
            case ast.Name(name) if name in self.curves:
                yield name, None if in_feature else self.spec.time.end
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self._readings(child, in_feature)


def read_goal(given: Any) -> Goal:
    """From a `Goal`, or a dict like the study's `[goal]` table."""
    if isinstance(given, str):
        raise InputError(f"Say what to do with {given!r:.80}, as in {{'maximize': {given!r:.80}}}.")
    goal = validated(Goal, given, "The goal")
    if goal == Goal():
        raise InputError("The goal is empty. Give `maximize`, `minimize` or `subject_to`.")
    return goal


def check_goal(spec: Spec) -> None:
    """Raise an InputError that names the fault, if the study's goal cannot be worked out."""
    if spec.goal:
        Aim(spec, spec.goal)
    if spec.design.criterion == "edge" and not (spec.goal and spec.goal.subject_to):
        raise InputError("The criterion 'edge' needs specifications: list them under goal.subject_to.")


def _must_reach(formula: Formula) -> Iterator[Formula]:
    """A time to reach a level means nothing unless the level is reached, so that is a limit too."""
    for node in ast.walk(formula.tree):
        match node:
            case ast.Call(ast.Name("time_to")):
                within = ast.Compare(node, [ast.LtE()], [LAST_TIME])
                yield replace(formula, text=f"{ast.unparse(node)} <= end", tree=within)
