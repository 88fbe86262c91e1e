"""The ways in to dod: the server, its client and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dod_api.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> Any:
    if name == "Client":  # loaded on first use, so that `dod --help` does not wait for it
        return import_module("dod_api.client").Client
    raise AttributeError(f"module 'dod_api' has no attribute {name!r}")
