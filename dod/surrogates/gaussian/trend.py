"""The polynomial that Kriging falls back on far from its data."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from dod.arrays import Array

DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}


def monomials(x: Array, degree: int) -> Array:
    """(n, terms): one, then the columns of x (n, d), then their squares and products."""
    columns = [np.ones((len(x), 1))]
    if degree >= 1:
        columns.append(x)
    if degree >= 2:
        first, second = np.triu_indices(x.shape[1])
        columns.append(x[:, first] * x[:, second])
    return np.hstack(columns)


@dataclass(frozen=True)
class Trend:
    degree: int
    terms: Array  # which monomials are used

    @classmethod
    def supported_by(cls, x: Array, name: str) -> "Trend":
        """The named polynomial without terms that x cannot tell apart, such as a two-level factor's square.

        Its degree is lowered until any one point can be left out.
        """
        for degree in range(DEGREES[name], 0, -1):
            terms = monomials(x, degree)
            preference = np.where(np.arange(terms.shape[1]) > x.shape[1], 1e-2, 1.0)  # lower degrees go first
            preference[0] = 1e2
            r, order = qr(terms * preference, mode="r", pivoting=True)
            rank = int((np.abs(r.diagonal()) > 1e-10 * abs(r[0, 0])).sum())
            if rank < len(x):
                return cls(degree, np.sort(order[:rank]))
        return cls(0, np.arange(1))

    def __call__(self, x: Array) -> Array:
        return monomials(x, self.degree)[:, self.terms]
