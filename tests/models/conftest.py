import numpy as np
import pytest

from dod.records.run import Run
from dod.spec import load_spec

TIMES = np.linspace(0, 4, 12)


class FirstOrder:
    """y = amount * (1 - exp(-k t)), with a rate that spans a factor of 12."""

    times = TIMES

    def spec(self, **tables):
        factors = {"heat": {"low": 0, "high": 1}, "amount": {"low": 1, "high": 2}}
        base = {"name": "s", "time": {"end": 4, "samples": TIMES.tolist()}, "factors": factors}
        return load_spec(base | {"responses": {"y": {"low": 0}}} | tables)

    def truth(self, x, times=TIMES):
        return (1 + x[:, [1]]) * -np.expm1(-0.25 * np.exp(2.5 * x[:, [0]]) * times)

    def points(self, count, seed=0):
        return self.spec().region.sample(count, np.random.default_rng(seed))

    def noisy(self, x, sd=0.01, times=TIMES):
        return np.random.default_rng(1).normal(self.truth(x, times), sd)

    def runs(self, x, values, times=TIMES, blocks=None):
        conditions = self.spec().region.decode(x)
        return [
            Run(
                id=str(i),
                state="done",
                conditions=conditions[i],
                data={"time": list(times), "y": list(y)},
                block=None if blocks is None else str(blocks[i]),
            )
            for i, y in enumerate(values)
        ]

    def error(self, response):
        x = self.points(100, seed=9)
        truth = self.truth(x)
        return np.sqrt(np.mean((response.mean(x, TIMES) - truth) ** 2) / truth.var(axis=0).mean())


@pytest.fixture(scope="session")
def process():
    return FirstOrder()
