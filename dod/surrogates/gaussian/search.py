"""Finding Kriging's hyperparameters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dod.arrays import Array
from dod.surrogates.gaussian.likelihood import NUGGET, Likelihood
from dod.surrogates.gaussian.newton import Point, minimise
from dod.surrogates.gaussian.process import GaussianProcess, Hyperparameters, centre_and_span
from dod.surrogates.gaussian.trend import Trend

ROUGHER = ((1e-3, 0.3), (0.1, 0.06))  # (the share of noise that prompts a start, its length over the typical)
MOSTLY_NOISE = 0.5
PILOT = 100  # starts and kernels compete on this many points, or on a quarter of them if that is more


def fit_process(
    x: Array,
    y: Array,
    *,
    kernels: Sequence[str] = ("matern52",),
    trend: str = "constant",
    priors: bool = True,
    noise: Array | None = None,
    span: Array | None = None,
) -> GaussianProcess:
    """Kriging of y (n,) on x (n, d), with the likeliest of `kernels`.

    `noise` (n,) is variance known to be in y; more is estimated. `span` (d,) is the width of the region of
    interest, by default that of x. Without `priors` the search is plain maximum likelihood.
    """
    centre, own_span = centre_and_span(x)
    span = own_span if span is None else span
    unit = (x - centre) / span
    scale = float(y.std()) or 1e-8 * (abs(float(y[0])) or 1.0)
    terms = Trend.supported_by((x - centre) / own_span, trend)((x - centre) / own_span)
    known = None if noise is None else noise / scale**2
    likelihoods = [Likelihood(unit, (y - y.mean()) / scale, terms, known, name, priors) for name in kernels]
    if len(y) < 3 or np.ptp(y) == 0:  # nothing to estimate from
        best, parameters = likelihoods[0], likelihoods[0].typical
    else:
        best, parameters = _search(likelihoods)
    *lengths, signal, nugget = np.exp(parameters)
    hyper = Hyperparameters(best.kernel, span * lengths, signal * scale**2, nugget * signal * scale**2)
    return GaussianProcess(x, y, hyper, trend, noise)


def fit_surface(x: Array, y: Array, trend: str = "quadratic") -> GaussianProcess:
    """Least squares: a trend alone, with the residual variance as its nugget."""
    flat = Hyperparameters("gaussian", np.ones(x.shape[1]), signal=0.0, nugget=1.0)
    surface = GaussianProcess(x, y, flat, trend)
    residual = np.sum((y - surface.mean(x)) ** 2) / max(len(y) - len(surface.trend.terms), 1)
    return GaussianProcess(x, y, replace(flat, nugget=max(residual, 1e-16 * (y.var() or 1.0))), trend)


def _search(likelihoods: Sequence[Likelihood]) -> tuple[Likelihood, Array]:
    pilots = [_pilot(likelihood) for likelihood in likelihoods]
    first = _from_scratch(pilots[0])
    found = [first, *(_challenge(pilot, first, first.parameters - pilots[0].typical) for pilot in pilots[1:])]
    winner = int(np.argmin([point.value for point in found]))
    best, point = likelihoods[winner], found[winner]
    if pilots[winner] is not best:
        point = _descend(best, point.parameters)
        if _noise_share(point) > MOSTLY_NOISE:  # the pilot may have been too sparse to see the function
            point = _better(point, _from_scratch(best))
    return best, point.parameters


def _from_scratch(likelihood: Likelihood) -> Point:
    """Start smooth and noisy. While much is put down to noise, see whether a rougher function explains it."""

    def descent(length: float, nugget: float) -> Point:
        offset = np.log([length] * likelihood.x.shape[1] + [1, nugget / NUGGET])
        return _descend(likelihood, likelihood.typical + offset)

    best = descent(1.0, 1e-2)
    for share, length in ROUGHER:
        if _noise_share(best) > share:
            best = _better(best, descent(length, 1e-4))
    return best


def _challenge(likelihood: Likelihood, holder: Point, offset: Array) -> Point:
    """Another kernel's optimum lies near the first one's, so one that starts far behind is not pursued."""
    start = likelihood(np.clip(likelihood.typical + offset, *likelihood.bounds))
    if start.value > holder.value + len(likelihood.y) / 6:
        return start
    return _descend(likelihood, start.parameters)


def _noise_share(point: Point) -> float:
    return float(np.exp(point.parameters[-2:].sum()))


def _better(first: Point, second: Point) -> Point:
    return first if first.value <= second.value else second


def _descend(likelihood: Likelihood, start: Array) -> Point:
    lower, upper = likelihood.bounds
    return minimise(likelihood, start, lower, upper, tolerance=max(0.02, len(likelihood.y) / 1000))


def _pilot(likelihood: Likelihood) -> Likelihood:
    """The likelihood of a fixed random part of many points."""
    n = len(likelihood.y)
    size = max(PILOT, n // 4, 3 * likelihood.trend.shape[1])
    if n < 1.5 * size:
        return likelihood
    rows = np.random.default_rng(0).permutation(n)[:size]
    terms = likelihood.trend[rows]
    if np.linalg.matrix_rank(terms) < terms.shape[1]:  # a rare level was missed
        return likelihood
    noise = None if likelihood.noise is None else likelihood.noise[rows]
    return replace(likelihood, x=likelihood.x[rows], y=likelihood.y[rows], trend=terms, noise=noise)
