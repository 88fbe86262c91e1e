"""Curve error after 24 runs of 6 samples each: at times that dod picks, and at even ones."""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.campaigns import truth_of
from benchmarks.processes import TUNING, Process
from benchmarks.timing import print_table
from dod.models import fit
from dod.planning.proposals import propose
from dod.records.run import Run
from dod.spec import load_spec

SAMPLES, BATCHES, NOISE = 6, (8, 8, 8), 0.005


def curve_error(process: Process, samples: int | list[float], seed: int) -> float:
    spec = load_spec(process.spec(seed=seed, time={"end": process.end, "samples": samples}))
    truth, rng, runs, model = truth_of(process.name), np.random.default_rng(seed), [], None
    for count in BATCHES:
        for proposal in propose(spec, runs, model, count):
            curves = process.curves([proposal.conditions], proposal.sample_times)
            data = {r: rng.normal(true[0], NOISE * np.ptp(truth.curves[r])) for r, true in curves.items()}
            data["time"] = proposal.sample_times
            runs.append(Run(id=str(len(runs)), state="done", data=data, **dict(proposal)))
        model = fit(spec, runs)
    x = spec.region.encode(truth.conditions)
    return truth.error({name: response.mean(x, truth.times) for name, response in model.responses.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16, help="one seed's ratio varies by about 20%%")
    seeds, errors = range(parser.parse_args().seeds), []
    with threadpool_limits(1):
        for process in TUNING:
            even = [np.linspace(0, process.end, SAMPLES + skip)[skip:].tolist() for skip in (0, 1)]
            errors.append([[curve_error(process, s, seed) for seed in seeds] for s in (SAMPLES, *even)])
    logs = np.log(errors).mean(axis=2)
    means = np.exp(np.vstack([logs, logs.mean(axis=0)]))
    names = [*(process.name for process in TUNING), "geometric mean"]
    print_table(
        ["process", "chosen times", "even, from 0", "even, without 0", "better even / chosen"],
        ([name, *row, min(row[1:]) / row[0]] for name, row in zip(names, means, strict=True)),
    )


if __name__ == "__main__":
    main()
