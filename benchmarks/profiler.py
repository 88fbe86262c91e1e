"""How soon the profiler's curves follow a slider, in Chromium against a real server. Simulated data.

The clock runs from the slider's event until the frame that shows the new curves has been painted.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page

from benchmarks.browser import chromium, settle
from benchmarks.processes import CONCENTRATION, NETWORK, PROGRAMME, Columns, Process
from benchmarks.timing import print_table
from dod import Study
from dod.kinetics import Network
from dod_api.demo import TEN_SPECIES, serving

TARGET = 100  # ms
MOVES = 30

MOVE = """async (moves) => {
  const [profiler, slider] = [".profiler", "input[type=range]"].map((name) => document.querySelector(name));
  const waits = [];
  for (let move = 0; move < moves; move++) {
    const answered = new Promise((resolve) => {
      const watch = new MutationObserver(() => profiler.ariaBusy === "false" && resolve(watch.disconnect()));
      watch.observe(profiler, { attributes: true });
    });
    const start = performance.now();
    slider.value = (slider.max * (move + 0.5)) / moves;
    slider.dispatchEvent(new Event("input"));
    await answered;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    waits.push(performance.now() - start);
  }
  return waits;
}"""


def three_species() -> Process:
    def curves(x: Columns, times: np.ndarray) -> Columns:
        simulated = Network(TEN_SPECIES).simulate(
            pd.DataFrame({name: np.ravel(v) for name, v in x.items()}), times
        )
        return {name: simulated.sel(species=name).values for name in "EFH"}

    return Process("ten-species", 10, NETWORK.factors, dict.fromkeys("EFH", CONCENTRATION), curves)


def simulate(process: Process, runs: int, folder: Path) -> None:
    rng, spec = np.random.default_rng(0), process.spec() | {"name": folder.name}
    with Study.create(spec | {"design": {"size": runs}}, folder) as study:
        for run in study.ask(runs):
            curves = process.curves([run.conditions], run.sample_times)
            data = {name: rng.normal(y[0], 0.005 * np.ptp(y)) for name, y in curves.items()}
            study.tell(run.id, {"time": run.sample_times, **data}, done=True)


def cpu_seconds() -> float:
    """Of the server, its engine and the browser together."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [own, *own.children(recursive=True)])


def rows(page: Page, url: str, data: Path) -> Iterator[list[object]]:
    for process, runs in [(three_species(), 16), (three_species(), 96), (PROGRAMME, 48)]:
        simulate(process, runs, data / f"{process.name}-{runs}")
        page.goto(f"{url}/#/studies/{process.name}-{runs}/profiler")
        settle(page)
        start = cpu_seconds()
        waits = page.evaluate(MOVE, MOVES)
        cpu = 1000 * (cpu_seconds() - start) / MOVES
        counts = [page.locator(part).count() for part in (".sweep", ".plot")]
        yield [process.name, runs, *counts, *np.quantile(waits, [0.5, 0.95]).tolist(), TARGET, cpu]


def main() -> None:
    with tempfile.TemporaryDirectory() as data, serving(Path(data), None) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.set_default_timeout(300_000)
        header = [
            "process",
            "runs",
            "sliders",
            "charts",
            "median (ms)",
            "95% (ms)",
            "target (ms)",
            "CPU (ms)",
        ]
        print_table(header, rows(page, url, Path(data)))


if __name__ == "__main__":
    main()
