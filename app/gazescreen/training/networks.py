"""The paper's region LSTM and LRCN, arranged so that nothing is computed twice."""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gazescreen.common.arrays import Ints
from gazescreen.screening.encoders import GAUSSIAN_REACH_CELLS, MAP_CELLS, PEAK_CELLS
from gazescreen.training.layers import (
    Dropout,
    Packed,
    RaggedLSTM,
    gradients_of,
    scaled,
    sparse_product,
)
from gazescreen.training.products import STRIP, Bits, Singles, kept_patches
from gazescreen.training.region_step import Parameters, region_gradients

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

    def __init__(self, vocabulary: int, *, rectified: bool = False) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.lstm = RaggedLSTM(UNITS, UNITS, rectified_inputs=rectified)
        self.head = _glorot(nn.Linear(UNITS, 2))

    def embed(self, tokens: Ints) -> Tensor:
        """Without dropout, a token's features depend on nothing else."""
        raise NotImplementedError

    def gradients(self, batch: Packed, labels: Singles, dropout: Dropout) -> Sequence[Singles]:
        """Each parameter's, of the mean cross-entropy."""
        raise NotImplementedError

    def forward(self, batch: Packed) -> Tensor:
        tokens, rows = np.unique(batch.values, return_inverse=True)
        return self._scores(self.embed(tokens), batch, rows)

    def _scores(self, features: Tensor, batch: Packed, rows: Ints | None = None) -> Tensor:
        logits: Tensor = self.head(self.lstm(features, batch, rows))
        return logits[:, 1] - logits[:, 0]


class RegionLSTM(TokenNetwork):
    def __init__(self, vocabulary: int) -> None:
        super().__init__(vocabulary)
        self.embedding = nn.Parameter(torch.empty(vocabulary, UNITS).uniform_(-0.05, 0.05))
        self._arrays = cast(Parameters, tuple(each.detach().numpy() for each in self.parameters()))

    def embed(self, tokens: Ints) -> Tensor:
        return self.embedding.index_select(0, torch.from_numpy(tokens))

    def gradients(self, batch: Packed, labels: Singles, dropout: Dropout) -> Sequence[Singles]:
        packed = batch.values, batch.sequence, batch.step_sizes, batch.order
        return region_gradients(self._arrays, packed, dropout.keep(len(labels), UNITS), labels)


@cache
def _windows(side: int, dilation: int, channels: int) -> tuple[Ints, Ints, Bits]:
    """The lines and columns that a 3×3 kernel covers at each place, and a mask that keeps all."""
    starts = np.indices((side, side)).reshape(2, -1, 1) + dilation * np.arange(3)
    return starts[0], starts[1], np.ones((side**2, 9 * channels), np.uint8)


def _convolve(maps: Tensor, layer: nn.Conv2d, dilation: int) -> Tensor:
    """`maps` has its channels last. After a ReLU, most of the canvas is zero."""
    side, channels = len(maps) - 2 * dilation, layer.in_channels
    if channels == 1:
        return layer.forward(maps.permute(2, 0, 1)).permute(1, 2, 0).contiguous()
    entries = kept_patches(maps.detach().numpy(), *_windows(side, dilation, channels))
    weights, bias = (
        functional.pad(each, (0, STRIP - layer.out_channels))
        for each in (layer.weight.permute(2, 3, 1, 0).flatten(0, 2), layer.get_parameter("bias"))
    )
    out = sparse_product(maps, weights, bias, entries)
    return out[:, : layer.out_channels].contiguous().view(side, side, -1)


class LRCN(TokenNetwork):
    """Every saliency map is a shifted copy of one Gaussian, so the CNN runs once, on a canvas.

    Pooling with stride 1, and dilating what follows, gives the CNN's output for every offset
    between a receptive field and the peak. A fixation's features are then looked up by its cell.
    """

    def __init__(self, convolutions: int) -> None:
        super().__init__(PEAK_CELLS**2, rectified=True)
        channels = (1, *FILTERS[:convolutions])
        self.convolutions = nn.ModuleList(
            _glorot(nn.Conv2d(channels[index], channels[index + 1], 3))
            for index in range(convolutions)
        )
        side = MAP_CELLS
        for _ in range(convolutions):
            side = (side - 2) // 2
        self.map_features = side**2 * channels[-1]
        self.maxout_weights = nn.Parameter(
            nn.init.xavier_uniform_(torch.empty(self.map_features, 2 * UNITS))
        )
        self.maxout_bias = nn.Parameter(torch.zeros(2 * UNITS))
        self.dense = _glorot(nn.Linear(UNITS, UNITS))

        stride = 2**convolutions
        field = 3 * stride - 2
        reach = GAUSSIAN_REACH_CELLS + field - 1
        axis = torch.arange(-reach, reach + 1.0)
        self._canvas = gaussian(axis, axis[:, None])[..., None]
        peaks = np.arange(PEAK_CELLS)[:, None] - GAUSSIAN_REACH_CELLS
        offsets = stride * np.arange(side) - peaks
        self._places = np.clip(offsets, -reach, GAUSSIAN_REACH_CELLS) + reach

    def _feature_table(self) -> Tensor:
        """The CNN's channels for each vertical and horizontal offset from the peak."""
        maps = self._canvas
        for index, convolution in enumerate(self.convolutions):
            maps = _convolve(maps, cast(nn.Conv2d, convolution), 2**index)[None].permute(0, 3, 1, 2)
            maps = functional.max_pool2d(maps, 2, stride=1, dilation=2**index).relu()
            maps = maps[0].permute(1, 2, 0).contiguous()
        return maps

    def _maxout(self, tokens: Ints, keep: Bits, scale: float) -> Tensor:
        row, column = np.divmod(tokens, PEAK_CELLS)
        table = self._feature_table() * scale
        entries = kept_patches(
            table.detach().numpy(), self._places[row], self._places[column], keep
        )
        pieces = sparse_product(table, self.maxout_weights, self.maxout_bias, entries)
        first, second = pieces.chunk(2, dim=1)
        return first + functional.relu(second - first)  # torch.maximum's gradient is far slower

    def embed(self, tokens: Ints) -> Tensor:
        keep = np.ones((len(tokens), self.map_features), np.uint8)
        return functional.relu(self.dense(self._maxout(tokens, keep, 1)))

    def dropped_scores(self, batch: Packed, dropout: Dropout) -> Tensor:
        count = len(batch.values)
        features = self._maxout(batch.values, dropout.keep(count, self.map_features), 2)
        features = self.dense(features * scaled(dropout.keep(count, UNITS))).relu()
        keep = dropout.keep(count, UNITS) & dropout.keep(len(batch.order), UNITS)[batch.sequence]
        return self._scores(features * scaled(keep, 4), batch)

    def gradients(self, batch: Packed, labels: Singles, dropout: Dropout) -> Sequence[Singles]:
        scores = self.dropped_scores(batch, dropout)
        loss = functional.binary_cross_entropy_with_logits(scores, torch.from_numpy(labels))
        return gradients_of(loss, self)
