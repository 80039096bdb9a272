"""From a session to its result."""

from dataclasses import dataclass

from gazescreen.gaze.fixations import Segmentation
from gazescreen.screening.estimate import estimate
from gazescreen.screening.gates import Ruling, apply_gates, tolerance_of
from gazescreen.screening.inference import Model
from gazescreen.session.contents import Result, Session
from gazescreen.session.slide_gaze import SessionGaze

ANALYSIS_VERSION = 2
"""Raise it with any change that moves a pinned result, so that a locked study notices."""


@dataclass(frozen=True, eq=False)
class Assessment:
    session: Session
    gaze: SessionGaze
    model: Model
    ruling: Ruling
    result: Result


def assess(
    session: Session,
    model: Model,
    *,
    segmentation: Segmentation | None = None,
    prevalence: float | None = None,
) -> Assessment:
    segmentation = segmentation or Segmentation()
    gaze = SessionGaze(session, segmentation)
    ruling = apply_gates(session, gaze, tolerance_of(model.settings))
    result = Result(
        analysis_version=ANALYSIS_VERSION,
        model_name=model.card.name,
        model_sha256=model.card.sha256,
        adjustment=model.adjustment,
        segmentation=segmentation,
        usable_slides=len(ruling.usable),
        withheld_because=tuple(ruling.withheld_because),
    )
    if not ruling.withheld_because:
        found = estimate(
            model,
            ruling.scanpaths,
            error_deg=ruling.remaining_error_deg,
            noise_deg=ruling.noise_deg,
            prevalence=prevalence,
        )
        numbers = [each.slide.number for each in ruling.scored]
        result = result.changed(
            bd_probability=found.probability,
            interval=found.interval,
            prevalence=found.prevalence,
            verdict=found.verdict,
            calibration_error_deg=ruling.measured_error_deg,
            slide_probabilities=dict(
                zip(numbers, map(float, found.slide_probabilities), strict=True)
            ),
        )
    return Assessment(session, gaze, model, ruling, result)
