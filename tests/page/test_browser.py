"""The page and the report in real Chromium, used as a chemist would use them."""

import json
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.browser import settle
from dod import Study
from dod.kinetics.sweeps.cube import Sweep
from dod.records.calibration import Calibration, Constant, ResponseFit
from dod_api.demo import serving

EXAMPLE = Path(__file__).parents[2] / "examples" / "coupling.csv"
UNNAMED = """[...document.querySelectorAll("input, select, textarea, progress")]
  .filter((control) => !control.ariaLabel && !control.labels[0]?.textContent.trim()).length"""

expect.set_options(timeout=120_000)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    settle(page)


def downloaded(page, name, folder):
    with page.expect_download() as arriving:
        press(page, name)
    arriving.value.save_as(path := folder / arriving.value.suggested_filename)
    return path


def curve(page, name="predicted"):
    script = "(plot, name) => plot.data.filter((t) => t.name === name).map(({x, y}) => [x, y])[0]"
    return np.array(page.locator(".plot").first.evaluate(script, name))


def test_from_a_form_through_a_run_sheet_to_an_excluded_run(page, visit, studies, tmp_path):
    visit("new/form")
    page.get_by_label("Name of the study").fill("first")
    for label, value in {"Name": "rate", "From": "2", "To": "1", "In steps of": "0.1"}.items():
        page.get_by_role("group", name="factor", exact=True).get_by_label(label, exact=True).fill(value)
    page.get_by_role("group", name="response", exact=True).get_by_label("Name").fill("yield")
    page.get_by_label("Length of a run").fill("2")
    page.get_by_label("Samples").fill("0, 1, 2")
    press(page, "Create the study")
    expect(page.get_by_role("alert")).to_contain_text("must be below")
    page.get_by_label("To", exact=True).fill("3")
    press(page, "Create the study")

    page.get_by_label("How many").fill("3")
    press(page, "Get runs")
    sheet = downloaded(page, "Sheet as CSV", tmp_path)
    rows = pd.read_csv(sheet).iloc[:6]
    rows.assign(**{"yield": rows["rate"] * rows["time (h)"]}).to_csv(sheet, index=False)
    page.get_by_label("Results").set_input_files(sheet)
    press(page, "Upload")
    study = Study.open(studies / "first")
    first, _, last = study.runs()
    assert first.data["yield"] == [0, first.conditions["rate"], 2 * first.conditions["rate"]]
    press(page, f"Exclude {first.id}")

    press(page, "Print the sheet", "link")
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("article dd").first).to_have_text(f"{last.conditions['rate']:g}")
    visit(f"studies/first/runs/{last.id}")
    page.get_by_label("yield at 1").fill("2.5")
    page.get_by_label("The run is").select_option("done")
    press(page, "Save readings")
    assert [run.state for run in study.runs()] == ["excluded", "done", "done"]
    assert study.run(last.id).data == {"time": [1], "yield": [2.5]}


def test_from_two_tables_to_a_recipe(page, visit, studies, tmp_path):
    table, factors = pd.read_csv(EXAMPLE), ["temperature (°C)", "catalyst (mol%)", "equivalents"]
    table.drop(columns=factors).to_csv(tmp_path / "batches.csv", index=False)
    table[["run", *factors]].drop_duplicates().to_excel(tmp_path / "conditions.xlsx", index=False)
    visit("new/table")
    page.get_by_label("Table of past runs").set_input_files(tmp_path / "batches.csv")
    expect(page.get_by_role("alert")).to_contain_text("table of conditions")
    page.get_by_label("Table of conditions").set_input_files(tmp_path / "conditions.xlsx")
    expect(page.get_by_label("What equivalents holds")).to_have_value("factors")
    page.get_by_label("What impurity (%) holds").select_option("")
    settle(page)
    page.get_by_text("Adjust ranges").click()
    page.get_by_label("Never above").fill("100")
    press(page, "Create the study")
    expect(page.locator(".fact strong").first).to_have_text("18")
    study = Study.open(studies / "batches")
    assert {name: response.high for name, response in study.spec.responses.items()} == {"product": 100}

    press(page, "Recipe", "link")
    press(page, "Add")
    page.get_by_label("Specifications").fill("prodct(8) >= 80")
    press(page, "Find the recipe")
    expect(page.get_by_role("alert").first).to_contain_text("did you mean 'product'")
    page.get_by_label("Specifications").fill("product(8) >= 80")
    press(page, "Find the recipe")
    assert float(page.locator(".fact strong").first.inner_text()) > 90
    expect(page.get_by_role("region", name="The safe window")).to_contain_text("catalyst")
    press(page, "Save as the study's goal")
    assert study.spec.goal.maximize == ["product(8)"]
    press(page, "Plan a run of this recipe")
    assert study.runs()[-1].conditions == study.best().conditions
    page.get_by_label("Feature").select_option("free")
    press(page, "Add")
    expect(page.get_by_label("Maximise")).to_have_value("product(8)\nproduct(time)")


@pytest.mark.parametrize(
    "view", ["overview", "shapes", "sensitivity", "validation", "profiler", "runs", "settings"]
)
def test_names_stay_text_and_views_fit_a_narrow_window(page, visit, odd, view):
    page.set_viewport_size({"width": 400, "height": 800})
    visit(f"studies/{odd.spec.name}/{view}")
    assert page.locator("main :is(img, b, i, .problem)").count() == page.evaluate(UNNAMED) == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    if view == "overview":
        assert page.locator(".ytitle").all_text_contents() == list(odd.spec.responses)[:2]
    page.set_viewport_size({"width": 1280, "height": 800})


def test_settings_saved_untouched_stay_as_they_were(page, visit, odd, studies):
    spec = odd.spec.model_dump() | {"name": "kept"}
    spec["factors"] |= {
        "n": {"low": 1, "high": 99, "integer": True, "scale": "log"},
        "lot": {"levels": ["1", "a;b"]},
    }
    study = Study.create(spec, studies / "kept")
    before = study.spec.model_dump()
    visit("studies/kept/settings")
    press(page, "Save changes")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert study.spec.model_dump() == before


def test_the_curves_follow_the_keyboard_and_wait_for_no_fit(page, visit, odd, studies, simulated):
    study = Study.open(odd.backup(studies / "copy"))
    visit("studies/copy/profiler")
    page.get_by_label("<b>, exact").select_option(label="</script>")
    page.get_by_role("slider", name="温度").press("End")
    settle(page)
    times, hot = curve(page)
    np.testing.assert_allclose(hot, simulated({"温度": 60, "<b>": "</script>"}, times)["A mol/L"], atol=0.04)
    press(page, "Pin to compare")
    drawn = page.locator(".plot").first.locator(".scatterlayer .trace").nth(2).inner_html()

    trace = page.locator(".sweep .line").nth(1)
    traced = trace.get_attribute("d")

    for run in study.runs()[1:]:
        study.tell(run.id, state="excluded")  # a new fit would know nothing of temperature
    page.get_by_role("slider", name="温度").press("Home")
    settle(page)
    assert curve(page)[1][-1] == pytest.approx(1 - np.exp(-4 / 3), abs=0.04)
    assert curve(page, "pinned")[1][-1] == pytest.approx(hot[-1])
    assert page.locator(".plot").first.locator(".scatterlayer .trace").nth(2).inner_html() != drawn
    expect(trace).not_to_have_attribute("d", traced)
    expect(page.get_by_role("button", name="Update")).to_be_visible()


def test_a_reactor_that_goes_wrong_is_flagged_without_a_reload(page, visit, odd, studies, simulated):
    study = Study.open(odd.backup(studies / "live"))
    runs = study.ask(reactors=["R1", "R2"], pinned={"温度": 40})
    visit("studies/live/reactors")
    assert (page.locator("figure").count(), page.locator("figure.alarm").count()) == (2, 0)
    for run, share in zip(runs, (1, 0.3), strict=True):
        start = simulated(run.conditions, [0.5, 1, 1.5])
        study.tell(run.id, {"time": start["time"], "A mol/L": share * start["A mol/L"]})
    expect(page.locator("figure.alarm a")).to_have_text(f"R2 · {runs[1].id}")
    expect(page.locator("figure").first.locator(".point")).to_have_count(3)


def test_a_slow_or_lost_server_leaves_the_page_working(page, visit, odd):
    held = []
    page.route("**/sections?topic=progress*", lambda route: held.append(route))
    visit("studies")
    page.get_by_role("link", name=odd.spec.name).click()
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    expect(page.get_by_role("status")).to_contain_text("Fitting")
    held[0].fulfill(status=429, body="not ours")
    expect(page.get_by_role("alert")).to_contain_text("429")
    page.unroute_all()
    press(page, "Try again")
    expect(page.locator(".fact strong").first).to_have_text("20")


def test_a_study_without_runs_says_what_to_do(page, visit, odd, studies):
    Study.create(odd.spec.model_dump() | {"name": "bare"}, studies / "bare")
    for view in ("profiler", "shapes"):
        visit(f"studies/bare/{view}")
        expect(page.get_by_role("link", name="Go to the runs")).to_be_visible()
    visit("studies/absent")
    expect(page.get_by_role("alert")).to_contain_text("no study named")


def test_the_downloaded_report_draws_every_chart_from_a_file(page, visit, odd, tmp_path):
    visit(f"studies/{odd.spec.name}/runs")
    page.goto(downloaded(page, "Download report", tmp_path).as_uri())
    settle(page)
    expect(page.locator("h1")).to_have_text(odd.spec.name)
    assert page.locator(".js-plotly-plot").count() == page.locator("figure").count() > 20


def test_on_paper_a_chart_is_scaled_to_its_frame_and_not_cut_off(page, visit, odd):
    visit(f"studies/{odd.spec.name}/overview")
    page.emulate_media(media="print")
    frame, last_tick = page.locator(".plot").first.evaluate(
        """(plot) => {
          plot.style.width = "300px";  // measured at once: a printer does not wait for a new drawing
          return [plot, plot.querySelector(".xtick:last-child")].map((e) => e.getBoundingClientRect().right);
        }"""
    )
    page.emulate_media(media="null")
    assert frame - 40 < last_tick < frame


def test_a_sheet_of_many_responses_leaves_room_to_write(page, visit, studies):
    names = [f"impurity {number}" for number in range(15)]
    spec = {"name": "wide", "time": {"end": 1}, "factors": {"a": {"low": 0, "high": 1}}, "responses": names}
    Study.create(spec, studies / "wide").ask(1)
    visit("studies/wide/sheet")
    heads = page.locator("th", has_text="impurity")
    assert heads.all_inner_texts() == names
    assert min(heads.evaluate_all("(cells) => cells.map((cell) => cell.clientWidth)")) > 100


def test_the_results_of_a_sweep_and_a_calibration_are_shown(page, visit):
    constant = Constant(value=0.5, lower=2e-9, upper=3e7, determined=False, meaning="A -> B")
    fit = ResponseFit(samples=40, rmse=0.01, r2=None, systematic=True)
    results = {
        "sweep": Sweep(path=Path("cube.zarr"), runs=3, times=5, outputs=["A"], status={"ok": 3}),
        "calibrate": Calibration(constants={"k1": constant}, inseparable=[], responses={"B": fit}, notes=[]),
    }
    job = {"state": "done", "submitted": "2025-01-01T00:00:00Z", "request": {"study": "s"}, "files": []}
    for kind, said in (("sweep", "1 curve a run, at 5 times"), ("calibrate", "2.00e-9 to 3.00e+7")):
        reply = job | {"id": kind, "kind": kind, "result": results[kind].model_dump(mode="json")}
        page.route(f"**/v1/jobs/{kind}", lambda route, _, reply=reply: route.fulfill(json=reply))
        visit(f"jobs/{kind}")
        expect(page.locator("main")).to_contain_text(said)
    expect(page.get_by_role("region", name="How well they fit")).to_contain_text("may be incomplete")
    page.unroute_all()


def test_jobs_can_be_cancelled_and_their_results_read(page, visit, page_url):
    def compare(**request):
        fields = {"request": (None, json.dumps(request)), "table": (EXAMPLE.name, EXAMPLE.read_bytes())}
        return httpx.post(f"{page_url}/v1/jobs/compare", files=fields, trust_env=False).json()["id"]

    visit("jobs")
    page.get_by_label("Table").set_input_files(EXAMPLE)
    press(page, "Compare")
    press(page, "Cancel")
    expect(page.locator(".badge")).to_have_text("cancelled")
    visit(f"jobs/{compare(target='product (%)', group='run', models=['pls'], screen=False)}")
    expect(page.locator(".finding")).to_contain_text("pls predicts product")
    expect(page.locator(".js-plotly-plot")).to_have_count(1)


def test_the_page_is_strict_and_serves_only_its_own_files(page_url):
    with httpx.Client(base_url=page_url, trust_env=False) as http:
        policy = http.get("/").headers["content-security-policy"].split("; ")
        assert {"default-src 'none'", "script-src 'self'", "connect-src 'self'"} <= set(policy)
        assert http.get("/page/..%2fcli.py").status_code == 404


@pytest.mark.parametrize(
    "request_",
    [
        {"conditions": {}},
        {"conditions": {"温度": "hot", "<b>": "</script>", "feed": 0}},
        {"pinned": {"温度": 1}},
        {"moved": "温度"},
        {"time": -1},
        {"responses": ["absent"]},
    ],
)
def test_the_profiler_refuses_what_it_cannot_use(page_url, odd, request_):
    reply = httpx.post(
        f"{page_url}/v1/studies/{odd.spec.name}/profile", json=request_, trust_env=False, timeout=120
    )
    assert reply.status_code == 422


def test_the_page_works_behind_a_token(browser, tmp_path):
    with serving(tmp_path, None, token="s3cret") as url:
        assert httpx.get(url, trust_env=False).status_code == 401
        page = browser.new_page(http_credentials={"username": "anyone", "password": "s3cret"})
        page.goto(url)
        expect(page.get_by_role("heading", name="No studies yet")).to_be_visible()
        page.close()
