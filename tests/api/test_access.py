import re

import pytest
from fastapi.testclient import TestClient

from dod.errors import InputError
from dod_api.server.app import create_app
from dod_api.server.listening import check_token

TOKEN = "open-sesame"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    return TestClient(
        create_app(tmp_path_factory.mktemp("locked"), token=TOKEN), base_url="http://lab-server"
    )


def test_with_a_token_every_route_but_health_needs_it(locked):
    described = locked.app.openapi()["paths"]
    routes = [(method, re.sub("{.*?}", "x", path)) for path in described for method in described[path]]
    undescribed = ["/", "/page/index.html", "/docs", "/openapi.json", "/static-offline-docs/favicon.png"]
    routes += [("get", path) for path in (*undescribed, "/health/", "/health/%2e%2e/v1/jobs", "/nowhere")]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic !"}):
        allowed = {
            path
            for method, path in routes
            if locked.request(method, path, headers=headers).status_code != 401
        }
        assert allowed == {"/health"}


def test_programs_send_the_token_as_a_bearer_and_browsers_as_a_password(locked):
    assert locked.get("/docs").headers["www-authenticate"] == 'Basic realm="dod"'
    assert locked.get("/v1/jobs", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert locked.get("/docs", auth=("anyone", TOKEN)).status_code == 200


def test_another_page_cannot_borrow_a_browsers_login(locked):
    reply = locked.post("/v1/jobs/x/cancel", auth=("", TOKEN), headers={"Origin": "http://other.test"})
    assert reply.status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Host": "rebound.test"},
        {"Host": "127.0.0.1.rebound.test", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_without_a_token_other_origins_and_host_names_are_refused(http, headers):
    assert http.get("/v1/jobs", headers=headers).status_code == 403


def test_our_own_page_and_a_link_to_it_are_let_in(http, url):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in ({"Origin": url}, link, {"Host": "localhost:8000"}, {"Host": "[::1]:8000"}):
        assert http.get("/v1/jobs", headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "lab-server"])
def test_any_host_but_loopback_needs_a_token(host):
    with pytest.raises(InputError, match="needs a token"):
        check_token(host, None)
    check_token(host, TOKEN)
