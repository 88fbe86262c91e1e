"""Finding the clock model's parameters."""

from dataclasses import replace

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Samples
from dod.models.clock.inputs import Inputs, settings_of
from dod.models.clock.likelihood import Likelihood
from dod.models.clock.posterior import Clock
from dod.models.clock.terms import REACH, Parameters
from dod.models.thinning import condense, evenly, some_curves
from dod.models.unsampled import magnitude
from dod.spec.region import Region
from dod.surrogates.gaussian.newton import Point, minimise

# The cost is cubic in the samples, so most steps of the search see few, and only the final fit sees many.
STAGES = ((200, 0.3), (440, 0.5))  # samples, and the gain in log likelihood at which the stage ends
SEARCH_CURVES = 64
FINAL_SAMPLES = 1400


def fit_clock(samples: Samples, region: Region, *, lag: bool = False, blocks: Array | None = None) -> Clock:
    """With `lag`, factors may also shift and stretch the clock, and runs may differ more at some times
    than at others. `blocks` numbers each curve's block."""
    centre, scale = float(samples.value.mean()), magnitude(samples) ** 0.5

    # Rounding leaves no trace of the unit, whose last digits the search would otherwise amplify.
    values, logs = (samples.value - centre) / scale, np.log(samples.variance / scale**2)
    plain = replace(samples, value=values.round(7), variance=np.exp(logs.round(4)))
    parameters = Parameters(region, samples.x, lag=lag, blocked=blocks is not None)

    def likelihood(curves: Array, budget: int, standard: Array) -> Likelihood:
        part = condense(some_curves(plain, curves), budget)
        inputs = Inputs.of(region, part.x, part.curve, part.time)
        their_blocks = None if blocks is None else blocks[curves]
        return Likelihood(parameters, standard, inputs, part.value, part.variance, their_blocks)

    best = _start(parameters, _rough_pace(plain, settings_of(region, samples.x)))
    curves = np.arange(len(samples.x))
    for budget, tolerance in STAGES:
        best = _search(likelihood(evenly(len(curves), SEARCH_CURVES), budget, best), tolerance)
    return Clock(likelihood(curves, FINAL_SAMPLES, best), region, samples, centre, scale)


def _start(parameters: Parameters, pace: Array) -> Array:
    start = np.zeros(len(parameters.mean))
    part = {name: start[where] for name, where in parameters.slices.items()}
    part["pace"][:] = pace / parameters.deviation[parameters.slices["pace"]]
    part["noise"][:] = 0.7  # a blurred start steps over the nearest false alignments
    part["mix"][:] = 0.05  # at 0 the likelihood has no slope to follow
    part["mix"][: len(pace)] += 0.3 * pace / (np.abs(pace).max(initial=0) + 1e-9)
    return start


def _search(first: Likelihood, tolerance: float) -> Array:
    def evaluate(standard: Array) -> Point:
        trial = replace(first, standard=standard)
        return Point(standard, trial.cost(), trial.derivatives)

    gaps = np.diff(np.unique(first.inputs.time))
    lower = first.parameters.lowest(float(np.median(gaps)) if len(gaps) else 1.0)
    return minimise(evaluate, first.standard, lower, np.full(len(lower), REACH), tolerance).parameters


def _rough_pace(samples: Samples, settings: Array) -> Array:
    """Regress on the settings the log of the time at which each curve moves most."""
    weight = np.diff(samples.value) ** 2 * (np.diff(samples.curve) == 0)
    weight /= np.maximum(np.diff(samples.time), samples.end / 100)
    middle = np.log(np.maximum(samples.time[1:] + samples.time[:-1], samples.end / 1000))
    total, moment = (np.bincount(samples.curve[1:], w, len(settings)) for w in (weight, weight * middle))
    moving = total > 0
    if moving.sum() < 2:
        return np.zeros(settings.shape[1])
    centred = settings[moving] - settings[moving].mean(axis=0)
    ridge = centred.T @ centred + 0.1 * np.eye(settings.shape[1])
    return -np.linalg.solve(ridge, centred.T @ (moment[moving] / total[moving]))
