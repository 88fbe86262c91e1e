"""Acidity of Daqu, a fermentation starter, from temperature and moisture: the pipeline of Wang et al.

Their measurements are not public. These data are SIMULATED, from a formula of our own.
"""

import numpy as np
import pandas as pd

from dod.comparison import Comparison, compare, screen


def simulate(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Acid forms fastest in warm, moist bricks, and is lost again as they heat up and dry."""
    temperature, moisture = rng.uniform(25, 62, count), rng.uniform(12, 38, count)
    growth = np.exp(-(((temperature - 41) / 11) ** 2)) / (1 + np.exp((24 - moisture) / 4))
    acidity = 0.45 + 0.012 * moisture + 1.1 * growth + rng.normal(0, 0.03, count)
    return pd.DataFrame({"temperature": temperature, "moisture": moisture, "acidity": acidity})


def main(folds: int = 5) -> Comparison:
    rng = np.random.default_rng(0)
    samples, external = simulate(163, rng), simulate(11, rng)
    samples.loc[[17, 80, 131], "acidity"] *= 10  # slipped decimal points
    print("Simulated data: 163 samples, three of them mistyped, and 11 external ones.\n")

    # The study screens before it splits. Left to itself, `compare` drops training rows only.
    outliers = screen(samples[["temperature", "moisture"]], samples.acidity)
    for outlier in outliers:
        print(f"Dropped sample {outlier.row}: {outlier.value:.2f}, where {outlier.expected:.2f} was expected")
    screened = samples.drop([outlier.row for outlier in outliers])

    models = ["pls", "svr", "bpnn"]
    result, _ = compare(screened, "acidity", external=external, models=models, screen=False, folds=folds)
    figures = {
        (entry.name, part): accuracy.model_dump()
        for entry in result.models
        for part, accuracy in entry.accuracy.items()
    }
    print(f"\n{pd.DataFrame.from_dict(figures, orient='index').round(3)}\n\nWinner: {result.winner}")
    return result


if __name__ == "__main__":
    main()
