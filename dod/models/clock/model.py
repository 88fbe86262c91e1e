"""Fitting the clock model, predicting with it, and leaving its curves out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Samples
from dod.models.clock.inputs import Inputs, settings_of
from dod.models.clock.likelihood import LEVEL, Likelihood, among_places, between_places, closeness, covariance
from dod.models.clock.terms import Parameters, Term
from dod.models.thinning import condense, evenly, some_curves
from dod.spec.region import Region
from dod.surrogates.gaussian.cholesky import Cholesky, triangular_product
from dod.surrogates.gaussian.newton import Point, minimise

# The cost is cubic in the samples, so the search sees fewer of them than the final fit.
SEARCH_SAMPLES, SEARCH_CURVES = 440, 64
FINAL_SAMPLES = 1400
TOLERANCE = 0.1  # in log likelihood
CHUNK = 200_000  # covariances computed at a time, to stay in the processor's cache
TICKS = 64  # to a length scale, in the table that the mean is read from


def fit_clock(samples: Samples, region: Region, *, lag: bool = False, blocks: Array | None = None) -> "Clock":
    """With `lag`, factors may also shift and stretch the clock. `blocks` numbers each curve's block."""
    centre = float(samples.value.mean())
    scale = float(samples.value.std() + np.sqrt(samples.variance.min()))

    parameters = Parameters(region, samples.x, lag=lag, blocked=blocks is not None)

    def likelihood(curves: Array, budget: int, standard: Array) -> Likelihood:
        part = condense(some_curves(samples, curves), budget)
        inputs = Inputs.of(region, part.x, part.curve, part.time)
        values, variance = (part.value - centre) / scale, part.variance / scale**2
        return Likelihood(
            parameters, standard, inputs, values, variance, None if blocks is None else blocks[curves]
        )

    start, pace = np.zeros(len(parameters.mean)), parameters.slices["pace"]
    start[pace] = _rough_pace(samples, settings_of(region, samples.x)) / parameters.deviation[pace]
    start[parameters.slices["noise"]] = 0.7  # a blurred start steps over the nearest false alignments
    curves = np.arange(len(samples.x))
    best = _search(likelihood(curves[evenly(len(curves), SEARCH_CURVES)], SEARCH_SAMPLES, start))
    return Clock(likelihood(curves, FINAL_SAMPLES, best), region, samples, centre, scale)


def _search(first: Likelihood) -> Array:
    def evaluate(standard: Array) -> Point:
        trial = replace(first, standard=standard)
        return Point(standard, trial.cost(), trial.derivatives)

    limit = np.full(len(first.standard), 6.0)
    return minimise(evaluate, first.standard, -limit, limit, TOLERANCE).parameters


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


class Clock:
    """A fitted clock model. It is a `Candidate`."""

    def __init__(
        self, fit: Likelihood, region: Region, samples: Samples, centre: float, scale: float
    ) -> None:
        self._region, self._centre, self._scale = region, centre, scale
        self._parameters, self._standard, self._inputs = fit.parameters, fit.standard, fit.inputs
        self._trained, self._weights = fit.terms, fit.weights
        self._whitener = fit.factor.inverse_factor()
        self.held_out = self._leave_curves_out(fit, samples)

    def mean(self, x: Array, times: Array) -> Array:
        standard = self._mean(Inputs.on_grid(self._region, x, times))
        return self._centre + self._scale * standard.reshape(len(x), len(times))

    def variance(self, x: Array, times: Array) -> Array:
        parts = []
        for _, terms, explained in self._in_parts(x, times):
            prior = LEVEL + sum(term.size**2 * (1 + term.own) for term in terms)
            parts.append(prior - np.einsum("ij,ij->i", explained, explained))
        return self._scale**2 * np.maximum(np.concatenate(parts), 0).reshape(len(x), len(times))

    def curve_covariance(self, x: Array, times: Array) -> Array:
        parts = []
        for inputs, terms, explained in self._in_parts(x, times):
            shape = (len(inputs.settings), len(times))
            explained = explained.reshape(*shape, -1)
            part = LEVEL - explained @ explained.transpose(0, 2, 1)
            for term in terms:
                size, clock = term.size.reshape(shape), term.clock.reshape(shape)
                place = term.place.reshape(shape[0], len(term.place) // shape[0], 1, term.place.shape[1])
                places = np.exp(-np.sum((place - place.swapaxes(1, 2)) ** 2, axis=-1) / 2) + term.own
                part += size[:, :, None] * size[:, None] * closeness(clock, clock) ** 2 * places
            parts.append(part)
        return self._scale**2 * np.concatenate(parts)

    def covariance(self, x: Array, times: Array) -> Array:
        explained = np.vstack([part for *_, part in self._in_parts(x, times)])
        inputs = Inputs.on_grid(self._region, x, times)
        total = LEVEL - explained @ explained.T
        for term in self._terms(inputs):
            total += covariance(term, term, among_places(term, inputs), inputs.row, inputs.row)
        total *= self._scale**2
        return total.reshape(len(x), len(times), len(x), len(times))

    def block_shift(self, x: Array, blocks: Array, curve: Array, times: Array) -> Array:
        """(N,) what their blocks add to samples, for a model that was fitted with blocks."""
        inputs = Inputs.of(self._region, x, curve, times)
        term = self._parameters.block_term(self._standard[None], inputs, blocks).at(0)
        return self._scale * self._term_mean(term, self._trained[-1], inputs)

    def _terms(self, inputs: Inputs) -> list[Term]:
        return [term.at(0) for term in self._parameters.terms(self._standard[None], inputs)]

    def _mean(self, inputs: Inputs) -> Array:
        pairs = zip(self._terms(inputs), self._trained, strict=False)
        return LEVEL * self._weights.sum() + sum(
            self._term_mean(term, trained, inputs) for term, trained in pairs
        )

    def _term_mean(self, term: Term, trained: Term, inputs: Inputs) -> Array:
        if self._region.profiles:
            pieces = np.array_split(
                np.arange(len(inputs.row)), 1 + len(inputs.row) * len(self._weights) // CHUNK
            )
            parts = (Term(term.size[i], term.clock[i], term.place[i], term.own) for i in pieces)
            return np.concatenate(
                [self._cross(p, trained, np.arange(len(p.size))) @ self._weights for p in parts]
            )
        # Summing each training curve on a table of clock readings first makes many points nearly free.
        position = term.clock * TICKS
        ticks, tick = np.unique(np.floor(position) + [[0], [1]], return_inverse=True)
        pull = closeness(trained.clock, ticks / TICKS) ** 2 * (trained.size * self._weights)[:, None]
        starts = np.flatnonzero(np.diff(self._inputs.row, prepend=-1))
        table = between_places(term.place, trained.place) @ np.add.reduceat(pull, starts)
        before, after = table[inputs.row, tick.reshape(2, -1)]
        return term.size * (before + (after - before) * (position - np.floor(position)))

    def _cross(self, term: Term, trained: Term, rows: Array) -> Array:
        return covariance(term, trained, between_places(term.place, trained.place), rows, self._inputs.row)

    def _in_parts(self, x: Array, times: Array) -> Iterator[tuple[Inputs, list[Term], Array]]:
        """A few points at a time: their inputs, their terms, and L^-1 k for each sample, (samples, N)."""
        step = max(1, CHUNK // (len(times) * len(self._weights)))
        for start in range(0, len(x), step):
            inputs = Inputs.on_grid(self._region, x[start : start + step], times)
            terms = self._terms(inputs)
            cross = np.full((len(inputs.row), len(self._weights)), LEVEL)
            for term, trained in zip(terms, self._trained, strict=False):
                cross += self._cross(term, trained, inputs.row)
            yield inputs, terms, triangular_product(self._whitener, cross.T).T

    def _leave_curves_out(self, fit: Likelihood, samples: Samples) -> tuple[Array, Array]:
        """In closed form, with the parameters refitted to first order, or the curve would vouch for itself."""
        inverse = fit.factor.inverse()
        effects = fit.slopes(inverse)[1]
        pulled = inverse @ effects
        refit = Cholesky.of(effects.T @ pulled + 2 * np.eye(effects.shape[1])).whiten(pulled.T).T
        noise = fit.noise(fit.standard)
        mean = self._mean(Inputs.of(self._region, samples.x, samples.curve, samples.time))
        variance = np.empty_like(mean)
        edges = np.searchsorted(fit.inputs.curve, np.arange(len(samples.x) + 1))
        for whole, start, stop in zip(samples.slices, edges[:-1], edges[1:], strict=True):
            kept = slice(start, stop)
            spread = Cholesky.of(inverse[kept, kept] - refit[kept] @ refit[kept].T).inverse()
            change = (noise[kept] * fit.weights[kept]) - spread @ fit.weights[kept]
            plain = Cholesky.of(inverse[kept, kept]).inverse().diagonal() - noise[kept]
            times, known = samples.time[whole], fit.inputs.time[kept] * self._region.end
            mean[whole] += np.interp(times, known, change)
            variance[whole] = np.interp(times, known, np.maximum(plain, 1e-3 * noise[kept]))
        return self._centre + self._scale * mean, self._scale**2 * variance
