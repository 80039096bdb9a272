"""What the operator sees of this moment. Safe to ask for from another thread."""

from dataclasses import dataclass

import numpy as np

from gazescreen.acquisition.rig import Rig
from gazescreen.calibration.attempts import eyes_in_degrees
from gazescreen.common.arrays import Floats
from gazescreen.gaze.combine import combine_eyes
from gazescreen.gaze.samples import between
from gazescreen.protocol.scenes import Scene
from gazescreen.protocol.slides import Slide

RECENT_S = 0.25
VALID_SHARE_WINDOW_S = 10.0
GAZE_LOST_S = 3.0
TRAIL_POINTS = 8


@dataclass(frozen=True, eq=False)
class Live:
    scene: Scene
    scene_age_s: float
    trail_deg: Floats
    eyes_seen: tuple[bool, bool]
    eye_positions_mm: Floats
    """(eye, xyz); NaN where the device gives none."""
    valid_share: float
    seconds_left: float | None
    alarm: str


def gaze_lost(rig: Rig) -> bool:
    return not rig.recording.samples_since(rig.clock.now_s() - GAZE_LOST_S)["valid"].any()


def live_view(rig: Rig) -> Live:
    now_s, scene, header = rig.clock.now_s(), rig.scene, rig.session.header
    window = rig.recording.samples_since(now_s - VALID_SHARE_WINDOW_S)
    recent = between(window, now_s - RECENT_S, np.inf)
    recent = recent[:: max(1, len(recent) // TRAIL_POINTS)]
    trail_deg = combine_eyes(recent["time_s"], eyes_in_degrees(recent, header.screen, rig.attempt))
    left_seen, right_seen = (recent["valid"][:, place].any() for place in range(2))
    positions_mm = np.full((2, 3), np.nan)
    for place in range(2):
        known = recent["eye_position_mm"][:, place]
        known = known[~np.isnan(known[:, 2])]
        if len(known):
            positions_mm[place] = known[-1]
    seconds_left, alarm = None, rig.fault
    if isinstance(scene, Slide) and header.protocol:
        slides_left = len(header.protocol.slides) - scene.number + 1
        seconds_left = slides_left * header.protocol.slide_duration_s - (now_s - rig.scene_onset_s)
        if not alarm and gaze_lost(rig):
            alarm = "No gaze is seen. The slides will pause after this one unless it returns."
    valid = window["valid"]
    # Samples that never came count as lost.
    due = header.tracker.rate_hz * (now_s - window["time_s"][0]) if len(window) else 1
    return Live(
        scene=scene,
        scene_age_s=now_s - rig.scene_onset_s,
        trail_deg=trail_deg[~np.isnan(trail_deg[:, 0])],
        eyes_seen=(bool(left_seen), bool(right_seen)),
        eye_positions_mm=positions_mm,
        valid_share=float((valid[:, 0] | valid[:, 1]).sum() / max(len(valid), due)),
        seconds_left=seconds_left,
        alarm=alarm,
    )
