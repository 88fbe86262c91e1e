"""Curve error and the coverage of measurements on real data, with whole conditions held out.

    python -m benchmarks.real_curves                 everything that is not yet saved, then the tables
    python -m benchmarks.real_curves --redo dod --sets growth resin

Every method gets the same folds. Replicates are averaged before the error is taken, and count singly in the
coverage. The peers need a grid, so they are given each condition's mean curve on one. They cannot use
blocks, so no method is told of them.
"""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.curve_peers import PEERS
from benchmarks.real_sets import SETS, RealSet
from benchmarks.runs_needed import geometric_mean
from benchmarks.saved import MODELS, RIVALS, common_options, results
from benchmarks.timing import PUBLIC_DATA, print_table
from dod.designs.folds import make_folds
from dod.models import fit
from dod.spec import Spec

FOLDS = 5


def cross_validate(folder: Path, method: str, name: str) -> dict[str, dict[str, float]]:
    """Each response's curve error, and for dod's models the share of measurements in the 95% bands."""
    real = SETS[name](folder)
    spec = real.spec(MODELS.get(method, {}))
    table = real.table.assign(
        condition=real.table.groupby(real.factors).ngroup(),
        slot=(real.table.time / real.step).round() * real.step,
    )
    predict = partial(_by_peer, PEERS[method]) if method in PEERS else _by_dod
    parts: dict[str, list[pd.DataFrame]] = {response: [] for response in real.responses}
    for known, unknown in make_folds(len(table), FOLDS, groups=table.condition):
        check = table.iloc[unknown]
        _, first, row = np.unique(check.condition, return_index=True, return_inverse=True)
        times, place = np.unique(check.time, return_inverse=True)
        x = spec.region.encode(check[real.factors].iloc[first])
        for response, found in predict(real, spec, table.iloc[known], x, times).items():
            parts[response].append(check.assign(**{field: grid[row, place] for field, grid in found.items()}))
    return {
        response: _score(pd.concat(part).dropna(subset=response), response)
        for response, part in parts.items()
    }


def _by_dod(real: RealSet, spec: Spec, known: pd.DataFrame, x: np.ndarray, times: np.ndarray) -> dict:
    model = fit(spec, real.runs(known))
    return {name: response.band(x, times, noise=True)._asdict() for name, response in model.responses.items()}


def _by_peer(peer, real: RealSet, spec: Spec, known: pd.DataFrame, x: np.ndarray, times: np.ndarray) -> dict:
    region, found = spec.region, {}
    for name, response in spec.responses.items():
        means = known.pivot_table(name, index="condition", columns="slot")
        conditions = known.groupby("condition")[real.factors].first().loc[means.index]
        grid, features = means.columns.to_numpy(float), region.features(region.encode(conditions))
        curves = peer(features, grid, means.to_numpy(), region.features(x), np.clip(times, grid[0], grid[-1]))
        found[name] = {"value": np.clip(curves, response.low, response.high)}
    return found


def _score(table: pd.DataFrame, response: str) -> dict[str, float]:
    means = table.groupby(["condition", "slot"])[[response, "value"]].mean()
    deviations = means[response] - means[response].groupby("slot").transform("mean")
    score = {"error": float(np.sqrt(np.mean((means.value - means[response]) ** 2) / np.mean(deviations**2)))}
    if "lower" in table:
        score["coverage"] = float(table[response].between(table.lower, table.upper).mean())
    return score


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA)
    options = parser.parse_args()
    methods = options.methods
    saved = results(
        partial(cross_validate, options.data / "curves"), list(product(methods, options.sets)), options
    )

    def mean(method: str, name: str, field: str) -> float:
        return float(np.mean([score[field] for score in saved[method, name].values()]))

    print(f"Curve error with conditions held out in {FOLDS} folds, averaged over the responses.\n")
    header = ["Set", *methods]
    rows = [[name, *(mean(method, name, "error") for method in methods)] for name in options.sets]
    if {"dod", *RIVALS} <= set(methods):
        print("Targets: error / best's at most 1 on each set and 0.8 on average; coverage 88% to 99%.\n")
        header += ["error / best's", "dod's 95% bands cover"]
        ratios = [mean("dod", s, "error") / min(mean(m, s, "error") for m in RIVALS) for s in options.sets]
        for row, name, ratio in zip(rows, options.sets, ratios, strict=True):
            row += [ratio, f"{mean('dod', name, 'coverage'):.1%}"]
        rows.append(["**Geometric mean**", *[""] * len(methods), float(geometric_mean(ratios)), ""])
    print_table(header, rows)


if __name__ == "__main__":
    main()
