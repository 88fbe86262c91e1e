"""Factorising a covariance matrix. LAPACK is called directly: on small matrices the wrappers cost more."""

from dataclasses import dataclass
from math import isfinite

import numpy as np
from scipy.linalg import blas, lapack

from dod.arrays import Array

JITTERS = (0.0, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4)  # shares of the diagonal, tried in turn


@dataclass(frozen=True)
class Cholesky:
    """K = L L', with L lower triangular."""

    lower: Array  # (n, n)

    @classmethod
    def of(cls, matrix: Array) -> "Cholesky":
        """Adds the least jitter that works. Raises `LinAlgError` if none does, and so never holds NaN."""
        for jitter in JITTERS:
            steadied = matrix + np.diag(jitter * matrix.diagonal()) if jitter else matrix
            lower, failed = lapack.dpotrf(steadied.T, lower=True)  # the transpose is in LAPACK's order
            if not failed and isfinite(lower[-1, -1]):  # a NaN anywhere reaches the last entry
                return cls(lower)
        raise np.linalg.LinAlgError("the covariance matrix is not positive definite")

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def solve(self, b: Array) -> Array:
        """K^-1 b, for b of shape (n,) or (n, k)."""
        return lapack.dpotrs(self.lower, b, lower=True)[0]

    def whiten(self, b: Array) -> Array:
        """L^-1 b, for b of shape (n,) or (n, k)."""
        return lapack.dtrtrs(self.lower, b, lower=True)[0]

    def inverse_factor(self) -> Array:
        """L^-1. Multiplying by it, with `triangular_product`, is faster than many calls of `whiten`."""
        return lapack.dtrtri(self.lower, lower=True)[0]

    def inverse(self) -> Array:
        """K^-1"""
        half = lapack.dpotri(self.lower, lower=True)[0]
        inverse = np.add(half, half.T, order="C")
        inverse.flat[:: len(half) + 1] = half.diagonal()
        return inverse


def triangular_product(lower: Array, b: Array) -> Array:
    """`lower @ b` at half the cost. It may overwrite b."""
    return blas.dtrmm(1.0, lower, b, lower=True, overwrite_b=True)
