"""Designs that cover the unit cube evenly, as points (runs, factors)."""

import numpy as np

from dod.arrays import Array

SWAP_ROUNDS = 200


def latin_hypercube(runs: int, factors: int, rng: np.random.Generator) -> Array:
    """One run in the middle of each of `runs` equal slices of every factor, paired at random."""
    return (rng.random((runs, factors)).argsort(axis=0) + 0.5) / runs


def space_filling(runs: int, factors: int, rng: np.random.Generator) -> Array:
    """A Latin hypercube whose runs lie far apart: values are swapped while that lowers the sum of 1 / d^6."""
    x = latin_hypercube(runs, factors, rng)
    if runs > 500:  # a round costs runs squared, and so many cover the cube well anyway
        return x
    squared = squared_distances(x, x)
    for row, column in rng.integers((runs, factors), size=(SWAP_ROUNDS, 2)):
        gaps = (x[:, column, None] - x[:, column]) ** 2
        shift = gaps - gaps[row]  # [partner, other]: what a swap with the partner adds to row's distances
        bystanders = ~np.eye(runs, dtype=bool) & (np.arange(runs) != row)
        before = _crowding(squared[row], bystanders) + _crowding(squared, bystanders)
        after = _crowding(squared[row] + shift, bystanders) + _crowding(squared - shift, bystanders)
        partner = np.argmin(after - before)
        x[[row, partner], column] = x[[partner, row], column]
        squared = squared_distances(x, x)
    return x


def sobol(runs: int, factors: int, rng: np.random.Generator) -> Array:
    """The start of a scrambled Sobol sequence."""
    from scipy.stats import qmc

    return qmc.Sobol(factors, rng=rng).random_base2((runs - 1).bit_length())[:runs]


def farthest_first(candidates: Array, taken: Array, count: int, weights: Array | float = 1.0) -> list[int]:
    """Up to `count` rows of `candidates`, each as far as can be from `taken` and from those before it.

    Each candidate's squared distance is multiplied by its weight. Keep the points near the origin.
    """
    nearest = squared_distances(candidates, taken).min(axis=1, initial=np.inf)
    lengths = np.vecdot(candidates, candidates)
    rows = []
    for _ in range(min(count, len(candidates))):
        gaps = weights * nearest
        row = int(np.argmax(gaps >= (1 - 1e-9) * gaps.max()))  # rounding errors must not settle a tie
        nearest = np.minimum(nearest, np.abs(lengths + lengths[row] - 2 * (candidates @ candidates[row])))
        nearest[row] = -np.inf
        rows.append(row)
    return rows


def squared_distances(a: Array, b: Array) -> Array:
    """(len(a), len(b))"""
    return np.maximum((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T, 0)


def _crowding(squared: Array, counted: Array) -> Array:
    return (counted / np.where(counted, squared, 1) ** 3).sum(axis=1)
