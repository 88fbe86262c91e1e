"""PLS with a curved inner relation: one algorithm, with the inner model and the weight update plugged in."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dod.arrays import Array
from dod.errors import InputError
from dod.pls.base import LatentRegressor
from dod.pls.core import leading_direction, unit
from dod.pls.inner import InnerModel, LocalLinear, Neural, Quadratic, Spline
from dod.pls.table import FoldedTable, Holdout
from dod.scaling import ROUNDING, divide

MOST_UPDATES = 30
PATIENCE = 2  # the search ends after this many components that bring no gain


def newton_step(slopes: Array, errors: Array) -> Array:
    """Wold and others (1989): the linearised model is solved by one PLS component."""
    direction = errors @ slopes
    change = slopes @ direction
    return direction * divide(change @ errors, change @ change)


def error_step(slopes: Array, errors: Array) -> Array:
    """Baffi, Martin and Morris (1999): it is solved by least squares, here damped for collinear inputs."""
    wide = slopes.shape[1] > len(slopes)
    gram = slopes @ slopes.T if wide else slopes.T @ slopes
    gram += np.eye(len(gram)) * (1e-4 * np.trace(gram) / len(gram) + ROUNDING)
    return np.linalg.solve(gram, errors) @ slopes if wide else np.linalg.solve(gram, errors @ slopes)


UPDATES = {"none": None, "newton": newton_step, "error": error_step}
Update = Callable[[Array, Array], Array] | None


class Curve(NamedTuple):
    """One component: targets = inner(inputs @ weights) * y_loadings."""

    weights: Array  # (k,), of the length that gives the scores unit variance
    parameters: Array
    y_loadings: Array  # (m,)
    residuals: Array  # (n, m)

    @property
    def loss(self) -> float:
        return float(np.vdot(self.residuals, self.residuals))


def curved_components(x: Array, y: Array, inner: InnerModel, update: Update) -> Iterator[tuple[Curve, Array]]:
    """Each component of centred x (n, k) and y (n, m), with its input loadings (k,), until x is used up."""
    floor = ROUNDING * np.vdot(x, x)
    while True:
        weights = leading_direction((y.T @ x)[None])[0]
        scores = x @ weights
        if scores @ scores <= floor:
            return
        curve = _curve(x, y, weights, scores @ y, inner, None)
        if update:
            curve = _improved(curve, x, y, inner, update)
        scores = x @ curve.weights
        loadings = scores @ x / (scores @ scores)
        yield curve, loadings
        x, y = x - np.outer(scores, loadings), curve.residuals


def _curve(x: Array, y: Array, weights: Array, mix: Array, inner: InnerModel, start: Array | None) -> Curve:
    scores, target = x @ weights, y @ mix
    spread = np.sqrt(scores @ scores / len(x))
    scores /= spread
    parameters = inner.fit(scores, unit(target) * np.sqrt(len(x)), start)
    fitted = inner.evaluate(parameters, scores)
    y_loadings = divide(fitted @ y, fitted @ fitted)
    return Curve(weights / spread, parameters, y_loadings, y - fitted[:, None] * y_loadings)


def _improved(curve: Curve, x: Array, y: Array, inner: InnerModel, update: Callable[..., Array]) -> Curve:
    """Turn the weights so that the curve fits better. A step that does not help is shortened or dropped."""
    for _ in range(MOST_UPDATES):
        scores = x @ curve.weights
        slope = (
            inner.evaluate(curve.parameters, scores + 1e-5) - inner.evaluate(curve.parameters, scores - 1e-5)
        ) / 2e-5
        errors = curve.residuals @ divide(curve.y_loadings, curve.y_loadings @ curve.y_loadings)
        slopes = slope[:, None] * x
        step = update(slopes - slopes.mean(axis=0), errors)
        trials = (
            _curve(x, y, curve.weights + share * step, curve.y_loadings, inner, curve.parameters)
            for share in (1.0, 0.3)
        )
        before = curve.loss
        curve = next((trial for trial in trials if trial.loss < before), curve)
        if curve.loss >= (1 - 3e-3) * before:
            break
    # Better weights may call for less smoothing than the first fit chose.
    afresh = _curve(x, y, curve.weights, curve.y_loadings, inner, None)
    return min(curve, afresh, key=lambda each: each.loss)


class NonlinearPLS(LatentRegressor):
    """PLS whose scores act on the targets through the curve `inner`. Subclass it to plug in another.

    `update` says how the weights adapt to the curve: "none" keeps those of linear PLS, "newton" takes
    Newton-Raphson steps and "error" error-based ones. None chooses between "none" and "error" by PRESS.
    """

    inner: InnerModel
    _default_folds = 5
    _leave_one_out_up_to = 0
    _own_setting = "update"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        update: str | None = None,
        scale: bool = True,
        max_components: int = 10,
        cv: Any = None,
    ) -> None:
        super().__init__(n_components, scale=scale, max_components=max_components, cv=cv)
        self.update = update

    def _learn(self, inputs: Array, targets: Array, folds: list[Holdout]) -> None:
        if self.update is not None and self.update not in UPDATES:
            raise InputError(f"update must be one of {', '.join(UPDATES)}, not {self.update!r}.")
        updates = [self.update] if self.update else ["none", "error"]
        best, count = 0, self.n_components or 1
        if folds:
            errors = [self._search(inputs, targets, folds, UPDATES[update]) for update in updates]
            best, count = self._choose(errors, targets, folds)
        self.update_ = updates[best]
        table = FoldedTable(inputs, targets)
        factors = table.factors(self.scale)
        self.x_mean_, self.y_mean_ = np.split(table.mean, [table.width])
        self.x_factors_, self.y_factors_ = np.split(factors, [table.width])
        x, y = np.hsplit(table.rows * factors, [table.width])
        found = list(islice(curved_components(x, y, self.inner, UPDATES[self.update_]), count))
        self.n_components_ = len(found)
        self.x_weights_ = np.reshape([curve.weights for curve, _ in found], (-1, table.width)).T
        self.x_loadings_ = np.reshape([loadings for _, loadings in found], (-1, table.width)).T
        self.y_loadings_ = np.reshape([curve.y_loadings for curve, _ in found], (-1, y.shape[1])).T
        self.curves_ = np.array([curve.parameters for curve, _ in found])
        self.x_rotations_ = self.x_weights_ @ np.linalg.inv(self.x_loadings_.T @ self.x_weights_)

    def _search(self, inputs: Array, targets: Array, folds: list[Holdout], update: Update) -> Array:
        """Held-out squares (components, m). The folds advance together, so that the search can end early."""
        paths = [self._held_out_errors(inputs, targets, fold, update) for fold in folds]
        weights = divide(1.0, targets.var(axis=0)) if self.scale else np.ones(targets.shape[1])
        errors: list[Array] = []
        while len(errors) < min(self._most_components, inputs.shape[1]):
            errors.append(np.sum([next(path) for path in paths], axis=0))
            if not self.n_components and len(errors) - 1 - np.argmin(errors @ weights) >= PATIENCE:
                break
        return np.array(errors)

    def _held_out_errors(
        self, inputs: Array, targets: Array, fold: Holdout, update: Update
    ) -> Iterator[Array]:
        train, test = fold.training(len(inputs)), fold.checked
        table = FoldedTable(inputs[train], targets[train])
        factors = table.factors(self.scale)
        x, y = np.hsplit(table.rows * factors, [table.width])
        held, errors = np.hsplit(np.hstack([inputs[test], targets[test]]) - table.mean, [table.width])
        held *= factors[: table.width]
        for curve, loadings in curved_components(x, y, self.inner, update):
            scores = held @ curve.weights
            held -= np.outer(scores, loadings)
            y_loadings = divide(curve.y_loadings, factors[table.width :])
            errors -= np.outer(self.inner.evaluate(curve.parameters, scores), y_loadings)
            yield np.sum(errors**2, axis=0)
        while True:  # components past the rank change nothing
            yield np.sum(errors**2, axis=0)

    def _scores(self, inputs: Array) -> Array:
        return (inputs - self.x_mean_) * self.x_factors_ @ self.x_rotations_

    def _predict(self, inputs: Array) -> Array:
        fitted = self._scores(inputs)
        for index, parameters in enumerate(self.curves_):
            fitted[:, index] = self.inner.evaluate(parameters, fitted[:, index])
        return self.y_mean_ + divide(fitted @ self.y_loadings_.T, self.y_factors_)


class QPLS(NonlinearPLS):
    """PLS with a quadratic inner relation."""

    inner = Quadratic()


class LocalLinearPLS(NonlinearPLS):
    """PLS with a locally linear inner relation."""

    inner = LocalLinear()


class SplinePLS(NonlinearPLS):
    """PLS with a cubic spline as inner relation."""

    inner = Spline()


class NNPLS(NonlinearPLS):
    """PLS with a small neural network as inner relation."""

    inner = Neural()
