"""An estimator's settings as a chromosome of real, whole-number and categorical genes."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.stats import qmc

from dod.arrays import Array
from dod.errors import InputError

_LOG_RATIO = 100  # a positive range this wide is searched on a log scale


@dataclass(frozen=True)
class SettingsGenome:
    """Every gene is a number in [0, 1], which `decode` turns into a value from its entry in `space`.

    An entry is a range `(low, high)`, whole if both ends are; a list of choices; or a SciPy distribution.
    """

    space: Mapping[str, Any]
    crossover: float  # the chance that a child mixes its parents
    mutation: float  # the chance that a child mutates

    def __post_init__(self) -> None:
        if not isinstance(self.space, Mapping) or not self.space:
            raise InputError("The search space must be a dict of settings, such as {'C': (0.1, 1000.0)}.")
        for name, entry in self.space.items():
            if not _is_usable(entry):
                raise InputError(
                    f"Cannot search {name} over {entry!r}. Give a range (low, high), a list of choices "
                    "or a SciPy distribution."
                )

    def decode(self, chromosome: Array) -> dict[str, Any]:
        genes = np.clip(chromosome, 1e-9, 1 - 1e-9).tolist()
        return {name: _value(self.space[name], gene) for name, gene in zip(self.space, genes, strict=True)}

    def random(self, count: int, rng: Generator) -> Array:
        return qmc.LatinHypercube(len(self.space), rng=rng).random(count)

    def breed(self, mothers: Array, fathers: Array, rng: Generator) -> Array:
        count, size = mothers.shape
        unordered = np.array([_is_choice(entry) for entry in self.space.values()])
        # Mostly along the line through the parents, and past them, which follows a valley in any direction.
        mix = rng.uniform(-0.5, 1.5, (count, 1)) + rng.normal(0, 0.2, (count, size))
        mix = np.where(unordered, rng.integers(2, size=(count, size)), mix)
        children = mothers + (rng.random((count, 1)) < self.crossover) * mix * (fathers - mothers)

        # A copy of its mother would teach nothing, so it always mutates.
        mutant = (rng.random(count) < self.mutation) | np.all(children == mothers, axis=1)
        hit = rng.random((count, size)) < 1 / size
        hit[np.arange(count), rng.integers(size, size=count)] = True
        nudged = children + rng.normal(size=(count, size)) * 10 ** rng.uniform(-1.5, -0.5, (count, 1))
        changed = np.where(unordered, rng.random((count, size)), nudged)
        children = np.where(hit & (mutant & (self.mutation > 0))[:, None], changed, children)
        return np.abs(1 - np.abs(1 - children % 2))  # reflected at 0 and 1


def _is_range(entry: Any) -> bool:
    numbers = isinstance(entry, tuple) and all(isinstance(e, Real) and not isinstance(e, bool) for e in entry)
    return numbers and len(entry) == 2


def _is_choice(entry: Any) -> bool:
    return isinstance(entry, list | tuple | range | np.ndarray) and not _is_range(entry)


def _is_usable(entry: Any) -> bool:
    if _is_range(entry):
        return -np.inf < entry[0] <= entry[1] < np.inf
    return len(entry) > 0 if _is_choice(entry) else hasattr(entry, "ppf")


def _value(entry: Any, gene: float) -> Any:
    if _is_choice(entry):
        return entry[int(gene * len(entry))]
    if not _is_range(entry):
        return (int if hasattr(entry, "pmf") else float)(entry.ppf(gene))
    low, high = entry
    whole = isinstance(low, Integral) and isinstance(high, Integral)
    top = high + 1 if whole else high
    value = low * (top / low) ** gene if 0 < low <= high / _LOG_RATIO else low + gene * (top - low)
    return int(np.floor(value)) if whole else float(value)
