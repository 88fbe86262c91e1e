"""Schemathesis: no request gets a 500, or a reply that the OpenAPI description does not allow.

A longer search: DOD_FUZZ_EXAMPLES=200 pytest tests/api/test_description.py
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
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


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    """Of a server of its own, since the requests leave all manner of studies and jobs behind."""
    with serving(tmp_path_factory.mktemp("fuzzed"), None) as url, Client(url) as client:
        rows = [
            {"run": f"r{x}", "x": x / 4, "time": t / 3, "product": x * t / 12}
            for x in range(5)
            for t in range(4)
        ]
        client.create(SPEC).add(rows)
        yield schemathesis.openapi.from_url(f"{url}/openapi.json")


@settings(
    max_examples=int(os.environ.get("DOD_FUZZ_EXAMPLES", 3)),
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(choices=strategies.data())
def try_out(operation, choices):
    case = choices.draw(operation.as_strategy())
    if case.path.startswith("/v1/studies/{name}") and choices.draw(strategies.integers(0, 3)) < 3:
        real = {"name": "fuzzed", "run_id": "r1"}  # most requests should get past the 404
        case.path_parameters = {name: real[name] for name in case.path_parameters}
    case.call_and_validate(checks=CHECKS, timeout=300)


def test_replies_keep_to_the_description(description):
    operations = [found.ok() for found in description.get_all_operations()]
    assert len(operations) > 25
    for operation in operations:
        try_out(operation)
