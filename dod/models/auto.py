"""Which kinds of model to try for a response, and on which scales."""

from typing import NamedTuple

import numpy as np

from dod.models.candidate import Candidate, Samples
from dod.models.clock import fit_clock
from dod.models.drsm import fit_drsm
from dod.models.fpca import fit_fpca
from dod.models.readings import Prepared
from dod.models.transforms import Transform, Transformed
from dod.spec import Spec

TWO_CLOCKS, ONE_CLOCK = 100, 450  # the most curves for which they repay their cost
DRSM_CURVES = 8  # with fewer, a polynomial wins by luck and then misses its own runs


class Attempt(NamedTuple):
    """One kind of model on one scale."""

    kind: str
    transform: Transform = Transform()

    @property
    def name(self) -> str:
        return self.kind if self.transform.name == "none" else f"{self.kind} of the {self.transform.name}"

    def fit(self, samples: Samples, spec: Spec, response: str) -> Candidate:
        samples, plain = self.transform.samples(samples), self.transform.name == "none"
        inner: Candidate
        if "clock" in self.kind:
            inner = fit_clock(samples, spec.region, lag=self.kind == "lagged clock")
        elif self.kind == "drsm":
            low = spec.responses[response].low if plain and spec.model.transform in ("auto", "none") else None
            inner = fit_drsm(samples, spec.region, spec.model, low)
        else:
            finer = spec.model.kind == "auto" and spec.model.variance == type(spec.model)().variance
            settings = spec.model.model_copy(update={"variance": 0.9999}) if finer else spec.model
            inner = fit_fpca(samples, spec.region, settings)
        return inner if plain else Transformed(inner, self.transform)


def attempts(spec: Spec, prepared: Prepared) -> list[Attempt]:
    """All but the hybrid model, which is fitted to every response at once."""
    kind, samples = spec.model.kind, prepared.samples
    values, noise = samples.value, np.sqrt(samples.variance)
    one_sign = np.all(values > -5 * noise) or np.all(values < 5 * noise)
    scales, top = [Transform()], float(np.abs(values).max())
    if spec.model.transform == "auto" and prepared.link.name == "none" and one_sign and top > 0:
        scales += [Transform("sqrt", 0.02 * top, 2 * top), Transform("log", 0.06 * top, 2 * top)]
    if kind in ("published", "drsm", "quadratic"):
        return [Attempt(kind)]
    if kind == "fpca":
        return [Attempt(kind, scale) for scale in scales[::2]]
    clocks = [Attempt("clock"), Attempt("lagged clock", scales[-1])]
    if len(samples.x) > TWO_CLOCKS:
        clocks = clocks[1:]
    if kind == "clock" or spec.region.profiles:  # the others would let a profile's future change the past
        return clocks
    others = [Attempt("fpca", scale) for scale in scales]
    if len(samples.x) >= DRSM_CURVES:
        others.append(Attempt("drsm"))
    return others if len(samples.x) > ONE_CLOCK else clocks + others


def optimism(name: str, curves: int, features: int) -> float:
    """How much a candidate's held-out errors flatter it.

    The clock allows for a refit. FPCA and DRSM keep what the held-out curve helped to choose, a length scale
    for each feature. A mechanism that needs no correction is wronged instead: one of a few curves may be all
    that fixes a constant.
    """
    if name == "hybrid":
        return 1 / (1 + 12 / curves)
    return 1.0 if "clock" in name or "hybrid" in name else 1 + max(5, features - 3) / curves
