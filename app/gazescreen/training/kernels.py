"""Compiled inner loops. In PyTorch, each would be many passes over memory, or many small calls.

The LSTM's arrays are packed: sequences are sorted longest first, and the rows of step 0 are
followed by those of step 1, so that no work is spent on padding. Gates are in PyTorch's order:
input, forget, candidate, output.
"""

import numpy as np

from gazescreen.arrays import Ints
from gazescreen.training.products import Singles, compiled, multiply_few, to_panels

_F = np.float32


@compiled
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction to 11 terms: within 1e-6 and, unlike libm's, vectorised."""
    x = min(max(x, _F(-7.5)), _F(7.5))
    s = x * x
    top = ((((s + _F(2145)) * s + _F(675675)) * s + _F(64324260)) * s + _F(1964187225)) * s
    low = (((_F(66) * s + _F(45045)) * s + _F(7567560)) * s + _F(413513100)) * s
    return x * (top + _F(13749310575)) / ((low + _F(6547290750)) * s + _F(13749310575))


@compiled
def _sigmoid(x: np.float32) -> np.float32:
    return _F(0.5) + _F(0.5) * tanh(_F(0.5) * x)


@compiled
def lstm_forward(
    inputs: Singles, rows: Ints, step_sizes: Ints, recurrent: Singles, last: Singles, learning: bool
) -> tuple[Singles, Singles, Singles]:
    """Fill `last` with each sequence's final state. `inputs[rows]` are the gates' input terms.

    If `learning`, returns what the backward pass needs: gates, cells and each row's previous state.
    """
    units, panels = recurrent.shape[0], to_panels(recurrent)
    stored = len(rows) if learning else len(last)
    gates = np.empty((stored, 4 * units), np.float32)
    cells, states = np.empty((2, stored, units), np.float32)
    carried = np.zeros_like(last)
    done = 0
    for step, size in enumerate(step_sizes):
        start = done if learning else 0
        states[start : start + size] = last[:size]
        if step:
            multiply_few(last[:size], panels, gates[start : start + size])
        else:
            gates[:size] = 0
        for sequence in range(size):
            row = start + sequence
            gate, term = gates[row], inputs[rows[done + sequence]]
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
        done += size
    return gates, cells, states


@compiled
def lstm_backward(
    gates: Singles, cells: Singles, step_sizes: Ints, recurrent: Singles, d_state: Singles
) -> None:
    """Overwrite `gates` with the gradient at their inputs, given the final states' gradient."""
    units, panels = cells.shape[1], to_panels(recurrent.T)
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
            multiply_few(gates[start:end], panels, d_state[:size])
        end = start


@compiled
def add_rows(values: Singles, rows: Ints, totals: Singles) -> None:
    for index, row in enumerate(rows):
        total, value = totals[row], values[index]
        for k in range(len(value)):
            total[k] += value[k]


@compiled
def adam_step(
    weights: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, step: int
) -> None:
    """Adam with Keras's constants."""
    size, unbias = _F(rate / (1 - 0.9**step)), _F((1 - 0.999**step) ** -0.5)
    for k in range(len(weights)):
        mean[k] += _F(0.1) * (gradient[k] - mean[k])
        square[k] += _F(0.001) * (gradient[k] * gradient[k] - square[k])
        weights[k] -= size * mean[k] / (np.sqrt(square[k]) * unbias + _F(1e-7))
