"""What the networks share: an LSTM over ragged batches, dropout and Adam."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gazescreen.common.arrays import Ints
from gazescreen.screening.encoders import Sequences
from gazescreen.training import kernels
from gazescreen.training.products import (
    Bits,
    Entries,
    Singles,
    non_zeros,
    sparse_backward,
    sparse_forward,
)


@dataclass(frozen=True)
class Packed:
    """A batch without padding: every sequence's first step, then every second step, and so on."""

    values: Any
    sequence: Ints
    """Each row's place in the batch."""
    step_sizes: Ints
    order: Ints
    """The batch's sequences, longest first."""

    @classmethod
    def of(cls, batch: Sequences) -> "Packed":
        sequence, step, step_sizes, order = kernels.pack(batch.lengths)
        return cls(batch.steps[sequence, step], sequence, step_sizes, order)


class Dropout:
    """Masks that keep half of the units: one random bit each, rather than a random float."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random

    def keep(self, *shape: int) -> Bits:
        count = prod(shape)
        words = self._random.bit_generator.random_raw(-(-count // 64))
        return np.unpackbits(words.view(np.uint8), count=count).reshape(shape)


def scaled(keep: Bits, scale: float = 2) -> Tensor:
    return torch.from_numpy(keep * np.float32(scale))


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, weights: Tensor, bias: Tensor, entries: Entries
    ) -> Tensor:
        ctx.shape, ctx.entries = values.shape, entries
        ctx.values, ctx.weights = values.reshape(-1).numpy(), weights.contiguous().numpy()
        return torch.from_numpy(sparse_forward(entries, ctx.values, ctx.weights, bias.numpy()))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        d_out = gradients[0].contiguous()
        d_values, d_weights = map(
            torch.from_numpy, sparse_backward(ctx.entries, ctx.values, ctx.weights, d_out.numpy())
        )
        return d_values.view(ctx.shape), d_weights, d_out.sum(dim=0), None


def sparse_product(values: Tensor, weights: Tensor, bias: Tensor, entries: Entries) -> Tensor:
    """`sparse @ weights + bias`. Zeros get no gradient, so they must be a ReLU's or dropout's."""
    return _apply(_SparseProduct, values, weights, bias, entries)


def _apply(function: Any, *arguments: object) -> Tensor:
    result: Tensor = function.apply(*arguments)
    return result


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        recurrent: Tensor,
        rows: Ints | None,
        batch: Packed,
        taping: bool,
        rounding: bool,
    ) -> Tensor:
        ctx.rows, ctx.row_count = rows, len(inputs)
        ctx.shared = shared = batch.step_sizes, batch.order, recurrent.numpy()
        read = np.arange(len(inputs)) if rows is None else rows
        last, ctx.tape = kernels.lstm_forward(inputs.numpy(), read, *shared, taping, rounding)
        return torch.from_numpy(last)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None, None, None]:
        (step_sizes, order, recurrent), d_last = ctx.shared, gradients[0].contiguous().numpy()
        d_inputs, d_recurrent = kernels.lstm_backward(
            ctx.tape, step_sizes, order, recurrent, d_last
        )
        del ctx.tape  # it has been overwritten, so a second pass must fail
        if ctx.rows is not None:
            d_inputs = kernels.summed_rows(d_inputs, ctx.rows, ctx.row_count)
        return torch.from_numpy(d_inputs), torch.from_numpy(d_recurrent), None, None, None, None


class RaggedLSTM(nn.Module):
    """Gives each sequence's state after its last real step, or zeros if it has none.

    In training mode its products are `rounded`. Scores for use are not.
    """

    def __init__(self, features: int, units: int, *, rectified_inputs: bool = False) -> None:
        super().__init__()
        self._rectified_inputs = rectified_inputs
        self.project = nn.Linear(features, 4 * units)
        self.recurrent = nn.Parameter(nn.init.orthogonal_(torch.empty(units, 4 * units)))
        nn.init.orthogonal_(self.project.weight)
        nn.init.zeros_(self.project.bias)
        nn.init.ones_(self.project.bias[units : 2 * units])  # start by remembering, as Keras does

    def forward(self, features: Tensor, batch: Packed, rows: Ints | None = None) -> Tensor:
        """With `rows`, steps that share features share one row, which is projected once."""
        if self._rectified_inputs:
            entries = non_zeros(features.detach().numpy())
            terms = sparse_product(features, self.project.weight.t(), self.project.bias, entries)
        else:
            terms = self.project(features)
        taping, rounding = torch.is_grad_enabled(), self.training
        return _apply(_Recurrence, terms, self.recurrent, rows, batch, taping, rounding)

    def arrays(self) -> tuple[Singles, Singles, Singles]:
        """Input weights, recurrent weights and biases, with a row for each gate unit."""
        parts = self.project.weight, self.recurrent.t(), self.project.bias
        weights, recurrent, biases = (part.detach().numpy() for part in parts)
        return weights, recurrent, biases


def gradients_of(loss: Tensor, network: nn.Module) -> list[Singles]:
    return [each.numpy() for each in torch.autograd.grad(loss, list(network.parameters()))]


class Adam:
    """`torch.optim.Adam` spends longer on bookkeeping than these networks need for the update."""

    def __init__(self, network: nn.Module, rate: float) -> None:
        self._weights = [each.detach().view(-1).numpy() for each in network.parameters()]
        self._moments = [(np.zeros_like(each), np.zeros_like(each)) for each in self._weights]
        self.rate = rate
        self._steps = 0

    def step(self, gradients: Sequence[Singles]) -> None:
        self._steps += 1
        for weights, gradient, moments in zip(self._weights, gradients, self._moments, strict=True):
            kernels.adam_step(weights, gradient.ravel(), *moments, self.rate, self._steps)
