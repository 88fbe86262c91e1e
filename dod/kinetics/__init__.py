"""Reaction networks: read them, simulate many runs at once, and fit their constants."""

from dod.kinetics.network import Network

__all__ = ["Network"]
