"""The rest of a running batch: what the other runs lead us to expect, updated by its own measurements."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from dod.arrays import Array
from dod.errors import LimitError
from dod.models.transforms import stretched
from dod.parallel import one_thread
from dod.planning.goal import FINE_TIMES, Aim, read_goal
from dod.planning.optimum import outlook
from dod.planning.outcomes import Merit
from dod.records.decisions import CurveBand, Forecast, Outlook, percent
from dod.records.run import Run
from dod.spec import Spec
from dod.surrogates.gaussian.cholesky import Cholesky

if TYPE_CHECKING:
    from dod.models import Model, ResponseModel

FALSE_ALARM = 0.005  # the chance that a batch which behaves as modelled is flagged
MOST_READINGS = 100  # more are averaged in groups
MOST_TIMES = 1000
DRAWS = 2048
SURPRISES = [0, *np.logspace(-1, 5, 13)]  # variances of an unmodelled drift, in units of the model's own
EVIDENCE = 2.0  # in log likelihood, that a drift needs


def forecast(
    spec: Spec, model: "Model", run: Run, times: Any = None, specifications: str | Sequence[str] | None = None
) -> Forecast:
    """`model` is of the other runs. The specifications are the limits of the study's goal, unless given."""
    grid, x = model.checked_times(times), spec.region.encode([run.actual])
    if len(grid) > MOST_TIMES:
        raise LimitError(f"A forecast takes at most {MOST_TIMES:,} times, not {len(grid):,}.")
    goal = spec.goal
    if specifications:
        goal = read_goal((goal.model_dump() if goal else {}) | {"subject_to": specifications})
    judged: dict[str, Any] = {"objectives": {}, "limits": {}, "chance": None, "end_time": spec.time.end}
    with one_thread():
        alarm = FALSE_ALARM / len(model.responses)
        batch = {name: _Curve(r, x, *run.curve(name), alarm) for name, r in model.responses.items()}
        responses = {name: curve.outlook(grid) for name, curve in batch.items()}
        if goal:
            aim = Aim(spec, goal)
            aim.require(model)
            judged = _judged(aim, batch, x, now=max(run.curve(name)[0].max(initial=0) for name in batch))
    off_track = any(response.outside for response in responses.values())
    return Forecast(
        run=run.id,
        times=grid.tolist(),
        responses=responses,
        off_track=off_track,
        message=_in_words(spec, run, responses, judged["chance"], judged["end_time"]),
        **judged,
    )


def _judged(aim: Aim, batch: dict[str, "_Curve"], x: Array, now: float) -> dict[str, Any]:
    """How the goal will turn out. A batch cannot be stopped at a time that has passed."""
    times, rng = aim.times(FINE_TIMES), np.random.default_rng(aim.spec.seed)
    stops = [stop for stop in aim.stops(times) if times[stop] >= min(now, times[-1])]
    outcomes = aim.judge(
        {name: batch[name].draws(times, rng) for name in aim.responses}, x, times, DRAWS, stops
    )
    judged = outlook(aim, outcomes, times[stops], Merit(outcomes), np.ones(len(aim.objectives)))
    return judged if aim.limits else judged | {"chance": None}


class _Curve:
    """One response of the batch. The sums are done on the scale on which the model is Gaussian."""

    def __init__(self, response: "ResponseModel", x: Array, times: Array, values: Array, alarm: float):
        self.response, self.x = response, x
        groups = np.arange(len(times)) * min(len(times), MOST_READINGS) // max(len(times), 1)
        sizes = np.bincount(groups)
        self.times = np.bincount(groups, times) / sizes
        self.outside, self.surprise = self.times, 0.0
        if not len(times):
            return
        mean, covariance, noise = self._prior(self.times)
        self.misses = np.bincount(groups, response.link.forward(values)) / sizes - mean
        self.noise = np.diag(noise / np.sqrt(sizes))  # fast readings share part of their noise
        sd = np.sqrt(covariance.diagonal() + noise)
        self.outside = self.times[np.abs(self.misses) > sd * ndtri(1 - alarm / 2 / len(sizes))]
        self.surprise = self._likeliest_surprise(covariance) * float(np.mean(sd**2))

    def outlook(self, times: Array) -> Outlook:
        expected = self.response.band(self.x, times, noise=True)
        mean, covariance = self._posterior(times)
        reach = ndtri(0.975) * np.sqrt(covariance.diagonal().clip(0))
        value, lower, upper = self.response.back(np.array([mean, mean - reach, mean + reach])).tolist()
        return Outlook(
            expected=CurveBand(value=expected.value[0], lower=expected.lower[0], upper=expected.upper[0]),
            forecast=CurveBand(value=value, lower=lower, upper=upper),
            outside=self.outside.tolist(),
        )

    def draws(self, times: Array, rng: np.random.Generator) -> Array:
        """(DRAWS, 1, m)"""
        mean, covariance = self._posterior(times)
        return self.response.back(
            rng.multivariate_normal(mean, covariance, (DRAWS, 1), "ignore", method="eigh")
        )

    def _prior(self, times: Array) -> tuple[Array, Array, Array]:
        """The mean and covariance of a new batch's true curve, and the variance of an assay."""
        response, x = self.response, self.x
        mean, noise = response.mean(x, times), response.noise_variance(x, times)
        covariance = (
            response.curve_covariance(x, times) + response.run_covariance(x, times) - np.diag(noise[0])
        )
        shrink = 1 / response.link.stretch(mean)
        return response.link.forward(mean)[0], stretched(covariance, shrink)[0], stretched(noise, shrink)[0]

    def _posterior(self, times: Array) -> tuple[Array, Array]:
        seen, both = len(self.times), np.concatenate([self.times, times])
        mean, covariance, _ = self._prior(both)
        if not seen:
            return mean, covariance
        covariance += self.surprise * self._drift(both)
        factor = Cholesky.of(covariance[:seen, :seen] + self.noise)
        explained = factor.whiten(covariance[:seen, seen:])
        mean = mean[seen:] + explained.T @ factor.whiten(self.misses)
        return mean, covariance[seen:, seen:] - explained.T @ explained

    def _likeliest_surprise(self, covariance: Array) -> float:
        """A batch unlike any before must not be forecast as if it will soon behave again."""
        usual = np.mean(covariance.diagonal() + self.noise.diagonal())

        def cost(surprise: float) -> float:
            factor = Cholesky.of(covariance + self.noise + surprise * usual * self._drift(self.times))
            misfit = np.sum(factor.whiten(self.misses) ** 2) / 2 + np.log(factor.lower.diagonal()).sum()
            return misfit + EVIDENCE * (surprise > 0)

        return min(SURPRISES, key=cost)

    def _drift(self, times: Array) -> Array:
        """The covariance of an offset that wanders, and whose rate of change wanders too."""
        shares = times / self.response.samples.end
        early, late = np.minimum.outer(shares, shares), np.maximum.outer(shares, shares)
        return 0.01 + early + 10 * early**2 * (3 * late - early)


def _in_words(spec: Spec, run: Run, responses: dict[str, Outlook], chance: float | None, end: float) -> str:
    parts = [
        f"{name} left its expected band at time {response.outside[0]:.4g}."
        for name, response in responses.items()
        if response.outside
    ] or ["The batch is within its expected bands." if run.data["time"] else "Nothing is measured yet."]
    if end < spec.time.end:
        parts.append(f"Stop it at {end:.4g} {spec.time.unit}".strip() + ".")
    if chance is not None:
        parts.append(f"It will meet the specifications with a chance of {percent(chance)}.")
    return " ".join(parts)
