"""The first page: the result, what it means, and the quality of the data."""

import numpy as np

from gazescreen.calibration.judgement import summarise
from gazescreen.calibration.validation import Validation, drift_deg
from gazescreen.gaze.samples import between, count_lost
from gazescreen.report.blocks import Beside, Block, Facts, Headline, Notice, Points, Scale
from gazescreen.report.wording import in_figures, percent, title_of
from gazescreen.screening.assessment import Assessment
from gazescreen.screening.cards import ModelCard
from gazescreen.screening.estimate import INTERVAL_LEVEL
from gazescreen.screening.evidence import Range
from gazescreen.screening.gates import MIN_USABLE_SLIDES
from gazescreen.screening.likelihood import to_log_odds, to_probability
from gazescreen.session.accuracy import DRIFT_ALLOWANCE_DEG, bracket_of
from gazescreen.session.contents import ClinicalDetails, Result

STUDY_AGES_YEARS = range(18, 66)
STUDY_MIN_HAMD17 = 20
_READINGS = {
    "leans_bd": "The whole interval is above the prevalence: this gaze is more like BD's.",
    "leans_mdd": "The whole interval is below the prevalence: this gaze is more like MDD's.",
    "inconclusive": "The interval includes the prevalence, so this gaze points neither way.",
}
_CAVEATS = (
    "This is a research aid for patients in a depressive episode, not a diagnosis.",
    "It does not exclude bipolar disorder, and does not choose a treatment.",
    "The same-setup evidence is five BD patients: the study recorded its other 21 on different "
    "equipment from its MDD patients. No one has replicated it.",
)


def summary_blocks(assessment: Assessment, result: Result) -> list[Block]:
    """`result` is as much of the assessment's as may be shown."""
    card = assessment.model.card
    figures = in_figures(result)
    lines = [figures] if figures else result.withheld_because
    blocks: list[Block] = [Headline(title_of(result), lines, result.verdict)]
    meaning = list(_CAVEATS)
    if (
        result.verdict
        and result.bd_probability is not None
        and result.interval
        and result.prevalence
    ):
        ranges = _group_ranges(card, result.prevalence)
        blocks.append(
            Scale(result.bd_probability, result.interval, result.prevalence, result.verdict, ranges)
        )
        meaning.insert(0, _READINGS[result.verdict])
        if card.score_distribution is None:
            blocks.append(
                Notice(
                    f"{card.name} is one of the paper's models, kept for research. Its probability "
                    "is not calibrated, and partly reflects the study's recording setups."
                )
            )
    if outside := _outside_the_study(assessment.session.header.details):
        blocks.append(Notice(outside))
    blocks.append(Beside(Points("What this means", meaning), _quality(assessment)))
    return [*blocks, Points("This model's limits", card.limits)] if figures else blocks


def interval_method(result: Result) -> str:
    return (
        f"{percent(INTERVAL_LEVEL)} for the choice of slides and the model's uncertainty, widened "
        f"for a calibration error of {result.calibration_error_deg:.2f}°"
    )


def _group_ranges(card: ModelCard, prevalence: float) -> dict[str, Range]:
    """The study's groups, moved to the prevalence that this result assumes."""
    shift = to_log_odds(prevalence) - to_log_odds(card.prevalence)
    ranges = {}
    for group, probabilities in card.probability_ranges.items():
        low, median, high = to_probability(to_log_odds(np.array(probabilities)) + shift)
        ranges[group] = (low, median, high)
    return ranges


def _outside_the_study(details: ClinicalDetails) -> str:
    reasons = []
    if details.age_years is not None and details.age_years not in STUDY_AGES_YEARS:
        reasons.append(f"age {details.age_years} (the study's: 18 to 65)")
    if details.hamd17 is not None and details.hamd17 < STUDY_MIN_HAMD17:
        reasons.append(f"HAMD-17 {details.hamd17} (the study's: {STUDY_MIN_HAMD17} or more)")
    return f"This patient is outside the study's range: {' and '.join(reasons)}." if reasons else ""


def _quality(assessment: Assessment) -> Facts:
    session, slides, ruling = assessment.session, assessment.gaze.slides, assessment.ruling
    header = session.header
    rows = []
    if header.protocol:
        usable = f"{len(ruling.usable)} of {len(header.protocol.face_slides)} usable"
        if 0 < len(ruling.scored) < len(ruling.usable):
            usable += f", {len(ruling.scored)} with a passed validation"
        rows.append(("Face slides", f"{usable} ({MIN_USABLE_SLIDES} needed)"))
    if slides:
        rows.append(
            ("Valid gaze", f"{np.mean([each.valid_share for each in slides]):.0%} of slide time")
        )
    spans = [
        between(session.samples, each.onset_s, each.offset_s) for each in session.presentations
    ]
    lost = sum(count_lost(each, header.tracker.rate_hz) for each in spans or [session.samples])
    rows.append(("Samples lost", f"{lost:,}"))

    brackets = [bracket_of(each.presentation, session) for each in ruling.scored or slides]
    befores = [each.before for each in brackets if each.before] or session.validations[-1:]
    afters = [each.after for each in brackets if each.after]
    rows.append(("Validation before", _worst(befores) if befores else "none"))
    after = [_worst(afters)] if afters else []
    if any(each.before and not each.after for each in brackets):
        after.append(
            f"none{' for some slides' if afters else ''}; {DRIFT_ALLOWANCE_DEG}° allowed for drift"
        )
    rows.append(("Validation after", "; ".join(after) or "none"))
    pairs = {(each.before, each.after) for each in brackets if each.before and each.after}
    if drifts_deg := [drift for pair in pairs if (drift := drift_deg(*pair)) is not None]:
        rows.append(("Drift", f"{max(drifts_deg):.2f}° at the worst face"))
    return Facts("Data quality", rows)


def _worst(validations: list[Validation]) -> str:
    return summarise(
        max(
            validations,
            key=lambda each: np.inf if each.mean_error_deg is None else each.face_bias_deg or 0,
        )
    )
