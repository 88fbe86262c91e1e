"""Flattens the graph of one step into instructions on numbered registers.

The registers are, in order: what a run carries from step to step (the five below, then its states), its own
constants, numbers that all runs share, and working space.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dod.arrays import Array
from dod.kinetics.terms import Graph, Op, Term, Value, Varies, varies

LANES = 32  # enough to hide the cost of reading an instruction, and few enough to stay in the cache
NOW, STEP, OUTCOME, TRIES, WARNINGS, STATES = range(6)


@dataclass(frozen=True)
class Tape:
    instructions: Array  # (count, 5): the operation, its target and three arguments
    curve: Array  # (1 + states, 5), see `kernel.advance`
    constants: Graph  # the parts of the step that never change within a run, so NumPy works them out
    start: Array  # (registers,) with the shared numbers in their places

    def registers(self) -> Array:
        """(registers, LANES), starting on a cache line so that no SIMD load straddles two."""
        size = self.start.size * LANES
        space = np.empty(size + 8)
        registers = space[-space.ctypes.data % 64 // 8 :][:size].reshape(-1, LANES)
        registers[:] = self.start[:, None]
        return registers


def assemble(carried: Sequence[Term], following: Sequence[Value], curve: Sequence[Sequence[Value]]) -> Tape:
    """The tape that works out `curve`, and then replaces the `carried` values by the `following` ones."""
    curve = [[_copy(value) if value in carried else value for value in row] for row in curve]
    following = [_copy(value) if value in carried else value for value in following]
    graph = Graph([*following, *(value for row in curve for value in row)])
    steps = [term for term in graph.operations if term.varies]
    read = dict.fromkeys([0.0, 1.0, *graph.results, *(value for term in steps for value in term.arguments)])
    constants = [value for value in read if isinstance(value, Term) and not varies(value)]
    numbers = [value for value in read if not isinstance(value, Term)]

    place: dict[Value, int] = {value: index for index, value in enumerate([*carried, *constants, *numbers])}
    first_number = len(carried) + len(constants)
    lines = _allocate(steps, graph.results, place)
    lines += [(Op.MULTIPLY_ADD, i, place[value], place[1.0], place[0.0]) for i, value in enumerate(following)]
    start = np.zeros(max(place.values()) + 1)
    start[first_number : first_number + len(numbers)] = numbers
    places = np.array([[place[value] for value in row] for row in curve], np.uint32)
    return Tape(np.array(lines, np.uint32), places, Graph(constants), start)


def _copy(value: Value) -> Term:
    return Term(Varies.FREELY, Op.MULTIPLY_ADD, (value, 1.0, 0.0))


def _allocate(steps: Sequence[Term], kept: Sequence[Value], place: dict[Value, int]) -> list[tuple[int, ...]]:
    """Give each step a register in `place`, reusing the one most lately freed, which is still in the cache."""
    last_reader = {value: term for term in steps for value in term.arguments}
    for value in (*kept, *place):
        last_reader.pop(value, None)
    free: list[int] = []
    size = len(place)
    lines = []
    for term in steps:
        for value in term.arguments:
            if last_reader.get(value) is term:
                del last_reader[value]
                free.append(place[value])
        if not free:
            free.append(size)
            size += 1
        place[term] = free.pop()
        lines.append((term.op, place[term], *[place[value] for value in term.arguments], 0, 0)[:5])
    return lines
