"""Flattens the graph of one step into instructions on numbered registers.

The registers are, in order: what a run carries from step to step (those named below, then its states), its
own constants, numbers that all runs share, and working space.

Speed is bound by loads and stores, so a chain of multiply-adds becomes one instruction that keeps its total
in the processor: (the sum of weights times registers, and of products of two registers) * a + b.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dod.arrays import Array
from dod.kinetics.terms import Graph, Op, Term, Value

LANES = 32  # enough to hide the cost of reading an instruction, and few enough to stay in the cache
NONE, NOW, STEP, OUTCOME, TRIES, WARNINGS, STATES = range(7)


class Program(NamedTuple):
    lines: Array  # (count, 7): operation, target, a, b, c; for a sum, c and the last two mark off its addends
    addends: Array  # (count, 2) registers
    weights: Array  # (count,) for those addends that have one register
    updates: Array  # (carried, 2): where a test is, and the value that is carried on if it holds
    curves: Array  # (states, 4): where each state's end value, its slopes at both ends and its bump are
    later: int  # where the time after the step is


@dataclass(frozen=True)
class Tape:
    program: Program
    constants: Graph  # the parts of the step that never change within a run, so NumPy works them out
    start: Array  # (registers,) with the shared numbers in their places

    def registers(self) -> Array:
        """(registers, LANES), starting on a cache line so that no SIMD load straddles two."""
        size = self.start.size * LANES
        space = np.empty(size + 8)
        registers = space[-space.ctypes.data % 64 // 8 :][:size].reshape(-1, LANES)
        registers[:] = self.start[:, None]
        return registers


@dataclass(slots=True)
class _Instruction:
    result: Term
    arguments: tuple[Value, ...] = ()
    scaled: list[tuple[Value, float]] = field(default_factory=list)
    products: list[tuple[Value, Value]] = field(default_factory=list)

    def reads(self) -> list[Value]:
        return [*self.arguments, *(a for a, _ in self.scaled), *(a for pair in self.products for a in pair)]


def assemble(
    carried: Sequence[Term], updates: Sequence[tuple[Value, Value]], curves: Sequence[Sequence[Value]]
) -> Tape:
    """The tape that works out `curves`, and a test and a new value for each of the `carried`, time first."""
    kept = [value for row in (*updates, *curves) for value in row]
    instructions = _instructions(Graph(kept))
    reads = [instruction.reads() for instruction in instructions]
    read = dict.fromkeys([*kept, *(value for values in reads for value in values)])
    constants = [value for value in read if isinstance(value, Term) and not value.varies]
    numbers = [value for value in read if not isinstance(value, Term)]
    settled: list[Value] = [*carried, *constants, *numbers]
    place = {value: index for index, value in enumerate(settled, NOW)}
    _allocate(instructions, reads, kept, place)

    start = np.zeros(max(place.values()) + 1)
    start[[place[number] for number in numbers]] = numbers
    updates_at, curves_at = [
        np.array([[place[value] for value in row] for row in table], np.uint32) for table in (updates, curves)
    ]
    program = Program(*_encode(instructions, place), updates_at, curves_at, place[updates[0][1]])
    return Tape(program, Graph(constants), start)


def _instructions(graph: Graph) -> list[_Instruction]:
    steps = [term for term in graph.operations if term.varies]
    uses = Counter([*graph.results, *graph.results, *(value for term in steps for value in term.arguments)])
    spare = {term for term in steps if term.op is Op.MULTIPLY_ADD and uses[term] == 1}  # need no register
    taken: set[Term] = set()
    instructions = []
    for term in reversed(steps):
        if term not in taken:
            is_sum = term.op is Op.MULTIPLY_ADD
            instructions.append(_sum(term, spare, taken) if is_sum else _Instruction(term, term.arguments))
    return instructions[::-1]


def _sum(result: Term, spare: set[Term], taken: set[Term]) -> _Instruction:
    """The instruction for `result`, which takes in as many `spare` terms as it can."""
    instruction = _Instruction(result)
    a, b, c = result.arguments
    waiting: list[tuple[Value, float]] = [(result, 1.0)]
    if isinstance(b, Term) and c not in spare and (a in spare or b in spare):
        inner, factor = (a, b) if a in spare else (b, a)
        instruction.arguments, waiting = (factor, c) if c != 0 else (factor,), [(inner, 1.0)]
    while waiting:
        value, weight = waiting.pop()
        if not isinstance(value, Term):
            instruction.scaled += [(1.0, value * weight)] * (value != 0)
            continue
        if value is result or value in spare:
            a, b, c = value.arguments
            if weight == 1 or not isinstance(b, Term):
                taken.add(value)
                waiting.append((c, weight))
                if isinstance(b, Term):
                    instruction.products.append((a, b))
                else:
                    waiting.append((a, weight * b))
                continue
        instruction.scaled.append((value, weight))
    return instruction


def _allocate(
    instructions: Sequence[_Instruction],
    reads: Sequence[list[Value]],
    kept: Sequence[Value],
    place: dict[Value, int],
) -> None:
    """Give each result a register in `place`, reusing the last one freed, which is still in the cache."""
    last_read = {value: index for index, values in enumerate(reads) for value in values}
    for value in (*kept, *place):
        last_read.pop(value, None)
    free: list[int] = []
    unused = iter(range(NOW + len(place), 2**32))
    for index, (instruction, values) in enumerate(zip(instructions, reads, strict=True)):
        free += [place[value] for value in dict.fromkeys(values) if last_read.get(value) == index]
        place[instruction.result] = free.pop() if free else next(unused)


def _encode(instructions: Sequence[_Instruction], place: dict[Value, int]) -> tuple[Array, Array, Array]:
    lines = []
    addends: list[tuple[int, int, float]] = []
    for instruction in instructions:
        a, b, c, *_ = *(place[value] for value in instruction.arguments), NONE, NONE, NONE
        first = len(addends)
        addends += [(place[value], NONE, weight) for value, weight in instruction.scaled]
        middle = len(addends)
        addends += [(place[left], place[right], 0.0) for left, right in instruction.products]
        op = instruction.result.op
        lines.append(
            (op, place[instruction.result], a, b, first if op is Op.MULTIPLY_ADD else c, middle, len(addends))
        )
    table = np.array(addends)
    return np.array(lines, np.uint32), table[:, :2].astype(np.uint32), table[:, 2].copy()
