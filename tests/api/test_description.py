"""Schemathesis: no request gets a 500, or a reply that the OpenAPI description does not allow.

A longer search: DOD_FUZZ_EXAMPLES=200 DOD_FUZZ_SEED=1 pytest tests/api/test_description.py
"""

import os
import shutil
import uuid
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from dod_api import Client
from dod_api.demo import serving

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
SPEC = {
    "name": "fuzzed",
    "time": {"end": 1, "samples": 4},
    "factors": {"x": {"low": 0, "high": 1}},
    "responses": {"product": {}},
    "goal": {"maximize": ["product(1)"], "subject_to": ["max(product) <= 0.8"]},
    "model": {"kind": "fpca"},
}

# The description knows no study's names, so its own values seldom get past the first check. These do.
NUMBER = st.floats(0, 1) | st.sampled_from([0, 1, -1, 1e-300, 1e30, 1e308])
ANYTHING = NUMBER | st.sampled_from([None, True, "", "1", [], [[1]], {}])
SETTINGS = st.fixed_dictionaries({"x": NUMBER | ANYTHING})
LIMITS = st.lists(st.builds("{} <= {}".format, st.sampled_from(["max(product)", "product(1) / x"]), NUMBER))
PLAUSIBLE = {
    **dict.fromkeys(["pinned", "achieved"], SETTINGS),
    **dict.fromkeys(["level", "time", "end_time"], NUMBER),
    "conditions": st.lists(SETTINGS, max_size=2) | SETTINGS,
    "data": st.builds(
        lambda time, name, value: {"time": [time], name: [value]},
        NUMBER,
        st.sampled_from(["product", "x", "y"]),  # the last two are the sensor's
        NUMBER | ANYTHING,
    ),
    "table": st.lists(st.builds("n,{},{},{}\n".format, NUMBER, NUMBER, ANYTHING)).map(
        lambda rows: "".join(["run,time,x,product\n", *rows]).encode()
    ),
    "times": st.lists(NUMBER, max_size=3),
    "specifications": LIMITS,
    "goal": st.fixed_dictionaries({"minimize": st.just(["product(0.5)"]), "subject_to": LIMITS}),
    "axes": st.lists(st.just("x"), max_size=2),
    "responses": st.just(["product"]),
    "moved": st.just("x"),
    "count": st.integers(1, 3),
}


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    """Of a server of its own, since the requests leave all manner of studies and jobs behind."""
    data = tmp_path_factory.mktemp("fuzzed")
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "sensor-format-1", data / "_sensors" / "fuzzed")
    with pytest.MonkeyPatch.context() as patch, serving(data, None) as url, Client(url) as client:
        patch.setattr("dod_cluster.jobs.runner.AT_ONCE", 0)  # no reply depends on running them
        rows = [
            {"run": f"r{x}", "x": x / 4, "time": t / 3, "product": x * t / 12}
            for x in range(5)
            for t in range(4)
        ]
        client.create(SPEC).add(rows)
        yield schemathesis.openapi.from_url(f"{url}/openapi.json")


def aim_at_what_exists(case, draw):
    real = {"name": "fuzzed", "run_id": "r1", "batch": "b1"}
    case.path_parameters = {name: real.get(name, value) for name, value in case.path_parameters.items()}
    if not isinstance(case.body, dict) or not case.body:
        return
    if case.path in ("/v1/studies", "/v1/studies/{name}"):  # a sound study file, but for one part
        part = draw(st.sampled_from(sorted(case.body)))
        case.body = SPEC | {"name": case.path_parameters.get("name", uuid.uuid4().hex), part: case.body[part]}
    elif "/jobs/" not in case.path:
        case.body |= {name: draw(PLAUSIBLE[name]) for name in case.body if name in PLAUSIBLE}


@seed(os.environ.get("DOD_FUZZ_SEED", "0"))
@settings(
    max_examples=int(os.environ.get("DOD_FUZZ_EXAMPLES", 3)),
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(choices=st.data())
def try_out(operation, choices):
    case = choices.draw(operation.as_strategy())
    if choices.draw(st.integers(0, 3)) < 3:
        aim_at_what_exists(case, choices.draw)
    case.call_and_validate(checks=CHECKS, timeout=300)


def test_replies_keep_to_the_description(description):
    operations = [found.ok() for found in description.get_all_operations()]
    assert len(operations) > 25
    for operation in operations:
        try_out(operation)
