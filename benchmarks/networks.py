"""Reaction networks for the kinetics benchmarks and tests, as `[mechanism]` tables."""

from typing import Any

import numpy as np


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
