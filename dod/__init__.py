"""Design of dynamic experiments: what parallel batch reactors should run next, and what their curves say."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dod.errors import ConflictError, DodError, InputError, LimitError, NotFoundError, StorageError

if TYPE_CHECKING:
    from dod.study import Study

__all__ = ["ConflictError", "DodError", "InputError", "LimitError", "NotFoundError", "StorageError", "Study"]

_PACKAGES = ("comparison", "curves", "designs", "kinetics", "pls", "report", "sensors", "surrogates")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `dod --help` and the HTTP client do not wait for the numerical stack.
    if name == "Study":
        return import_module("dod.study").Study
    if name in _PACKAGES:
        return import_module(f"dod.{name}")
    raise AttributeError(f"module 'dod' has no attribute {name!r}")
