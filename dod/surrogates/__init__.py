"""Surrogate models as scikit-learn estimators on plain arrays, and the genetic search that tunes them."""

from importlib import import_module
from typing import Any

from dod.errors import InputError

# The short names used in a spec and on the command line.
SURROGATES = {
    "kriging": "Kriging",
    "polynomial": "Polynomial",
    "rbf": "RBF",
    "rbf-network": "RBFNetwork",
    "bpnn": "BPNN",
    "svr": "SVR",
    "gep": "GEP",
}

_MODULES = {
    "BPNN": "bpnn",
    "Forest": "forest",
    "GEP": "gep.estimator",
    "GeneticSearchCV": "genetic.search",
    "Kriging": "kriging",
    "Polynomial": "polynomial",
    "RBF": "rbf",
    "RBFNetwork": "rbf_network",
    "SVR": "svr",
}

__all__ = ["SURROGATES", "surrogate_class", *_MODULES]


def surrogate_class(name: str) -> Any:
    """The estimator class with this short name."""
    if name not in SURROGATES:
        raise InputError(f"There is no surrogate called {name!r}. Choose from {', '.join(SURROGATES)}.")
    return __getattr__(SURROGATES[name])


def __getattr__(name: str) -> Any:
    # Loaded on first use: the main loop takes Kriging's numerics from here, without scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
