"""The paper's region LSTM and LRCN, arranged so that nothing is computed twice."""

from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gazescreen.arrays import Ints
from gazescreen.screening.encoders import GAUSSIAN_REACH_CELLS, MAP_CELLS, PEAK_CELLS
from gazescreen.training import kernels
from gazescreen.training.layers import Dropout, Packed, RaggedLSTM, scaled

UNITS = 128
FILTERS = (10, 20, 40)
GAUSSIAN_FWHM_CELLS = 5
_Layer = TypeVar("_Layer", nn.Linear, nn.Conv2d)


def gaussian(dx: Tensor, dy: Tensor) -> Tensor:
    return torch.exp2(-4 * (dx**2 + dy**2) / GAUSSIAN_FWHM_CELLS**2)


def _glorot(layer: _Layer) -> _Layer:
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer


class TokenNetwork(nn.Module):
    """Embeds each token, runs an LSTM, and gives the log-odds of a two-way softmax."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.lstm = RaggedLSTM(UNITS, UNITS)
        self.head = _glorot(nn.Linear(UNITS, 2))

    def embed(self, tokens: Ints) -> Tensor:
        """Without dropout, a token's features depend on nothing else."""
        raise NotImplementedError

    def embed_dropped(self, batch: Packed, dropout: Dropout) -> tuple[Tensor, Ints | None]:
        """The LSTM's input under dropout, and each step's row in it if rows are shared."""
        raise NotImplementedError

    def forward(self, batch: Packed, dropout: Dropout | None = None) -> Tensor:
        rows: Ints | None
        if dropout is None:
            tokens, rows = np.unique(batch.values, return_inverse=True)
            features = self.embed(tokens)
        else:
            features, rows = self.embed_dropped(batch, dropout)
        logits: Tensor = self.head(self.lstm(features, batch, rows))
        return logits[:, 1] - logits[:, 0]


class RegionLSTM(TokenNetwork):
    def __init__(self, vocabulary: int) -> None:
        super().__init__(vocabulary)
        self.embedding = nn.Parameter(torch.empty(vocabulary, UNITS).uniform_(-0.05, 0.05))

    def embed(self, tokens: Ints) -> Tensor:
        return self.embedding.index_select(0, torch.from_numpy(tokens))

    def embed_dropped(self, batch: Packed, dropout: Dropout) -> tuple[Tensor, Ints]:
        # As in Keras, a sequence keeps one input mask, so its visits to a region share a row.
        pairs, rows = np.unique(
            batch.sequence * self.vocabulary + batch.values, return_inverse=True
        )
        sequence, tokens = np.divmod(pairs, self.vocabulary)
        return self.embed(tokens) * scaled(dropout.keep(len(batch.rank), UNITS)[sequence]), rows


class _Patches(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, lines: Ints, columns: Ints, keep: kernels.Bits) -> Tensor:
        ctx.shape, ctx.places = table.shape, (lines, columns, keep)
        out = torch.empty(keep.shape)
        kernels.gather_patches(table.numpy(), lines, columns, keep, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        d_table = torch.zeros(ctx.shape)
        lines, columns, keep = ctx.places
        kernels.scatter_patches(
            d_table.numpy(), lines, columns, keep, gradients[0].contiguous().numpy()
        )
        return d_table, None, None, None


class LRCN(TokenNetwork):
    """Every saliency map is a shifted copy of one Gaussian, so the CNN runs once, on a canvas.

    Pooling with stride 1, and dilating what follows, gives the CNN's output for every offset
    between a receptive field and the peak. A fixation's features are then looked up by its cell.
    """

    def __init__(self, convolutions: int) -> None:
        super().__init__(PEAK_CELLS**2)
        channels = (1, *FILTERS[:convolutions])
        self.convolutions = nn.ModuleList(
            _glorot(nn.Conv2d(channels[index], channels[index + 1], 3, dilation=2**index))
            for index in range(convolutions)
        )
        self.side = MAP_CELLS
        for _ in range(convolutions):
            self.side = (self.side - 2) // 2
        self.line_features = self.side * channels[-1]
        self.maxout = _glorot(nn.Linear(self.side * self.line_features, 2 * UNITS))
        self.dense = _glorot(nn.Linear(UNITS, UNITS))

        stride = 2**convolutions
        field = 3 * stride - 2
        reach = GAUSSIAN_REACH_CELLS + field - 1
        axis = torch.arange(-reach, reach + 1.0)
        self._canvas = gaussian(axis, axis[:, None])[None, None]
        peaks = np.arange(PEAK_CELLS)[:, None] - GAUSSIAN_REACH_CELLS
        offsets = stride * np.arange(self.side) - peaks
        self._places = np.clip(offsets, -reach, GAUSSIAN_REACH_CELLS) + reach

    def _feature_lines(self) -> Tensor:
        """For each vertical offset and each column of the peak, one line of the CNN's output."""
        maps = self._canvas
        for index, convolution in enumerate(self.convolutions):
            maps = convolution(maps).contiguous(memory_format=torch.channels_last)
            maps = functional.max_pool2d(maps, 2, stride=1, dilation=2**index).relu()
        table = maps[0].permute(1, 2, 0)
        lines = table.index_select(1, torch.from_numpy(self._places.ravel()))
        return lines.view(len(table), PEAK_CELLS, self.line_features)

    def _maxout(self, tokens: Ints, keep: kernels.Bits, scale: float) -> Tensor:
        row, column = np.divmod(tokens, PEAK_CELLS)
        patches = _Patches.apply(self._feature_lines() * scale, self._places[row], column, keep)
        first, second = self.maxout(patches.flatten(1)).chunk(2, dim=1)
        return first + functional.relu(second - first)  # torch.maximum's gradient is far slower

    def embed(self, tokens: Ints) -> Tensor:
        keep = np.ones((len(tokens), self.side, self.line_features), np.uint8)
        return functional.relu(self.dense(self._maxout(tokens, keep, 1)))

    def embed_dropped(self, batch: Packed, dropout: Dropout) -> tuple[Tensor, None]:
        count = len(batch.values)
        features = self._maxout(batch.values, dropout.keep(count, self.side, self.line_features), 2)
        features = self.dense(features * scaled(dropout.keep(count, UNITS))).relu()
        keep = dropout.keep(count, UNITS) & dropout.keep(len(batch.rank), UNITS)[batch.sequence]
        return features * scaled(keep, 4), None
