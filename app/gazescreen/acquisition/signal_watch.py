"""Judging each slide as it ends, so that a poor signal is mended before it spoils the visit."""

from gazescreen.calibration.judgement import Tolerance
from gazescreen.screening.gates import flaw_in
from gazescreen.session.contents import Presentation, Session
from gazescreen.session.slide_gaze import FEW_FIXATIONS, slide_gaze

SLIDES_BEFORE_PAUSING = 2


class SignalWatch:
    """The session's thread feeds it; any thread may read it."""

    def __init__(self, session: Session, tolerance: Tolerance) -> None:
        self._session, self._tolerance = session, tolerance
        self.warning = ""
        self.usable_face_slides = 0
        self._in_a_row = 0
        self._paused_for = self._latest = ""
        for shown in session.presentations:
            self.judge(shown)
        self.warning, self._in_a_row = "", 0

    def judge(self, shown: Presentation) -> None:
        if shown.interrupted:
            return
        slide = slide_gaze(self._session, shown)
        flaw = flaw_in(slide, self._tolerance)
        self.usable_face_slides += bool(slide.slide.expressions and not flaw)
        # How a patient chooses to look is not the operator's to mend.
        if flaw is None or flaw is FEW_FIXATIONS or self._session.header.origin == "mouse":
            self.warning, self._in_a_row, self._paused_for = "", 0, ""
        else:
            self.warning = f"Slide {shown.slide} could not be used. {flaw}"
            self._in_a_row, self._latest = self._in_a_row + 1, flaw.name

    def reason_to_pause(self) -> str:
        """Once for each run of a fault: with one screen, no warning is seen without a pause."""
        if self._in_a_row < SLIDES_BEFORE_PAUSING or self._latest == self._paused_for:
            return ""
        self._paused_for = self._latest
        return self.warning
