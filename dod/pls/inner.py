"""Inner relations: curves from a component's input score t to its target score u.

Scores arrive with zero mean and unit variance. A fitted curve is a plain array of fixed length.
"""

from typing import Protocol

import numpy as np

from dod.arrays import Array


class InnerModel(Protocol):
    def fit(self, t: Array, u: Array, start: Array | None) -> Array:
        """The curve's parameters. `start` is the fit to the previous, slightly different scores, if any."""

    def evaluate(self, parameters: Array, t: Array) -> Array:
        """The curve at `t`."""


class Quadratic:
    def fit(self, t: Array, u: Array, start: Array | None) -> Array:
        return _ridge(np.vander(t, 3), u, 1e-12)

    def evaluate(self, parameters: Array, t: Array) -> Array:
        return (parameters[0] * t + parameters[1]) * t + parameters[2]


class LocalLinear:
    """A line fitted around each point of a grid, with Gaussian weights; the lines are then blended.

    The bandwidth has the smallest generalised cross-validation error.
    """

    POINTS = 25
    BANDWIDTHS = np.array([0.12, 0.25, 0.5, 2.0])

    def fit(self, t: Array, u: Array, start: Array | None) -> Array:
        grid = np.linspace(t.min(), t.max(), self.POINTS)
        offsets = t - grid[:, None]
        widths = self.BANDWIDTHS if start is None else start[:1]
        # In sparse places the window widens to hold a few points.
        nearest = min(4, len(t) - 1)
        reach = np.maximum(widths[:, None], np.partition(np.abs(offsets), nearest, axis=1)[:, nearest] / 2)
        weights = np.exp(-0.5 * (offsets / reach[:, :, None]) ** 2)
        s0, s1, s2 = weights.sum(axis=2), np.vecdot(weights, offsets), np.vecdot(weights, offsets**2) + 1e-9
        u0, u1, determinant = weights @ u, (weights * offsets) @ u, s0 * s2 - s1**2
        levels, slopes = (s2 * u0 - s1 * u1) / determinant, (s0 * u1 - s1 * u0) / determinant
        fits = [np.concatenate([[w], grid, a, b]) for w, a, b in zip(widths, levels, slopes, strict=True)]
        if len(fits) == 1:
            return fits[0]
        freedom = [np.interp(t, grid, leverage).sum() for leverage in s2 / determinant]
        errors = [np.sum((u - self.evaluate(fit, t)) ** 2) for fit in fits]
        return fits[_smallest_gcv(np.array(errors), np.array(freedom), len(t))]

    def evaluate(self, parameters: Array, t: Array) -> Array:
        grid, levels, slopes = parameters[1:].reshape(3, -1)
        # The mean of the chord and the blended lines is exact for a parabola, where each alone is not.
        inside = np.clip(t, grid[0], grid[-1])
        slope = np.interp(t, grid, slopes)
        bend = slope * inside - np.interp(t, grid, slopes * grid)
        return np.interp(t, grid, levels) + bend / 2 + slope * (t - inside)


class Spline:
    """A natural cubic spline, straight beyond its knots, smoothed by generalised cross-validation."""

    KNOTS = 9
    PENALTIES = 10.0 ** np.arange(-7, 2)

    def fit(self, t: Array, u: Array, start: Array | None) -> Array:
        knots = np.linspace(t.min(), t.max(), self.KNOTS)
        basis = self._basis(knots, t)
        gram = basis.T @ basis
        penalties = self.PENALTIES if start is None else start[:1]
        # Only the coefficients past the first two bend the line.
        systems = gram + penalties[:, None, None] * np.diag([1e-9, 1e-9] + [1.0] * (self.KNOTS - 2))
        solved = np.linalg.solve(systems, np.column_stack([basis.T @ u, gram]))
        errors = np.sum((u - solved[:, :, 0] @ basis.T) ** 2, axis=1)
        best = _smallest_gcv(errors, np.trace(solved[:, :, 1:], axis1=1, axis2=2), len(t))
        return np.concatenate([[penalties[best]], knots, solved[best, :, 0]])

    def evaluate(self, parameters: Array, t: Array) -> Array:
        knots, coefficients = parameters[1:].reshape(2, -1)
        return self._basis(knots, t) @ coefficients

    def _basis(self, knots: Array, t: Array) -> Array:
        """1, t and the truncated powers of Hastie, Tibshirani and Friedman (2009), section 5.2.1."""
        past = np.maximum(t[:, None] - knots, 0)
        cubes = past * past * past
        terms = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([np.ones_like(t), t, terms[:, :-1] - terms[:, -1:]])


class Neural:
    """One layer of tanh units beside a straight line, trained by Levenberg-Marquardt with weight decay."""

    UNITS = 3
    DECAY = 1e-3

    def fit(self, t: Array, u: Array, start: Array | None) -> Array:
        parameters = self._first_guess(t, u) if start is None else start
        identity, damping = np.eye(len(parameters)), 1e-2
        loss = self._loss(parameters, t, u)
        for _ in range(12 if start is None else 2):
            slopes = self._jacobian(parameters, t)
            downhill = slopes.T @ (u - self.evaluate(parameters, t)) - self.DECAY * parameters
            trial = parameters + np.linalg.solve(
                slopes.T @ slopes + (self.DECAY + damping) * identity, downhill
            )
            gain = loss - self._loss(trial, t, u)
            parameters, loss, damping = (
                (trial, loss - gain, damping / 5) if gain > 0 else (parameters, loss, damping * 20)
            )
            if 0 < gain < 1e-3 * loss:
                break
        return parameters

    def evaluate(self, parameters: Array, t: Array) -> Array:
        gains, offsets, heights = parameters[2:].reshape(3, -1)
        return parameters[0] + parameters[1] * t + np.tanh(t[:, None] * gains + offsets) @ heights

    def _first_guess(self, t: Array, u: Array) -> Array:
        gains, offsets = np.ones(self.UNITS), np.linspace(-1.2, 1.2, self.UNITS)
        linear = _ridge(np.column_stack([np.ones_like(t), t, np.tanh(t[:, None] + offsets)]), u, self.DECAY)
        return np.concatenate([linear[:2], gains, offsets, linear[2:]])

    def _loss(self, parameters: Array, t: Array, u: Array) -> float:
        errors = u - self.evaluate(parameters, t)
        return errors @ errors + self.DECAY * parameters @ parameters

    def _jacobian(self, parameters: Array, t: Array) -> Array:
        gains, offsets, heights = parameters[2:].reshape(3, -1)
        units = np.tanh(t[:, None] * gains + offsets)
        steepness = (1 - units**2) * heights
        return np.column_stack([np.ones_like(t), t, steepness * t[:, None], steepness, units])


def _ridge(basis: Array, u: Array, penalty: float) -> Array:
    return np.linalg.solve(basis.T @ basis + penalty * np.eye(basis.shape[1]), basis.T @ u)


def _smallest_gcv(errors: Array, freedom: Array, rows: int) -> int:
    # Counting each degree of freedom 1.4 times curbs GCV's taste for rough curves (Kim and Gu, 2004).
    return int(np.argmin(errors / np.maximum(rows - 1.4 * freedom, 1e-9) ** 2))
