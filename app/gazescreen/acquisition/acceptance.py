"""The technician's on-site test: true scale, the right monitor, and slides on time."""

from typing import Literal

from gazescreen.acquisition.calibrating import CalibrationRound
from gazescreen.acquisition.dialogue import Action, Prompt, Step
from gazescreen.acquisition.rig import Interruption, Rig
from gazescreen.acquisition.slideshow import show_slides
from gazescreen.calibration.attempts import Attempt
from gazescreen.calibration.judgement import AIM, summarise
from gazescreen.calibration.validation import Validation, measure_validation
from gazescreen.protocol.scenes import Ruler
from gazescreen.protocol.slides import load_protocol
from gazescreen.station.settings import Acceptance, Check
from gazescreen.trackers.tracked_display import CornerPx

TIMED_SLIDES = 20
TIMED_SLIDE_S = 0.5
FRAME_S = 1 / 60
# A fitted correction would hide a tracker that maps onto another monitor, so raw gaze is judged.
MAX_RAW_ERROR_DEG = 3.0
FOLLOWS = "The tracker follows the patient's monitor."
CHOOSE_MONITOR = "Choose the patient's monitor in the tracker's own software."


def run_acceptance(rig: Rig, corner_px: CornerPx | None = None) -> Acceptance:
    """`corner_px` is that of the patient's monitor. Raises `Ended` if the technician stops it."""
    scale = _scale(rig)
    # A device's own calibration bends its gaze onto any monitor, so such a device is asked.
    monitor = _stated_monitor(rig, corner_px) if rig.link.tracker.calibrates else None
    if monitor and monitor.outcome == "fail":
        return Acceptance(checks=(scale, monitor))
    attempt = CalibrationRound(rig, AIM, may_give_up=False).run()
    validation = [each for each in rig.session.validations if each.attempt == attempt.number][-1]
    reached = Check(
        name="Validation",
        outcome=_outcome(AIM.admits(validation)),
        detail=f"Reached {summarise(validation)}.",
    )
    monitor = monitor or _followed_monitor(rig, attempt, validation)
    return Acceptance(checks=(scale, reached, monitor, _timing(rig)))


def _outcome(passed: bool) -> Literal["pass", "fail"]:
    return "pass" if passed else "fail"


def _scale(rig: Rig) -> Check:
    rig.show(Ruler())
    question = "Hold a ruler or a bank card against the patient's screen. Do the sizes match?"
    matches = (
        rig.ask(Prompt(Step.RULER, (Action.MATCHES, Action.DIFFERS), question)).action
        is Action.MATCHES
    )
    detail = (
        "The ruler matched." if matches else "The ruler did not match. Measure the screen again."
    )
    return Check(name="Scale", outcome=_outcome(matches), detail=detail)


def _stated_monitor(rig: Rig, corner_px: CornerPx | None) -> Check:
    display = rig.link.tracker.tracked_display()
    if display is None:
        detail = f"The tracker does not say which monitor it follows. {CHOOSE_MONITOR}"
        return Check(name="Monitor", outcome="note", detail=detail)
    difference = display.difference_from(rig.session.header.screen, corner_px)
    detail = f"{difference} {CHOOSE_MONITOR}" if difference else FOLLOWS
    return Check(name="Monitor", outcome=_outcome(not difference), detail=detail)


def _followed_monitor(rig: Rig, attempt: Attempt, validation: Validation) -> Check:
    header = rig.session.header
    raw = Attempt(number=attempt.number, method="unchanged", time_s=0, eyes=attempt.eyes)
    raw_error_deg = measure_validation(
        rig.session.samples,
        validation.targets,
        raw,
        "before",
        header.screen,
    ).mean_error_deg
    follows = raw_error_deg is not None and raw_error_deg <= MAX_RAW_ERROR_DEG
    detail = FOLLOWS if follows else f"Uncorrected gaze is far from the targets. {CHOOSE_MONITOR}"
    return Check(name="Monitor", outcome=_outcome(follows), detail=detail)


def _timing(rig: Rig) -> Check:
    try:
        show_slides(rig, load_protocol().slides[:TIMED_SLIDES], TIMED_SLIDE_S)
    except Interruption as interruption:
        return Check(name="Slide timing", outcome="fail", detail=f"Interrupted. {interruption}")
    latest_s = max(each.onset_s - each.scheduled_s for each in rig.session.presentations)
    detail = (
        f"The latest of {TIMED_SLIDES} slides was {1000 * latest_s:.1f} ms behind its schedule."
    )
    return Check(name="Slide timing", outcome=_outcome(latest_s <= FRAME_S), detail=detail)
