"""Sixteen floats as one value in compiled code, with the four operations of arithmetic.

Numba vectorises simple loops, but keeps an array of sums in memory, and gives up on a loop over
many arrays. LLVM maps these values onto whatever vector registers the processor has. No index is
checked here.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types

LANES = 16
WORD = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
Lanes = Any
# Numba's own annotations count the typing context among a caller's arguments.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic
_extending: Any = extending


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("gazescreen_lanes")


_lanes = _LanesType()
extending.register_model(_LanesType)(
    lambda manager, kind: _extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def pick(builder: Any, vector: Any, places: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(WORD, len(places))(list(places)))


def spread(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, WORD(0))
    return pick(builder, first, [0] * lanes)


def _as_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """A number stands for itself in every lane."""
    return [
        value
        if kind == _lanes
        else spread(builder, context.cast(builder, value, kind, types.float32), LANES)
        for value, kind in zip(arguments, signature.args, strict=True)
    ]


def _define(operation: Any, instruction: str) -> None:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _as_lanes(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    _extending.type_callable(operation)(
        lambda _context: lambda first, second: _lanes if _lanes in (first, second) else None
    )
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        _extending.lower_builtin(operation, *kinds)(build)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def zeros(_typing: Any) -> Any:
    return _lanes(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load(_typing: Any, array: Any, _start: Any) -> Any:
    """From a contiguous array of singles, taken as flat."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(array, types.intp), build


@intrinsic
def store(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def clip(_typing: Any, _value: Any, low: Any, high: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, least, most = _as_lanes(context, builder, signature, arguments)
        value = builder.select(builder.fcmp_ordered("<", value, least), least, value)
        return builder.select(builder.fcmp_ordered(">", value, most), most, value)

    return _lanes(_lanes, low, high), build


@intrinsic
def sum_of(_typing: Any, _value: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        value, count = arguments[0], LANES
        while count := count // 2:
            low, high = (pick(builder, value, range(start, start + count)) for start in (0, count))
            value = builder.fadd(low, high)
        return builder.extract_element(value, WORD(0))

    return types.float32(_lanes), build
