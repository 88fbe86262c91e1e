"""GEP's chromosomes and the operators that vary them.

A population is an array (individuals, genes, positions, 2): at each position a symbol and a numerical
constant, which travels with it. A gene's head holds any symbols and its tail only terminals. Read breadth
first, as a K-expression, every such gene is a complete formula, so no operator can make an invalid one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from dod.arrays import Array
from dod.surrogates.gep.symbols import Symbol, arity

_ODDS: dict[int, float] = {Symbol.ADD: 2, Symbol.MUL: 5, Symbol.DIV: 2, Symbol.SQUARE: 2}  # others have 1


@dataclass(frozen=True)
class FormulaGenome:
    functions: tuple[int, ...]
    input_odds: Array  # (inputs,) the chance that a terminal reads each
    genes: int
    head: int
    mutation: float  # the mean number of point mutations in a chromosome
    transposition: float  # the chance of each of its three kinds
    recombination: float  # likewise

    @property
    def length(self) -> int:
        """The head, and a tail long enough for a head of nothing but the widest function."""
        return self.head + self.head * (max(map(arity, self.functions)) - 1) + 1

    def random(self, count: int, rng: Generator) -> Array:
        shape = (count, self.genes, self.length)
        return self._draw(np.broadcast_to(np.arange(self.length), shape), rng)

    def breed(self, mothers: Array, fathers: Array, rng: Generator) -> Array:
        children = mothers.copy()
        for recombine in (_one_point, _two_point, _whole_gene):
            chosen = rng.random(len(children)) < self.recombination
            swapped = recombine(int(chosen.sum()), self.genes, self.length, rng)
            children[chosen] = np.where(swapped[..., None], fathers[chosen], children[chosen])
        for transpose in (self._insert_sequence, self._insert_root, _gene_to_front):
            chosen = rng.random(len(children)) < self.transposition
            children[chosen] = transpose(children[chosen], rng)
        self._refill(children, fathers, rng)
        self._mutate(children, rng)
        return children

    def _draw(self, positions: Array, rng: Generator) -> Array:
        """(..., 2): a random symbol that is allowed at each position, and its constant."""
        shape = positions.shape
        odds = np.array([_ODDS.get(function, 1.0) for function in self.functions])
        functions = rng.choice(self.functions, shape, p=odds / odds.sum())
        inputs = rng.choice(len(self.input_odds), shape, p=self.input_odds)
        shifted = rng.random(shape) < 0.35
        terminals = np.where(rng.random(shape) < 0.15, Symbol.CONSTANT, Symbol.INPUT + 2 * inputs + shifted)
        # Functions thin out along the head, so that short genes are common and long ones possible.
        is_function = (positions < self.head) & (rng.random(shape) < 0.8 - 0.5 * positions / self.head)
        constants = rng.choice([-1.0, 1.0], shape, p=[0.35, 0.65]) * rng.lognormal(0.2, 0.9, shape)
        return np.stack([np.where(is_function, functions, terminals), constants], axis=-1)

    def _refill(self, children: Array, fathers: Array, rng: Generator) -> None:
        """Put a new gene, or a mutant of one of the father's, in place of each idle one. It risks nothing."""
        child, gene = np.nonzero(children[:, :, 0, 0] == Symbol.CONSTANT)
        fresh = self._draw(np.broadcast_to(np.arange(self.length), (len(child), self.length)), rng)
        copies = fathers[child, rng.integers(self.genes, size=len(child))]
        kept = (rng.random(fresh.shape[:2]) > 0.2) & (rng.random((len(child), 1)) < 0.7)
        children[child, gene] = np.where(kept[..., None], copies, fresh)

    def _mutate(self, children: Array, rng: Generator) -> None:
        """Redraw single positions, mostly early ones as those are expressed, and sometimes a whole gene."""
        odds = 0.85 ** np.arange(self.length)
        hit = rng.random(children.shape[:3]) < self.mutation / self.genes * odds / odds.sum()
        hit |= rng.random((*children.shape[:2], 1)) < 0.25 * self.mutation / self.genes
        children[hit] = self._draw(np.nonzero(hit)[2], rng)

    def _insert_sequence(self, chromosomes: Array, rng: Generator) -> Array:
        """IS transposition: a short sequence from anywhere is copied into a head, after its root."""
        count = len(chromosomes)
        starts = rng.integers(self.length, size=count)
        return self._insert(chromosomes, starts, 1 + rng.integers(self.head, size=count), rng)

    def _insert_root(self, chromosomes: Array, rng: Generator) -> Array:
        """RIS transposition: a sequence from the start of a gene, where functions lie, becomes a root."""
        count = len(chromosomes)
        return self._insert(chromosomes, None, np.zeros(count, dtype=int), rng)

    def _insert(self, chromosomes: Array, starts: Array | None, sites: Array, rng: Generator) -> Array:
        """Copy one to three symbols to `sites` in one gene's head. What is pushed past the head is lost."""
        rows, position = np.arange(len(chromosomes)), np.arange(self.head)
        source, target = rng.integers(self.genes, size=(2, len(rows)))
        donors, heads = chromosomes[rows, source], chromosomes[rows, target, : self.head]
        if starts is None:
            starts = ((donors[..., 0] < Symbol.CONSTANT) * rng.random(donors.shape[:2])).argmax(axis=1)
        offset, length = position - sites[:, None], rng.integers(1, 4, size=(len(rows), 1))
        copied = donors[rows[:, None], (starts[:, None] + offset) % self.length]
        pushed = heads[rows[:, None], np.where(offset >= length, position - length, position)]
        inside = (offset >= 0) & (offset < length)
        chromosomes[rows, target, : self.head] = np.where(inside[..., None], copied, pushed)
        return chromosomes


def _gene_to_front(chromosomes: Array, rng: Generator) -> Array:
    """Gene transposition. The sum is unchanged, but recombination then pairs other genes."""
    count, genes = chromosomes.shape[:2]
    order = np.argsort(np.arange(genes) != rng.integers(genes, size=(count, 1)), axis=1, kind="stable")
    return chromosomes[np.arange(count)[:, None], order]


def _one_point(count: int, genes: int, length: int, rng: Generator) -> Array:
    """(count, genes, length): which positions come from the father."""
    place = np.arange(genes * length).reshape(genes, length)
    return place >= rng.integers(genes * length, size=(count, 1, 1))


def _two_point(count: int, genes: int, length: int, rng: Generator) -> Array:
    return _one_point(count, genes, length, rng) ^ _one_point(count, genes, length, rng)


def _whole_gene(count: int, genes: int, length: int, rng: Generator) -> Array:
    return np.arange(genes)[:, None] == rng.integers(genes, size=(count, 1, 1))
