"""Flux through a fouling membrane, by an RBF network and a genetic algorithm: the pipeline of Tang and Li.

Their measurements are not public. These data are SIMULATED, from a formula of our own, so the errors cannot
be set against theirs (a mean relative error of 0.113 before the genetic algorithm and 0.0275 after).
"""

import numpy as np
import pandas as pd

from dod.comparison import measure, select_inputs, split_rows
from dod.surrogates import GeneticSearchCV, RBFNetwork


def simulate(count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Darcy's law through a cake of sludge. Three more readings mostly follow the sludge."""
    sludge, pressure, temperature = rng.uniform([4, 15, 12], [12, 45, 32], (count, 3)).T

    def scatter(share: float) -> np.ndarray:
        return rng.normal(1, share, count)

    readings = {
        "sludge": sludge,
        "pressure": pressure,
        "temperature": temperature,
        "oxygen demand": 45 * sludge * scatter(0.15),
        "viscosity": (1 + 0.5 * sludge) * scatter(0.12),
        "dissolved oxygen": (5 - 0.3 * sludge) * scatter(0.15),
    }
    flux = 3 * pressure * np.exp(0.024 * (temperature - 20)) / (2 + 0.06 * sludge * np.sqrt(pressure))
    return pd.DataFrame(readings), flux * scatter(0.015)


def main() -> tuple[float, float]:
    readings, flux = simulate(30, np.random.default_rng(0))
    print("Simulated data: 30 samples of six readings, split 24:6.")
    training, test = split_rows(readings, test_share=0.2)

    selection = select_inputs(readings.iloc[training], contribution=0.85)
    x = readings.iloc[:, selection.selected]
    print(f"Cumulative contributions: {np.cumsum(selection.shares).round(2)}. Chosen: {', '.join(x.columns)}")

    untuned = RBFNetwork(goal=0, spread=1, max_neurons=24)  # the usual first try: a neuron on every sample
    tuned = GeneticSearchCV(RBFNetwork(), population=20, generations=10, crossover=0.8, mutation=0.5)
    before, after = (
        measure(flux[test], model.fit(x.iloc[training], flux[training]).predict(x.iloc[test])).mre
        for model in (untuned, tuned)
    )
    print(f"Cross-validated RMSE by generation: {np.sqrt(tuned.history_).round(3)}")
    print("Best:", ", ".join(f"{name} {value:.3g}" for name, value in tuned.best_params_.items()))
    print(f"Mean relative error on the test samples: {before:.3f} before, {after:.3f} after")
    return before, after


if __name__ == "__main__":
    main()
