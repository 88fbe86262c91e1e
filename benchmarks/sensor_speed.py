"""Training on the simulated resin plant, and estimates over HTTP in the last hours of its longest batch."""

import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

from benchmarks.timing import print_table, timed
from dod.sensors import SoftSensor, simulate_plant
from dod_api.demo import serving
from dod_cluster.folder import DataFolder

STREAMED = 300


def cells(table):
    return table.astype(object).where(table.notna(), None)


def latencies(url, log, labs):
    """Milliseconds for each of the last readings: sent, stored on the disk and answered with an estimate."""
    with httpx.Client(base_url=f"{url}/v1/sensors/resin/batches/long", trust_env=False, timeout=120) as http:
        http.post("/readings", json={"data": cells(log[:-STREAMED]).to_dict("list")}).raise_for_status()
        http.post("/labs", json={"data": labs[:-1].to_dict("list")}).raise_for_status()
        for reading in cells(log[-STREAMED:]).to_dict("records"):
            start = time.perf_counter()
            http.post("/readings", json={"data": reading}).raise_for_status()
            yield 1000 * (time.perf_counter() - start)


def main():
    logs, labs = simulate_plant()
    sensor = SoftSensor(lab_delay="20 min")
    seconds, _ = timed(lambda: sensor.fit(logs[logs.batch <= "B27"], labs[labs.batch <= "B27"]))
    longest = logs.batch.value_counts().idxmax()
    log = logs[logs.batch == longest]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sensor.save(DataFolder(Path(folder)).sensor("resin"))
        with serving(Path(folder), None) as url:
            median, slow = np.percentile(list(latencies(url, log, labs[labs.batch == longest])), [50, 95])
    late = f"A reading and its estimate over HTTP, at hour {log['time (h)'].max():.0f}"
    print_table(
        ["Step", "Time", "Target"],
        [
            (f"Training on {sensor.summary.readings:,} readings, one core, s", seconds, 60),
            (f"{late}, median ms", median, 10),
            (f"{late}, 95th percentile ms", slow, 10),
        ],
    )


if __name__ == "__main__":
    main()
