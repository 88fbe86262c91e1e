"""Fitting and proposing 8 runs, beside BoTorch's qNIPV: python -m benchmarks.proposing

dod learns the simulated semi-batch process's curves (4 factors, 20 samples); BoTorch only their last values.
"""

import warnings
from functools import partial

import numpy as np
import torch
from botorch.acquisition.active_learning import qNegIntegratedPosteriorVariance
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.utils.sampling import draw_sobol_samples
from gpytorch.mlls import ExactMarginalLogLikelihood

from benchmarks.processes import SEMI_BATCH
from benchmarks.timing import print_table, timed
from dod.models import fit
from dod.planning.proposals import propose
from dod.records.run import Run
from dod.spec import load_spec

TARGETS = {"fpca": 20, "auto": 5}


def with_dod(spec, runs):
    proposals = propose(spec, runs, fit(spec, runs), 8)
    if any("space-filling" in proposal.reason for proposal in proposals):
        raise RuntimeError("the proposals did not use the model, so their time means nothing")


def with_botorch(x, y):
    """The batch is chosen jointly, with 10 starts from 512 samples, over 128 Sobol points."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = SingleTaskGP(torch.tensor(x), torch.tensor(y)[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    cube = torch.tensor([[0.0] * x.shape[1], [1.0] * x.shape[1]], dtype=torch.float64)
    gain = qNegIntegratedPosteriorVariance(model, draw_sobol_samples(cube, 128, 1, seed=0)[:, 0])
    return optimize_acqf(gain, cube, q=8, num_restarts=10, raw_samples=512)


def rows():
    for count in (40, 200):
        rng, times = np.random.default_rng(0), np.linspace(0, SEMI_BATCH.end, 20)
        conditions = SEMI_BATCH.random_conditions(count, rng)
        values = rng.normal(SEMI_BATCH.curves(conditions, times)["product"], 0.005)
        runs = [
            Run(
                id=str(i),
                state="done",
                conditions=point,
                data={"time": times.tolist(), "product": y.tolist()},
            )
            for i, (point, y) in enumerate(zip(conditions, values, strict=True))
        ]
        x = load_spec(SEMI_BATCH.spec()).region.encode(conditions)
        peer, _ = timed(partial(with_botorch, x, values[:, -1]))
        for kind, target in TARGETS.items():
            spec = load_spec(SEMI_BATCH.spec(model={"kind": kind}))
            fitting, _ = timed(partial(fit, spec, runs))
            seconds, _ = timed(partial(with_dod, spec, runs), budget=2)
            yield count, kind, fitting, seconds, peer, f"{peer / seconds:.1f}x", f"{target}x"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(
        ["Runs", "Model", "Fit, s", "Fit and propose, s", "BoTorch, s", "dod is faster", "Target"], rows()
    )
