"""The network of the demo and the benchmarks. Its factors are `temperature` in degC, `B0` and `D0`."""

from typing import Any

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
