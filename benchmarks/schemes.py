"""Right and wrong schemes that a chemist might write for the simulated processes, with no constants."""

from typing import Any

from benchmarks.networks import without_constants
from dod.kinetics.example import TEN_SPECIES

Scheme = dict[str, Any]


def _steps(*equations: str) -> list[dict[str, str]]:
    return [{"equation": equation} for equation in equations]


def _arrhenius(energy: str, celsius: str) -> str:
    return f"exp({energy} / 8.314462618e-3 * (1 / 343.15 - 1 / ({celsius} + 273.15)))"


def _by_ligand(name: str) -> str:
    return f"({name}1 if ligand == phosphine else {name}2 if ligand == carbene else {name}3)"


_HEATED = {"temperature": "temperature"}

AUTOCATALYSIS = _HEATED | {"initial": {"A": "A0", "B": "seed"}, "reactions": _steps("A + B -> 2 B", "B ->")}
COUPLING = _HEATED | {
    "initial": {"halide": 1, "catalyst": "catalyst"},
    "parameters": {"Km": {}} | {f"{name}{i}": {} for name in ("activity", "fragility") for i in (1, 2, 3)},
    "reactions": [
        {
            "equation": "halide + catalyst -> product + catalyst",
            "k": f"{_by_ligand('activity')} / (Km + halide)",
            "Ea": {},
        },
        {"equation": "catalyst ->", "k": _by_ligand("fragility"), "Ea": {}},
    ],
    "reference_temperature": 70,
}
SEMI_BATCH = {
    "temperature": "inside",
    "reference_temperature": 70,
    "initial": {"A": 1, "inside": "jacket"},
    "parameters": {"rise": {}},
    "definitions": {"reacting": f"k1 * {_arrhenius('Ea1', 'inside')} * A * B"},
    "reactions": [
        *_steps("A + B -> product", "product ->"),
        {
            "equation": "-> B",
            "rate": "equivalents / dosing_time * (1 - tanh((time - dosing_time) / 0.05)) / 2",
        },
        {"equation": "-> inside", "rate": "rise * reacting - cooling * (inside - jacket)"},
    ],
}
CULTURE = {
    "initial": {"biomass": "inoculum", "sugar": "glucose"},
    "feeds": [{"rate": "feed", "concentrations": {"sugar": 100}}],
    "parameters": {
        name: {} for name in ("fastest", "Ks", "Ki", "Kp", "eaten", "upkeep", "warm_width", "pH_width")
    }
    | {"best_warmth": {"low": 20, "high": 45}, "best_pH": {"low": 5, "high": 9}},
    "definitions": {
        "comfort": "exp(-((temperature - best_warmth) / warm_width)^2 - ((pH - best_pH) / pH_width)^2)",
        "growth": "fastest * comfort * sugar / (Ks + sugar + sugar^2 / Ki)",
    },
    "reactions": [
        {"equation": "-> biomass", "rate": "growth * biomass"},
        {"equation": "sugar ->", "rate": "(eaten * growth + upkeep * sugar / (Kp + sugar)) * biomass"},
    ],
}

RIGHT: dict[str, Scheme] = {
    "network": without_constants(TEN_SPECIES),
    "autocatalysis": AUTOCATALYSIS,
    "coupling": COUPLING,
    "semi-batch": SEMI_BATCH,
    "culture": CULTURE,
}
WRONG: dict[tuple[str, str], Scheme] = {
    ("network", "two reactions missing"): without_constants(TEN_SPECIES, drop=(3, 5)),
    ("network", "three minor ones missing"): without_constants(TEN_SPECIES, drop=(6, 7, 8)),
    ("network", "one step for all"): _HEATED
    | {"initial": {"A": 1, "B": "B0"}, "reactions": _steps("A + B -> E")},
    ("autocatalysis", "no autocatalysis"): AUTOCATALYSIS | {"reactions": _steps("A -> B", "B ->")},
    ("autocatalysis", "no decay"): AUTOCATALYSIS | {"reactions": _steps("A + B -> 2 B")},
}
