import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def membranes():
    """Simulated flux, in a table with a running number, names, levels, odd headers and a constant."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Sample ID": rng.permutation(60) + 1,
            "name": [f"S{i}" for i in range(60)],
            "pressure (kPa)": rng.uniform(10, 60, 60),
            "温度": rng.uniform(10, 35, 60),
            "membrane": rng.choice(["PES", "PVDF"], 60),
            "pH": 7.0,
        }
    )
    flux = table["pressure (kPa)"] * table["温度"] / 100 + 3 * (table.membrane == "PES")
    return table.assign(flux=flux + rng.normal(0, 0.1, 60))
