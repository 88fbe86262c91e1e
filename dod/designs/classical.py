"""The classical designs, as points (runs, factors) in the unit cube: 0 is a low setting and 1 a high one."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from dod.arrays import Array
from dod.errors import InputError, LimitError

MAX_RUNS = 4096
LONGEST_WORD = 6  # aliases among more factors than this do not matter in practice


def factorial(levels: Sequence[int]) -> Array:
    """Every combination of evenly spaced levels; `levels` gives their number for each factor."""
    check_size(math.prod(levels))
    return np.array(list(itertools.product(*(np.linspace(0, 1, count) for count in levels))))


def fractional(factors: int, runs: int | None = None, resolution: int = 4) -> Array:
    """A regular two-level fraction of `runs` runs, or else the smallest found with that resolution."""
    if runs is None:
        power = factors.bit_length()
        while power < factors and any(_generators(factors, power)[1][:resolution]):
            power += 1
    else:
        power = min(runs.bit_length() - 1, factors)
        if 2**power <= factors:
            raise InputError(
                f"A fractional design of {factors} factors needs at least {2 ** factors.bit_length()} runs, "
                f"not {runs}. Raise the design's size."
            )
    columns, _ = _generators(factors, power)
    return (np.bitwise_count(np.arange(2**power)[:, None] & columns) % 2).astype(float)


def central_composite(factors: int, face_centred: bool = False) -> Array:
    """A cube of resolution V, a star and the centre.

    The star's points lie on the bounds. The cube does too if `face_centred`, and is otherwise drawn in until
    the design is rotatable.
    """
    cube = 2 * fractional(factors, resolution=5) - 1
    shrink = 1 if face_centred else len(cube) ** 0.25
    star = np.concatenate([-np.eye(factors), np.eye(factors)])
    return (np.concatenate([np.zeros((1, factors)), cube / shrink, star]) + 1) / 2


def box_behnken(factors: int) -> Array:
    """The centre, and a square for each pair of factors with the others at their middle."""
    if factors < 3:
        raise InputError(
            f"A Box-Behnken design needs at least 3 numeric factors, not {factors}. Use a face-centred one."
        )
    check_size(2 * factors * (factors - 1) + 1)
    squares = np.full((math.comb(factors, 2), 4, factors), 0.5)
    for square, pair in zip(squares, itertools.combinations(range(factors), 2), strict=True):
        square[:, pair] = factorial([2, 2])
    return np.concatenate([np.full((1, factors), 0.5), *squares])


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise LimitError(
            f"This design has {runs:,} runs; the limit is {MAX_RUNS:,}. Choose a space-filling start."
        )


def _generators(factors: int, power: int) -> tuple[list[int], list[int]]:
    """Each factor as a product of base factors (the bits of a number), and the alias words of each length.

    A greedy choice can corner itself, so it is tried on several families of products: the odd ones, which
    guarantee resolution IV, and those up to each length.
    """
    check_size(2**power)
    products = np.arange(1, 2**power)
    lengths = np.bitwise_count(products)
    families = [products[lengths % 2 == 1], *(products[lengths <= most] for most in range(2, power + 1))]
    tries = [_least_aliased(factors, power, family) for family in families if len(family) >= factors]
    return min(tries, key=lambda found: found[1])


def _least_aliased(factors: int, power: int, products: Array) -> tuple[list[int], list[int]]:
    """Add one factor at a time, each where it makes the fewest short words."""
    sets = np.zeros((LONGEST_WORD + 1, 2**power), dtype=np.int64)  # [size, product]: sets of factors so far
    sets[0, 0] = 1
    columns: list[int] = []
    for _ in range(factors):
        column = int(products[np.lexsort(sets[-2::-1, products])[0]])
        if len(columns) < power:
            column = 1 << len(columns)
        sets[1:] += sets[:-1, np.arange(2**power) ^ column]
        columns.append(column)
    return columns, [0, *sets[1:, 0].tolist()]
