"""From a session to its result."""

from dataclasses import dataclass
from pathlib import Path

from gazescreen.analysis.session_gaze import SessionGaze, analyse, scanpaths_of
from gazescreen.gaze.fixations import Segmentation
from gazescreen.screening.estimate import estimate
from gazescreen.screening.gates import Ruling, apply_gates, tolerance_of
from gazescreen.screening.inference import Model, load_screening_model
from gazescreen.storage.custody import BLINDED, hides_results, policy_for, record_scoring
from gazescreen.storage.session import Result, Session
from gazescreen.storage.session_file import read_session
from gazescreen.storage.workspace import change_session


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
    gaze = analyse(session, segmentation)
    ruling = apply_gates(session, gaze, tolerance_of(model))
    result = Result(
        model_name=model.card.name,
        model_sha256=model.card.sha256,
        segmentation=segmentation,
        usable_slides=len(ruling.usable),
        withheld_because=tuple(ruling.withheld_because),
    )
    if not ruling.withheld_because:
        found = estimate(
            model, scanpaths_of(ruling.scored), error_deg=ruling.error_deg, prevalence=prevalence
        )
        numbers = [each.slide.number for each in ruling.scored]
        result = result.changed(
            bd_probability=found.probability,
            interval=found.interval,
            prevalence=found.prevalence,
            verdict=found.verdict,
            calibration_error_deg=ruling.error_deg,
            slide_probabilities=dict(
                zip(numbers, map(float, found.slide_probabilities), strict=True)
            ),
        )
    return Assessment(session, gaze, model, ruling, result)


def assess_file(
    path: Path,
    *,
    model: str | Path | None = None,
    segmentation: Segmentation | None = None,
    prevalence: float | None = None,
) -> Assessment:
    """What is not given comes from the session's workspace, so that every view of it agrees."""
    policy = policy_for(path)
    return assess(
        read_session(path),
        load_screening_model(model or policy.model),
        segmentation=segmentation,
        prevalence=policy.prevalence if prevalence is None else prevalence,
    )


def publish(path: Path, result: Result, *, save: bool) -> Result:
    """Audit a scoring, and return as much of it as may be seen."""
    if save:
        change_session(path, "scored", lambda session: session.add(result))
    else:
        record_scoring(path)
    return result.withheld(BLINDED) if hides_results(path) else result
