import pandas as pd
import pytest

from dod import Study


@pytest.fixture
def spec():
    return {
        "name": "trial",
        "time": {"end": 1, "unit": "h", "samples": [0, 0.5, 1]},
        "factors": {"x": {"low": 0, "high": 1, "unit": "mol/L"}},
        "responses": {"y": {"unit": "g"}, "z": {}},
        "design": {"size": 4},
        "model": {"kind": "fpca"},
    }


@pytest.fixture
def study(spec, tmp_path):
    study = Study.create(spec, tmp_path / "trial")
    yield study
    study.close()


@pytest.fixture
def table():
    """Makes simulated past runs, labelled from 1, whose curves are slope * time."""

    def make(xs=(0, 0.3, 0.6, 1), slopes=None):
        runs = enumerate(zip(xs, slopes or [1 + x for x in xs], strict=True), start=1)
        times = (0, 0.25, 0.5, 0.75, 1)
        return pd.DataFrame({"run": i, "time": t, "x": x, "y": s * t} for i, (x, s) in runs for t in times)

    return make
