import numpy as np
import pytest

from benchmarks.browser import ABSENT, CHROMIUM, chromium, settle
from dod import Study
from dod_api.demo import serving

TAG = "<img src=x onerror=alert(1)> %{x}"
ODD = {
    "name": "温度 & co",
    "time": {"end": 4, "unit": "h", "samples": [0, 0.25, 0.5, 1, 1.5, 2, 3, 4]},
    "factors": {
        "温度": {"low": 20, "high": 60, "unit": "degC", "step": 1},
        "<b>": {"levels": ["</script>", "<i>slow</i>"]},
        "feed": {"low": 0, "high": 1, "profile": "linear", "knots": 2},
    },
    "responses": {"A mol/L": {"unit": "mol/L", "low": 0}, TAG: {}, "never measured": {}},
    "goal": {"maximize": ["`A mol/L`(4)"], "subject_to": [f"`{TAG}`(4) <= 2"]},
    "design": {"size": 30},
    "model": {"kind": "fpca"},
}


def truth(conditions, times):
    """Only 温度 and <b> matter. The limit of the goal holds up to 40 degrees."""
    times, heat = np.array(times), conditions["温度"]
    rate = heat / 60 * (0.7 if conditions["<b>"] == "<i>slow</i>" else 1)
    return {"time": times, "A mol/L": 1 - np.exp(-rate * times), TAG: heat / 80 * times}


@pytest.fixture(scope="session")
def simulated():
    return truth


@pytest.fixture(scope="session")
def studies(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.fixture(scope="session")
def odd(studies):
    """Twenty finished runs. Tests must leave it as it is."""
    study, rng = Study.create(ODD, studies / ODD["name"]), np.random.default_rng(0)
    for run in study.ask(20):
        exact = truth(run.conditions, run.sample_times)
        noisy = {name: rng.normal(values, 0.002) for name, values in exact.items()}
        study.tell(run.id, noisy | {"time": run.sample_times}, done=True)
    return study


@pytest.fixture(scope="session")
def page_url(studies):
    with serving(studies, None) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip(ABSENT)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    """Shared, since loading Plotly takes a second."""
    return browser.new_page(viewport={"width": 1280, "height": 800})


@pytest.fixture
def page(tab, page_url):
    """Fails the test on a script error, a broken policy, a dialog, or a request to anywhere else."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: (
            line.type == "error" and "status of 4" not in line.text and faults.append(line.text)
        ),
        "dialog": lambda box: (faults.append(box.message), box.dismiss()),
        "request": lambda sent: (
            sent.url.startswith((page_url, "blob:", "data:", "file:")) or faults.append(sent.url)
        ),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_default_timeout(120_000)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture
def visit(page, page_url):
    def visit(address):
        page.goto(f"{page_url}/#/{address}")
        settle(page)

    return visit
