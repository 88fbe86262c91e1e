"""Which kinds of model to try for a response, on which scales, and how far to trust each one's errors."""

from typing import NamedTuple

import numpy as np

from dod.models.candidate import Candidate, Samples
from dod.models.clock import fit_clock
from dod.models.drsm import fit_drsm
from dod.models.fpca import fit_fpca
from dod.models.readings import Prepared
from dod.models.transforms import Transform, Transformed
from dod.spec import Spec

CLOCKS = {"clock": False, "lagged clock": True}  # and whether each has a lag
TWO_CLOCKS, ONE_CLOCK = 100, 450  # the most curves for which they repay their cost
DRSM_CURVES = 8  # with fewer, a polynomial wins by luck and then misses its own runs


class Entrant(NamedTuple):
    name: str
    candidate: Candidate
    optimism: float = 1.0  # how much more its held-out errors flatter it than the clock's do

    @classmethod
    def hybrid(cls, candidate: Candidate, corrected: bool, curves: int) -> "Entrant":
        """Leaving a curve out wrongs a right mechanism: that curve may be all that fixes a constant."""
        return (
            cls("corrected hybrid", candidate)
            if corrected
            else cls("hybrid", candidate, 1 / (1 + 12 / curves))
        )


class Attempt(NamedTuple):
    """One kind of model on one scale."""

    kind: str
    transform: Transform = Transform()

    def fit(self, samples: Samples, spec: Spec, response: str) -> Entrant:
        candidate = self._fit(self.transform.samples(samples), spec, response)
        # The clock allows for a refit. The others keep what the held-out curve helped to choose.
        features = min(len(spec.region.feature_factors), 8)
        optimism = 1.0 if self.kind in CLOCKS else 1 + 3 * features / len(samples.x)
        if self.transform.name == "none":
            return Entrant(self.kind, candidate, optimism)
        name = f"{self.kind} of the {self.transform.name}"
        return Entrant(name, Transformed(candidate, self.transform), optimism)

    def _fit(self, samples: Samples, spec: Spec, response: str) -> Candidate:
        if self.kind in CLOCKS:
            return fit_clock(samples, spec.region, lag=CLOCKS[self.kind])
        if self.kind == "drsm":
            low = spec.responses[response].low if spec.model.transform in ("auto", "none") else None
            return fit_drsm(samples, spec.region, spec.model, low)
        return fit_fpca(samples, spec.region, spec.model)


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
