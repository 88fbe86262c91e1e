"""The compiled loop. It knows no network and no method, and is kept small so that it compiles quickly.

A register holds one number for each of `LANES` runs. Playing the tape tries one step of each run, at that
run's own step size. A lane whose run has ended takes the next one waiting.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from dod.arrays import Array
from dod.kinetics.solver.tape import LANES, OUTCOME, STATES
from dod.kinetics.terms import Op

MULTIPLY_ADD, DIVIDE, LESS, SELECT, POWER, EXP, LOG, FLOOR, SIN, TANH, _ = map(int, Op)

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS, _ONES = _VECTOR([0.0] * LANES), _VECTOR([1.0] * LANES)


def _on_all_lanes(operation: Callable[..., Any]) -> Any:
    """`registers[target] = operation(registers[a], registers[b], registers[c])` as SIMD instructions.

    numba will not vectorise the plain loop, because it cannot prove that the rows do not overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        rows = builder.bitcast(data, _VECTOR.as_pointer())
        target, *sources = (builder.gep(rows, [row]) for row in arguments[1:])
        builder.store(operation(builder, *(builder.load(row, align=8) for row in sources)), target, align=8)

    @intrinsic
    def typed(context: Any, registers: Any, target: Any, a: Any, b: Any, c: Any) -> Any:
        return types.void(registers, target, a, b, c), generate

    return typed


def _fused(builder: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f64"), operands
    )


_multiply_add = _on_all_lanes(_fused)
_divide = _on_all_lanes(lambda do, a, b, c: do.fdiv(a, b))
_less = _on_all_lanes(lambda do, a, b, c: do.select(do.fcmp_ordered("<", a, b), _ONES, _ZEROS))
_select = _on_all_lanes(lambda do, a, b, c: do.select(do.fcmp_ordered("==", a, _ZEROS), c, b))

_inner = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


@_inner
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


@_inner
def _play(tape: Array, registers: Array, width: int) -> None:
    for line in range(tape.shape[0]):
        op, target, a, b, c = tape[line, 0], tape[line, 1], tape[line, 2], tape[line, 3], tape[line, 4]
        if op == MULTIPLY_ADD:
            _multiply_add(registers, target, a, b, c)
        elif op == DIVIDE:
            _divide(registers, target, a, b, c)
        elif op == LESS:
            _less(registers, target, a, b, c)
        elif op == SELECT:
            _select(registers, target, a, b, c)
        else:
            for lane in range(width):
                registers[target, lane] = _function(op, registers[a, lane], registers[b, lane])


@njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, nogil=True, cache=True)
def advance(
    tape: Array,
    curve: Array,
    registers: Array,
    lanes: Array,
    rows: Array,
    runs: Array,
    times: Array,
    out: Array,
) -> None:
    """Step each of `runs` until it has an outcome, and fill `out` (runs, m, states) at the `times` it passes.

    `rows` holds what each run puts in the first registers, and gets back the values that it ends with.
    `curve` (1 + states, 5) names the registers that describe the last step: first its start and end time, then
    each state's quartic. `lanes` (2, LANES) starts at -1, and keeps each lane's row and next sample.
    """
    width = min(len(runs), LANES)
    started = finished = 0
    while finished < len(runs):
        for lane in range(width):
            if lanes[0, lane] < 0 and started < len(runs):
                lanes[0, lane], lanes[1, lane] = started, 0
                for register in range(rows.shape[1]):
                    registers[register, lane] = rows[started, register]
                started += 1
        _play(tape, registers, width)
        for lane in range(width):
            row, sample = lanes[0, lane], lanes[1, lane]
            if row < 0:
                continue
            run, start, end = runs[row], registers[curve[0, 0], lane], registers[curve[0, 1], lane]
            while sample < times.shape[1] and times[run, sample] < end:
                if times[run, sample] >= start:
                    part = (times[run, sample] - start) / (end - start)
                    for state in range(out.shape[2]):
                        value = 0.0
                        for degree in range(5):
                            value = value * part + registers[curve[state + 1, degree], lane]
                        out[run, sample, state] = value
                sample += 1
            lanes[1, lane] = sample
            if registers[OUTCOME, lane] != 0:
                for register in range(STATES + out.shape[2]):
                    rows[row, register] = registers[register, lane]
                lanes[0, lane] = -1
                finished += 1
