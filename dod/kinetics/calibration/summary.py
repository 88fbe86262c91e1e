"""A calibration as people read it."""

import math

import numpy as np
from scipy.sparse.csgraph import connected_components

from dod.arrays import Array
from dod.kinetics.calibration.intervals import DEVIATIONS, intervals
from dod.kinetics.calibration.posterior import Posterior
from dod.kinetics.calibration.problem import Problem
from dod.records.calibration import Calibration, Constant, ResponseFit

WIDEST = math.log(10)  # a constant is determined if its interval spans less than this factor
LEAST_GAIN = 0.5  # and less than this share of the prior's
LINKED = 0.4  # the correlation from which two undetermined constants stand in for each other
LOOSER = 3.0  # times as wide are the priors for the intervals, which should come from the data alone


def summarise(posterior: Posterior) -> Calibration:
    problem, loose = posterior.problem, posterior.loosened(LOOSER)
    low, high, linked = _reach(loose, posterior.z / LOOSER)
    vague = _too_wide(problem, LOOSER * (high - low)) | linked.diagonal()
    names = np.array(list(problem.priors), dtype=object)
    groups = [names[members].tolist() for members in _groups(linked | _correlated(posterior), vague)]

    values, (lower, upper) = problem.constants(posterior.z), loose.problem.constants(np.array([low, high]))
    constants = {
        name: Constant(
            value=values[i], lower=lower[i], upper=upper[i], determined=not vague[i], meaning=fitted.meaning
        )
        for i, (name, fitted) in enumerate(problem.network.system.unknowns.items())
    }
    responses = {name: _fit(posterior, index) for index, name in enumerate(problem.responses)}
    inseparable = [group for group in groups if len(group) > 1]
    return Calibration(
        constants=constants, inseparable=inseparable, responses=responses, notes=_notes(groups, responses)
    )


def _reach(posterior: Posterior, value: Array) -> tuple[Array, Array, Array]:
    """The lowest and highest z that fit, both (p,), and `linked` (p, p).

    `linked[i, j]` holds if constant i fits far outside its own interval, and constant j has moved there too.
    """
    (low, high), fitting = intervals(posterior)
    elsewhere = ((posterior.rivals < low) | (posterior.rivals > high)).any(axis=1)
    shifts = posterior.rivals[elsewhere] - posterior.z
    points = np.vstack([fitting, posterior.rivals])
    far = (points < 2 * low - high) | (points > 2 * high - low)
    # Where another start ended in another valley, that is taken to be as wide as this one.
    ends = np.vstack([value, low, high, low + shifts, high + shifts, points[far.any(axis=1)]])
    ends = ends.clip(*posterior.problem.bounds)
    moved = LOOSER * np.abs(points - posterior.z) > 1
    return ends.min(axis=0), ends.max(axis=0), far.T @ (far | moved)


def _too_wide(problem: Problem, widths: Array) -> Array:
    """(p,) for intervals of these widths in z."""
    in_logarithms = widths * [prior.spread * prior.logarithmic for prior in problem.priors.values()]
    return (in_logarithms > WIDEST) | (widths > LEAST_GAIN * 2 * DEVIATIONS)


def _correlated(posterior: Posterior) -> Array:
    deviation = np.sqrt(posterior.covariance.diagonal())
    return np.abs(posterior.covariance) > LINKED * np.outer(deviation, deviation)


def _groups(linked: Array, chosen: Array) -> list[Array]:
    members = np.flatnonzero(chosen)
    count, labels = connected_components(linked[np.ix_(members, members)], directed=False)
    return [members[labels == label] for label in range(count)]


def _fit(posterior: Posterior, response: int) -> ResponseFit:
    samples = posterior.problem.samples
    own = samples.response == response
    squares, variance = np.mean((posterior.misses * samples.noise)[own] ** 2), samples.value[own].var()
    r2 = 1 - squares / variance if variance else None
    return ResponseFit(samples=own.sum(), rmse=squares**0.5, r2=r2, systematic=posterior.systematic[response])


def _notes(groups: list[list[str]], responses: dict[str, ResponseFit]) -> list[str]:
    notes = [
        f"The data cannot tell {', '.join(group[:-1])} and {group[-1]} apart: the rest can make up "
        "for a change in one. Measure another species, vary another factor, or fix one of them."
        for group in groups
        if len(group) > 1
    ]
    if alone := [group[0] for group in groups if len(group) == 1]:
        notes.append(f"The data say little about {', '.join(alone)}.")
    if missed := [name for name, fit in responses.items() if fit.systematic]:
        notes.append(
            f"The fit misses {', '.join(missed)} by more than noise, so do not trust the constants. "
            "The scheme may be incomplete, the runs may vary, or the search may need guesses to start from."
        )
    return notes
