"""Dense matrix products with operands rounded to 16-bit integers, for up to twice the speed.

Each row on the left, and each column on the right, is first scaled to one length. By Cauchy and
Schwarz no sum can then overflow 32 bits, and a result is off by 0.01% to 0.03% of its typical size.
Widths must be multiples of 32.
"""

import numpy as np
from numpy.typing import NDArray

from gazescreen.training.products import Singles, aligned, compiled
from gazescreen.training.tiles import TILE_COLUMNS, TILE_ROWS, multiply_tile

Rounded = tuple[NDArray[np.int32], Singles]
"""Words of two neighbouring integers, and the scale that restores each row or column."""

_LENGTH = np.float32(32_000)
_LEAST_SQUARE = np.float32(1e-30)
"""Stands in for squares that underflow, and keeps a row of zeros from being divided by zero."""
_CACHED_ROWS = 42
_SUMMED_ROWS = 128


@compiled
def _by_row(matrix: Singles) -> Rounded:
    halves, scales = np.empty(matrix.shape, np.int16), np.empty(len(matrix), np.float32)
    for row in range(len(matrix)):
        square = _LEAST_SQUARE
        for k in range(matrix.shape[1]):
            square += matrix[row, k] * matrix[row, k]
        scales[row] = np.sqrt(square) / _LENGTH
    for row in range(len(matrix)):
        factor = np.float32(1) / scales[row]
        for k in range(matrix.shape[1]):
            halves[row, k] = np.int32(np.rint(matrix[row, k] * factor))
    return halves.view(np.int32), scales


@compiled
def _by_column(matrix: Singles) -> Rounded:
    depth, width = matrix.shape
    squares = np.full(width, _LEAST_SQUARE, np.float32)
    for row in range(depth):
        for k in range(width):
            squares[k] += matrix[row, k] * matrix[row, k]
    scales = (np.sqrt(squares) / _LENGTH).astype(np.float32)
    factors = np.float32(1) / scales
    words = np.empty(((depth + 1) // 2, width), np.int32)
    for pair in range(len(words)):
        even, odd = 2 * pair, min(2 * pair + 1, depth - 1)
        shift = np.int32((odd - even) << 16)  # an odd last row is paired with zeros
        for k in range(width):
            low = np.int32(np.rint(matrix[even, k] * factors[k]))
            high = np.int32(np.rint(matrix[odd, k] * factors[k]))
            words[pair, k] = (low & 0xFFFF) | (high * shift)
    return words, scales


@compiled
def _in_panels(words: NDArray[np.int32], scales: Singles) -> Rounded:
    """So that a tile reads its columns in the order that they are stored."""
    depth, width = words.shape
    panels = (
        aligned(depth, width).view(np.int32).reshape(width // TILE_COLUMNS, depth, TILE_COLUMNS)
    )
    for panel in range(len(panels)):
        for k in range(depth):
            for lane in range(TILE_COLUMNS):
                panels[panel, k, lane] = words[k, np.uintp(panel * TILE_COLUMNS + lane)]
    return panels, scales


@compiled
def prepared(right: Singles) -> Rounded:
    """For `multiply`. A BLAS would rearrange it again at every step of a sequence."""
    return _in_panels(*_by_column(right))


@compiled
def prepared_transpose(matrix: Singles) -> Rounded:
    words, scales = _by_row(matrix)
    return _in_panels(words.T, scales)


@compiled
def _multiply_tiles(left: Rounded, right: Rounded, out: Singles, adding: bool) -> None:
    for panel in range(len(right[0])):
        for row in range(0, len(out), TILE_ROWS):
            multiply_tile(left, right, out, (row, panel), adding)


@compiled
def multiply(left: Singles, right: Rounded, out: Singles) -> None:
    """`out = left @ right`."""
    for first in range(0, len(left), _CACHED_ROWS):
        rows = slice(first, first + _CACHED_ROWS)
        _multiply_tiles(_by_row(left[rows]), right, out[rows], False)


@compiled
def transposed_product(left: Singles, right: Singles) -> Singles:
    """`left.T @ right`: a layer's gradient, summed over a batch's rows."""
    out = aligned(left.shape[1], right.shape[1])
    out[:] = 0
    for first in range(0, len(left), _SUMMED_ROWS):
        rows = slice(first, first + _SUMMED_ROWS)
        words, scales = _by_column(left[rows])
        _multiply_tiles((words.T, scales), prepared(right[rows]), out, True)
    return out
