"""Compiled inner loops. In PyTorch, each would be many passes over memory, or many small calls.

The LSTM's arrays are packed: sequences are sorted longest first, and the rows of step 0 are
followed by those of step 1, so that no work is spent on padding. Gates are in PyTorch's order:
input, forget, candidate, output.
"""

import numpy as np
from numpy.typing import NDArray

from gazescreen.common.arrays import Ints
from gazescreen.training.lanes import LANES, Lanes, clip, load, store
from gazescreen.training.products import Singles, aligned, compiled, inlined
from gazescreen.training.rounded import multiply, prepared, prepared_transpose, transposed_product

Tape = tuple[Singles, Singles, Singles]
"""What the backward pass needs: each row's gates, and the cell and state that it started from."""

_F = np.float32


@compiled
def pack(lengths: NDArray[np.integer]) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's sequence and step, each step's number of rows, and the sequences in order."""
    order = np.argsort(-lengths, kind="mergesort")
    sequences, steps = np.empty((2, lengths.sum()), np.int64)
    step_sizes = np.zeros(lengths.max(), np.int64)
    row = 0
    for step in range(len(step_sizes)):
        for sequence in order:
            if step < lengths[sequence]:
                sequences[row], steps[row] = sequence, step
                step_sizes[step] += 1
                row += 1
    return sequences, steps, step_sizes, order


@inlined
def _tanh(x: Lanes) -> Lanes:
    """Lambert's continued fraction to 11 terms: within 1e-6 and, unlike libm's, vectorised."""
    x = clip(x, -7.5, 7.5)
    s = x * x
    top = ((((s + 2145) * s + 675675) * s + 64324260) * s + 1964187225) * s
    low = (((66 * s + 45045) * s + 7567560) * s + 413513100) * s
    return x * (top + 13749310575) / ((low + 6547290750) * s + 13749310575)


@inlined
def _sigmoid(x: Lanes) -> Lanes:
    return 0.5 + 0.5 * _tanh(0.5 * x)


@compiled
def lstm_forward(
    inputs: Singles,
    rows: Ints,
    step_sizes: Ints,
    order: Ints,
    recurrent: Singles,
    taping: bool,
    rounding: bool,
) -> tuple[Singles, Tape]:
    """Each sequence's final state. `inputs[rows]` are the gates' input terms."""
    units, weights = len(recurrent), prepared(recurrent)
    stored, width = len(rows) if taping else 0, 4 * units
    gates, cells, states = aligned(stored, width), aligned(stored, units), aligned(stored, units)
    terms, cell, state = (
        aligned(len(order), width),
        aligned(len(order), units),
        aligned(len(order), units),
    )
    terms[:] = cell[:] = state[:] = 0
    start = 0
    for size in step_sizes:
        if start and rounding:
            multiply(state[:size], weights, terms[:size])
        elif start:
            np.dot(state[:size], recurrent, terms[:size])
        for sequence in range(size):
            row, source = start + sequence, rows[start + sequence] * width
            for unit in range(0, units, LANES):
                here, at, term = sequence * units + unit, sequence * width + unit, source + unit
                enter = _sigmoid(load(terms, at) + load(inputs, term))
                forget = _sigmoid(load(terms, at + units) + load(inputs, term + units))
                new = _tanh(load(terms, at + 2 * units) + load(inputs, term + 2 * units))
                leave = _sigmoid(load(terms, at + 3 * units) + load(inputs, term + 3 * units))
                if taping:
                    for index, gate in enumerate((enter, forget, new, leave)):
                        store(gates, row * width + index * units + unit, gate)
                    store(cells, row * units + unit, load(cell, here))
                    store(states, row * units + unit, load(state, here))
                store(cell, here, forget * load(cell, here) + enter * new)
                store(state, here, leave)
        # A loop of its own, so that the processor need not wait for the gates.
        for here in range(0, size * units, LANES):
            store(state, here, load(state, here) * _tanh(load(cell, here)))
        start += size
    return state[np.argsort(order)], (gates, cells, states)


@compiled
def lstm_backward(
    tape: Tape, step_sizes: Ints, order: Ints, recurrent: Singles, d_last: Singles
) -> tuple[Singles, Singles]:
    """The gradients at each row's input terms and at `recurrent`. This overwrites the tape."""
    gates, cells, states = tape
    units, weights = len(recurrent), prepared_transpose(recurrent)
    d_state, d_cells = d_last[order], np.zeros_like(d_last)
    end = len(gates)
    for size in step_sizes[::-1]:
        start = end - size
        for sequence in range(size):
            row = start + sequence
            for unit in range(0, units, LANES):
                here, at = sequence * units + unit, row * 4 * units + unit
                enter, forget = load(gates, at), load(gates, at + units)
                new, leave = load(gates, at + 2 * units), load(gates, at + 3 * units)
                before = load(cells, row * units + unit)
                squashed, d_out = _tanh(forget * before + enter * new), load(d_state, here) * leave
                d_cell = load(d_cells, here) + d_out * (1 - squashed * squashed)
                store(gates, at, d_cell * new * enter * (1 - enter))
                store(gates, at + units, d_cell * before * forget * (1 - forget))
                store(gates, at + 2 * units, d_cell * enter * (1 - new * new))
                store(gates, at + 3 * units, d_out * squashed * (1 - leave))
                store(d_cells, here, d_cell * forget)
        if start:
            multiply(gates[start:end], weights, d_state[:size])
        end = start
    first = step_sizes[:1].sum()  # these rows started from a state of zeros
    return gates, transposed_product(states[first:], gates[first:])


@compiled
def summed_rows(values: Singles, rows: Ints, count: int) -> Singles:
    """The gradient at a matrix of `count` rows, given the gradient at `matrix[rows]`."""
    totals = np.zeros((count, values.shape[1]), np.float32)
    for index, row in enumerate(rows):
        for k in range(values.shape[1]):
            totals[row, k] += values[index, k]
    return totals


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
