"""What the operator sees of this moment. Safe to ask for from another thread."""

from dataclasses import dataclass

import numpy as np

from gazescreen.acquisition.rig import Rig
from gazescreen.calibration.judged_gaze import JudgedGaze, judge_gaze
from gazescreen.common.arrays import Floats
from gazescreen.gaze.samples import Samples, time_slice
from gazescreen.gaze.signal import Signal, measure_signal
from gazescreen.protocol.scenes import Scene
from gazescreen.protocol.slides import Slide

RECENT_S = 0.25
QUALITY_WINDOW_S = 5.0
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
    believable_share: float
    signal: Signal
    """This and the share are of the last few seconds."""
    usable_face_slides: int | None
    seconds_left: float | None
    alarm: str
    warning: str


def _judged_lately(rig: Rig, seconds: float) -> tuple[Samples, JudgedGaze]:
    samples = rig.recording.samples_since(rig.clock.now_s() - seconds)
    return samples, judge_gaze(samples, rig.session.header.screen, rig.attempt)


def gaze_lost(rig: Rig) -> bool:
    """A mouse at rest is not a tracker that has frozen."""
    if rig.session.header.origin == "mouse":
        return not rig.recording.samples_since(rig.clock.now_s() - GAZE_LOST_S)["valid"].any()
    return _judged_lately(rig, GAZE_LOST_S)[1].believable_s < RECENT_S


def live_view(rig: Rig) -> Live:
    now_s, scene, header = rig.clock.now_s(), rig.scene, rig.session.header
    window, judged = _judged_lately(rig, QUALITY_WINDOW_S)
    last = time_slice(judged.time_s, now_s - RECENT_S, np.inf)
    last = slice(last.start, last.stop, max(1, (last.stop - last.start) // TRAIL_POINTS))
    recent, trail_deg = window[last], judged.gaze_deg[last]
    left_seen, right_seen = (not np.isnan(judged.eyes_deg[last, eye]).all() for eye in range(2))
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
    return Live(
        scene=scene,
        scene_age_s=now_s - rig.scene_onset_s,
        trail_deg=trail_deg[~np.isnan(trail_deg[:, 0])],
        eyes_seen=(bool(left_seen), bool(right_seen)),
        eye_positions_mm=positions_mm,
        believable_share=judged.believable_share(now_s - judged.time_s[0]) if len(window) else 0,
        signal=measure_signal(window, judged.gaze_deg),
        usable_face_slides=rig.watch.usable_face_slides if rig.watch else None,
        seconds_left=seconds_left,
        alarm=alarm,
        warning=rig.watch.warning if rig.watch and isinstance(scene, Slide) else "",
    )
