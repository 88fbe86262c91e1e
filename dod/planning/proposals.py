"""Which runs come next. The answer depends only on the spec, the runs and the model."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.parallel import one_thread
from dod.planning import start
from dod.planning.goal import Aim
from dod.planning.hazard import Hazard
from dod.planning.learning import learn_curves, learn_edge
from dod.planning.sampling import sample_times
from dod.planning.search import Search, keys
from dod.planning.seeking import pursue
from dod.records.decisions import Proposal
from dod.records.run import OPEN, Run
from dod.spec import Spec

if TYPE_CHECKING:
    from dod.models import Model

TRIED = (*OPEN, "done", "infeasible")  # a run that failed, or was excluded or cancelled, may be made again
ROUND = 16  # runs chosen from one set of candidates
MOST_LED = 96  # in one call; the model has little to say about runs that far ahead

REASONS = {
    "integrated": "lowers the curve error most over the whole region",
    "largest": "largest mean squared error",
    "edge": "at the edge of the design space",
    "goal": "greatest expected improvement of the goal",
    "no model": "space-filling: there is no model to go by",
    "unmeasured": "space-filling: no run has measured what the goal needs",
    "far ahead": "space-filling: too many runs ahead of the model",
    "replicate": "replicate: every allowed set of conditions has been tried",
}


def needs_model(spec: Spec, runs: Sequence[Run], count: int = 1) -> bool:
    """False if the starting design has `count` runs left."""
    return sum(run.state in TRIED for run in runs) + count > start.start_size(spec)


def propose(
    spec: Spec,
    runs: Sequence[Run],
    model: "Model | None",
    count: int,
    *,
    pinned: Mapping[str, Any] | None = None,
) -> list[Proposal]:
    """`count` new runs: what is left of the starting design, and then what the model finds most useful."""
    plan = _Plan(spec, runs, model, spec.region.checked(pinned or {}))
    with one_thread():
        while len(plan.x) < count:
            plan.extend(count - len(plan.x))
        return plan.proposals() if count else []


class _Plan:
    """The points chosen so far in one call."""

    def __init__(self, spec: Spec, runs: Sequence[Run], model: "Model | None", pinned: dict[str, Any]):
        self.spec, self.region, self.model = spec, spec.region, model
        self.aim = Aim(spec, spec.goal) if spec.goal else None
        self.hazard = Hazard(self.region, runs)
        self.rng = np.random.default_rng([spec.seed, len(runs)])
        self.pinned = _block_settings(spec, runs) | pinned
        self.tried = self.region.encode([run.conditions for run in runs if run.state in TRIED])
        self.pending = self.region.encode([run.actual for run in runs if run.state in OPEN])
        self.start_reason = f"{spec.design.start} starting design"
        made = sum(run.reason == self.start_reason and run.state in TRIED for run in runs)
        self.starting = made < start.start_size(spec)
        self.x, self.reasons = self.tried[:0], list[str]()

    def extend(self, most: int) -> None:
        """By at least one point. The first of a block sets what the whole block shares."""
        unset = [name for name, f in self.spec.factors.items() if f.shared and name not in self.pinned]
        new, reason = self._choose(1 if unset else most)
        self.x, self.reasons = np.vstack([self.x, new]), self.reasons + [reason] * len(new)
        self.pinned |= {name: self.region.decode(new)[0][name] for name in unset}

    def proposals(self) -> list[Proposal]:
        conditions = [point | self.pinned for point in self.region.decode(self.x)]
        times = sample_times(self.spec, self.model, self.x, self.aim.fixed_times if self.aim else [])
        return [
            Proposal(
                conditions=point,
                sample_times=when,
                setpoints=self.region.setpoints(point),
                reason=reason,
                replicate=reason == REASONS["replicate"],
            )
            for point, when, reason in zip(conditions, times, self.reasons, strict=True)
        ]

    def _choose(self, most: int) -> tuple[Array, str]:
        model, aim, count = self.model, self.aim, min(most, ROUND)
        taken, pending = np.vstack([self.tried, self.x]), np.vstack([self.pending, self.x])
        search = Search(self.region, self.hazard, self.rng, self.pinned, frozenset(keys(taken)))
        if self.starting and len(x := start.still_to_run(self.spec, search, taken, most)):
            return x, self.start_reason
        rule = "far ahead" if model and len(self.x) >= MOST_LED else _rule(self.spec, aim, model)
        if model and aim and rule == "goal":
            x = pursue(model, aim, search, taken, pending, count)
        elif model and aim and rule == "edge":
            x = learn_edge(model, aim, search, pending, count)
        elif model and rule in ("integrated", "largest"):
            x = learn_curves(model, search, pending, count, largest=rule == "largest")
        else:
            x = start.fill_gaps(search, taken, most)
        return (x, REASONS[rule]) if len(x) else (start.least_repeated(search, taken), REASONS["replicate"])


def _rule(spec: Spec, aim: Aim | None, model: "Model | None") -> str:
    if model is None:
        return "no model"
    if spec.design.criterion in ("integrated", "largest"):
        return spec.design.criterion
    if aim is None or not aim.responses:
        return "largest" if spec.model.kind == "published" else "integrated"
    if not set(aim.responses) <= set(model.responses):
        return "unmeasured"
    return "goal" if aim.objectives and spec.design.criterion is None else "edge"


def _block_settings(spec: Spec, runs: Sequence[Run]) -> dict[str, Any]:
    """The shared settings of the block that is under way, which a run that joins it has to keep."""
    latest = next((run for run in reversed(runs) if run.state in OPEN), None)
    shared = {name: latest.conditions[name] for name, f in spec.factors.items() if latest and f.shared}
    try:
        spec.region.sample(1, np.random.default_rng(0), shared)
    except InputError:  # the spec has changed and no longer allows them, so a new block starts
        return {}
    return shared
