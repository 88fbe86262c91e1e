import numpy as np
import pandas as pd
import pytest

from dod.sensors import SoftSensor


def tank_tables(batches, seed):
    """Batches of uneven length in which `made` is the integral of the feed, and `luck` is only noise."""
    rng = np.random.default_rng(seed)
    logs, labs = [], []
    for index in range(batches):
        times = np.arange(rng.integers(60, 90)) / 10
        hot = times > rng.uniform(2, 4)
        feed = rng.uniform(1, 2) + 0.5 * np.sin(times * rng.uniform(1, 3) + rng.uniform(0, 6))
        log = {
            "batch": f"b{index}",
            "time (h)": times,
            "step": np.where(hot, "react", "fill"),
            "feed": feed + rng.normal(0, 0.01, len(times)),
            "温度": 40 + 30 * hot + rng.normal(0, 0.3, len(times)),
            "level": times / times[-1] + rng.normal(0, 0.01, len(times)),
            "stirrer_sp": 0.1,
        }
        rows = np.linspace(10, len(times) - 1, 6).astype(int)
        made = 5 + np.cumsum(feed)[rows] / 10 + rng.normal(0, 0.03, 6)
        logs.append(pd.DataFrame(log))
        labs.append(
            pd.DataFrame(
                {"batch": log["batch"], "time (h)": times[rows], "made": made, "luck": rng.normal(size=6)}
            )
        )
    return pd.concat(logs, ignore_index=True), pd.concat(labs, ignore_index=True)


@pytest.fixture(scope="session")
def tank():
    return tank_tables(16, seed=0)


@pytest.fixture(scope="session")
def new_tanks():
    return tank_tables(20, seed=1)


@pytest.fixture
def new_batch(new_tanks):
    return [table[table.batch == "b0"].copy() for table in new_tanks]


@pytest.fixture(scope="session")
def sensor(tank):
    return SoftSensor(lab_delay="18 min").fit(*tank)
