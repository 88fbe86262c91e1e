"""Predicting with a fitted clock model, and leaving its curves out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.models.candidate import Samples
from dod.models.clock.covariance import STEP, add_covariance, between_places, chunks, closeness, slope
from dod.models.clock.inputs import Inputs
from dod.models.clock.likelihood import LEVEL, Likelihood
from dod.models.clock.terms import Term
from dod.spec.region import Region
from dod.surrogates.gaussian.cholesky import Cholesky, triangular_product

IN_MEMORY = 3_000_000  # covariances held at a time
TICKS = 64  # to a length scale, in the table that the mean is read from


class Part(NamedTuple):
    """Some points at some times. Their covariance is the prior's, less E E', plus D D'."""

    inputs: Inputs
    terms: list[Term]
    explained: Array  # E, (samples, N)
    doubt: Array  # D, (samples, q): what not knowing the clock and the gain exactly adds


class Clock:
    """A `Candidate`. Values inside it are standardised by `centre` and `scale`."""

    def __init__(self, fit: Likelihood, region: Region, samples: Samples, centre: float, scale: float):
        self._region, self._centre, self._scale = region, centre, scale
        self._parameters, self._standard, self._inputs = fit.parameters, fit.standard, fit.inputs
        self._trained, self._weights = fit.terms, fit.weights
        self._whitener = fit.factor.inverse_factor()
        # To first order the warp's parameters are the coefficients of a trend, as in universal Kriging.
        self._trend = triangular_product(self._whitener, self._sensitivity(fit.inputs))
        self._information = Cholesky.of(self._trend.T @ self._trend + np.eye(self._trend.shape[1]))
        self.held_out = self._leave_curves_out(fit, samples)

    def mean(self, x: Array, times: Array) -> Array:
        step = max(1, IN_MEMORY // 16 // len(times))
        grids = (Inputs.on_grid(self._region, x[i : i + step], times) for i in range(0, len(x), step))
        standard = np.concatenate([np.empty(0), *map(self._mean, grids)])
        return self._centre + self._scale * standard.reshape(len(x), len(times))

    def variance(self, x: Array, times: Array) -> Array:
        variances = []
        for _, terms, explained, doubt in self._parts(x, times):
            prior = LEVEL + sum(term.size**2 * (1 + term.own) for term in terms)
            variances.append(prior - np.vecdot(explained, explained) + np.vecdot(doubt, doubt))
        return self._scale**2 * np.maximum(np.concatenate(variances), 0).reshape(len(x), len(times))

    def curve_covariance(self, x: Array, times: Array) -> Array:
        covariances = []
        for part in self._parts(x, times):
            n, m = len(part.inputs.settings), len(times)
            explained, doubt = part.explained.reshape(n, m, -1), part.doubt.reshape(n, m, -1)
            total = LEVEL - explained @ explained.mT + doubt @ doubt.mT
            for term in part.terms:
                size, clock = term.size.reshape(n, m), term.clock.reshape(n, m)
                place = term.place.reshape(n, len(term.place) // n, 1, term.place.shape[1])
                places = (
                    part.inputs.kernel.value(np.sum((place - place.swapaxes(1, 2)) ** 2, axis=-1)) + term.own
                )
                total += size[:, :, None] * size[:, None] * closeness(clock, clock) ** 2 * places
            covariances.append(total)
        return self._scale**2 * np.concatenate(covariances)

    def covariance(self, x: Array, times: Array) -> Array:
        inputs, terms, explained, doubt = self._part(x, times)
        total = LEVEL - explained @ explained.T + doubt @ doubt.T
        for term in terms:
            add_covariance(term, inputs, term, inputs, total)
        total *= self._scale**2
        return total.reshape(len(x), len(times), len(x), len(times))

    def block_shift(self, x: Array, blocks: Array, curve: Array, times: Array) -> Array:
        """(N,) what their blocks add to samples, for a model that was fitted with blocks."""
        inputs = Inputs.of(self._region, x, curve, times)
        term = self._parameters.block_term(self._standard[None], inputs, blocks).at(0)
        return self._scale * self._term_mean(term, self._trained[-1], inputs)[0]

    def _terms(self, inputs: Inputs) -> list[Term]:
        return [term.at(0) for term in self._parameters.terms(self._standard[None], inputs)]

    def _mean(self, inputs: Inputs) -> Array:
        pairs = zip(self._terms(inputs), self._trained, strict=False)
        return LEVEL * self._weights.sum() + sum(self._term_mean(*pair, inputs)[0] for pair in pairs)

    def _term_mean(self, term: Term, trained: Term, inputs: Inputs) -> tuple[Array, Array]:
        """One term's share of the mean, and its slope along the clock.

        Summing each training curve on a table of clock readings first makes many points nearly free.
        """
        position = term.clock * TICKS
        ticks, tick = np.unique(np.floor(position) + np.array([[0], [1]]), return_inverse=True)
        pull = closeness(trained.clock, ticks / TICKS) ** 2 * (trained.size * self._weights)[:, None]
        tick = tick.reshape(2, -1)
        sides = (
            self._by_place(pull, tick, term, trained, inputs) if term.place.size else pull.sum(axis=0)[tick]
        )
        before, rise = sides[0], sides[1] - sides[0]
        return term.size * (before + rise * (position - np.floor(position))), term.size * rise * TICKS

    def _by_place(self, pull: Array, tick: Array, term: Term, trained: Term, inputs: Inputs) -> Array:
        """(2, samples): the training samples' `pull` at each `tick`, weighed by how near their places are."""
        pull, sides = np.add.reduceat(pull, self._inputs.row_starts), np.empty(tick.shape)
        by_tick = np.ascontiguousarray(pull.T)
        for rows in chunks(len(term.place), len(pull)):
            places = between_places(term.place[rows], trained.place, inputs)
            here = slice(*np.searchsorted(inputs.row, [rows.start, rows.stop]))
            if self._region.profiles:  # a row has one sample, so most of a table would go unread
                sides[:, here] = np.vecdot(places, by_tick[tick[:, here]])
            else:
                sides[:, here] = (places @ pull)[inputs.row[here] - rows.start, tick[:, here]]
        return sides

    def _sensitivity(self, inputs: Inputs) -> Array:
        """(samples, q): the mean's slope by each parameter of the warp, with the warped curves held still."""
        warp = self._parameters.warp
        nudges = STEP * np.vstack([np.zeros(len(warp)), np.eye(len(warp))[warp]])
        total = np.zeros((len(inputs.row), warp.sum()))
        on_the_clock = self._parameters.terms(self._standard + nudges, inputs)[:2]
        for batch, trained in zip(on_the_clock, self._trained, strict=False):
            mean, rise = self._term_mean(batch.at(0), trained, inputs)
            total += (mean / batch.size[0])[:, None] * slope(batch.size) + rise[:, None] * slope(batch.clock)
        return total

    def _parts(self, x: Array, times: Array) -> Iterator[Part]:
        step = max(1, IN_MEMORY // (len(times) * max(len(self._weights), 500)))
        return (self._part(x[start : start + step], times) for start in range(0, len(x), step))

    def _part(self, x: Array, times: Array) -> Part:
        inputs = Inputs.on_grid(self._region, x, times)
        terms, cross = self._terms(inputs), np.full((len(inputs.row), len(self._weights)), LEVEL)
        for term, trained in zip(terms, self._trained, strict=False):
            add_covariance(term, inputs, trained, self._inputs, cross)
        explained = triangular_product(self._whitener, cross.T).T
        doubt = self._information.whiten((self._sensitivity(inputs) - explained @ self._trend).T).T
        return Part(inputs, terms, explained, doubt)

    def _leave_curves_out(self, fit: Likelihood, samples: Samples) -> tuple[Array, Array]:
        """In closed form, with the warp refitted to first order: otherwise a curve vouches for itself."""
        refit = self._information.whiten(self._trend.T @ self._whitener)
        noise, missed = fit.noise(fit.standard), fit.values - self._mean(fit.inputs)
        mean = self._mean(Inputs.of(self._region, samples.x, samples.curve, samples.time))
        variance = np.empty_like(mean)
        edges = np.searchsorted(fit.inputs.curve, np.arange(len(samples.x) + 1))
        for whole, start, stop in zip(samples.slices, edges[:-1], edges[1:], strict=True):
            kept = slice(start, stop)
            own, lost = self._whitener[start:, kept], refit[:, kept]
            spread = Cholesky.of(own.T @ own - lost.T @ lost).inverse()
            change = missed[kept] - spread @ fit.weights[kept]
            unknown = np.maximum(spread.diagonal() - noise[kept], 1e-3 * noise[kept])
            times, known = samples.time[whole], fit.inputs.time[kept] * self._region.end
            mean[whole] += np.interp(times, known, change)
            variance[whole] = np.interp(times, known, unknown)
        # A first-order refit runs away where one curve alone fixed a parameter, as at a level tried once.
        mean = np.clip(mean, fit.values.min() - 0.5, fit.values.max() + 0.5)
        return self._centre + self._scale * mean, self._scale**2 * variance
