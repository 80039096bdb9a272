"""The technician's on-site test: true scale, the right monitor, and slides on time."""

from typing import Literal

from gazescreen.acquisition.calibrating import CalibrationRound
from gazescreen.acquisition.dialogue import Action, Prompt, Step
from gazescreen.acquisition.rig import Interruption, Rig
from gazescreen.acquisition.slideshow import show_slides
from gazescreen.calibration.attempts import Attempt
from gazescreen.calibration.judgement import AIM, summarise
from gazescreen.calibration.validation import measure_validation
from gazescreen.protocol.scenes import Ruler
from gazescreen.protocol.slides import load_protocol
from gazescreen.station.settings import Acceptance, Check

TIMED_SLIDES = 20
TIMED_SLIDE_S = 0.5
FRAME_S = 1 / 60
# A fitted correction would hide a tracker that maps onto another monitor, so raw gaze is judged.
MAX_RAW_ERROR_DEG = 3.0


def run_acceptance(rig: Rig) -> Acceptance:
    """Raises `Ended` if the technician stops it."""
    return Acceptance(checks=(_scale(rig), *_tracking(rig), _timing(rig)))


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


def _tracking(rig: Rig) -> tuple[Check, Check]:
    attempt = CalibrationRound(rig, AIM, may_give_up=False).run()
    validation = [each for each in rig.session.validations if each.attempt == attempt.number][-1]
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
    detail = (
        "The tracker follows the patient's monitor."
        if follows
        else "Uncorrected gaze is far from the targets. Choose the patient's monitor in the "
        "tracker's own software."
    )
    return (
        Check(
            name="Validation",
            outcome=_outcome(AIM.admits(validation)),
            detail=f"Reached {summarise(validation)}.",
        ),
        Check(name="Monitor", outcome=_outcome(follows), detail=detail),
    )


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
