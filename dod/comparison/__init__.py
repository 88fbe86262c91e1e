"""Which model predicts a table, and how well: screening, splitting, ranking, and using the winner."""

from importlib import import_module
from typing import Any

_MODULES = {
    "Comparison": "result",
    "Predictor": "predictor",
    "adapt": "adaptive",
    "compare": "ranking",
    "measure": "accuracy",
    "screen": "screening",
    "select_inputs": "selection",
    "split_rows": "splits",
}

__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the server reads the request and result models without waiting for scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
