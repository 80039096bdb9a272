"""The innermost loop of a 16-bit matrix product: a tile of sums, kept in registers.

A word is 32 bits that hold two 16-bit integers. The sums are exact, so the processor changes the
shape of the work but not its result. No index is checked here.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from gazescreen.training.lanes import WORD, intrinsic, pick, spread

_FEATURES = binding.get_host_cpu_features()
_IS_X86 = "sse2" in _FEATURES
TILE_ROWS = 6
TILE_COLUMNS = 32 if _FEATURES.get("avx512bw") else 16
"""Enough sums to keep the multipliers busy, and few enough for the registers."""

_WORDS = ir.VectorType(WORD, TILE_COLUMNS)
_FLOATS = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
_HALVES = ir.VectorType(ir.IntType(16), 2 * TILE_COLUMNS)
_helpers: Any = cgutils


def _dot_words(builder: Any, first: Any, second: Any) -> Any:
    """Each lane's two products, added, in the order that LLVM maps to this processor's own."""

    def multiply(*halves: Any) -> Any:
        wide = ir.VectorType(WORD, halves[0].type.count)
        return builder.mul(*(builder.sext(each, wide) for each in halves))

    def split(vector: Any) -> list[Any]:
        return [pick(builder, vector, range(start, _HALVES.count, 2)) for start in (0, 1)]

    first, second = builder.bitcast(first, _HALVES), builder.bitcast(second, _HALVES)
    if _IS_X86:
        return builder.add(*split(multiply(first, second)))
    return builder.add(*map(multiply, split(first), split(second)))


@intrinsic
def multiply_tile(_typing: Any, left: Any, right: Any, out: Any, corner: Any, _adding: Any) -> Any:
    """Put, or add, in `out` the tile of `left @ right` that starts at a row and a panel."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        arrays = [_helpers.unpack_tuple(builder, each) for each in arguments[:2]]
        left_words, row_scales, panels, column_scales, totals = (
            _Array(context, builder, *each)
            for each in zip(
                (*left, *right, out), (*arrays[0], *arrays[1], arguments[2]), strict=True
            )
        )
        first_row, panel = _helpers.unpack_tuple(builder, arguments[3])
        index = first_row.type
        column = builder.mul(panel, index(TILE_COLUMNS))

        def tile(height: int) -> None:
            rows = [builder.add(first_row, index(each)) for each in range(height)]
            sums = [_helpers.alloca_once_value(builder, _WORDS(None)) for _ in rows]
            with _helpers.for_range(builder, left_words.shape[1]) as depth:
                words = panels.load(_WORDS, panel, depth.index, index(0))
                for row, total in zip(rows, sums, strict=True):
                    word = spread(builder, left_words.load(WORD, row, depth.index), TILE_COLUMNS)
                    added = builder.add(builder.load(total), _dot_words(builder, word, words))
                    builder.store(added, total)
            for row, total in zip(rows, sums, strict=True):
                scale = spread(builder, row_scales.load(_FLOATS.element, row), TILE_COLUMNS)
                scale = builder.fmul(scale, column_scales.load(_FLOATS, column))
                value = builder.fmul(builder.sitofp(builder.load(total), _FLOATS), scale)
                with builder.if_else(arguments[4]) as (adding, replacing):
                    with adding:
                        added = builder.fadd(totals.load(_FLOATS, row, column), value)
                        totals.store(added, row, column)
                    with replacing:
                        totals.store(value, row, column)

        remaining = builder.sub(left_words.shape[0], first_row)
        for height in range(1, TILE_ROWS + 1):
            test = ">=" if height == TILE_ROWS else "=="
            with builder.if_then(builder.icmp_signed(test, remaining, index(height))):
                tile(height)

    return types.void(left, right, out, corner, types.boolean), build


class _Array:
    """One of Numba's arrays, while code is being generated."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._builder, array = builder, context.make_array(kind)(context, builder, value)
        self._owner = context, builder, kind, array
        self.shape = _helpers.unpack_tuple(builder, array.shape)

    def _address(self, kind: Any, *indices: Any) -> Any:
        item = _helpers.get_item_pointer(*self._owner, indices)
        return self._builder.bitcast(item, kind.as_pointer())

    def load(self, kind: Any, *indices: Any) -> Any:
        return self._builder.load(self._address(kind, *indices), align=4, typ=kind)

    def store(self, value: Any, *indices: Any) -> None:
        self._builder.store(value, self._address(value.type, *indices), align=4)
