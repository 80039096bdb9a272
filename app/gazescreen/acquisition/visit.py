"""A visit's steps, from seating the patient to a sealed and scored session."""

from collections.abc import Callable
from contextlib import suppress

from gazescreen.acquisition.calibrating import CalibrationRound
from gazescreen.acquisition.dialogue import Action, Prompt, Step
from gazescreen.acquisition.rig import Ended, Interruption, Rig
from gazescreen.acquisition.signal_watch import SignalWatch
from gazescreen.acquisition.slideshow import show_slides
from gazescreen.acquisition.targets import validate
from gazescreen.calibration.judgement import Tolerance, summarise
from gazescreen.common.errors import InputError, explain
from gazescreen.protocol.scenes import Message
from gazescreen.screening.assessment import Assessment
from gazescreen.session.contents import Session

CHECK_REASON = "A ten-second validation now shows whether gaze drifted during these slides."


class Visit:
    def __init__(
        self,
        rig: Rig,
        tolerance: Tolerance,
        instructions: str,
        assess: Callable[[Session], Assessment],
    ) -> None:
        self._rig, self._tolerance = rig, tolerance
        self._instructions, self._assess = instructions, assess
        self._checked_slides = len(rig.session.presentations)
        rig.watch = SignalWatch(rig.session, tolerance)

    def run(self) -> Assessment:
        """Whatever goes wrong, what was recorded is sealed, or stays in its journal."""
        rig = self._rig
        try:
            try:
                self._conduct()
            except Ended:
                rig.log("stop")
            rig.record_samples()
            rig.announce(Prompt(Step.SAVING))
            assessment = self._assess(rig.session)
            rig.recording.add(assessment.result)
        finally:
            self._seal()
        return assessment

    def _conduct(self) -> None:
        rig = self._rig
        protocol = rig.session.header.protocol
        assert protocol is not None
        self._calibrate()
        rig.show(Message(self._instructions))
        if rig.ask(Prompt(Step.INSTRUCTIONS, (Action.START, Action.STOP))).action is Action.STOP:
            raise Ended
        while first := rig.session.next_slide:
            try:
                self._revalidate_after_a_fault()
                show_slides(
                    rig, protocol.slides[first - 1 :], protocol.slide_duration_s, self._warning()
                )
            except Interruption as interruption:
                if rig.session.next_slide:
                    self._pause(str(interruption))
        self._check(ask_first=False)

    def _calibrate(self) -> None:
        CalibrationRound(self._rig, self._tolerance, may_give_up=True).run()
        self._tracker_faults = self._rig.tracker_faults

    def _warning(self) -> str:
        number = self._rig.attempt.number if self._rig.attempt else None
        own = [each for each in self._rig.session.validations if each.attempt == number]
        passed = own and self._tolerance.admits(own[-1])
        return "" if passed else "This calibration has not passed, so these slides are not scored."

    def _revalidate_after_a_fault(self) -> None:
        """A tracker that dropped out may have come back without its calibration."""
        rig = self._rig
        if self._tracker_faults != rig.tracker_faults and rig.attempt:
            validation = validate(rig, rig.attempt, "before", short=True)
            self._tracker_faults = rig.tracker_faults
            self._checked_slides = len(rig.session.presentations)
            if not self._tolerance.admits(validation):
                raise Interruption(
                    f"The calibration did not survive the fault: {summarise(validation)}. "
                    "Recalibrate, or the next slides will not be scored."
                )

    def _pause(self, reason: str) -> None:
        rig = self._rig
        rig.log("pause", reason)
        actions = (Action.RESUME, Action.RECALIBRATE, Action.STOP)
        action = rig.ask(Prompt(Step.PAUSED, actions, reason)).action
        if action is not Action.RESUME:
            self._check(ask_first=True)
        if action is Action.STOP:
            raise Ended
        if action is Action.RECALIBRATE:
            self._calibrate()
        rig.log("resume")

    def _check(self, *, ask_first: bool) -> None:
        """Validate the slides shown since the last check, unless the operator declines."""
        rig = self._rig
        if rig.attempt is None or self._checked_slides == len(rig.session.presentations):
            return
        self._checked_slides = len(rig.session.presentations)
        offer, missed = CHECK_REASON if ask_first else "", 0
        while True:
            actions = (Action.CHECK, Action.SKIP) if missed < 2 else (Action.SKIP, Action.CHECK)
            if offer and rig.ask(Prompt(Step.OFFER_CHECK, actions, offer)).action is Action.SKIP:
                return
            missed += 1
            try:
                if validate(rig, rig.attempt, "after", short=True).mean_error_deg is not None:
                    return
                offer = (
                    "Gaze was not seen on every target. Without it, these slides are not scored."
                )
            except Interruption as interruption:
                offer = f"{interruption} {CHECK_REASON}".strip()

    def _seal(self) -> None:
        while True:
            try:
                return self._rig.recording.seal()
            except (OSError, InputError) as error:
                message = (
                    f"The session could not be saved. {explain(error)} Fix that, then try again."
                )
                with suppress(Ended):
                    self._rig.ask(Prompt(Step.SAVING, (Action.RETRY,), message))
                    continue
                raise InputError(
                    f"The session could not be sealed. {explain(error)} "
                    "Its journal is kept for recovery."
                ) from None
