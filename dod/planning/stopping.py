"""When to stop: both the estimated error over the region and the cross-validated fit must be good enough."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, prod

import numpy as np

from dod.arrays import Array
from dod.models import Model, ResponseModel
from dod.parallel import one_thread
from dod.records.run import Run
from dod.records.status import Reason, ResponseStatus, Status
from dod.spec import Spec

POINTS, TIMES = 128, 10  # over which the error is averaged
MARGIN = 1.1  # the estimate is itself uncertain, so it must beat the accuracy by this much
# Proposed runs sit where the others tell least, so leaving one out errs more than a typical prediction does.
LEFT_OUT_ALLOWANCE = 2.5
OUT_OF_REACH = 10  # times the runs done so far
SPENT = ("done", "infeasible", "excluded")


def assess(spec: Spec, runs: Sequence[Run], model: Model | None) -> Status:
    counts = Counter(run.state for run in runs)
    x = spec.region.sample(POINTS, np.random.default_rng(0))
    with one_thread():
        responses = {name: _describe(found, x) for name, found in (model.responses if model else {}).items()}
    judged = [status for status in responses.values() if status.error is not None]
    error = _mean([status.error for status in judged])
    left_out = _mean([status.cross_validated_error for status in judged])
    status = Status(
        stop=False,
        reason="starting",
        message="",
        error=error,
        cross_validated_error=left_out,
        fit_index=None if left_out is None else 1 - left_out**2,
        accuracy=spec.stop.accuracy,
        runs=dict(counts),
        responses=responses,
    )
    status.reason, status.message, status.runs_needed = _advise(spec, runs, model, status)
    spent = sum(counts[state] for state in SPENT)
    if status.reason != "accuracy" and spent >= (spec.stop.max_runs or np.inf):
        status.reason = "max_runs"
        status.message = (
            f"Stop: the budget of {spec.stop.max_runs} runs is spent. {_standing(status)}".strip()
        )
    status.stop = status.reason in ("accuracy", "noise", "max_runs", "exhausted")
    return status


def _advise(
    spec: Spec, runs: Sequence[Run], model: Model | None, status: Status
) -> tuple[Reason, str, int | None]:
    done = [run for run in runs if run.state == "done"]
    if model is None:
        if any(run.data["time"] for run in done):
            return "no_model", "No model could be fitted to the runs so far; they are safe. Go on.", None
        return "starting", "No measurements yet. Ask for runs, or add past ones.", None
    possible = prod((factor.choices or np.inf) ** factor.width for factor in spec.factors.values())
    least = int(min(max(8, 2 * spec.region.size + 2), possible))
    for name in spec.responses:
        tried = len({repr(run.actual) for run in done if len(run.curve(name)[0])})
        if tried < least:
            return (
                "starting",
                f"Too early to judge: {name} is finished at {tried} of {least} conditions.",
                None,
            )
    if status.error is None or status.cross_validated_error is None:
        return "starting", "All the runs gave the same curves. Check the readings, or widen the ranges.", None

    shortfall = (
        max(status.error * MARGIN, status.cross_validated_error / LEFT_OUT_ALLOWANCE) / status.accuracy
    )
    if shortfall <= 1:
        return "accuracy", f"Stop: the accuracy is reached. {_standing(status)}", 0
    needed = max(ceil(len(done) * (shortfall**1.2 - 1)), 1)
    return "learning", f"Go on, for roughly {needed} more runs. {_standing(status)}", needed


def _standing(status: Status) -> str:
    if status.error is None:
        return ""
    return f"The curve error is about {status.error:.3g}, and the aim is {status.accuracy:g}."


def _describe(response: ResponseModel, x: Array) -> ResponseStatus:
    samples = response.samples
    times = np.linspace(samples.time.min(), samples.end, TIMES)
    known = response.varies and len(samples.x) >= 3
    level = response.link.forward(samples.value)
    noise, variation = (
        float(np.median(np.sqrt(scatter(level)) * response.link.stretch(samples.value)))
        for scatter in (response.noise, response.variation)
    )
    return ResponseStatus(
        error=response.error_over(x, times) if known else None,
        cross_validated_error=response.error if known else None,
        fit_index=1 - response.error**2 if known else None,
        conditions=len(samples.x),
        noise=noise,
        variation=variation or None,
        choice=response.choice,
        candidates=response.choices,
        strays=response.strays,
    )


def _mean(values: Sequence[float | None]) -> float | None:
    return float(np.mean(np.array(values, dtype=float))) if values else None
