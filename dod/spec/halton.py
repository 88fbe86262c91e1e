"""Evenly spread points in the unit cube, without the second that importing scipy.stats costs."""

from functools import cache
from itertools import count as count_from
from itertools import islice
from math import isqrt

import numpy as np

from dod.arrays import Array


def halton(count: int, size: int, rng: np.random.Generator) -> Array:
    """(count, size): Halton's sequence with each digit randomly permuted. Any first rows are spread too."""
    points = np.empty((count, size))
    for column, base in enumerate(_primes(size)):
        values, cell = np.zeros(1), 1.0
        while len(values) < count:
            cell /= base
            values = (cell * rng.permutation(base)[:, None] + values).ravel()[:count]
        points[:, column] = values[:count] + cell * rng.random(count)
    return points


@cache
def _primes(count: int) -> list[int]:
    return list(islice((n for n in count_from(2) if all(n % k for k in range(2, isqrt(n) + 1))), count))
