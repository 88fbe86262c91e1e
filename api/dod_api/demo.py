"""The whole loop on simulated reactors: a real server with Dask workers, and eight clients over HTTP."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dod.arrays import Array
from dod.kinetics import Network
from dod.kinetics.example import TEN_SPECIES
from dod.records.run import Run
from dod.records.status import Status
from dod.spec import load_spec
from dod_api.client import Client, RemoteStudy
from dod_api.server.app import create_app
from dod_api.server.listening import listen, url_of, web_server
from dod_cluster.addresses import LOOPBACK
from dod_cluster.link import Link

# The study has no mechanism: it sees only what the reactors report.
SPEC = load_spec(
    {
        "name": "simulated-network",
        "seed": 1,
        "time": {"end": 10, "unit": "h", "samples": 20},
        "factors": {
            "temperature": {"low": 50, "high": 90, "unit": "degC", "step": 0.5},
            "B0": {"low": 0.8, "high": 1.2, "unit": "mol/L", "step": 0.01},
            "D0": {"low": 0, "high": 2, "unit": "mol/L", "step": 0.01},
        },
        "responses": {name: {"unit": "mol/L", "low": 0} for name in ("E", "F", "H")},
        "stop": {"accuracy": 0.03, "max_runs": 64},
    }
)
REACTORS = [f"R{number}" for number in range(1, 9)]
NOISE = 0.005  # of each response's range
TEST_POINTS = 200


class Plant:
    """The truth that the study has to find out."""

    def __init__(self) -> None:
        self._network = Network(TEN_SPECIES)
        self.conditions = SPEC.region.decode(np.random.default_rng(0).random((TEST_POINTS, SPEC.region.size)))
        self.times = np.linspace(0, SPEC.time.end, 21)
        self.truth = self.curves(self.conditions, self.times)

    def curves(self, conditions: list[dict[str, Any]], times: Any) -> Array:
        """(run, time, response)"""
        return self._network.simulate(conditions, times).sel(species=list(SPEC.responses)).values

    def carry_out(self, study: RemoteStudy, run: Run) -> None:
        """One reactor's batch, which reports each sample as it is taken."""
        exact = self.curves([run.conditions], run.sample_times)[0]
        rng = np.random.default_rng(list(run.id.encode()))
        measured = rng.normal(exact, NOISE * np.ptp(self.truth, axis=(0, 1)))
        for time, values in zip(run.sample_times, measured, strict=True):
            study.tell(run.id, {"time": [time], **dict(zip(SPEC.responses, values[:, None], strict=True))})
        study.tell(run.id, done=True)

    def curve_errors(self, study: RemoteStudy) -> dict[str, float]:
        """The error of the study's curves at untried conditions, as a share of the spread between them."""
        misfit = study.predict(self.conditions, self.times)["value"].values - self.truth
        errors = np.sqrt((misfit**2).mean(axis=(0, 1)) / self.truth.var(axis=0).mean(axis=0))
        return dict(zip(SPEC.responses, errors.tolist(), strict=True))


@contextmanager
def serving(data: Path, link: Link | None, token: str | None = None) -> Iterator[str]:
    """A server on a free port of this machine, for as long as the block lasts. Gives its address."""
    with listen(LOOPBACK, 0) as listener:
        server = web_server(create_app(data, link, token))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()


def campaign(url: str, watch: Callable[[Status], None]) -> tuple[Status, dict[str, float]]:
    """Run rounds of eight batches until the study says stop. Returns its status and the true errors."""
    plant = Plant()
    with Client(url) as client, ThreadPoolExecutor(len(REACTORS)) as reactors:
        study = client.create(SPEC)
        while True:
            list(reactors.map(lambda run: plant.carry_out(study, run), study.ask(reactors=REACTORS)))
            watch(status := study.status())
            if status.stop:
                return status, plant.curve_errors(study)
