"""Rate laws for twelve real arylation runs, from the workbook in github.com/ddalland/Auto-VTNA.

Each law is fitted to all runs, and judged by predicting the product in runs that were left out of the fit.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import dod
from benchmarks.timing import PUBLIC_DATA, print_table

START = {"Substrate": "Substrate0", "ArI": "ArI0", "Catalyst": "Catalyst0"}
ORDER = {"low": -1, "high": 3}
COUPLING = "Substrate + ArI -> Product"
POWER_LAW = {"equation": COUPLING, "rate": "k * Substrate^a * ArI^b * Catalyst^c"}
POWER_CONSTANTS = {"k": {}, "a": ORDER, "b": ORDER, "c": ORDER}
LAWS = {
    "no mechanism": None,
    "mass action": {"reactions": [{"equation": "Substrate + ArI + Catalyst -> Product + Catalyst"}]},
    "power law": {"reactions": [POWER_LAW], "parameters": POWER_CONSTANTS},
    "power law, and the catalyst decays": {
        "reactions": [POWER_LAW, {"equation": "2 Catalyst ->"}],
        "parameters": POWER_CONSTANTS,
    },
}


def spec(law: dict | None) -> dict:
    ranges = {"Substrate0": (0.25, 0.45), "ArI0": (0.9, 2.1), "Catalyst0": (0.015, 0.045)}
    return {
        "name": "arylation",
        "time": {"end": 18, "unit": "h"},
        "factors": {name: {"low": low, "high": high} for name, (low, high) in ranges.items()},
        "responses": ["Product"],
        "model": {"kind": "hybrid" if law else "auto"},
        "mechanism": law and law | {"initial": START},
    }


def row(name: str, law: dict | None, table: Path) -> list[object]:
    with TemporaryDirectory() as folder, dod.Study.create(spec(law), Path(folder, "study")) as study:
        study.add(table)
        product = study.model().responses["Product"]
        left_out = float(np.sqrt(np.mean((product.held_out - product.samples.value) ** 2)))
        if law is None:
            return [name, "", left_out, ""]
        found = study.calibrate()
    constants = [f"{n} = {c.value:.3g} ({c.lower:.2g} to {c.upper:.2g})" for n, c in found.constants.items()]
    return [name, found.responses["Product"].rmse, left_out, ", ".join(constants)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA)
    table = parser.parse_args().data / "curves" / "arylation.xlsx"
    header = ["Law", "RMSE of the law, mol/L", "RMSE left out", "Constants (95% interval)"]
    print_table(header, (row(name, law, table) for name, law in LAWS.items()))
