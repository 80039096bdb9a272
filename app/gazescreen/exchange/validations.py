"""A tracker's own validations, as those that the gates read."""

from collections import defaultdict

import numpy as np

from gazescreen.calibration.attempts import Attempt
from gazescreen.calibration.validation import TargetResult, Validation
from gazescreen.exchange.source import CheckedPoint
from gazescreen.gaze.quality import TargetQuality
from gazescreen.protocol.screen import Screen
from gazescreen.protocol.slides import load_protocol
from gazescreen.session.contents import Session

MAX_VALIDATIONS = 1000
_SAME_RUN_S = 1.0


def add_validations(session: Session, points: list[CheckedPoint], zero_s: float) -> None:
    """Each opens a run of slides, and checks the last run unless a calibration came between."""
    runs: list[list[CheckedPoint]] = []
    for point in sorted(points, key=lambda each: each.time_s):
        if not runs or point.time_s - runs[-1][0].time_s > _SAME_RUN_S:
            runs.append([])
        runs[-1].append(point)
    onsets_s, calibration, since_s = [each.onset_s for each in session.presentations], None, 0.0
    for run in runs[:MAX_VALIDATIONS]:
        time_s = run[0].time_s - zero_s
        targets = _faces_first(_targets(run, time_s, session.header.screen))
        if targets is None:
            continue
        follows_slides = np.diff(np.searchsorted(onsets_s, [since_s, time_s]))[0] > 0
        if run[0].calibration == calibration and follows_slides:
            session.add(Validation(attempt=len(session.attempts), purpose="after", targets=targets))
            if time_s > onsets_s[-1]:
                break
        session.add(Attempt(number=len(session.attempts) + 1, method="unchanged", time_s=time_s))
        session.add(Validation(attempt=len(session.attempts), purpose="before", targets=targets))
        calibration, since_s = run[0].calibration, time_s
    starts_s = [each.time_s for each in session.attempts]
    session.presentations = [
        each.changed(attempt=int(np.searchsorted(starts_s, each.onset_s)) or None)
        for each in session.presentations
    ]


def _targets(run: list[CheckedPoint], time_s: float, screen: Screen) -> list[TargetResult]:
    size_px = np.array([screen.width_px, screen.height_px])
    seen: dict[tuple[float, float], dict[str, TargetQuality]] = defaultdict(dict)
    for point in run:
        target_deg, gaze_deg = screen.to_degrees(
            np.cumsum([point.target_px, point.offset_px], axis=0) / size_px
        )
        # The tracker's degrees rest on its own idea of the screen, so the larger error counts.
        error_deg = max(point.error_deg, np.hypot(*(gaze_deg - target_deg)))
        seen[target_deg[0], target_deg[1]][point.eye] = _quality(
            error_deg, *(gaze_deg - target_deg)
        )
    results = []
    for xy_deg, eyes in seen.items():
        means = np.mean(
            [[each.accuracy_deg, each.bias_x_deg, each.bias_y_deg] for each in eyes.values()],
            axis=0,
        )
        results.append(
            TargetResult(
                xy_deg=xy_deg,
                start_s=time_s,
                end_s=time_s,
                left=eyes.get("left"),
                right=eyes.get("right"),
                combined=_quality(*means),
            )
        )
    return results


def _quality(error_deg: float, bias_x_deg: float, bias_y_deg: float) -> TargetQuality:
    return TargetQuality(
        accuracy_deg=error_deg,
        bias_x_deg=bias_x_deg,
        bias_y_deg=bias_y_deg,
        rms_s2s_deg=None,
        std_deg=None,
        loss_share=0,
    )


def _faces_first(targets: list[TargetResult]) -> tuple[TargetResult, ...] | None:
    """The nearest target in each face's quarter of the screen stands for it, if all have one."""
    chosen = []
    for centre_deg in load_protocol().layout.centres_deg:
        quarter = [each for each in targets if (np.sign(centre_deg) * each.xy_deg > 1).all()]
        if not quarter:
            return None
        chosen.append(
            quarter[np.linalg.norm([each.xy_deg for each in quarter] - centre_deg, axis=1).argmin()]
        )
    return (*chosen, *(each for each in targets if each not in chosen))
