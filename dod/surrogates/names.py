"""The surrogates by the short names used in a spec and on the command line."""

from typing import Any

from dod import surrogates
from dod.errors import InputError

SURROGATES = {
    "kriging": "Kriging",
    "polynomial": "Polynomial",
    "rbf": "RBF",
    "rbf-network": "RBFNetwork",
    "bpnn": "BPNN",
    "svr": "SVR",
    "gep": "GEP",
}


def surrogate_class(name: str) -> Any:
    """The estimator class with this short name."""
    if name not in SURROGATES:
        raise InputError(f"There is no surrogate called {name!r}. Choose from {', '.join(SURROGATES)}.")
    return getattr(surrogates, SURROGATES[name])
