"""The size at which each unknown constant would matter, in whatever units the user works.

It is the estimate that a modeller makes on an envelope: what is added together is alike, as Km and S are in
Km + S, and each term of a rate moves its species some way within the run. In logarithms these are linear
equations, which least squares solves together.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dod.arrays import Array
from dod.kinetics.system import System
from dod.kinetics.terms import PIECE, TIME, Graph, Op, Term, Value

TURNOVERS = 2.0  # of a species within a run
FIRM, FAINT = 10.0, 0.1  # weights: of what was measured or charged, and of the belief that species are alike
MOST_ADDENDS = 50

# A magnitude is a row: the power of each open constant, of each state, and then the logarithm of a number.
Sum = list[Array]  # the magnitude of each addend; none for zero


class Magnitude(NamedTuple):
    size: float
    doubt: float  # in logarithms: how far its equations disagree, as for a trace that comes from a bulk


def magnitudes(
    system: System,
    inputs: Mapping[Term, Any],
    wanted: Sequence[Term],
    peaks: Mapping[str, float],
    duration: float,
) -> dict[Term, Magnitude]:
    """Of the `wanted` inputs and of the states, given the other inputs and the peaks of some outputs."""
    measured = [system.outputs[name] for name in peaks]
    times = np.linspace(0, duration, 8)[:, None]
    dosed = [pair for jump in system.jumps for pair in zip(system.states, jump.states, strict=True)]
    graph = Graph([*system.rates, *system.initial, *measured, *(after for _, after in dosed)])
    balance = _Balance(graph, {**inputs, TIME: times, PIECE: times}, [*wanted, *system.states])

    def telling(value: Value) -> Sum:
        """A known constant may be as fast or as slow as it likes, and says nothing of the others."""
        return [row for row in balance.of(value) if row[: len(wanted)].any()]

    for output, peak in zip(measured, peaks.values(), strict=True):
        balance.alike(balance.of(output), balance.of(peak), FIRM)
    for state, start, rate in zip(system.states, system.initial, system.rates, strict=True):
        size = balance.of(state)
        balance.alike(telling(start) if state in measured else balance.of(start), size, FIRM)
        balance.alike(size, balance.of(system.states[0]), FAINT)
        balance.alike(telling(rate), [size[0] + balance.of(TURNOVERS / duration)[0]])
    for state, after in dosed:
        balance.alike(telling(after), balance.of(state))
    return dict(zip([*wanted, *system.states], balance.solve(), strict=True))


class _Balance:
    """Works out the magnitude of every term of a graph, and collects equations between them."""

    def __init__(self, graph: Graph, inputs: Mapping[Term, Any], open_terms: Sequence[Term]) -> None:
        *rows, self._number = np.eye(len(open_terms) + 1)
        self._equations = [0 * self._number]
        terms = Graph([*graph.unknowns, *graph.operations])
        values = terms.evaluate({**inputs, **dict.fromkeys(open_terms, math.nan)})
        self._values: dict[Any, Any] = dict(zip(terms.results, values, strict=True))
        self._sums: dict[Value, Sum] = {term: [row] for term, row in zip(open_terms, rows, strict=True)}
        for term in graph.operations:
            if any(argument in self._sums for argument in term.arguments):  # else its value is known
                found = self._worked_out(term)
                self._sums[term] = found if len(found) <= MOST_ADDENDS else self._merged(found)

    def of(self, value: Value) -> Sum:
        if value in self._sums:
            return self._sums[value]
        sizes = np.abs(np.ravel(self._values.get(value, value)))
        sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
        return [math.log(np.median(sizes)) * self._number] if sizes.size else []

    def alike(self, these: Sum, those: Sum, weight: float = 1.0) -> None:
        self._equations += [weight * (this - that) for this in these for that in those]

    def solve(self) -> list[Magnitude]:
        equations = np.array(self._equations)
        powers, numbers = equations[:, :-1], equations[:, -1]
        logarithms = np.linalg.lstsq(powers, -numbers, rcond=1e-9)[0]
        squares, involved = (powers @ logarithms + numbers) ** 2, powers != 0
        doubts = np.sqrt(squares @ involved / involved.sum(axis=0).clip(1))
        return list(map(Magnitude, np.exp(logarithms.clip(-200, 200)), doubts))

    def _worked_out(self, term: Term) -> Sum:
        parts = [self.of(argument) for argument in term.arguments]
        if term.op is Op.MULTIPLY_ADD:
            shorter, longer = sorted(parts[:2], key=len)
            return [row + factor for factor in self._merged(shorter) for row in longer] + parts[2]
        if term.op is Op.DIVIDE:
            return [row - divisor for divisor in self._merged(parts[1]) for row in parts[0]]
        if term.op is Op.SELECT:
            return parts[1] + parts[2]
        # The sides of a comparison are alike. An exponent, or the argument of a function, is about 1.
        self.alike(parts[-1], parts[0] if term.op is Op.LESS else self.of(1.0))
        if term.op is Op.POWER:
            exponent = np.mean(self._values.get(term.arguments[1], term.arguments[1]))
            return [row * (exponent if np.isfinite(exponent) else 1) for row in self._merged(parts[0])]
        return self.of(1.0)

    def _merged(self, addends: Sum) -> Sum:
        """One magnitude for them all."""
        if len(addends) < 2:
            return addends
        mean = [np.mean(addends, axis=0)]
        self.alike(addends, mean, 2.0)
        return mean
