"""Functional principal components (Ramsay and Silverman 2005, section 8.4)."""

from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.curves.basis import MOST_KNOTS, Basis
from dod.curves.completion import complete
from dod.curves.observations import Observations
from dod.curves.smoothing import smooth


@dataclass(frozen=True)
class FPCA:
    """curves = mean + scores @ components. The p components come largest first, orthonormal over time."""

    basis: Basis
    mean_coefficients: Array  # (p,)
    component_coefficients: Array  # (p, p) a row for each component
    eigenvalues: Array  # (p,) the variance between curves along each component
    scores: Array  # (n, p)
    score_variances: Array  # (n, p) how uncertain each score is
    completed: bool  # curves borrowed from each other, so an uncertain score is drawn towards zero

    def mean(self, times: Array) -> Array:
        """(m,)"""
        return self.basis(times) @ self.mean_coefficients

    def components(self, times: Array) -> Array:
        """(p, m)"""
        return self.component_coefficients @ self.basis(times).T

    def curves(self, times: Array) -> Array:
        """(n, m)"""
        return self.mean(times) + self.scores @ self.components(times)

    def at_samples(self, curve: Array, time: Array, scores: Array, variances: Array) -> tuple[Array, Array]:
        """Mean and variance (N,) at the curves' own samples, had they other independent scores (n, p)."""
        if not self.completed:
            shared = time[: len(time) // len(scores)]
            components = self.components(shared)
            return (self.mean(shared) + scores @ components).ravel(), (variances @ components**2).ravel()
        directions = self.component_coefficients
        coefficients = self.mean_coefficients + scores @ directions
        covariances = directions.T * variances[:, None] @ directions
        first, local = self.basis.local(time)
        mean, variance = np.zeros(len(time)), np.zeros(len(time))
        for i in range(4):
            mean += local[i] * coefficients[curve, first + i]
            for j in range(i + 1):
                variance += (1 + (i != j)) * local[i] * local[j] * covariances[curve, first + i, first + j]
        return mean, np.maximum(variance, 0)

    @property
    def shares(self) -> Array:
        """(p,) of the variance between curves; all zero if there is none."""
        return self.eigenvalues / (self.eigenvalues.sum() or 1.0)

    def count(self, share: float) -> int:
        """The fewest components that hold this share of the variance."""
        before = np.cumsum(self.shares) - self.shares
        return int(((before < share) & (self.shares > 1e-12)).sum())

    def measured_scores(self) -> tuple[Array, Array]:
        """Scores (n, p) with their pull towards zero undone, and the variance (n, p) of their errors."""
        if not self.completed:
            return self.scores, self.score_variances
        reliability = np.clip(1 - self.score_variances / np.maximum(self.eigenvalues, 1e-300), 0.05, 1)
        # Exactly normal curves would need one division. The second allows for the reliability being a guess.
        return self.scores / reliability, self.score_variances / reliability**2

    @property
    def noise(self) -> Array:
        """(p,): a typical curve's share of `score_variances`."""
        return np.median(self.score_variances, axis=0)

    def without_noise(self, variances: Array) -> Array:
        """What is real of `variances` (p,), which are on the scale of the eigenvalues."""
        return variances if self.completed else np.maximum(variances - self.noise, 0)


def fpca(observations: Observations, most_knots: int = MOST_KNOTS, lighter: float = 1.0) -> FPCA:
    """Smooth the curves and find their components. Sparse and unfinished curves borrow from the others."""
    smoothed = smooth(observations, most_knots, lighter)
    completed = not observations.share_times
    if completed:
        coefficients, uncertainty = complete(observations, smoothed)
    else:
        coefficients, uncertainty = smoothed.coefficients, smoothed.coefficient_noise()
    # Dot products of coefficients @ root are integrals.
    root = np.linalg.cholesky(smoothed.basis.inner_products)
    mean = coefficients.mean(axis=0)
    deviations = (coefficients - mean) @ root
    if np.ptp(coefficients, axis=0).max() <= 1e-10 * np.abs(mean).max():  # identical but for rounding
        deviations[:] = 0
    covariance = deviations.T @ deviations / max(len(deviations) - 1, 1)
    if completed:
        covariance += root.T @ uncertainty.mean(axis=0) @ root
    eigenvalues, vectors = np.linalg.eigh(covariance)
    eigenvalues, vectors = np.maximum(eigenvalues[::-1], 0), vectors[:, ::-1]
    # Each component's integral is positive.
    vectors = vectors * np.where(root.sum(axis=0) @ vectors < 0, -1, 1)
    scores, scoring = deviations @ vectors, root @ vectors
    variances = np.broadcast_to(np.maximum((uncertainty @ scoring * scoring).sum(axis=1), 0), scores.shape)
    components = np.linalg.solve(root.T, vectors).T
    return FPCA(smoothed.basis, mean, components, eigenvalues, scores, variances, completed)
