"""Every feature as a user calls it, and the simulated inputs on which `interfaces.py` times them.

Each call runs in a folder of those inputs. This module imports nothing heavy, so that a cold call pays for
its own imports. Run as a program, it is the new process of one Python call.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import dod

SLOW = 4  # seconds; a call that takes longer is not repeated
LIMIT = "max(tar) <= 0.12"
TIMES = [0, 1, 2, 4, 6]
RANGES = {"heat": (40, 80), "acid": (0.2, 1.0), "water": (0.0, 0.5)}
STEPS = {"sugar + H -> furan + H": (0.9, 60), "furan + W -> tar": (0.15, 85), "2 sugar -> dimer": (0.1, 40)}
SCHEME = {
    "temperature": "heat",
    "reference_temperature": 60,
    "initial": {"sugar": 1, "H": "acid", "W": "water"},
}
KNOWN = SCHEME | {"reactions": [{"equation": step, "k": k, "Ea": Ea} for step, (k, Ea) in STEPS.items()]}
SPEC = {
    "name": "furan",
    "time": {"end": 6, "samples": 8},
    "factors": {name: {"low": low, "high": high} for name, (low, high) in RANGES.items()},
    "responses": {"furan": {"low": 0}, "tar": {"low": 0}},
}
SIZES = {
    "runs": 8,
    "points": 50,
    "simulations": 500,
    "swept runs": 20_000,
    "rows": 24,
    "readings a batch": 30,
}


def write_inputs(scale: int) -> None:
    """Fills the current folder, with `scale` times the SIZES."""
    import numpy as np
    import pandas as pd

    size, rng = {name: scale * count for name, count in SIZES.items()}, np.random.default_rng(scale)

    def spread(count: int) -> pd.DataFrame:
        return pd.DataFrame({name: rng.uniform(*ends, count) for name, ends in RANGES.items()})

    def batches(count: int, times: Any) -> pd.DataFrame:
        conditions = spread(count)
        curves = dod.kinetics.Network(KNOWN).simulate(conditions, times, outputs=["furan", "tar", "sugar"])
        table = (curves + rng.normal(0, 0.003, curves.shape)).to_series().unstack().reset_index()
        return table.join(conditions, on="run").assign(run="B" + table.run.astype(str))

    runs = batches(size["runs"] + 1, np.linspace(0, 6, 8)).drop(columns="sugar")
    runs.to_csv("runs.csv", index=False)
    runs[runs.run == "B0"][3:].to_csv("readings.csv", index=False)
    runs = runs.assign(state=np.where(runs.run == "B0", "running", "done")).drop(range(3, 8))
    unknown = {"name": "scheme", "mechanism": SCHEME | {"reactions": [{"equation": step} for step in STEPS]}}
    for spec in (SPEC, SPEC | unknown):
        with dod.Study.create(spec, spec["name"]) as study:
            study.add(runs)
    spread(size["points"]).to_csv("points.csv", index=False)
    spread(size["simulations"]).to_csv("simulations.csv", index=False)
    batches(size["rows"], [6]).drop(columns=["run", "time", "tar"]).to_csv("rows.csv", index=False)
    logs = batches(8, np.linspace(0, 6, size["readings a batch"]))
    logs.drop(columns="furan").to_csv("logs.csv", index=False)
    logs[["run", "time", "furan"]][4 * scale :: 5 * scale].to_csv("labs.csv", index=False)
    Path("network.json").write_text(json.dumps(SPEC | {"mechanism": KNOWN}), encoding="utf-8")
    Path("sweep.txt").write_text(str(size["swept runs"]), encoding="utf-8")


def table(name: str) -> Any:
    import pandas as pd

    return pd.read_csv(f"{name}.csv")


def sweep_size() -> int:
    return int(Path("sweep.txt").read_text(encoding="utf-8"))


def fresh() -> str:
    return f"new-{time.time_ns()}"


def network() -> Any:
    return dod.kinetics.Network.from_spec("network.json")


def import_table() -> None:
    from dod.storage.tables import infer_spec, read_runs

    imported = read_runs("runs.csv")
    dod.Study.create(infer_spec(imported, "new"), fresh()).add(imported)


def compare() -> None:
    from dod.comparison import compare

    compare("rows.csv", "furan", models=["pls", "polynomial", "kriging", "svr"])


def soft_sensor() -> Any:
    from dod.sensors import SoftSensor

    return SoftSensor


class Remote(NamedTuple):
    client: Any  # a dod_api.Client
    plain: Any  # an httpx.Client

    def job(self, kind: str, request: dict[str, Any], **files: str) -> None:
        job = self.client.jobs.wait(self.client.jobs.submit(kind, request, files).id)
        if job.state != "done":
            raise RuntimeError(job.error)

    def post(self, path: str, **parts: Any) -> None:
        self.plain.post(f"/v1/{path}", **parts).raise_for_status()


class Feature(NamedTuple):
    python: Callable[[], Any]
    command: str | None  # {runs} is the size of the sweep
    http: Callable[[Remote], Any] | None


def on_study(call: Callable[[Any], Any], command: str | None, name: str = "furan") -> Feature:
    opened = cache(lambda: dod.Study.open(name))
    return Feature(lambda: call(opened()), command, lambda remote: call(remote.client.study(name)))


def readings_of_one_batch() -> dict[str, Any]:
    return {"data": table("logs").query("run == 'B1'").drop(columns="run").to_dict("list")}


# In an order in which those that change the study come after those that read it. Estimates need the training.
FEATURES = {
    "import": Feature(
        import_table,
        "fit runs.csv --out imported",
        lambda r: r.post(
            "tables/studies", data={"name": fresh()}, files={"table": Path("runs.csv").read_bytes()}
        ),
    ),
    "status": on_study(lambda s: s.status(), "status furan"),
    "predict": on_study(lambda s: s.predict(table("points")), "predict furan points.csv --out predicted.csv"),
    "best": on_study(
        lambda s: s.best({"maximize": "furan", "subject_to": LIMIT}),
        f"best furan --maximize furan --subject-to '{LIMIT}'",
    ),
    "design-space": on_study(lambda s: s.design_space([LIMIT]), f"design-space furan --subject-to '{LIMIT}'"),
    "sensitivity": on_study(lambda s: s.sensitivity(), "sensitivity furan"),
    "forecast": on_study(lambda s: s.forecast("B0"), "forecast furan B0"),
    "report": on_study(lambda s: s.report(f"{fresh()}.html"), "report furan"),
    "export": on_study(lambda s: s.export(f"{fresh()}.xlsx"), "export furan exported.xlsx"),
    "cube": on_study(lambda s: s.cube(), None),
    "ask": on_study(lambda s: s.ask(4), "ask furan -n 4"),
    "tell": on_study(
        lambda s: s.tell("B0", {"time": [3 + time.time() % 1], "furan": [0.5]}), "tell furan readings.csv"
    ),
    "simulate": Feature(
        lambda: network().simulate(table("simulations"), TIMES),
        "simulate network.json --conditions simulations.csv --times 6 --outputs furan",
        None,
    ),
    "sweep": Feature(
        lambda: dod.kinetics.sweep(network(), fresh(), runs=sweep_size(), times=TIMES),
        "simulate network.json --runs {runs} --times 0,1,2,4,6 --out swept.zarr",
        lambda r: r.job(
            "sweep", {"mechanism": KNOWN, "vary": SPEC["factors"], "runs": sweep_size(), "times": TIMES}
        ),
    ),
    "calibrate": on_study(lambda s: s.calibrate(), "calibrate scheme", "scheme"),
    "compare": Feature(
        compare,
        "compare rows.csv --target furan --models pls,polynomial,kriging,svr",
        lambda r: r.job(
            "compare",
            {"target": "furan", "models": ["pls", "polynomial", "kriging", "svr"]},
            table="rows.csv",
        ),
    ),
    "sensor-train": Feature(
        lambda: soft_sensor()().fit("logs.csv", "labs.csv").save("sensor", replace=True),
        "sensor train logs.csv labs.csv --out sensor",
        lambda r: r.job("sensor", {"name": "sensor", "replace": True}, logs="logs.csv", labs="labs.csv"),
    ),
    "sensor-estimate": Feature(
        lambda: soft_sensor().load("sensor").estimate("logs.csv", "labs.csv"),
        "sensor estimate sensor logs.csv labs.csv",
        lambda r: r.post(f"sensors/sensor/batches/{fresh()}/readings", json=readings_of_one_batch()),
    ),
}


def twice(call: Callable[[], Any], start: float) -> list[float]:
    """The seconds from `start` to the end of the first call, and those of a second unless that was slow."""
    call()
    first = time.time()
    if first - start > SLOW:
        return [first - start]
    call()
    return [first - start, time.time() - first]


if __name__ == "__main__":
    print(json.dumps(twice(FEATURES[sys.argv[1]].python, float(sys.argv[2]))))
