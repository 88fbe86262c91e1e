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

import lazy_loader

# The names in __init__.pyi load on first use: a single simulation does not wait for what sweeps need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
