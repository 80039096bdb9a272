"""Sixteen floats as one value in compiled code, so that running sums can stay in registers.

Numba vectorises loops, but keeps an array of sums in memory. LLVM maps these values onto
whatever vector registers the processor has. No index is checked here.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("contract",)
# Numba's own annotations count the typing context among a caller's arguments.
_intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic
_models: Any = extending.models


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("gazescreen_lanes")


_lanes = _LanesType()
extending.register_model(_LanesType)(
    lambda manager, kind: _models.PrimitiveModel(manager, kind, _VECTOR)
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@_intrinsic
def zeros(_typing: Any) -> Any:
    return _lanes(), lambda *_: ir.Constant(_VECTOR, None)


@_intrinsic
def load(_typing: Any, array: Any, _start: Any) -> Any:
    """From a contiguous array of singles, taken as flat."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(array, types.intp), build


@_intrinsic
def store(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _lanes), build


@_intrinsic
def add_scaled(_typing: Any, _total: Any, _scale: Any, _value: Any) -> Any:
    """`total + scale * value`."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        total, scale, value = arguments
        first = builder.insert_element(ir.Constant(_VECTOR, None), scale, ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        scales = builder.shuffle_vector(first, first, everywhere)
        return builder.fadd(total, builder.fmul(scales, value, flags=_FAST), flags=_FAST)

    return _lanes(_lanes, types.float32, _lanes), build


@_intrinsic
def add_product(_typing: Any, _total: Any, _first: Any, _second: Any) -> Any:
    """`total + first * second`, lane by lane."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        total, first, second = arguments
        return builder.fadd(total, builder.fmul(first, second, flags=_FAST), flags=_FAST)

    return _lanes(_lanes, _lanes, _lanes), build


@_intrinsic
def sum_of(_typing: Any, _value: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        value, count = arguments[0], LANES
        while count := count // 2:
            places = ir.VectorType(ir.IntType(32), count)
            low, high = (
                builder.shuffle_vector(value, value, places(list(range(start, start + count))))
                for start in (0, count)
            )
            value = builder.fadd(low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(_lanes), build
