"""The LRCN as the paper describes it, in plain PyTorch: every padded 40×40 map through the CNN.

It is the yardstick for the fast network's speed, and for its outputs and gradients.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gazescreen.screening.encoders import GAUSSIAN_REACH_CELLS, MAX_FIXATIONS, PEAK_CELLS


def saliency_maps(slides):
    """Padding is a blank map."""
    row, column = np.divmod(slides.steps, PEAK_CELLS)
    dy, dx = (np.arange(40) - (each[..., None] - GAUSSIAN_REACH_CELLS) for each in (row, column))
    maps = np.exp(-4 * np.log(2) * (dy[..., None] ** 2 + dx[..., None, :] ** 2) / 5**2)
    maps[np.arange(MAX_FIXATIONS) >= slides.lengths[:, None]] = 0
    return torch.from_numpy(maps.astype(np.float32))


class LiteralLRCN(nn.Module):
    def __init__(self, convolutions=3):
        super().__init__()
        channels = (1, 10, 20, 40)[: convolutions + 1]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(channels[index], channels[index + 1], 3) for index in range(convolutions)
        )
        self.maxout = nn.Linear((19, 8, 3)[convolutions - 1] ** 2 * channels[-1], 2 * 128)
        self.dense = nn.Linear(128, 128)
        self.lstm = nn.LSTM(128, 128, batch_first=True)
        self.head = nn.Linear(128, 2)

    def forward(self, maps, lengths, masks=None):
        """`masks` fixes the four dropout masks, which are otherwise drawn while training."""

        def dropped(values, index):
            if masks is None:
                return functional.dropout(values, 0.5, self.training)
            return 2 * values * masks[index]

        slides, steps = maps.shape[:2]
        values = maps.flatten(0, 1)[:, None]
        for convolution in self.convolutions:
            values = functional.max_pool2d(convolution(values).relu(), 2)
        values = values.permute(0, 2, 3, 1).reshape(slides, steps, -1)
        values = self.maxout(dropped(values, 0)).view(slides, steps, 2, -1).max(dim=2).values
        values = dropped(self.dense(dropped(values, 1)).relu(), 2)
        states, _ = self.lstm(values * dropped(torch.ones(slides, 1, 128), 3))
        logits = self.head(states[torch.arange(slides), torch.from_numpy(lengths) - 1])
        return logits[:, 1] - logits[:, 0]
