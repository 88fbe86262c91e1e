"""One simulated campaign of one method, scored against the process's true curves."""

from functools import cache

import numpy as np
from scipy.stats import qmc

from benchmarks.curve_peers import PEERS
from benchmarks.held_out_processes import HELD_OUT
from benchmarks.processes import TUNING, Process
from benchmarks.saved import MODELS
from dod.records.run import Run
from dod.spec import Spec, Stop, load_spec

PROCESSES = {process.name: process for process in TUNING + HELD_OUT}
START, BATCH, BASELINE_RUNS = 8, 4, 48
ACCURACIES = (0.2, 0.1, 0.05, 0.025)  # the stopping rule is asked about each
TEST_POINTS, TEST_TIMES = 300, 39  # the 20 sample times and those half-way between them


class Truth:
    """True curves at conditions that no method trains on."""

    def __init__(self, process: Process) -> None:
        self.conditions = process.random_conditions(TEST_POINTS, np.random.default_rng(2023))
        self.times = np.linspace(0, process.end, TEST_TIMES)
        self.curves = process.curves(self.conditions, self.times)

    def error(self, predicted: dict[str, np.ndarray]) -> float:
        """Curve error: RMSE over the spread between conditions, averaged over the responses."""
        squares = [
            np.mean((predicted[r] - true) ** 2) / true.var(axis=0).mean() for r, true in self.curves.items()
        ]
        return float(np.mean(np.sqrt(squares)))

    def coverage(self, bands: dict) -> float:
        inside = []
        for name, true in self.curves.items():
            slack = 1e-6 * np.ptp(true)  # the solver's own error, which matters where a band ends at a bound
            inside.append((bands[name].lower - slack <= true) & (true <= bands[name].upper + slack))
        return float(np.mean(inside))


@cache
def truth_of(name: str) -> Truth:
    return Truth(PROCESSES[name])


def campaign(method: str, name: str, noise: float, seed: int, runs: int) -> list[dict]:
    """A record after each batch. DRSM and the peers get one Latin hypercube of all the runs."""
    process, truth, rng = PROCESSES[name], truth_of(name), np.random.default_rng(seed)
    spec = load_spec(process.spec(seed=seed, design={"size": START}, model=MODELS.get(method, {})))
    times = np.array(spec.time.samples)

    def measure(conditions: list[dict], first: int = 0) -> list[Run]:
        curves = process.curves(conditions, times)
        noisy = {r: rng.normal(true, noise * np.ptp(truth.curves[r])) for r, true in curves.items()}
        data = [
            {"time": times.tolist()} | {r: y[i].tolist() for r, y in noisy.items()}
            for i in range(len(conditions))
        ]
        return [
            Run(id=str(first + i), state="done", conditions=c, data=data[i]) for i, c in enumerate(conditions)
        ]

    if method in ("dod", "published", "fpca"):
        return _sequential(spec, measure, truth, runs, judge_stopping=method == "dod")
    cube = qmc.LatinHypercube(spec.region.size, optimization="random-cd", rng=seed).random(runs)
    done = measure(spec.region.decode(spec.region.snap(cube)))
    return [_peer_record(method, spec, done, truth) if method in PEERS else _fitted(spec, done, truth)[1]]


def _sequential(spec: Spec, measure, truth: Truth, runs: int, judge_stopping: bool) -> list[dict]:
    from dod.planning.proposals import propose
    from dod.planning.stopping import assess

    done, model, records = [], None, []
    while len(done) < runs:
        proposals = propose(spec, done, model, BATCH if done else START)
        measured = measure([proposal.conditions for proposal in proposals], len(done))
        done += [
            run.model_copy(update={"reason": p.reason}) for run, p in zip(measured, proposals, strict=True)
        ]
        model, record = _fitted(spec, done, truth)
        if judge_stopping:
            aims = [spec.model_copy(update={"stop": Stop(accuracy=accuracy)}) for accuracy in ACCURACIES]
            advice = [assess(aim, done, model) for aim in aims]
            record |= {"estimate": advice[0].error, "reasons": [status.reason for status in advice]}
        records.append(record)
    return records


def _fitted(spec: Spec, done: list[Run], truth: Truth) -> tuple:
    from dod.models import fit

    model, x = fit(spec, done), spec.region.encode(truth.conditions)
    bands = {name: response.band(x, truth.times) for name, response in model.responses.items()}
    error = truth.error({name: band.value for name, band in bands.items()})
    return model, {"runs": len(done), "error": error, "coverage": truth.coverage(bands)}


def _peer_record(method: str, spec: Spec, done: list[Run], truth: Truth) -> dict:
    region, times, predicted = spec.region, np.array(spec.time.samples), {}
    features, new = (
        region.features(region.encode(c)) for c in ([r.conditions for r in done], truth.conditions)
    )
    for name, response in spec.responses.items():
        curves = PEERS[method](features, times, np.array([run.data[name] for run in done]), new, truth.times)
        predicted[name] = np.clip(curves, response.low, response.high)  # as dod's own models are
    return {"runs": len(done), "error": truth.error(predicted)}
