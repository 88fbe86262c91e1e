"""Brood selection: a child is the most promising of several, since a trial is dear."""

import numpy as np
from numpy.random import Generator
from scipy.stats import rankdata

from dod.arrays import Array
from dod.parallel import one_thread
from dod.surrogates.gaussian.search import fit_process
from dod.surrogates.genetic.genes import SettingsGenome

_BROOD = 10
_REMEMBERED = 100  # the latest trials; Kriging more of them would cost as much as the trials that it saves


class Broods:
    """A genome whose children are screened by Kriging the errors of those that were tried."""

    def __init__(self, genome: SettingsGenome) -> None:
        self._genome = genome
        self._tried, self._errors = np.empty((0, len(genome.space))), np.empty(0)

    def remember(self, chromosomes: Array, errors: Array) -> None:
        self._tried = np.concatenate([self._tried, chromosomes])[-_REMEMBERED:]
        self._errors = np.concatenate([self._errors, errors])[-_REMEMBERED:]

    def random(self, count: int, rng: Generator) -> Array:
        return self._genome.random(count, rng)

    def breed(self, mothers: Array, fathers: Array, rng: Generator) -> Array:
        broods = np.stack([self._genome.breed(mothers, fathers, rng) for _ in range(_BROOD)], axis=1)
        with one_thread():  # ranks, since a failure's error is infinite and a poor setting's may be huge
            ranks = fit_process(self._tried, rankdata(self._errors))
            mean, variance = ranks.predict(broods.reshape(-1, broods.shape[-1]))
        hope = (mean - np.sqrt(variance)).reshape(len(broods), _BROOD)
        return broods[np.arange(len(broods)), hope.argmin(axis=1)]
