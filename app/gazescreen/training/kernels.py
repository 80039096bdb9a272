"""Compiled inner loops. In PyTorch, each would be many passes over memory, or many small calls.

The LSTM's arrays are packed: sequences are sorted longest first, and the rows of step 0 are
followed by those of step 1, so that no work is spent on padding. Gates are in PyTorch's order:
input, forget, candidate, output.
"""

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (the BLAS behind np.dot here; thread limits must see it)
from numba import njit
from numpy.typing import NDArray

from gazescreen.arrays import Ints

Singles = NDArray[np.float32]
Bits = NDArray[np.uint8]

_compiled = njit(cache=True, fastmath=True, error_model="numpy")
_F = np.float32
_SMALL_PRODUCT = 800_000


@_compiled
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction to 11 terms: within 1e-6 and, unlike libm's, vectorised."""
    x = min(max(x, _F(-7.5)), _F(7.5))
    s = x * x
    top = ((((s + _F(2145)) * s + _F(675675)) * s + _F(64324260)) * s + _F(1964187225)) * s
    low = (((_F(66) * s + _F(45045)) * s + _F(7567560)) * s + _F(413513100)) * s
    return x * (top + _F(13749310575)) / ((low + _F(6547290750)) * s + _F(13749310575))


@_compiled
def _sigmoid(x: np.float32) -> np.float32:
    return _F(0.5) + _F(0.5) * tanh(_F(0.5) * x)


@_compiled
def _multiply(left: Singles, right: Singles, out: Singles) -> None:
    """A few rows at a time, which OpenBLAS multiplies without first repacking `right`."""
    rows = max(1, _SMALL_PRODUCT // right.size)
    for start in range(0, len(left), rows):
        np.dot(left[start : start + rows], right, out[start : start + rows])


@_compiled
def lstm_forward(
    inputs: Singles, rows: Ints, step_sizes: Ints, recurrent: Singles, last: Singles
) -> tuple[Singles, Singles, Singles]:
    """Fill `last` with each sequence's final state. `inputs[rows]` are the gates' input terms.

    Returns what the backward pass needs: the gates, the cells, and each row's previous state.
    """
    units = recurrent.shape[0]
    gates = np.empty((len(rows), 4 * units), np.float32)
    cells = np.empty((len(rows), units), np.float32)
    states = np.empty((len(rows), units), np.float32)
    carried = np.zeros_like(last)
    start = 0
    for step, size in enumerate(step_sizes):
        states[start : start + size] = last[:size]
        if step:
            _multiply(last[:size], recurrent, gates[start : start + size])
        else:
            gates[:size] = 0
        for sequence in range(size):
            row = start + sequence
            gate, term = gates[row], inputs[rows[row]]
            enter, forget = gate[:units], gate[units : 2 * units]
            candidate, leave = gate[2 * units : 3 * units], gate[3 * units :]
            for k in range(4 * units):
                gate[k] += term[k]
            for k in range(2 * units):
                gate[k] = _sigmoid(gate[k])
            for k in range(units):
                candidate[k] = tanh(candidate[k])
            for k in range(units):
                leave[k] = _sigmoid(leave[k])
            cell, kept, state = carried[sequence], cells[row], last[sequence]
            for k in range(units):
                cell[k] = kept[k] = forget[k] * cell[k] + enter[k] * candidate[k]
            for k in range(units):
                state[k] = leave[k] * tanh(cell[k])
        start += size
    return gates, cells, states


@_compiled
def lstm_backward(
    gates: Singles, cells: Singles, step_sizes: Ints, transposed: Singles, d_state: Singles
) -> None:
    """Overwrite `gates` with the gradient at their inputs, given the final states' gradient."""
    units = cells.shape[1]
    one = _F(1)
    d_cells = np.zeros_like(d_state)
    empty = np.zeros(units, np.float32)
    end = len(gates)
    for step in range(len(step_sizes) - 1, -1, -1):
        size = step_sizes[step]
        start = end - size
        for sequence in range(size):
            row = start + sequence
            gate, cell, d_cell, d_out = gates[row], cells[row], d_cells[sequence], d_state[sequence]
            enter, forget = gate[:units], gate[units : 2 * units]
            candidate, leave = gate[2 * units : 3 * units], gate[3 * units :]
            before = cells[row - step_sizes[step - 1]] if step else empty
            for k in range(units):
                squashed, o = tanh(cell[k]), leave[k]
                d_cell[k] += d_out[k] * o * (one - squashed * squashed)
                leave[k] = d_out[k] * squashed * o * (one - o)
            for k in range(units):
                i, g = enter[k], candidate[k]
                enter[k] = d_cell[k] * g * i * (one - i)
                candidate[k] = d_cell[k] * i * (one - g * g)
            for k in range(units):
                f = forget[k]
                forget[k] = d_cell[k] * before[k] * f * (one - f)
                d_cell[k] *= f
        if step:
            _multiply(gates[start:end], transposed, d_state[:size])
        end = start


@_compiled
def add_rows(values: Singles, rows: Ints, totals: Singles) -> None:
    for index, row in enumerate(rows):
        total, value = totals[row], values[index]
        for k in range(len(value)):
            total[k] += value[k]


@_compiled
def gather_patches(table: Singles, lines: Ints, columns: Ints, keep: Bits, out: Singles) -> None:
    """`out[n, y] = table[lines[n, y], columns[n]] * keep[n, y]`."""
    for n in range(len(out)):
        for y in range(out.shape[1]):
            source, kept, target = table[lines[n, y], columns[n]], keep[n, y], out[n, y]
            for k in range(len(target)):
                target[k] = source[k] * _F(kept[k])


@_compiled
def scatter_patches(table: Singles, lines: Ints, columns: Ints, keep: Bits, d_out: Singles) -> None:
    """Add the gradient of `gather_patches` to `table`."""
    for n in range(len(d_out)):
        for y in range(d_out.shape[1]):
            target, kept, source = table[lines[n, y], columns[n]], keep[n, y], d_out[n, y]
            for k in range(len(target)):
                target[k] += source[k] * _F(kept[k])


@_compiled
def adam_step(
    weights: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, step: int
) -> None:
    """Adam with Keras's constants."""
    size, unbias = _F(rate / (1 - 0.9**step)), _F((1 - 0.999**step) ** -0.5)
    for k in range(len(weights)):
        mean[k] += _F(0.1) * (gradient[k] - mean[k])
        square[k] += _F(0.001) * (gradient[k] * gradient[k] - square[k])
        weights[k] -= size * mean[k] / (np.sqrt(square[k]) * unbias + _F(1e-7))
