"""A calibration attempt, and how gaze is read under it."""

from typing import Literal

import numpy as np

from gazescreen.common.arrays import Floats
from gazescreen.common.records import Record
from gazescreen.protocol.scenes import PointDeg

EyeChoice = Literal["both", "left", "right"]
Affine = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]
"""Degrees `[x, y, 1]` times this matrix give corrected degrees."""


class TargetView(Record):
    """A target, and the span in which gaze on it is measured."""

    xy_deg: PointDeg
    start_s: float
    end_s: float


class Attempt(Record):
    number: int
    """From 1 in each session."""
    method: Literal["device", "fitted", "unchanged"]
    """`unchanged` leaves the tracker as it was, as after calibrating in its maker's software."""
    time_s: float
    eyes: EyeChoice = "both"
    targets: tuple[TargetView, ...] = ()
    corrections: tuple[Affine | None, Affine | None] = (None, None)
    """For a fitted attempt, each eye's correction; an eye without one is not used."""
    failure: str = ""

    @property
    def eyes_used(self) -> list[bool]:
        return [
            self.eyes in {"both", eye} and (self.method != "fitted" or correction is not None)
            for eye, correction in zip(("left", "right"), self.corrections, strict=True)
        ]

    def apply(self, eyes_deg: Floats) -> Floats:
        """Each eye's gaze (samples, eye, xy) as this attempt reads it."""
        corrected = np.full_like(eyes_deg, np.nan)
        for place, correction in enumerate(self.corrections):
            if self.eyes_used[place]:
                x_deg, y_deg = eyes_deg[:, place].T
                for axis, (by_x, by_y, shift_deg) in enumerate(
                    np.array(correction or np.eye(3, 2)).T
                ):
                    corrected[:, place, axis] = by_x * x_deg + by_y * y_deg + shift_deg
        return corrected
