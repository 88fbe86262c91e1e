"""The one genetic algorithm. What a chromosome means, and how it varies, is up to its `Genome`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from dod.arrays import Array
from dod.errors import InputError
from dod.surrogates.base import require_choice

_TOURNAMENT = 4

# Chromosomes -> (their errors, the chromosomes), which it may have improved. A failure's error is inf.
Evaluate = Callable[[Array], tuple[Array, Array]]


class Genome(Protocol):
    """A kind of chromosome. The first axis of every array runs over individuals."""

    def random(self, count: int, rng: Generator) -> Array: ...

    def breed(self, mothers: Array, fathers: Array, rng: Generator) -> Array:
        """One child of each pair, by crossover and mutation."""


@dataclass(frozen=True)
class Generation:
    """A population, best first."""

    chromosomes: Array
    errors: Array


def evolve(
    genome: Genome, evaluate: Evaluate, *, population: int, elite: int, selection: str, seed: Any
) -> Iterator[Generation]:
    """Generations without end, starting with a random one. The `elite` best pass on unchanged.

    All random numbers are drawn here and none in `evaluate`, so it may run on any number of workers.
    """
    require_choice("selection", selection, _SELECTIONS)
    if not 0 <= elite < population:
        raise InputError(f"elite is {elite}, but must be below the population of {population}.")
    # scikit-learn's users may give a RandomState, from which SciPy's designs cannot draw.
    rng = np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
    errors, chromosomes = evaluate(genome.random(population, rng))
    while True:
        order = np.argsort(errors, kind="stable")
        chromosomes, errors = chromosomes[order], errors[order]
        yield Generation(chromosomes, errors)
        mothers, fathers = (
            chromosomes[_SELECTIONS[selection](errors, population - elite, rng)] for _ in "mf"
        )
        child_errors, children = evaluate(genome.breed(mothers, fathers, rng))
        chromosomes = np.concatenate([chromosomes[:elite], children])
        errors = np.concatenate([errors[:elite], child_errors])


def tournament(errors: Array, count: int, rng: Generator) -> Array:
    """Indices of `count` parents, each the best of a few drawn at random."""
    entrants = rng.integers(len(errors), size=(count, _TOURNAMENT))
    return entrants[np.arange(count), errors[entrants].argmin(axis=1)]


def roulette(errors: Array, count: int, rng: Generator) -> Array:
    """Indices of `count` parents, in proportion to a fitness that ignores the errors' unit and origin."""
    finite = errors[np.isfinite(errors)]
    if not len(finite):
        return rng.integers(len(errors), size=count)
    behind = (errors - finite.min()) / (np.median(finite) - finite.min() or 1.0)
    fitness = (1 + behind) ** -3.0  # the best has eight times the chance of the median
    return rng.choice(len(errors), count, p=fitness / fitness.sum())


_SELECTIONS = {"tournament": tournament, "roulette": roulette}
