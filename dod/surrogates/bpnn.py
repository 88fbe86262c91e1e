"""A back-propagation neural network with one hidden layer."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import orth
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from dod.arrays import Array
from dod.designs.folds import Fold
from dod.surrogates.base import Surrogate, require_range, tuning_folds

_PENALTIES = 4.0 ** np.arange(2, -9, -1)  # strongest first


class BPNN(Surrogate):
    """`hidden` tanh neurons and a linear output, trained by L-BFGS for up to `max_iter` steps.

    `penalty` is the weight decay, which sets how much of the network is used; left as None, it is chosen by
    cross-validation over `cv`. `hidden` left as None grows with the table. Kept as `penalty_` and `hidden_`.
    """

    def __init__(
        self,
        hidden: int | None = None,
        penalty: float | None = None,
        max_iter: int = 500,
        cv: Any = 4,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.penalty = penalty
        self.max_iter = max_iter
        self.cv = cv
        self.random_state = random_state

    def search_space(self, rows: int, inputs: int) -> dict[str, Any]:
        """The genes for `GeneticSearchCV`."""
        return {"hidden": (2, 30), "penalty": (1e-5, 30.0)}

    def _fit(self, x: Array, y: Array) -> None:
        require_range(self, 1, 1e6, "hidden", "max_iter")
        require_range(self, 0, 1e9, "penalty")
        self.hidden_ = int(self.hidden or np.clip(np.sqrt(len(x)), 6, 32))
        # Weights across the directions that no row spans would only decay, so a wide table is spared them.
        span = orth(x.T) if x.shape[1] > len(x) and x.any() else np.eye(x.shape[1])
        span *= min(1, np.sqrt(10 / x.shape[1]))  # the sum of many inputs would saturate the neurons
        self.penalty_ = self._tune(x @ span, y) if self.penalty is None else float(self.penalty)
        network = _train(self._network(self.max_iter), x @ span, y, self.penalty_)
        self.weights_ = [span @ network.coefs_[0], network.coefs_[1]]
        self.biases_, self.n_iter_ = network.intercepts_, network.n_iter_

    def _predict(self, x: Array) -> Array:
        return np.tanh(x @ self.weights_[0] + self.biases_[0]) @ self.weights_[1][:, 0] + self.biases_[1]

    def _tune(self, x: Array, y: Array) -> float:
        """Relax the penalty from a moderate one while the error falls; or else tighten it."""
        folds = tuning_folds(self.cv, x, limit=1000)
        start = 3
        errors = self._follow(x, y, folds, _PENALTIES[start:])
        if min(errors, key=errors.__getitem__) == _PENALTIES[start]:
            errors |= self._follow(x, y, folds, _PENALTIES[start - 1 :: -1])
        return min(errors, key=errors.__getitem__)

    def _follow(self, x: Array, y: Array, folds: list[Fold], penalties: Array) -> dict[float, float]:
        """The error under each penalty until it rises. Each fit starts from the last, so few steps do."""
        networks = [self._network(1 + self.max_iter // 6) for _ in folds]
        errors: dict[float, float] = {}
        for penalty in map(float, penalties):
            errors[penalty] = sum(
                np.sum((_train(network, x[fit], y[fit], penalty).predict(x[check]) - y[check]) ** 2)
                for network, (fit, check) in zip(networks, folds, strict=True)
            )
            if errors[penalty] > min(errors.values()):
                break
        return errors

    def _network(self, steps: int) -> MLPRegressor:
        return MLPRegressor(
            hidden_layer_sizes=(self.hidden_,),
            activation="tanh",
            solver="lbfgs",
            max_iter=steps,
            tol=1e-6,
            warm_start=True,
            random_state=self.random_state,
        )


def _train(network: MLPRegressor, x: Array, y: Array, penalty: float) -> MLPRegressor:
    network.alpha = penalty
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the steps are a budget
        return network.fit(x, y)
