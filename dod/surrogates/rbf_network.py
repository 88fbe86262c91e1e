"""A network of Gaussian neurons that grows until it meets an error goal."""

from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import lstsq, solve_triangular
from scipy.spatial.distance import cdist

from dod.arrays import Array
from dod.designs.folds import Fold, thin
from dod.surrogates.base import Surrogate, climb, given_or, require_range, tuning_folds

_CANDIDATES = 500  # rows that may become the centre of a neuron, unless more neurons are asked for
_TUNED_NEURONS = 120


class RBFNetwork(Surrogate):
    """Adds the `step` neurons that lower the error most, until it meets `goal` or has `max_neurons`.

    `goal` is the mean squared error on the training rows, as a share of the target's variance. A neuron
    answers one half at a distance of `spread`, in standard deviations of the inputs. With neither `goal` nor
    `max_neurons`, the size is chosen by cross-validation over `cv`, as is a `spread` left as None.
    After fitting: `spread_`, `neurons_`, and `history_`, the error with 0, 1, 2... neurons.
    """

    def __init__(
        self,
        goal: float | None = None,
        spread: float | None = None,
        max_neurons: int | None = None,
        step: int = 1,
        cv: Any = 5,
    ) -> None:
        self.goal = goal
        self.spread = spread
        self.max_neurons = max_neurons
        self.step = step
        self.cv = cv

    def search_space(self, rows: int, inputs: int) -> dict[str, Any]:
        """The genes of GA-RBF."""
        return {
            "goal": (1e-6, 0.3),
            "spread": (0.15 * inputs**0.5, 30 * inputs**0.5),
            "max_neurons": (1, min(rows, _TUNED_NEURONS)),
            "step": (1, 5),
        }

    def _fit(self, x: Array, y: Array) -> None:
        require_range(self, 0, np.inf, "goal")
        require_range(self, 1e-9, 1e9, "spread")
        require_range(self, 1, 5000, "max_neurons", "step")
        self.spread_, size = self._tune(x, y)
        rows = thin(np.arange(len(x)), 4000)
        self.centres_, self.history_ = self._grow(x[rows], y[rows], self.spread_, size)
        self.neurons_ = len(self.centres_)
        self.weights_ = lstsq(_layer(x, self.centres_, self.spread_), y)[0]

    def _predict(self, x: Array) -> Array:
        return _layer(x, self.centres_, self.spread_) @ self.weights_

    def _tune(self, x: Array, y: Array) -> tuple[float, int]:
        free_size = self.goal is None and self.max_neurons is None
        size = min(len(x), int(self.max_neurons or (_TUNED_NEURONS if free_size else _CANDIDATES)))
        folds = tuning_folds(self.cv, x, limit=400)

        @cache
        def errors(spread: float) -> Array:
            return sum((self._errors(x, y, fold, spread, size) for fold in folds), np.zeros(size + 1))

        spreads = given_or(self.spread, np.sqrt(x.shape[1]) * 1.7 ** np.arange(-5, 7))
        chosen = climb(lambda spread: errors(spread)[0 if free_size else -1 :].min(), {"spread": spreads})
        return float(chosen["spread"]), int(errors(chosen["spread"]).argmin()) if free_size else size

    def _errors(self, x: Array, y: Array, fold: Fold, spread: float, size: int) -> Array:
        """(size + 1,): the sum of squares on the fold's check rows with 0, 1, 2... neurons."""
        fit, check = fold
        centres, _ = self._grow(x[fit], y[fit], spread, size)
        q, r = np.linalg.qr(_layer(x[fit], centres, spread))
        parts = solve_triangular(r, _layer(x[check], centres, spread).T, trans="T") * (y[fit] @ q)[:, None]
        errors = np.sum((np.cumsum(parts, axis=0) - y[check]) ** 2, axis=1)
        return np.pad(errors, (0, size + 1 - len(errors)), mode="edge")

    def _grow(self, x: Array, y: Array, spread: float, size: int) -> tuple[Array, Array]:
        """Centres and error history, by orthogonal least squares (Chen, Cowan and Grant 1991)."""
        candidates = x[thin(np.arange(len(x)), max(size, _CANDIDATES))]
        outputs = _layer(x, candidates, spread)[:, 1:].T  # (candidates, n), kept orthogonal to those chosen
        outputs = outputs - outputs.mean(axis=1, keepdims=True)
        residual, negligible = y - y.mean(), 1e-14 * len(x)
        chosen: list[int] = []
        history = [np.mean(residual**2)]
        while len(chosen) < size and history[-1] > max(self.goal or 0, 1e-20):
            norms = np.einsum("ij,ij->i", outputs, outputs)
            gains = (outputs @ residual) ** 2 / np.where(norms > negligible, norms, np.inf)
            before = len(chosen)
            for index in np.argsort(-gains, kind="stable")[: min(int(self.step), size - before)]:
                if (norm := outputs[index] @ outputs[index]) > negligible:
                    direction = outputs[index] / np.sqrt(norm)
                    outputs -= np.outer(outputs @ direction, direction)
                    residual -= (residual @ direction) * direction
                    chosen.append(index)
                    history.append(residual @ residual / len(x))
            if len(chosen) == before:
                break
        return candidates[chosen], np.array(history)


def _layer(x: Array, centres: Array, spread: float) -> Array:
    """(n, 1 + neurons): the bias, then each neuron's output."""
    return np.hstack([np.ones((len(x), 1)), np.exp2(-cdist(x, centres, "sqeuclidean") / spread**2)])
