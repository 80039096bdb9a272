"""The rules for showing a probability. Each reason says what is wrong, then what to do."""

from dataclasses import dataclass

from gazescreen.calibration.judgement import Tolerance, summarise
from gazescreen.protocol.slides import load_protocol
from gazescreen.screening.inference import Model
from gazescreen.screening.resemblance import unlike_training
from gazescreen.session.accuracy import DRIFT_ALLOWANCE_DEG, Bracket, bracket_of
from gazescreen.session.contents import Header, Session
from gazescreen.session.slide_gaze import SessionGaze, SlideGaze, scanpaths_of

MIN_USABLE_SLIDES = 10


@dataclass(frozen=True)
class Ruling:
    usable: list[SlideGaze]
    """Face slides with enough gaze, shown for their full time."""
    scored: list[SlideGaze]
    """Those of them whose validations are within the model's tolerance."""
    error_deg: float
    withheld_because: list[str]


def tolerance_of(model: Model) -> Tolerance:
    return Tolerance(model.card.max_error_deg, model.card.max_bias_deg)


def apply_gates(session: Session, gaze: SessionGaze, tolerance: Tolerance) -> Ruling:
    """The only place that decides whether a session gets a probability. Nothing overrides it."""
    usable = [each for each in gaze.face_slides if not each.problem]
    brackets = [bracket_of(each.presentation, session) for each in usable]
    scored = [
        each for each, bracket in zip(usable, brackets, strict=True) if bracket.within(tolerance)
    ]
    reasons = _wrong_stimuli(session.header)
    if not session.validations:
        reasons.append("The tracker was not validated. Record again, with a validation.")
    elif len(scored) < MIN_USABLE_SLIDES:
        # Even before any face slide, it helps to know that finishing the visit would not.
        shown = brackets or [bracket_of(each.presentation, session) for each in gaze.slides]
        if failed := [each for each in shown if not each.within(tolerance)]:
            reasons.append(_inaccurate(failed[0], tolerance))
    if session.header.protocol is None:
        return Ruling(usable, scored, 0.0, reasons)
    if len(usable) < MIN_USABLE_SLIDES:
        reasons.append(
            f"Only {len(usable)} of the 15 face slides are usable, and {MIN_USABLE_SLIDES} are "
            "needed. Finish the visit, or check the seating and record again."
        )
    else:
        judged = scored if len(scored) >= MIN_USABLE_SLIDES else usable
        reasons += unlike_training(scanpaths_of(judged))
    error_deg = max((each.error_deg for each in brackets if each.within(tolerance)), default=0.0)
    return Ruling(usable, scored, error_deg, reasons)


def _wrong_stimuli(header: Header) -> list[str]:
    if header.origin == "mouse":
        return ["The mouse stood in for the eyes. Record with an eye tracker."]
    if header.protocol != load_protocol():
        return ["These were not the study's slides. Record with the study's protocol."]
    if header.origin == "simulated":
        return []
    if header.stimuli is None:
        return [
            "Which faces were shown is not known. If they were KDEF's, in the study's frame and "
            "size, import the file again and say so."
        ]
    if header.stimuli.faces != "kdef" or header.stimuli.crop is None:
        return ["The patient saw practice faces, not KDEF's. Have the KDEF folder added in Set-up."]
    if not header.protocol.layout.fits(header.screen):
        return ["The screen was too small for the faces. Use a larger one, and record again."]
    return []


def _inaccurate(bracket: Bracket, tolerance: Tolerance) -> str:
    if bracket.before is None:
        finding = "The calibration was not validated before the slides"
    elif not tolerance.admits(bracket.before):
        finding = f"The validation before the slides failed ({summarise(bracket.before)})"
    elif bracket.after is None:
        finding = (
            f"With no validation after the slides, {DRIFT_ALLOWANCE_DEG}° is allowed for drift, "
            f"which is too much on top of the one before ({summarise(bracket.before)})"
        )
    else:
        finding = f"The validation after the slides failed ({summarise(bracket.after)})"
    return f"{finding}. This model's limits are: {tolerance}. Recalibrate and record again."
