import uuid

import httpx
import numpy as np
import pytest

from dod_api import Client
from dod_api.demo import serving


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="session")
def url(data):
    """One real server without a cluster, for all tests that only call it."""
    with serving(data, None) as url:
        yield url


@pytest.fixture(scope="session")
def http(url):
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        yield http


@pytest.fixture(scope="session")
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture
def spec():
    return {
        "name": f"study-{uuid.uuid4().hex[:8]}",
        "seed": 3,
        "time": {"end": 4, "unit": "h", "samples": 6},
        "factors": {"rate": {"low": 0.2, "high": 1}, "温度": {"low": 20, "high": 40, "step": 0.5}},
        "responses": {"A mol/L": {"low": 0}},
        "model": {"kind": "fpca"},
    }


@pytest.fixture
def carry_out():
    def carry_out(study, count):
        runs = study.ask(count)
        for run in runs:
            times, settings = np.array(run.sample_times), run.conditions
            curve = settings["温度"] / 40 * (1 - np.exp(-settings["rate"] * times))
            study.tell(run.id, {"time": times, "A mol/L": curve}, done=True)
        return runs

    return carry_out
