"""The one path from a session's samples to scanpaths, for live use, replay, export and training."""

from dataclasses import dataclass

import numpy as np

from gazescreen.calibration.attempts import eyes_in_degrees
from gazescreen.common.arrays import Floats
from gazescreen.gaze.combine import combine_eyes
from gazescreen.gaze.fixations import Fixations, Segmentation
from gazescreen.gaze.grain import to_study_grain
from gazescreen.gaze.samples import sample_interval, time_slice
from gazescreen.gaze.scanpath import Scanpath
from gazescreen.gaze.segmentation import segment
from gazescreen.protocol.slides import Slide, ViewingProtocol
from gazescreen.session.contents import Presentation, Session

MIN_VALID_SHARE = 0.7
MIN_FIXATIONS = 3
SLIDE_TIME_TOLERANCE_S = 0.1
BLOCK_SAMPLES = 16_384


@dataclass(frozen=True, eq=False)
class SlideGaze:
    presentation: Presentation
    slide: Slide
    valid_share: float
    """Of the time shown, so samples that never arrived count as lost."""
    fixations: Fixations
    """At the study's grain, on the session's clock."""
    scanpath: Scanpath | None
    """None unless this is a face slide."""
    problem: str
    """Why the slide is unusable; empty if it is usable."""


@dataclass(frozen=True, eq=False)
class SessionGaze:
    time_s: Floats
    eyes_deg: Floats
    """(samples, eye, xy) under each slide's calibration; NaN where lost."""
    gaze_deg: Floats
    fixations: Fixations
    """Of the whole recording, before any coarsening."""
    slides: list[SlideGaze]

    @property
    def face_slides(self) -> list[SlideGaze]:
        return [each for each in self.slides if each.scanpath is not None]


def scanpaths_of(slides: list[SlideGaze]) -> list[Scanpath]:
    return [each.scanpath for each in slides if each.scanpath is not None]


def analyse(session: Session, segmentation: Segmentation | None = None) -> SessionGaze:
    time_s = np.ascontiguousarray(session.samples["time_s"])
    eyes_deg = _calibrated_eyes(session, time_s)
    gaze_deg = combine_eyes(time_s, eyes_deg)
    fixations = segment(1000 * time_s, gaze_deg, segmentation)
    # A device may run slower than it says, so its real interval is measured.
    interval_s = sample_interval(time_s)
    slides = []
    for shown in session.presentations:
        seen = ~np.isnan(gaze_deg[time_slice(time_s, shown.onset_s, shown.offset_s), 0])
        share = min(1.0, seen.sum() * interval_s / max(shown.offset_s - shown.onset_s, 1e-3))
        within = fixations.within(1000 * shown.onset_s, 1000 * shown.offset_s)
        slides.append(_slide_gaze(shown, session.header.protocol, share, to_study_grain(within)))
    return SessionGaze(time_s, eyes_deg, gaze_deg, fixations, slides)


def _calibrated_eyes(session: Session, time_s: Floats) -> Floats:
    """An attempt holds from its first slide until the first slide of another."""
    starts_s, numbers = (
        [-np.inf],
        [None if not session.presentations else session.presentations[0].attempt],
    )
    for shown in session.presentations:
        if shown.attempt != numbers[-1]:
            starts_s.append(shown.onset_s)
            numbers.append(shown.attempt)
    eyes_deg = np.empty((len(time_s), 2, 2), order="F")
    for start_s, end_s, number in zip(starts_s, [*starts_s[1:], np.inf], numbers, strict=True):
        span = time_slice(time_s, start_s, end_s)
        # Blocks that fit the processor's cache spare a fast recording its large temporaries.
        for first in range(span.start, span.stop, BLOCK_SAMPLES):
            block = slice(first, min(first + BLOCK_SAMPLES, span.stop))
            eyes_deg[block] = eyes_in_degrees(
                session.samples[block], session.header.screen, session.attempt(number)
            )
    return eyes_deg


def _slide_gaze(
    shown: Presentation, protocol: ViewingProtocol | None, valid_share: float, fixations: Fixations
) -> SlideGaze:
    slide = protocol.slide(shown.slide) if protocol else Slide(number=shown.slide)
    scanpath = None
    if protocol and slide.expressions:
        face, xy = protocol.layout.to_face_frame(fixations.xy_deg)
        scanpath = Scanpath(
            trial=str(slide.number),
            onset_ms=fixations.onset_ms - 1000 * shown.onset_s,
            duration_ms=fixations.duration_ms,
            xy=xy,
            face=face,
            expressions=slide.expressions,
        )
    shown_s = shown.offset_s - shown.onset_s
    problem = ""
    if shown.interrupted:
        problem = "interrupted"
    elif protocol and abs(shown_s - protocol.slide_duration_s) > SLIDE_TIME_TOLERANCE_S:
        problem = f"shown for {shown_s:.1f} s"
    elif valid_share < MIN_VALID_SHARE:
        problem = "too little valid gaze"
    elif len(fixations) < MIN_FIXATIONS:
        problem = "too few fixations"
    return SlideGaze(shown, slide, valid_share, fixations, scanpath, problem)
