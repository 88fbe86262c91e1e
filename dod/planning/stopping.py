"""When to stop: the estimated error over the region and the cross-validated fit must both be good enough."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.models import Model, ResponseModel
from dod.models.model import late_samples
from dod.models.thinning import evenly
from dod.parallel import one_thread
from dod.planning.seeking import expected_regret
from dod.records.run import Run, State
from dod.records.status import Reason, ResponseStatus, Status
from dod.spec import Spec

POINTS, TIMES = 192, 8  # over which the error is averaged
# Proposed runs sit where the others tell least, so leaving one out errs more than a typical prediction does.
LEFT_OUT_ALLOWANCE = 3
NOISY = 0.6  # noise limits a study once this share of its error remains at the conditions already tried
GOAL_SHARE = 0.2  # of the accuracy: how near the optimum is near enough, on the range of the objective
SPENT: tuple[State, ...] = ("done", "infeasible", "excluded")
STOPS = ("accuracy", "goal", "noise", "max_runs")


class Advice(NamedTuple):
    reason: Reason
    message: str
    runs_needed: int | None = None


def assess(spec: Spec, runs: Sequence[Run], model: Model | None) -> Status:
    counts = dict(Counter(run.state for run in runs))
    x = spec.region.sample(POINTS, np.random.default_rng(0))
    with one_thread():
        fitted = model.responses if model else {}
        responses = {name: _describe(found, x, spec.time.end) for name, found in fitted.items()}
        figures = {
            field: _mean([getattr(status, field) for status in responses.values()])
            for field in ("error", "cross_validated_error", "fit_index")
        }
        advice = _advise(spec, runs, model, responses, x)
    spent = sum(counts.get(state, 0) for state in SPENT)
    if advice.reason not in ("accuracy", "goal") and spent >= (spec.stop.max_runs or np.inf):
        advice = Advice(
            "max_runs", f"Stop: the budget of {spec.stop.max_runs} runs is spent.", advice.runs_needed
        )
    message = advice.message
    if figures["error"] is not None:
        first = min(response.samples.time.min() for response in fitted.values())
        since = f" from the first sample on, at time {first:.3g}" * int(first > spec.time.end / 50)
        message += (
            f" The curve error is about {figures['error']:.2g}{since}, and the aim is {spec.stop.accuracy:g}."
        )
    return Status(
        stop=advice.reason in STOPS,
        reason=advice.reason,
        message=f"{message} {late_samples(spec, runs)}".strip(),
        runs_needed=advice.runs_needed,
        accuracy=spec.stop.accuracy,
        runs=counts,
        responses=responses,
        **figures,
    )


def _advise(
    spec: Spec, runs: Sequence[Run], model: Model | None, responses: dict[str, ResponseStatus], x: Array
) -> Advice:
    done = [run for run in runs if run.state == "done"]
    if model is None:
        if any(run.data["time"] for run in done):
            return Advice("no_model", "No model could be fitted to the runs so far; they are safe. Go on.")
        return Advice("starting", "No measurements yet. Ask for runs, or add past ones.")
    possible = len(np.unique(x, axis=0))
    least, tried = min(max(8, 2 * spec.region.size + 2), possible), {}
    for name in spec.responses:
        tried[name] = len(
            {repr(run.actual) for run in done if any(v is not None for v in run.data.get(name, ()))}
        )
        if tried[name] < least:
            return Advice("starting", f"Too early to judge: {name} has {tried[name]} of {least} conditions.")
    error, left_out, floor = (
        _mean([getattr(status, field) for status in responses.values()])
        for field in ("error", "cross_validated_error", "noise_floor")
    )
    if error is None or left_out is None or floor is None:
        return Advice(
            "starting", "All the runs gave the same curves. Check the readings, or widen the ranges."
        )

    regret = expected_regret(spec, runs, model)
    if regret is not None and regret <= GOAL_SHARE * spec.stop.accuracy:
        return Advice("goal", f"Stop: the best run is within about {regret:.1%} of the optimum.", 0)
    untried = min(tried.values()) < possible or possible > POINTS / 2
    margin = 1.05 + 5 / max(len(done), 8)  # the estimate is itself uncertain, the more so from few runs
    shortfall = max(error * margin, untried * left_out / LEFT_OUT_ALLOWANCE) / spec.stop.accuracy
    if shortfall <= 1:
        return Advice("accuracy", "Stop: the accuracy is reached.", 0)
    noisy = floor > NOISY * error
    # Averaging noise away takes the square of the shortfall in runs; learning a smooth effect takes far less.
    needed = ceil(len(done) * (shortfall**2 - 1) if noisy else min(tried.values()) * (shortfall**1.2 - 1))
    affordable = max(spec.stop.max_runs or 8 * len(done), 4 * len(done))
    if noisy and len(done) >= 2 * least and len(done) + needed > affordable:
        remedy = "Measure more precisely, take more samples, or raise stop.accuracy."
        return Advice("noise", f"Stop: noise puts the accuracy out of reach. {remedy}", needed)
    return Advice("learning", f"Go on, for roughly {needed} more run{'s' * (needed > 1)}.", needed)


def _describe(response: ResponseModel, x: Array, end: float) -> ResponseStatus:
    samples = response.samples
    level = response.link.forward(samples.value)
    noise, variation = (
        float(np.median(np.sqrt(scatter(level)) * response.link.stretch(samples.value)))
        for scatter in (response.noise, response.variation)
    )
    status = ResponseStatus(
        conditions=len(samples.x),
        noise=noise,
        variation=variation or None,
        choice=response.choice,
        candidates=response.choices,
        strays=response.strays,
    )
    if response.varies and len(samples.x) >= 3:
        first = np.clip(samples.time.min(), 0, end)
        times = first + (end - first) * (np.arange(TIMES) + 0.5) / TIMES
        squared = response.squared_error(x, times)
        spread = response.squared_spread(x, times) + squared
        at_tried = response.squared_error(samples.x[evenly(len(samples.x), 48)], times)
        measured = np.mean(response.noise(level) + response.variation(level)) / response.replicates
        status.error = float(np.sqrt(squared / spread))
        status.noise_floor = float(np.sqrt(min(at_tried, measured) / spread))
        status.cross_validated_error, status.fit_index = response.error, 1 - response.error**2
    return status


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
