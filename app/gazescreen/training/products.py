"""Products of a matrix that is mostly zeros.

Dropout and ReLU leave a fifth or less of most layers' inputs. Skipping the zeros changes no result.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gazescreen.common.arrays import Ints
from gazescreen.training.lanes import LANES, load, store, sum_of, zeros

Singles = NDArray[np.float32]
Bits = NDArray[np.uint8]
Entries = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]
"""A sparse matrix: where each row's entries start, their columns, and their values' places."""

compiled = njit(cache=True, fastmath=True, error_model="numpy")
inlined = njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
STRIP = 4 * LANES
_CACHE_LINE_BYTES = 64
_CACHED_SINGLES = 65_536


@compiled
def aligned(rows: int, width: int) -> Singles:
    """A vector that straddles two cache lines takes twice as long to load."""
    spare = np.empty(rows * width + LANES, np.float32)
    start = (-np.intp(spare.ctypes.data) % _CACHE_LINE_BYTES) // 4
    return spare[start : start + rows * width].reshape(rows, width)


@compiled
def non_zeros(matrix: Singles) -> Entries:
    rows, width = matrix.shape
    columns, sources = np.empty((2, matrix.size + 1), np.uint32)
    starts = np.zeros(rows + 1, np.uint32)
    count = np.uintp(0)
    for row in range(rows):
        for column in range(width):
            # Always writing, and only sometimes advancing, avoids a branch on random data.
            columns[count], sources[count] = column, row * width + column
            count += np.uintp(matrix[row, column] != 0)
        starts[row + 1] = count
    return starts, columns[:count], sources[:count]


@compiled
def kept_patches(table: Singles, lines: Ints, places: Ints, keep: Bits) -> Entries:
    """The non-zeros of `table[lines[n, y], places[n, x], c] * keep[n, y, x, c]`, a row each n."""
    height, width, channels = table.shape
    cell_starts, cell_channels, cell_sources = non_zeros(table.reshape(height * width, channels))
    rows, side = lines.shape
    columns, sources = np.empty((2, keep.size + 1), np.uint32)
    starts = np.zeros(rows + 1, np.uint32)
    count = np.uintp(0)
    for row in range(rows):
        kept = keep[row].ravel()
        for y in range(side):
            line = lines[row, y] * width
            if cell_starts[line] == cell_starts[line + width]:
                continue
            for x in range(side):
                cell, first = np.uintp(line + places[row, x]), (y * side + x) * channels
                for entry in range(cell_starts[cell], cell_starts[cell + np.uintp(1)]):
                    column = np.uintp(first + cell_channels[entry])
                    columns[count], sources[count] = column, cell_sources[entry]
                    count += np.uintp(kept[column])
        starts[row + 1] = count
    return starts, columns[:count], sources[:count]


@compiled
def sparse_forward(entries: Entries, values: Singles, weights: Singles, bias: Singles) -> Singles:
    """`sparse @ weights + bias`, whose width is a multiple of `STRIP`."""
    starts, columns, sources = entries
    width = len(bias)
    out = np.empty((len(starts) - 1, width), np.float32)
    for row in range(len(out)):
        for at in range(0, width, STRIP):
            a, b = load(bias, at), load(bias, at + LANES)
            c, d = load(bias, at + 2 * LANES), load(bias, at + 3 * LANES)
            for entry in range(starts[row], starts[row + 1]):
                value, line = values[sources[entry]], columns[entry] * width + at
                a = a + value * load(weights, line)
                b = b + value * load(weights, line + LANES)
                c = c + value * load(weights, line + 2 * LANES)
                d = d + value * load(weights, line + 3 * LANES)
            for index, total in enumerate((a, b, c, d)):
                store(out, row * width + at + index * LANES, total)
    return out


@compiled
def _by_column(entries: Entries, first_row: int, end_row: int, depth: int) -> Entries:
    """The transpose of some of the rows."""
    starts, columns, sources = entries
    ends = np.zeros(depth + 2, np.uint32)
    for entry in range(starts[first_row], starts[end_row]):
        ends[columns[entry] + 2] += 1
    for column in range(depth):
        ends[column + 2] += ends[column + 1]
    rows, moved = np.empty((2, ends[-1]), np.uint32)
    for row in range(first_row, end_row):
        for entry in range(starts[row], starts[row + 1]):
            place = ends[columns[entry] + 1]
            rows[place], moved[place] = row, sources[entry]
            ends[columns[entry] + 1] = place + 1
    return ends[:-1], rows, moved


@compiled
def sparse_backward(
    entries: Entries, values: Singles, weights: Singles, d_out: Singles
) -> tuple[Singles, Singles]:
    """The gradients of `sparse_forward` at the values that it read, and at the weights."""
    depth, width = weights.shape
    d_values, d_weights = np.zeros_like(values), aligned(depth, width)
    d_weights[:] = 0
    block = _CACHED_SINGLES // width
    for first_row in range(0, len(d_out), block):
        # Column by column, one row of weights serves many entries while it is in the cache.
        last_row = min(first_row + block, len(d_out))
        starts, rows, sources = _by_column(entries, first_row, last_row, depth)
        for column in range(depth):
            line, end = column * width, np.intp(starts[column + 1])
            for first in range(np.intp(starts[column]), end, 2):
                # An odd entry is paired with itself, at no weight.
                second = first + 1 if first + 1 < end else first
                paired = np.float32(second - first)
                value_a, value_b = values[sources[first]], values[sources[second]] * paired
                row_a, row_b = rows[first] * width, rows[second] * width
                sum_a = sum_b = zeros()
                for at in range(0, width, LANES):
                    weight = load(weights, line + at)
                    a, b = load(d_out, row_a + at), load(d_out, row_b + at)
                    sum_a, sum_b = sum_a + weight * a, sum_b + weight * b
                    total = load(d_weights, line + at) + value_a * a + value_b * b
                    store(d_weights, line + at, total)
                d_values[sources[first]] += sum_of(sum_a)
                d_values[sources[second]] += sum_of(sum_b) * paired
    return d_values, d_weights
