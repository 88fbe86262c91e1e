"""The dynamic response surface: a quadratic in the factors whose coefficients are polynomials in time.

After Klebanov and Georgakis (2016), with the later exponential time transform, non-negativity and Lasso.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander

from dod.arrays import Array
from dod.curves import FPCA, Observations, fpca
from dod.designs.folds import make_folds
from dod.models.candidate import Samples
from dod.models.drsm_solvers import Equations, by_order, lasso, not_below, stepwise
from dod.models.unsampled import drift, drift_covariance
from dod.spec import ModelSettings, Region
from dod.surrogates.gaussian.trend import Trend, monomials

MOST_POLYNOMIALS, MOST_TERMS = 12, 70
RATES = (0.0, 1.0, 2.5, 5.0, 10.0)  # the sampled span over the time constant; 0 leaves time as it is
VARIANTS = ("plain", "exponential", "nonnegative", "lasso")


@dataclass(frozen=True)
class TimeBasis:
    """Normalised shifted Legendre polynomials in 1 - exp(-rate t), with t from 0 to 1 over the samples."""

    first: float
    last: float
    rate: float
    size: int

    def __call__(self, times: Array) -> Array:
        """(m, size)"""
        t = np.clip((times - self.first) / (self.last - self.first or 1.0), 0, 1)
        t = np.expm1(-self.rate * t) / np.expm1(-self.rate) if self.rate else t
        return legvander(2 * t - 1, self.size - 1) * np.sqrt(2 * np.arange(self.size) + 1)

    def on_grid(self, count: int) -> Array:
        return self(np.linspace(self.first, self.last, count))


@dataclass(frozen=True)
class Terms:
    """The quadratic's terms that vary among the runs; only the linear ones if that would be too many."""

    region: Region
    degree: int
    used: Array

    @classmethod
    def of(cls, region: Region, x: Array) -> "Terms":
        coded = 2 * region.features(x) - 1
        degree = 2 if (coded.shape[1] + 1) * (coded.shape[1] + 2) / 2 <= MOST_TERMS else 1
        varies = np.ptp(monomials(coded, degree), axis=0) > 0
        return cls(region, degree, np.append(0, np.flatnonzero(varies)))

    def __call__(self, x: Array) -> Array:
        return monomials(2 * self.region.features(x) - 1, self.degree)[:, self.used]


@dataclass(frozen=True)
class DRSMModel:
    """A `Candidate`. Its errors are like the cross-validated ones over time, and grow with leverage."""

    samples: Samples
    variant: str
    terms: Terms
    basis: TimeBasis
    coefficients: Array  # (polynomials, terms)
    predicted: Array  # (N,) at each sample, from the folds without its curve
    low: float  # -inf unless the variant holds the curves above a bound

    def mean(self, x: Array, times: Array) -> Array:
        return np.maximum(self.terms(x) @ self.coefficients.T @ self.basis(times).T, self.low)

    def variance(self, x: Array, times: Array) -> Array:
        return np.outer(
            self._widening(x), (self._error_roots(times) ** 2).sum(axis=0) + drift(self.samples, times)
        )

    def curve_covariance(self, x: Array, times: Array) -> Array:
        return self._widening(x)[:, None, None] * self._error_covariance(times)

    def covariance(self, x: Array, times: Array) -> Array:
        terms = self.terms(x)
        between = (terms @ self._inverse @ terms.T + (x[:, None] == x).all(axis=2)) / self._usual
        return between[:, None, :, None] * self._error_covariance(times)[:, None]

    @cached_property
    def held_out(self) -> tuple[Array, Array]:
        grid = np.linspace(self.basis.first, self.basis.last, 200)
        variance = (self._error_roots(grid) ** 2).sum(axis=0)
        return self.predicted, np.interp(self.samples.time, grid, variance)

    @cached_property
    def _errors(self) -> FPCA:
        samples = self.samples
        return fpca(
            Observations(samples.curve, samples.time, samples.value - self.predicted, samples.variance)
        )

    def _error_roots(self, times: Array) -> Array:
        """(k, m): curves whose outer products add up to the errors' mean square."""
        errors = self._errors
        variances = errors.without_noise(errors.eigenvalues) + errors.noise / len(self.samples.x)
        return np.vstack([errors.mean(times), np.sqrt(variances)[:, None] * errors.components(times)])

    def _error_covariance(self, times: Array) -> Array:
        roots = self._error_roots(times)
        return roots.T @ roots + drift_covariance(self.samples, times)

    @cached_property
    def _inverse(self) -> Array:
        terms = self.terms(self.samples.x)
        return np.linalg.inv(terms.T @ terms + np.eye(terms.shape[1]))

    @cached_property
    def _usual(self) -> float:
        """One plus the leverage of a run that was left out, on average."""
        terms = self.terms(self.samples.x)
        return float(np.mean(1 / (1 - np.sum(terms @ self._inverse * terms, axis=1))))

    def _widening(self, x: Array) -> Array:
        terms = self.terms(x)
        return (1 + np.sum(terms @ self._inverse * terms, axis=1)) / self._usual


def fit_drsm(
    samples: Samples, region: Region, settings: ModelSettings, low: float | None = None
) -> DRSMModel:
    """The variant in `settings.drsm`, or for "auto" the one with the least cross-validated error.

    Cross-validation also chooses the number of polynomials, the time constant and the Lasso's penalty.
    """
    terms = Terms.of(region, samples.x)
    wanted = VARIANTS if settings.drsm == "auto" else (settings.drsm,)
    if low is None and wanted == ("nonnegative",) and (samples.value > -4 * np.sqrt(samples.variance)).all():
        low = 0.0
    rates = RATES[:1] if wanted == ("plain",) else RATES
    searched = [_Problem(samples, terms, _richest(samples, rate)).best_order() for rate in rates]
    plain, best = searched[0][1], min(searched, key=lambda found: found[0])[1]
    problems = {basis: _Problem(samples, terms, basis) for basis in {plain, best}}
    models = [problems[plain if variant == "plain" else best].fit(variant, low) for variant in wanted]
    return min(models, key=lambda model: np.sum((model.predicted - samples.value) ** 2 / samples.variance))


def _richest(samples: Samples, rate: float) -> TimeBasis:
    """As many polynomials as stay calm between the sample times, where cross-validation cannot look."""
    times = np.unique(samples.time)
    first, last, times = times[0], times[-1], times[:: -(-len(times) // 2000)]
    basis = TimeBasis(first, last, rate, min(MOST_POLYNOMIALS, len(times)))
    triangle = np.linalg.qr(basis(times), mode="r") + 1e-12 * np.eye(basis.size)
    leverage = np.cumsum(np.linalg.solve(triangle.T, basis.on_grid(200).T) ** 2, axis=0).max(axis=1)
    return TimeBasis(first, last, rate, int((leverage < 10).sum()))


class _Problem:
    """The normal equations in one time basis: of all the curves, and of each fold's."""

    def __init__(self, samples: Samples, terms: Terms, basis: TimeBasis) -> None:
        self.samples, self.terms, self.basis = samples, terms, basis
        self.design, self.polynomials = terms(samples.x), basis(samples.time)
        self.level = float(samples.value.mean())
        root = np.sqrt(1 / samples.variance / np.mean(1 / samples.variance))
        weighted = np.column_stack([self.polynomials, samples.value - self.level]) * root[:, None]
        sums = np.array([weighted[rows].T @ weighted[rows] for rows in samples.slices])
        parts = self.design, sums[:, :-1, :-1], sums[:, -1, :-1], sums[:, -1, -1], np.bincount(samples.curve)
        self.whole = Equations.of(*parts)
        self.checked = [check for _, check in make_folds(len(samples.x))]
        self.folds = [Equations.of(*(part[check] for part in parts)) for check in self.checked]
        self.training = [*(self.whole - fold for fold in self.folds), self.whole]

    def best_order(self) -> tuple[float, TimeBasis]:
        errors = self._errors(
            [by_order(part, self.design.shape[1]) for part in self.training[: len(self.folds) or 1]]
        )
        return errors.min(), TimeBasis(
            self.basis.first, self.basis.last, self.basis.rate, int(errors.argmin()) + 1
        )

    def fit(self, variant: str, low: float | None) -> DRSMModel:
        """Only "nonnegative" and "lasso" heed `low`."""
        solutions = self._lasso() if variant == "lasso" else self._stepwise
        if variant in ("plain", "exponential") or low is None:
            return self._model(variant, solutions, -np.inf)
        if variant == "nonnegative":
            grid, bound = self.basis.on_grid(30), low - self.level
            pairs = zip(self.training, solutions, strict=True)
            solutions = [not_below(part, solution, bound, self.design, grid) for part, solution in pairs]
        return self._model(variant, solutions, low)

    @cached_property
    def _stepwise(self) -> list[Array]:
        """From the full quadratic if the folds have runs enough for it, or else from the linear terms."""
        coded = 2 * self.terms.region.features(self.samples.x) - 1
        trend = Trend.supported_by(coded, "quadratic" if self.terms.degree == 2 else "linear")
        if len(trend.terms) + 1 >= 0.8 * len(coded):
            trend = Trend.supported_by(coded, "linear")
        allowed = np.tile(np.isin(self.terms.used, trend.terms), self.basis.size)
        return [stepwise(part, allowed) for part in self.training]

    def _lasso(self) -> list[Array]:
        paths = [lasso(part, np.tile(self.terms.used > 0, self.basis.size)) for part in self.training]
        best = self._errors(paths).argmin()
        return [path[best] for path in paths]

    def _errors(self, solutions: list[Array]) -> Array:
        """Of each row of the folds' solutions. One curve has no folds, and is judged by its own fit."""
        return np.sum(
            [fold.misfit(s) for fold, s in zip(self.folds or [self.whole], solutions, strict=False)], axis=0
        )

    def _model(self, variant: str, solutions: list[Array], low: float) -> DRSMModel:
        matrices = [solution.reshape(self.basis.size, -1).copy() for solution in solutions]
        by_curve = np.zeros((len(self.design), self.basis.size))
        for check, matrix in zip(self.checked, matrices, strict=False):
            by_curve[check] = self.design[check] @ matrix.T
        predicted = self.level + np.sum(by_curve[self.samples.curve] * self.polynomials, axis=1)
        matrices[-1][0, 0] += self.level
        return DRSMModel(
            self.samples, variant, self.terms, self.basis, matrices[-1], np.maximum(predicted, low), low
        )
