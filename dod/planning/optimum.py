"""The recipe that meets a goal best, as far as the model knows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.arrays import Array
from dod.designs.space_filling import farthest_first
from dod.errors import ConflictError, InputError
from dod.parallel import one_thread, report
from dod.planning.draws import Draws
from dod.planning.goal import FINE_TIMES, Aim, read_goal
from dod.planning.outcomes import SURE, UNDEFINED, Merit, Outcomes
from dod.planning.search import Search
from dod.records.decisions import Best, Estimate, Recipe, percent
from dod.records.run import Run
from dod.spec import Spec

if TYPE_CHECKING:
    from dod.models import Model

HOPELESS = 0.05
POOL = 512
SEARCH_DRAWS = Draws(128, rough=True)
REPORT_DRAWS = Draws(1024)
FINALISTS = 24
FRONT = 12  # recipes on a Pareto front


def best(spec: Spec, runs: Sequence[Run], model: "Model", goal: Any = None) -> Best:
    """The best expected outcome among the conditions that meet the limits with a chance of 90%."""
    if not (goal or spec.goal):
        raise InputError("This study has no goal. Give one, such as {'maximize': ['product(10)']}.")
    aim = Aim(spec, read_goal(goal or spec.goal))
    aim.require(model)
    search = Search.of(spec, runs)
    tried = spec.region.encode([run.actual for run in runs if run.state == "done"])
    with one_thread():
        finder = _Finder(model, aim, search, np.vstack([search.pool(POOL), search.allowed(tried)]))
        recipe = finder.recipe(np.ones(len(aim.objectives)), rounds=12 + 2 * spec.region.size)
        if recipe.chance < HOPELESS:
            raise ConflictError(finder.why_impossible())
        for text, estimate in recipe.objectives.items():
            if abs(estimate.value) > UNDEFINED:
                raise ConflictError(f"{text!r} is undefined or infinite at the best conditions. Rewrite it.")
        front = finder.front(recipe) if len(aim.objectives) > 1 else [recipe]
    return Best(**dict(_compromise(aim, front)), pareto=front, message=_in_words(aim, front))


def outlook(aim: Aim, outcomes: Outcomes, ends: Array, merit: Merit, weights: Array) -> dict[str, Any]:
    """What one batch can expect, if it is stopped at the best of the `ends` that its outcomes are for."""
    stop = int(merit.rating(outcomes, weights)[0].argmax())
    objectives = {}
    for row, (formula, sign) in enumerate(zip(aim.objectives, aim.signs, strict=True)):
        draws = sign * outcomes.objectives[row, :, 0, stop]
        lower, upper = np.quantile(draws, [0.025, 0.975])
        value = sign * outcomes.expected[row, 0, stop]
        objectives[formula.text] = Estimate(value=value, sd=draws.std(), lower=lower, upper=upper)
    chances = (outcomes.shortfalls[:, :, 0, stop] == 0).mean(axis=1)
    limits = {formula.text: chance for formula, chance in zip(aim.limits, chances, strict=True)}
    end = ends[stop] if aim.free_end else aim.spec.time.end
    return {"objectives": objectives, "limits": limits, "chance": outcomes.chance[0, stop], "end_time": end}


class _Finder:
    def __init__(self, model: "Model", aim: Aim, search: Search, x: Array):
        self.model, self.aim, self.search, self.x = model, aim, search, x
        self.typical = self._outcomes(x)
        self.merit = Merit(self.typical)

    def recipe(self, weights: Array, rounds: int) -> Recipe:
        """The best for these weights of the objectives."""

        def score(x: Array) -> Array:
            return self.merit.rating(self._outcomes(x), weights).max(axis=1)

        starts = self.x[np.argsort(-self.merit.rating(self.typical, weights).max(axis=1), kind="stable")]
        x = self.search.climb(score, starts[:16], rounds, last_step=0.003)[0]
        # The search's rough draws may misplace a limit's edge, so the finalists reach well down its ranking.
        x = x[np.unique(np.geomspace(1, len(x), FINALISTS).astype(int)) - 1]
        times = self.aim.times(FINE_TIMES)
        ratings = self.merit.rating(self.aim.outcomes(self.model, x, times, REPORT_DRAWS), weights)
        x, region = x[[ratings.max(axis=1).argmax()]], self.search.region
        outcomes, conditions = self.aim.outcomes(self.model, x, times, REPORT_DRAWS), region.decode(x)[0]
        expected = outlook(self.aim, outcomes, times[self.aim.stops(times)], self.merit, weights)
        return Recipe(conditions=conditions, setpoints=region.setpoints(conditions), **expected)

    def front(self, found: Recipe) -> list[Recipe]:
        """Each objective's own best, and then recipes between those."""
        size, rounds = len(self.aim.objectives), 6 + self.search.region.size
        recipes = [found, *(self.recipe(weights, rounds) for weights in np.eye(size)[:FRONT])]
        self.merit.span_between(_signed(self.aim, recipes))
        mixes = self.search.rng.dirichlet(np.ones(size), 500)
        between = mixes[farthest_first(mixes, np.eye(size), FRONT - len(recipes))]
        for weights in between:
            report("compromises", len(recipes), FRONT)
            recipes.append(self.recipe(weights, rounds))
        recipes = [recipe for recipe in recipes if recipe.chance >= min(found.chance, SURE)]
        values, first = np.unique(_signed(self.aim, recipes), axis=0, return_index=True)
        unbeaten = (values[:, None] >= values).all(axis=2).sum(axis=0) == 1
        return [recipes[row] for row in first[unbeaten]]

    def why_impossible(self) -> str:
        least = self.typical.shortfalls.mean(axis=1).min(axis=(1, 2))
        chances = (self.typical.shortfalls == 0).mean(axis=1).max(axis=(1, 2))
        faults = [
            f"No conditions are predicted to meet {formula.text!r}; the nearest miss it by about {miss:.3g}."
            for formula, chance, miss in zip(self.aim.limits, chances, least, strict=True)
            if chance < HOPELESS
        ]
        together = " together with ".join(repr(formula.text) for formula in self.aim.limits)
        fault = " ".join(faults) or f"Each limit can be met, but no conditions meet {together}."
        return f"{fault} Loosen a limit, widen a factor's range, or make more runs."

    def _outcomes(self, x: Array) -> Outcomes:
        return self.aim.outcomes(self.model, x, self.aim.times(), SEARCH_DRAWS)


def _signed(aim: Aim, recipes: Sequence[Recipe]) -> Array:
    """(recipes, objectives)"""
    return np.array([[r.objectives[f.text].value for f in aim.objectives] for r in recipes]) * aim.signs


def _compromise(aim: Aim, front: Sequence[Recipe]) -> Recipe:
    """The one whose worst objective is least bad, each on the scale of the front."""
    values = _signed(aim, front)
    behind = (values.max(axis=0) - values) / np.ptp(values, axis=0).clip(1e-300)
    return front[int(behind.max(axis=1, initial=0).argmin())]


def _in_words(aim: Aim, front: Sequence[Recipe]) -> str:
    recipe = _compromise(aim, front)
    parts = [
        f"{text} is predicted to be {estimate.value:.4g} ({estimate.lower:.4g} to {estimate.upper:.4g})."
        if estimate.lower < estimate.upper
        else f"{text} is {estimate.value:.4g}."
        for text, estimate in recipe.objectives.items()
    ]
    if len(front) > 1:
        parts.insert(0, f"The most even of {len(front)} compromises.")
    if aim.free_end:
        parts.append(f"Stop the batch at {recipe.end_time:.4g} {aim.spec.time.unit}".strip() + ".")
    if recipe.limits:
        parts.append(f"The limits hold with a chance of {percent(recipe.chance)}.")
    if recipe.chance < SURE:
        weakest = min(recipe.limits, key=lambda text: recipe.limits[text])
        parts.append(f"No conditions are surer, so these are the safest; {weakest!r} is most in doubt.")
    return " ".join(parts)
