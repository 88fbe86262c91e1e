"""Reaction networks: read them, simulate many runs at once, and fit their constants.

network.py       the face: Network.simulate
scheme.py        a [mechanism] table -> a System, with equations, scope, mass_action and schedules
sbml/            an SBML file -> a System
system.py        differential equations, made of the symbols of terms.py
solver/          a System and many runs -> curves
sweeps/          the same, to a zarr cube, on a cluster
calibration/     measurements -> constants
example.py       a network of ten species
"""

from typing import TYPE_CHECKING, Any

from dod.kinetics.network import Network

if TYPE_CHECKING:
    from dod.kinetics.sweeps.cube import sweep

__all__ = ["Network", "sweep"]


def __getattr__(name: str) -> Any:
    if name == "sweep":  # on first use, so that a single simulation does not wait for its imports
        from dod.kinetics.sweeps.cube import sweep

        return sweep
    raise AttributeError(f"module 'dod.kinetics' has no attribute {name!r}")
