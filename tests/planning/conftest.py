from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from dod import models
from dod.planning.proposals import propose
from dod.records.run import Run
from dod.spec import load_spec

SQUARE = {"a": {"low": 0, "high": 1}, "b": {"low": 0, "high": 1}}


class Lab:
    """A study without storage. `truth(conditions, t)` gives the curve of y, or a dict of curves."""

    def __init__(self, truth=None, factors=SQUARE, responses=("y",), noise=0.002, **tables):
        time = {"end": 1, "samples": np.linspace(0, 1, 11).tolist()}
        defaults = {"name": "lab", "time": time, "model": {"kind": "fpca"}}
        self.spec = load_spec(defaults | {"factors": factors, "responses": list(responses)} | tables)
        self.truth, self.noise, self.runs, self.rng = truth, noise, [], np.random.default_rng(0)

    def model(self):
        return models.fit(self.spec, self.runs) if any(run.data["time"] for run in self.runs) else None

    def ask(self, count, pinned=None, state="pending"):
        proposals = propose(self.spec, self.runs, self.model(), count, pinned=pinned)
        assert len(proposals) == count
        return [self.add(state=state, **proposal.model_dump()) for proposal in proposals]

    def run(self, count, pinned=None):
        return self.ask(count, pinned, "done")

    def add(self, conditions, state="done", **fields):
        data = {"time": []}
        if state == "done" and self.truth:
            data = self.measure(conditions, fields.get("sample_times", np.linspace(0, 1, 11)))
        self.runs.append(Run(id=str(len(self.runs)), state=state, conditions=conditions, data=data, **fields))
        return self.runs[-1]

    def measure(self, conditions, times):
        curves = self.truth(SimpleNamespace(**conditions), np.array(times))
        curves = curves if isinstance(curves, dict) else {"y": curves}
        noisy = {name: y + self.noise * self.rng.standard_normal(len(times)) for name, y in curves.items()}
        return {"time": times, **noisy}

    def points(self, runs):
        return self.spec.region.encode([run.conditions for run in runs])

    def exact_model(self, sd=1e-9):
        """Knows the truth, but for an offset with this standard deviation."""
        known = {name: KnownCurves(self, name, sd) for name in self.spec.responses}
        return models.Model(self.spec, known)


@dataclass
class KnownCurves:
    lab: Lab
    name: str
    sd: float

    @property
    def samples(self):
        return SimpleNamespace(end=self.lab.spec.time.end)

    def mean(self, x, times):
        values = {name: column[:, None] for name, column in self.lab.spec.region.values(x).items()}
        curves = self.lab.truth(SimpleNamespace(**values), times)
        return np.broadcast_to(
            curves[self.name] if isinstance(curves, dict) else curves, (len(x), len(times))
        )

    def variance(self, x, times):
        return np.full((len(x), len(times)), self.sd**2)

    def draws(self, x, times, count, seed=0, noise=False):
        half = np.random.default_rng(seed).standard_normal(count // 2)
        return self.mean(x, times) + self.sd * np.append(half, -half)[:, None, None]


@pytest.fixture(scope="session", name="Lab")
def lab_class():
    return Lab
