"""The models that can enter a comparison, and how each is fitted to some of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dod import pls, surrogates
from dod.arrays import Array
from dod.comparison.logarithms import LogKriging, long_tailed, spans_ratios
from dod.designs.folds import make_folds, thin
from dod.errors import InputError
from dod.spec.names import unknown

CONTENDERS: dict[str, Callable[[], Any]] = {
    **{name: surrogates.surrogate_class(name) for name in surrogates.SURROGATES},
    "forest": surrogates.Forest,
    "log-kriging": LogKriging,
    "log-input-kriging": partial(LogKriging, log_target=False),
    **pls.VARIANTS,
    "unscaled-pls": partial(pls.PLS, scale=False),
    "ga-svr": lambda: surrogates.GeneticSearchCV(surrogates.SVR()),
    "ga-rbf": lambda: surrogates.GeneticSearchCV(surrogates.RBFNetwork()),
}

# The most rows that each is fitted to, so that no fit takes much over five seconds.
_ROW_LIMITS = {
    **dict.fromkeys(["ga-svr", "ga-rbf"], 500),
    **dict.fromkeys(["kriging", "log-kriging", "log-input-kriging", "rbf", "kernel-pls"], 1500),
    **dict.fromkeys(["svr", "qpls", "local-linear-pls", "spline-pls", "nnpls"], 2500),
}
_ROW_LIMIT = 10_000
_ON_REQUEST = ("ga-svr", "ga-rbf", "multiblock-pls", "hierarchical-pls")  # slow, or plain PLS without blocks
_SPECTRUM = 50  # inputs


def entrants(names: list[str] | None, x: Array, y: Array) -> list[str]:
    """The named models, or all that suit these rows."""
    if names is None:
        suits = {
            **dict.fromkeys(_ON_REQUEST, False),
            **dict.fromkeys(["unscaled-pls", "wavelet-pls"], x.shape[1] >= _SPECTRUM),
            "log-kriging": spans_ratios(y),
            "log-input-kriging": bool(long_tailed(x).any()),
        }
        return [name for name in CONTENDERS if suits.get(name, True)]
    for name in names:
        if name.lower() not in CONTENDERS:
            raise InputError(unknown("model", name, CONTENDERS))
    return list(dict.fromkeys(name.lower() for name in names))


def row_limit(name: str) -> int:
    return _ROW_LIMITS.get(name, _ROW_LIMIT)


@dataclass(frozen=True)
class Training:
    """The rows that models may learn from."""

    x: Array
    y: Array
    groups: Array | None
    ordered: bool
    seed: int

    def folds(self, rows: Array, count: int) -> list[tuple[Array, Array]]:
        """As positions in `rows`."""
        groups = None if self.groups is None else self.groups[rows]
        return make_folds(len(rows), count, groups=groups, ordered=self.ordered, seed=self.seed)

    def fit(self, name: str, rows: Array) -> Any:
        rows, model = thin(rows, row_limit(name)), CONTENDERS[name]()
        settings: dict[str, Any] = {"random_state": self.seed}
        # Left to shuffle rows that are not independent, a model would tune itself to recall their neighbours.
        if (self.ordered or self.groups is not None) and (folds := self.folds(rows, 4)):
            settings["cv"] = folds
        model.set_params(**{key: value for key, value in settings.items() if key in model.get_params()})
        return model.fit(self.x[rows], self.y[rows])


def chosen_settings(model: Any) -> dict[str, Any]:
    """What a model's tuning settled on, as plain values."""
    if hasattr(model, "best_params_"):
        return dict(model.best_params_)
    values = {name: getattr(model, f"{name}_", None) for name in [*model.get_params(deep=False), "neurons"]}
    return {name: np.asarray(value).item() for name, value in values.items() if np.isscalar(value)}
