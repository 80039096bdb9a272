"""A calibration attempt, and how gaze is read under it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from gazescreen.common.arrays import Floats
from gazescreen.common.records import Record
from gazescreen.gaze.samples import Samples, between, valid_gaze
from gazescreen.protocol.scenes import PointDeg
from gazescreen.protocol.screen import Screen

EyeChoice = Literal["both", "left", "right"]
Affine = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]
"""Degrees `[x, y, 1]` times this matrix give corrected degrees."""

MIN_FITTED_TARGETS = 4
MIN_SAMPLES_PER_TARGET = 5
# Beyond these, the gaze did not follow the targets, and a fit would only hide that.
PLAUSIBLE_STRETCH = (0.5, 2.0)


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


def eyes_in_degrees(samples: Samples, screen: Screen, attempt: Attempt | None = None) -> Floats:
    eyes_deg = screen.to_degrees(valid_gaze(samples))
    return attempt.apply(eyes_deg) if attempt else eyes_deg


def fit_corrections(
    samples: Samples, views: Sequence[TargetView], screen: Screen
) -> tuple[Affine | None, Affine | None]:
    """For each eye, the least-squares affine map from its median gaze to the targets."""
    gazes = [eyes_in_degrees(between(samples, view.start_s, view.end_s), screen) for view in views]
    left, right = (_fit_eye([gaze[:, place] for gaze in gazes], views) for place in range(2))
    return left, right


def _fit_eye(gazes_deg: Sequence[Floats], views: Sequence[TargetView]) -> Affine | None:
    pairs = [
        ([*np.nanmedian(gaze_deg, axis=0), 1], view.xy_deg)
        for gaze_deg, view in zip(gazes_deg, views, strict=True)
        if np.isfinite(gaze_deg[:, 0]).sum() >= MIN_SAMPLES_PER_TARGET
    ]
    if len(pairs) < MIN_FITTED_TARGETS:
        return None
    measured, targets = (np.array(column) for column in zip(*pairs, strict=True))
    matrix = np.linalg.lstsq(measured, targets)[0]
    most, least = np.linalg.svd(matrix[:2], compute_uv=False)
    if least < PLAUSIBLE_STRETCH[0] or most > PLAUSIBLE_STRETCH[1]:
        return None
    from_x, from_y, shift = ((float(x), float(y)) for x, y in matrix)
    return from_x, from_y, shift
