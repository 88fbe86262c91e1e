"""A calibration as people read it."""

import math

import numpy as np
from scipy.sparse.csgraph import connected_components

from dod.arrays import Array
from dod.kinetics.calibration.intervals import intervals
from dod.kinetics.calibration.posterior import Posterior
from dod.records.calibration import Calibration, Constant, ResponseFit

WIDEST = math.log(10)  # a constant is determined if its interval spans less than this factor
LEAST_GAIN = 0.5  # and its standard deviation is below this share of the prior's
LINKED = 0.4  # the correlation from which two undetermined constants stand in for each other


def summarise(posterior: Posterior) -> Calibration:
    problem, z = posterior.problem, posterior.z
    names, (low, high) = np.array(list(problem.priors), dtype=object), intervals(posterior)
    differs = (posterior.rivals < low) | (posterior.rivals > high)  # (b, p): they lie in another valley
    ends = np.vstack([low, high, *(end + posterior.rivals[differs.any(axis=1)] - z for end in (low, high))])
    lower, upper = problem.constants(np.clip([ends.min(axis=0), ends.max(axis=0)], *problem.bounds))
    log_width = (high - low) * [prior.spread * prior.logarithmic for prior in problem.priors.values()]
    deviation = np.sqrt(posterior.covariance.diagonal())
    vague = (log_width > WIDEST) | (deviation > LEAST_GAIN) | differs.any(axis=0)
    linked = (np.abs(posterior.covariance) > LINKED * np.outer(deviation, deviation)) | (differs.T @ differs)
    groups = [names[members].tolist() for members in _groups(linked, vague)]

    unknowns, values = problem.network.system.unknowns, problem.constants(z)
    constants = {
        name: Constant(
            value=values[i],
            lower=lower[i],
            upper=upper[i],
            determined=not vague[i],
            meaning=unknowns[name].meaning,
        )
        for i, name in enumerate(names)
    }
    responses = {name: _fit(posterior, index) for index, name in enumerate(problem.responses)}
    inseparable = [group for group in groups if len(group) > 1]
    return Calibration(
        constants=constants, inseparable=inseparable, responses=responses, notes=_notes(groups, responses)
    )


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
            f"The fit misses {', '.join(missed)} by more than noise, so the scheme may be incomplete, or "
            "the runs may vary. The intervals have been widened for that, but still assume this scheme."
        )
    return notes
