"""Measure an attempt on targets that it was not fitted to."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from gazescreen.calibration.attempts import Attempt, TargetView, eyes_in_degrees
from gazescreen.common.records import Record
from gazescreen.gaze.combine import combine_eyes
from gazescreen.gaze.quality import TargetQuality, target_quality
from gazescreen.gaze.samples import Samples, between
from gazescreen.protocol.screen import Screen

Purpose = Literal["before", "after"]
Source = Literal["left", "right", "combined"]
MAX_TARGET_LOSS = 0.7


class TargetResult(TargetView):
    left: TargetQuality | None
    right: TargetQuality | None
    combined: TargetQuality | None

    def quality(self, source: Source) -> TargetQuality | None:
        return {"left": self.left, "right": self.right, "combined": self.combined}[source]

    @property
    def error_deg(self) -> float | None:
        """None if too little gaze was seen to say."""
        seen = self.combined
        return seen.accuracy_deg if seen and seen.loss_share <= MAX_TARGET_LOSS else None


class Validation(Record):
    attempt: int
    purpose: Purpose
    """Whether it opens a run of slides, or checks the run that has just ended."""
    targets: tuple[TargetResult, ...] = Field(min_length=4)
    """The first four are at the face positions."""

    @property
    def time_s(self) -> float:
        return self.targets[0].start_s

    @property
    def mean_error_deg(self) -> float | None:
        """None unless every target was seen."""
        errors = _known_errors(self.targets)
        return float(np.mean(errors)) if errors else None

    @property
    def face_bias_deg(self) -> float | None:
        """The worst of the four face positions; None unless all were seen."""
        return max(_known_errors(self.targets[:4]), default=None)

    def biases_deg(self, source: Source) -> tuple[np.ndarray, np.ndarray]:
        """The targets that this source saw, and its bias at each."""
        rows = [
            [*target.xy_deg, quality.bias_x_deg, quality.bias_y_deg]
            for target in self.targets
            if (quality := target.quality(source))
        ]
        table = np.array(rows).reshape(-1, 4)
        return table[:, :2], table[:, 2:]

    def gain(self, source: Source) -> tuple[float, float] | None:
        """Degrees of reported gaze for each degree between targets, across and down."""
        targets_deg, biases_deg = self.biases_deg(source)
        if len(targets_deg) < 3 or np.ptp(targets_deg, axis=0).min() < 1:
            return None
        x, y = (np.polyfit(targets_deg[:, axis], biases_deg[:, axis], 1)[0] for axis in range(2))
        return 1 + float(x), 1 + float(y)


def _known_errors(targets: Sequence[TargetResult]) -> list[float]:
    errors = [target.error_deg for target in targets if target.error_deg is not None]
    return errors if len(errors) == len(targets) else []


def measure_validation(
    samples: Samples,
    views: Sequence[TargetView],
    attempt: Attempt,
    purpose: Purpose,
    screen: Screen,
    rate_hz: float,
) -> Validation:
    results = []
    for view in views:
        seen = between(samples, view.start_s, view.end_s)
        eyes_deg = eyes_in_degrees(seen, screen, attempt)
        left, right, combined = (
            target_quality(gaze_deg, np.array(view.xy_deg), (view.end_s - view.start_s) * rate_hz)
            for gaze_deg in (eyes_deg[:, 0], eyes_deg[:, 1], combine_eyes(seen["time_s"], eyes_deg))
        )
        results.append(
            TargetResult(
                xy_deg=view.xy_deg,
                start_s=view.start_s,
                end_s=view.end_s,
                left=left,
                right=right,
                combined=combined,
            )
        )
    return Validation(attempt=attempt.number, purpose=purpose, targets=tuple(results))


def drift_deg(before: Validation, after: Validation) -> float | None:
    """The largest change of bias at a face position; None unless both saw all four."""
    if before.face_bias_deg is None or after.face_bias_deg is None:
        return None
    change_deg = after.biases_deg("combined")[1][:4] - before.biases_deg("combined")[1][:4]
    return float(np.hypot(*change_deg.T).max())
