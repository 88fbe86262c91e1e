"""The compiled loop. It knows no network and no method, and is kept small so that it compiles quickly.

A register holds one number for each of `LANES` runs. Playing the tape tries one step of each run, at that
run's own step size. A lane whose run has ended takes the next one waiting.

numba's cache watches this file alone: touch it after a change to `simd` or to the constants of `tape`.
"""

import math
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

from dod.arrays import Array
from dod.kinetics.solver.simd import divide, less, load, multiply_add, repeat, select, store
from dod.kinetics.solver.tape import LANES, NONE, NOW, OUTCOME, STATES, Program
from dod.kinetics.terms import Op

SUM, DIVIDE, LESS, SELECT, POWER, EXP, LOG, FLOOR, SIN, TANH, _ = map(int, Op)

# Nothing here allocates or is called from C, and leaving out the code for that shortens compiling.
_LEAN: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_INNER: dict[str, Any] = _LEAN | {"no_cpython_wrapper": True}


@njit(**_INNER)
def _function(op: int, a: float, b: float) -> float:
    if op == POWER:
        return a**b
    if op == EXP:
        return math.exp(a)
    if op == LOG:
        return math.log(a)
    if op == FLOOR:
        return a // 1.0
    if op == SIN:
        return math.sin(a)
    if op == TANH:
        return math.tanh(a)
    return math.gamma(a + 1.0)


@njit(**_INNER)
def _play(lines: Array, addends: Array, weights: Array, registers: Array, width: int) -> None:
    for i in range(lines.shape[0]):
        op, target, a, b, c = lines[i, 0], lines[i, 1], lines[i, 2], lines[i, 3], lines[i, 4]
        if op == SUM:
            total = repeat(0.0)
            for j in range(c, lines[i, 5]):
                total = multiply_add(repeat(weights[j]), load(registers, addends[j, 0]), total)
            for j in range(lines[i, 5], lines[i, 6]):
                total = multiply_add(load(registers, addends[j, 0]), load(registers, addends[j, 1]), total)
            if b != NONE:
                total = multiply_add(total, load(registers, a), load(registers, b))
            elif a != NONE:
                total = multiply_add(total, load(registers, a), repeat(0.0))
            store(registers, target, total)
        elif op == DIVIDE:
            store(registers, target, divide(load(registers, a), load(registers, b), load(registers, c)))
        elif op == LESS:
            store(registers, target, less(load(registers, a), load(registers, b), load(registers, c)))
        elif op == SELECT:
            store(registers, target, select(load(registers, a), load(registers, b), load(registers, c)))
        else:
            for lane in range(width):
                registers[target, lane] = _function(op, registers[a, lane], registers[b, lane])


@njit(nogil=True, cache=True, fastmath={"contract"}, **_LEAN)
def advance(
    program: Program,
    registers: Array,
    lanes: Array,
    rows: Array,
    runs: Array,
    times: Array,
    out: Array,
) -> None:
    """Step each of `runs` until it has an outcome, and fill `out` (runs, m, states) at the `times` it passes.

    `rows` holds what each run puts in the first registers, and gets back the values that it ends with.
    `lanes` (2, LANES) starts at -1, and keeps each lane's row and next sample.
    """
    lines, addends, weights, updates, curves, later = program
    width = min(len(runs), LANES)
    started = finished = 0
    while finished < len(runs):
        for lane in range(width):
            if lanes[0, lane] < 0 and started < len(runs):
                lanes[0, lane], lanes[1, lane] = started, 0
                for register in range(rows.shape[1]):
                    registers[register, lane] = rows[started, register]
                started += 1

        _play(lines, addends, weights, registers, width)

        for lane in range(width):
            if lanes[0, lane] < 0:
                continue
            run, sample = runs[lanes[0, lane]], lanes[1, lane]
            start, end = registers[NOW, lane], registers[later, lane]
            while sample < times.shape[1] and times[run, sample] < end:
                done = (times[run, sample] - start) / (end - start)
                left = 1.0 - done
                for state in range(out.shape[2] if done >= 0 else 0):  # Hermite's cubic, plus a bump
                    first, last = registers[STATES + state, lane], registers[curves[state, 0], lane]
                    out[run, sample, state] = (
                        first
                        + done * done * (1.0 + 2.0 * left) * (last - first)
                        + done * left * left * registers[curves[state, 1], lane]
                        - done * done * left * registers[curves[state, 2], lane]
                        + done * done * left * left * registers[curves[state, 3], lane]
                    )
                sample += 1
            lanes[1, lane] = sample

        for i in range(len(updates)):
            test, new = load(registers, updates[i, 0]), load(registers, updates[i, 1])
            store(registers, NOW + i, select(test, new, load(registers, NOW + i)))

        for lane in range(width):
            if lanes[0, lane] >= 0 and registers[OUTCOME, lane] != 0:
                for register in range(NOW + len(updates)):
                    rows[lanes[0, lane], register] = registers[register, lane]
                lanes[0, lane] = -1
                finished += 1


class _Cache(FunctionCache):
    """numba's own first sets up the whole compiler, which takes 0.3 s. Running `advance` needs none of it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


advance._cache = _Cache(advance.py_func)
