"""Moving through a recording: what is on screen at a time, and where a step lands."""

from bisect import bisect_right
from typing import Literal, NamedTuple

import numpy as np

from gazescreen.calibration.targets import SETTLE_S
from gazescreen.common.arrays import Floats
from gazescreen.gaze.fixations import Fixations
from gazescreen.protocol.scenes import Message, Scene, Target
from gazescreen.screening.assessment import Assessment
from gazescreen.session.slide_gaze import SlideGaze

StepUnit = Literal["sample", "fixation", "slide"]
WINDOW_S = 10.5
LONGEST_WINDOW_S = 15.0
_TINY_S = 1e-6


class Window(NamedTuple):
    """A slide, or a slide's length of anything else."""

    start_s: float
    end_s: float
    slide: SlideGaze | None


class Timeline:
    def __init__(self, assessment: Assessment) -> None:
        self.assessment = assessment
        self.session, self.gaze = assessment.session, assessment.gaze
        self._onsets_s = [each.presentation.onset_s for each in self.gaze.slides]
        self.start_s = float(min([*self.gaze.whole.time_s[:1], *self._onsets_s[:1]], default=0))
        self.end_s = max(self.session.end_s, self.start_s + _TINY_S)
        self.pauses_s = self._find_pauses()

    def _find_pauses(self) -> list[tuple[float, float]]:
        """A pause lasts until the next slide."""
        starts_s = [
            each.time_s for each in self.session.events if each.kind in {"pause", "recovered"}
        ]
        ends_s = [*self._onsets_s, self.end_s]
        return [(start_s, ends_s[bisect_right(self._onsets_s, start_s)]) for start_s in starts_s]

    @property
    def first_face_s(self) -> float:
        slides = self.gaze.face_slides or self.gaze.slides
        return slides[0].presentation.onset_s if slides else self.start_s

    def window_at(self, time_s: float) -> Window:
        place = bisect_right(self._onsets_s, time_s)
        slide = self.gaze.slides[place - 1] if place else None
        if slide and time_s < slide.presentation.offset_s:
            start_s, end_s = slide.presentation.onset_s, slide.presentation.offset_s
        else:
            start_s = slide.presentation.offset_s if slide else self.start_s
            end_s, slide = [*self._onsets_s[place : place + 1], self.end_s][0], None
        if end_s - start_s > LONGEST_WINDOW_S:
            start_s += WINDOW_S * ((time_s - start_s) // WINDOW_S)
            end_s = min(end_s, start_s + WINDOW_S)
        return Window(start_s, end_s, slide)

    def scene_at(self, time_s: float) -> Scene:
        if slide := self.window_at(time_s).slide:
            return slide.slide
        fitted = [each.targets for each in self.session.attempts if each.method == "fitted"]
        for views in (*fitted, *(each.targets for each in self.session.validations)):
            for view in views:
                if view.start_s - SETTLE_S <= time_s < view.end_s:
                    return Target(view.xy_deg, view.xy_deg)
        return Message()

    def fixations_in(self, window: Window, *, study_grain: bool) -> Fixations:
        found = (
            window.slide.fixations if window.slide and study_grain else self.gaze.whole.fixations
        )
        return found.within(1000 * window.start_s, 1000 * window.end_s)

    def step(self, time_s: float, unit: StepUnit, forward: bool, *, study_grain: bool) -> float:
        stops_s: Floats = self.gaze.whole.time_s
        if unit == "slide":
            stops_s = np.array(self._onsets_s)
        elif unit == "fixation":
            found = [each.fixations for each in self.gaze.slides if study_grain] or [
                self.gaze.whole.fixations
            ]
            # Its middle, so that a sample of it is surely on view.
            stops_s = np.concatenate([each.onset_ms + each.offset_ms for each in found]) / 2000
        place = np.searchsorted(stops_s, time_s + (_TINY_S if forward else -_TINY_S)) - (
            not forward
        )
        return float(stops_s[place]) if 0 <= place < len(stops_s) else time_s

    def matching_time_s(self, leader: "Timeline", time_s: float) -> float:
        """The same moment of the same slide, where this recording has it."""
        if led := leader.window_at(time_s).slide:
            for each in self.session.presentations:
                if each.slide == led.presentation.slide:
                    return min(
                        each.onset_s + time_s - led.presentation.onset_s, each.offset_s - _TINY_S
                    )
            return self.end_s
        return min(self.start_s + time_s - leader.start_s, self.end_s)
