"""What a calibration error does to gaze on the face slides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazescreen.gaze.scanpath import Scanpath
from gazescreen.protocol.slides import load_protocol


@dataclass(frozen=True)
class Distortion:
    shift_deg: tuple[float, float] = (0, 0)
    gain: tuple[float, float] = (1, 1)

    def __call__(self, scanpaths: Sequence[Scanpath]) -> list[Scanpath]:
        """A fixation that is moved far enough lands on another face."""
        layout = load_protocol().layout
        xy_deg = layout.from_face_frame(
            np.concatenate([each.face for each in scanpaths]),
            np.concatenate([each.xy for each in scanpaths]),
        )
        face, xy = layout.to_face_frame(xy_deg * self.gain + self.shift_deg)
        moved, end = [], 0
        for each in scanpaths:
            rows = slice(end, end := end + len(each))
            moved.append(
                Scanpath(
                    each.trial,
                    each.onset_ms,
                    each.duration_ms,
                    xy[rows],
                    face[rows],
                    each.expressions,
                )
            )
        return moved


def shifts(size_deg: float, directions: int) -> list[Distortion]:
    angles = 2 * np.pi * np.arange(directions) / directions
    return [Distortion((size_deg * np.cos(angle), size_deg * np.sin(angle))) for angle in angles]


def gains(x_change: float, y_change: float) -> list[Distortion]:
    return [
        Distortion(gain=gain)
        for sign in (-1, 1)
        for gain in ((1 + sign * x_change, 1), (1, 1 + sign * y_change))
    ]


def distortions_of_size(bias_deg: float, directions: int = 4) -> list[Distortion]:
    """The offsets and gains that would be measured as this bias at the four faces."""
    layout = load_protocol().layout
    return shifts(bias_deg, directions) + gains(
        bias_deg / layout.centre_x_deg, bias_deg / layout.centre_y_deg
    )
