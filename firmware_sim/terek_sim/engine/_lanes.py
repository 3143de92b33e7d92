"""A numba type for one integer per sample of a block, and its operations.

Values are plain LLVM vectors, which LLVM splits into the registers of whatever processor it runs
on. The usual operators work lane by lane, and a scalar operand applies to every lane. A set of
lanes is a *word*: a uint64 with one bit a lane. Comparisons give words and `where` takes one.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

LANES = 64

Vector = Any
"""One integer a lane. Such values exist only inside kernels, where their numba type is `Lanes`."""

Word = np.uint64

_BITS = ir.VectorType(ir.IntType(1), LANES)
_WORD = ir.IntType(LANES)

F = TypeVar("F", bound=Callable[..., Any])


def kernel_part(function: F) -> F:
    """Inline a function into kernels. It may allocate nothing, as it counts no references."""
    return register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function)


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """numba's `intrinsic`, typed: the definition maps argument types to a signature and code."""
    return cast(Callable[..., Any], intrinsic(definition))


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.vector = ir.VectorType(ir.IntType(dtype.bitwidth), LANES)
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)  # type: ignore[no-untyped-call]


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(first, second, order)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """Repeat a scalar in every lane, or widen narrower lanes."""
    if isinstance(given, Lanes):
        widen = builder.sext if given.dtype.signed else builder.zext
        return widen(value, wanted.vector)
    scalar = context.cast(builder, value, given, wanted.dtype)
    single = builder.insert_element(wanted.vector(ir.Undefined), scalar, ir.IntType(32)(0))
    return shuffle(builder, single, single, [0] * LANES)


def _widest(*operands: Any) -> Lanes:
    lanes = [operand for operand in operands if isinstance(operand, Lanes)]
    return max(lanes, key=lambda operand: operand.dtype.bitwidth)


def _row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = signature.args[0]
    data = context.make_array(table)(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.gep(data, [builder.mul(row, row.type(LANES))])
    return builder.bitcast(first, Lanes(table.dtype).vector.as_pointer())


@instruction
def load(_: Any, table: Any, row: Any) -> Any:
    """One row of a contiguous [rows, LANES] array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _row_pointer(context, builder, signature, values)
        return builder.load(pointer, align=1, typ=signature.return_type.vector)

    return Lanes(table.dtype)(table, row), emit


@instruction
def store(_: Any, table: Any, row: Any, value: Any) -> Any:
    """Set one row of a contiguous [rows, LANES] array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = _as_lanes(context, builder, values[2], signature.args[2], Lanes(table.dtype))
        builder.store(lanes, _row_pointer(context, builder, signature, values), align=1)

    return types.void(table, row, value), emit


@instruction
def where(_: Any, word: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the word's lanes and `otherwise` in the rest."""
    lanes = _widest(chosen, otherwise)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_as_lanes(context, builder, values[i], signature.args[i], lanes) for i in (1, 2))
        return builder.select(builder.bitcast(values[0], _BITS), *choices)

    return lanes(types.uint64, chosen, otherwise), emit


Operation = Callable[[Any, Any, Any], Any]
"""Emits code for two vectors of one type: (builder, left, right) -> result."""


def _emitter(operation: Operation) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _widest(*signature.args)
        left, right = (
            _as_lanes(context, builder, value, given, lanes)
            for value, given in zip(values, signature.args, strict=True)
        )
        return operation(builder, left, right)

    return emit


def _llvm_function(name: str) -> Callable[..., Any]:
    def call(builder: Any, left: Any, right: Any) -> Any:
        full_name = f"llvm.{name}.v{LANES}i{left.type.element.width}"
        kind = ir.FunctionType(left.type, [left.type, left.type])
        function = cgutils.get_or_insert_function(builder.module, kind, full_name)
        return builder.call(function, [left, right])

    return instruction(lambda _, left, right: (_widest(left, right)(left, right), _emitter(call)))


def _define_operator(symbol: Any, operation: Operation, result: Any = None) -> None:
    def result_type(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return result or _widest(left, right)
        return None

    type_callable(symbol)(lambda _: result_type)
    for operands in ((Lanes, Lanes), (Lanes, types.Integer), (types.Integer, Lanes)):
        lower_builtin(symbol, *operands)(_emitter(operation))


def _comparison(symbol: str) -> Operation:
    return lambda builder, *pair: builder.bitcast(builder.icmp_signed(symbol, *pair), _WORD)


saturating_add = _llvm_function("sadd.sat")
minimum = _llvm_function("smin")
maximum = _llvm_function("smax")
unsigned_minimum = _llvm_function("umin")

_define_operator(operator.add, ir.IRBuilder.add)
_define_operator(operator.sub, ir.IRBuilder.sub)
_define_operator(operator.mul, ir.IRBuilder.mul)
_define_operator(operator.and_, ir.IRBuilder.and_)
_define_operator(operator.lshift, ir.IRBuilder.shl)
_define_operator(operator.rshift, ir.IRBuilder.ashr)
_define_operator(operator.gt, _comparison(">"), types.uint64)
_define_operator(operator.ne, _comparison("!="), types.uint64)
