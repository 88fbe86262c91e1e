"""Finding Kriging's hyperparameters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dod.arrays import Array
from dod.surrogates.gaussian.likelihood import NUGGET, Likelihood
from dod.surrogates.gaussian.newton import Point, minimise
from dod.surrogates.gaussian.process import GaussianProcess, Hyperparameters, centre_and_span
from dod.surrogates.gaussian.trend import Trend

STARTS = ((1.0, 1e-2), (0.3, 1e-4))  # (times the typical length, nugget): smooth but noisy; rough but exact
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
        best, parameters = likelihoods[0], likelihoods[0].prior[0]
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
    found = [min((_descend(p, start) for start in _starts(p)), key=lambda f: f.value) for p in pilots]
    winner = int(np.argmin([point.value for point in found]))
    best, point = likelihoods[winner], found[winner]
    return best, (point if pilots[winner] is best else _descend(best, point.parameters)).parameters


def _starts(likelihood: Likelihood) -> list[Array]:
    d = likelihood.x.shape[1]
    return [likelihood.prior[0] + np.log([length] * d + [1, nugget / NUGGET]) for length, nugget in STARTS]


def _descend(likelihood: Likelihood, start: Array) -> Point:
    return minimise(likelihood, start, *likelihood.bounds, tolerance=max(0.02, len(likelihood.y) / 1000))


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
