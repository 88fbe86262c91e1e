"""Writes coupling.csv, the tutorial's table: 18 simulated batches of a coupling whose product degrades."""

from pathlib import Path

import numpy as np
import pandas as pd

from dod.kinetics import Network
from dod.planning.proposals import propose
from dod.spec import load_spec

TIMES = [0, 0.5, 1, 2, 3, 4, 6, 8]
SPEC = load_spec(
    {
        "name": "coupling",
        "time": {"end": 8},
        "factors": {
            "temperature": {"low": 50, "high": 90, "step": 1},
            "catalyst": {"low": 0.5, "high": 3, "step": 0.1},
            "equivalents": {"low": 1, "high": 2, "step": 0.05},
        },
        "responses": ["product", "impurity"],
        "design": {"size": 18},
        "mechanism": {
            "temperature": "temperature",
            "reference_temperature": 70,
            "initial": {"halide": 100, "acid": "100 * equivalents", "Pd": "catalyst"},
            "reactions": [
                {"equation": "halide + acid + Pd -> product + Pd", "k": 0.003, "Ea": 50},
                {"equation": "product -> impurity", "k": 0.018, "Ea": 80},
                {"equation": "acid + Pd -> Pd", "k": 0.03, "Ea": 60},
            ],
        },
    }
)


def main() -> None:
    conditions = [proposal.conditions for proposal in propose(SPEC, [], None, 18)]
    exact = Network.from_spec(SPEC).simulate(conditions, TIMES).sel(species=list(SPEC.responses)).values
    measured = np.random.default_rng(1).normal(exact, [0.6, 0.15]).clip(0).round(2)
    rows = [
        [f"B{number:02}", *settings.values(), time, *values]
        for number, (settings, curves) in enumerate(zip(conditions, measured, strict=True), 1)
        for time, values in zip(TIMES, curves, strict=True)
    ]
    headers = [
        "run",
        "temperature (°C)",
        "catalyst (mol%)",
        "equivalents",
        "time (h)",
        "product (%)",
        "impurity (%)",
    ]
    pd.DataFrame(rows, columns=headers).to_csv(
        Path(__file__).with_name("coupling.csv"), index=False, encoding="utf-8"
    )


if __name__ == "__main__":
    main()
