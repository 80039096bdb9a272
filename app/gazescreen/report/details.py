"""The later pages: measures, pictures of the gaze, earlier results and provenance."""

from collections.abc import Sequence

import numpy as np

from gazescreen import __version__
from gazescreen.gaze.scanpath import Scanpath
from gazescreen.protocol.words import LANGUAGE_NAMES
from gazescreen.report.blocks import (
    SCANPATHS_IN_A_ROW,
    Block,
    FaceHeat,
    Facts,
    HeatMaps,
    MeasureRanges,
    Scanpaths,
    Section,
    SlideResults,
)
from gazescreen.report.wording import basis, in_brief, percent, shortened
from gazescreen.screening.assessment import Assessment
from gazescreen.screening.estimate import INTERVAL_LEVEL
from gazescreen.screening.gates import failed_calibrations, tolerance_of
from gazescreen.screening.measures import describe
from gazescreen.session.contents import Session
from gazescreen.session.slide_gaze import scanpaths_of
from gazescreen.workspace.index import VisitRow

MAX_LISTED = 12
_METHODS = {"device": "by the tracker", "fitted": "fitted correction", "unchanged": "as found"}


def gaze_blocks(assessment: Assessment) -> list[Block]:
    header, result, slides = (
        assessment.session.header,
        assessment.result,
        assessment.gaze.face_slides,
    )
    # With no usable slide, whatever was seen is still worth showing.
    scanpaths = assessment.ruling.scanpaths or scanpaths_of(assessment.ruling.usable or slides)
    if not (header.protocol and (measures := describe(scanpaths))):
        return []
    problems = {number: flaw.name for number, flaw in assessment.ruling.flaws.items()}
    blocks: list[Block] = [
        Section(
            "How the faces were viewed",
            "The black line is this session. Each bar spans the middle 80% of one of the study's "
            "groups, with a gap at its median. Most BD patients were recorded on other equipment. "
            "These measures describe gaze, and are not tests.",
        ),
        MeasureRanges(measures),
        Section("Where gaze rested", "Fixation time over all face slides; brighter is longer."),
        HeatMaps([_heat("Sad faces", "S", scanpaths), _heat("Happy faces", "H", scanpaths)]),
        Section("Scan paths", "Each circle is a fixation, larger if longer. The first is filled."),
        *(
            Scanpaths(
                slides[first : first + SCANPATHS_IN_A_ROW], problems, header.screen, header.protocol
            )
            for first in range(0, len(slides), SCANPATHS_IN_A_ROW)
        ),
    ]
    if result.prevalence is not None:
        numbers = [slide.number for slide in header.protocol.face_slides]
        blocks += [
            Section(
                "Slide by slide",
                "The probability of BD if every slide had been viewed like this one. "
                "Single slides vary widely; the line is the prevalence.",
            ),
            SlideResults(
                {each: result.slide_probabilities.get(each) for each in numbers}, result.prevalence
            ),
        ]
    return blocks


def _heat(title: str, expression: str, scanpaths: Sequence[Scanpath]) -> FaceHeat:
    chosen = np.array(
        [each.expressions[face] == expression for each in scanpaths for face in each.face]
    )
    xy = np.concatenate([each.xy for each in scanpaths])
    duration_ms = np.concatenate([each.duration_ms for each in scanpaths])
    return FaceHeat(title, expression, xy[chosen], duration_ms[chosen])


def history_blocks(session: Session, visits: Sequence[VisitRow]) -> list[Block]:
    blocks: list[Block] = []
    if visits:
        rows = [
            (
                each.started_text,
                f"{each.mark} {in_brief(each.verdict, each.bd_probability)} ".lstrip()
                + (f"({basis(*each.basis)})" if each.basis else ""),
            )
            for each in visits[-MAX_LISTED:]
        ]
        blocks.append(Facts("Earlier visits", rows))
    if session.results:
        rows = [
            (
                f"{each.created:%Y-%m-%d %H:%M}",
                f"{in_brief(each.verdict, each.bd_probability)} ({basis(*each.basis)}), "
                f"gazescreen {each.software_version}",
            )
            for each in session.results[-MAX_LISTED:]
        ]
        blocks.append(Facts("Results saved in this session", rows))
    return blocks


def provenance_blocks(assessment: Assessment, audit_head: str) -> list[Block]:
    session, card, result = assessment.session, assessment.model.card, assessment.result
    header = session.header
    details, tracker, screen, stimuli = (
        header.details,
        header.tracker,
        header.screen,
        header.stimuli,
    )
    patient = [
        ("Age", details.age_years),
        ("HAMD-17", details.hamd17),
        ("YMRS", details.ymrs),
        ("Questionnaire", details.questionnaire),
        ("Visit", details.visit_label),
        ("Language", details.language and LANGUAGE_NAMES[details.language]),
        ("Medication", shortened(details.medication)),
        ("Glasses or eyes", shortened(details.eye_conditions)),
        ("Consent", "noted" if header.consent_noted else None),
    ]
    used = {each.attempt for each in session.presentations}
    calibrations = [
        f"attempt {each.number} of {len(session.attempts)}, {_METHODS[each.method]}, "
        + ("both eyes" if each.eyes == "both" else f"{each.eyes} eye")
        for each in session.attempts
        if each.number in used
    ]
    unused = f"not used; attempts: {len(session.attempts)}" if session.attempts else "none recorded"
    if failed_calibrations(session, tolerance_of(assessment.model.settings)):
        calibrations = [f"failed; attempts: {len(session.attempts)}"]
    images = "not known"
    if stimuli:
        images = (
            f"{'KDEF' if stimuli.faces == 'kdef' else 'practice'} faces, set {stimuli.sha256[:12]}"
        )
        if crop := stimuli.crop:
            images += f", crop {crop.width_px}×{crop.height_px} at {crop.x_px}, {crop.y_px}"
    kinds = [event.kind for event in session.events]
    provenance = [
        (
            "Tracker",
            " ".join(f"{tracker.name} {tracker.serial}".split()) + f", {tracker.rate_hz:.0f} Hz",
        ),
        (
            "Screen",
            f"{screen.width_px}×{screen.height_px}, "
            f"{screen.width_mm:.0f} × {screen.height_mm:.0f} mm at "
            f"{screen.distance_mm / 10:.0f} cm",
        ),
        ("Calibration", "; ".join(calibrations) or unused),
        ("Stimuli", images),
        ("Protocol", header.protocol.name if header.protocol else "not the study's"),
        (
            "Interruptions",
            f"pauses {kinds.count('pause')}, faults {kinds.count('fault')}, "
            f"recoveries after a crash {kinds.count('recovered')}",
        ),
        (
            "Fixations",
            f"{result.segmentation.method}, then joined and filtered as the study's were",
        ),
        (
            "Model",
            ", ".join(filter(None, [card.name, result.adjustment, f"SHA-256 {card.sha256[:16]}"])),
        ),
        ("Interval", _interval_method(assessment) if result.interval else None),
        ("Operator", header.operator),
        ("Audit trail", audit_head and f"ends at {audit_head}"),
        ("Software", f"gazescreen {__version__}; recorded with {header.software_version}"),
        ("Session", header.id + (", imported" if header.origin == "imported" else "")),
    ]
    facts = [
        Facts(title, [(name, str(value)) for name, value in rows if value not in (None, "")])
        for title, rows in (("Patient", patient), ("Provenance", provenance))
    ]
    return [each for each in facts if each.rows]


def _interval_method(assessment: Assessment) -> str:
    ruling = assessment.ruling
    return (
        f"{percent(INTERVAL_LEVEL)}, for the choice of slides, the model and this station's "
        f"unknown difference from the study's. It is widened for {ruling.noise_deg:.2f}° of noise, "
        f"and for the {ruling.remaining_error_deg:.2f}° of error that could not be corrected."
    )
