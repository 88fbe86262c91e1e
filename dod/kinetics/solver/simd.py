"""A numba type for one number in each lane, whose operations are SIMD instructions.

numba will not vectorise plain loops over the lanes: it cannot prove that two rows do not overlap.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from dod.kinetics.solver.tape import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS, _ONES = _VECTOR([0.0] * LANES), _VECTOR([1.0] * LANES)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_LANES = LanesType()
_compiled: Any = intrinsic  # callers leave out the first argument, which numba's own annotations overlook


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@_compiled
def load(typing: Any, registers: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=8)

    return _LANES(registers, row), generate


@_compiled
def store(typing: Any, registers: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=8)

    return types.void(registers, row, value), generate


@_compiled
def repeat(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_ZEROS, arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)([0] * LANES))

    return _LANES(types.float64), generate


def _of_three(operation: Callable[..., Any]) -> Any:
    @_compiled
    def typed(typing: Any, a: Any, b: Any, c: Any) -> Any:
        return _LANES(a, b, c), lambda context, builder, signature, arguments: operation(builder, *arguments)

    return typed


def _fused(builder: Any, *operands: Any) -> Any:
    kind, name = ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


multiply_add = _of_three(_fused)
divide = _of_three(lambda do, a, b, _: do.fdiv(a, b))
less = _of_three(lambda do, a, b, _: do.select(do.fcmp_ordered("<", a, b), _ONES, _ZEROS))
select = _of_three(lambda do, a, b, c: do.select(do.fcmp_ordered("==", a, _ZEROS), c, b))
