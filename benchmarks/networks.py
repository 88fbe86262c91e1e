"""Reaction networks for the kinetics benchmarks and tests, as `[mechanism]` tables."""

from typing import Any

import numpy as np

# The scheme fits the example of Liu and Liu (2023), whose constants are not published. These are ours.
TEN_SPECIES: dict[str, Any] = {
    "temperature": "temperature",
    "reference_temperature": 70,
    "initial": {"A": 1.0, "B": "B0", "D": "D0"},
    "reactions": [
        {"equation": "A + B <=> C", "k": 1.5, "Ea": 55, "k_reverse": 0.3, "Ea_reverse": 65},
        {"equation": "C -> D + E", "k": 0.8, "Ea": 70},
        {"equation": "E -> F", "k": 0.08, "Ea": 85},
        {"equation": "B + D <=> G", "k": 0.6, "Ea": 50, "k_reverse": 0.4, "Ea_reverse": 60},
        {"equation": "G -> D + H", "k": 0.15, "Ea": 80},
        {"equation": "A + F -> I", "k": 0.2, "Ea": 60},
        {"equation": "2 A -> J", "k": 0.03, "Ea": 75},
        {"equation": "B + J -> 2 E + I", "k": 0.1, "Ea": 65},
    ],
}


def without_constants(mechanism: dict[str, Any], drop: tuple[int, ...] = ()) -> dict[str, Any]:
    """The bare scheme, less the reactions whose numbers are in `drop`."""
    numbered = enumerate(mechanism["reactions"], 1)
    return mechanism | {"reactions": [{"equation": r["equation"]} for i, r in numbered if i not in drop]}


def random_reactions(species: int, decades: float, seed: int = 0) -> list[tuple[str, float]]:
    """A ring of first-order steps, and as many second-order ones between random partners.

    Constants run from 0.1 up over so many decades. Every reaction keeps the number of molecules.
    """
    rng = np.random.default_rng(seed)
    ring = [f"S{i} -> S{(i + 1) % species}" for i in range(species)]
    across = ["S{} + S{} -> S{} + S{}".format(*rng.choice(species, 4, replace=False)) for _ in ring]
    return [(equation, 0.1 * 10 ** rng.uniform(0, decades)) for equation in ring + across]
