"""The first page: the result, what it means, and the quality of the data."""

import numpy as np

from gazescreen.report.blocks import Beside, Block, Headline, Notice, Points, Scale
from gazescreen.report.quality import quality_facts
from gazescreen.report.wording import VERDICT_TITLES, in_figures, percent, shortened, title_of
from gazescreen.screening.assessment import Assessment
from gazescreen.screening.cards import ModelCard
from gazescreen.screening.evidence import Range, VerdictRecord
from gazescreen.screening.likelihood import to_log_odds, to_probability
from gazescreen.session.contents import ClinicalDetails, Verdict
from gazescreen.workspace.policy import Eligibility

_PURPOSE = (
    "This is a research aid for patients in a depressive episode, not a diagnosis. It does not "
    "exclude bipolar disorder, and does not choose a treatment."
)


def summary_blocks(assessment: Assessment) -> list[Block]:
    card, result = assessment.model.card, assessment.result
    details, quality = assessment.session.header.details, quality_facts(assessment)
    outside = [Notice(text) for text in [outside_the_study(details)] if text]
    probability, interval, prevalence = result.bd_probability, result.interval, result.prevalence
    if not (result.verdict and probability is not None and interval and prevalence):
        headline = Headline(title_of(result), result.withheld_because)
        return [headline, *outside, Beside(Points("What this means", [_PURPOSE]), quality)]
    scale = Scale(probability, interval, prevalence, _group_ranges(card, prevalence))
    blocks: list[Block] = [Headline(title_of(result), [in_figures(result)]), scale, *outside]
    if card.score_distribution is None:
        blocks.append(
            Notice(
                f"{card.name} is one of the paper's models, kept for research. Its probability "
                "is not calibrated, and partly reflects the published study's equipment."
            )
        )
    reading = Points(
        f"Reading: {VERDICT_TITLES[result.verdict].lower()}",
        [*_reading(result.verdict, scale, card), _medication(details), _PURPOSE],
    )
    return [*blocks, Beside(reading, quality), Points("How far to trust it", card.limits)]


def _reading(verdict: Verdict, scale: Scale, card: ModelCard) -> list[str]:
    records = card.evidence.verdict_records if card.evidence else ()
    (low, high), prevalence = scale.interval, scale.prevalence
    if verdict != "inconclusive":
        way = "raises" if verdict == "leans_bd" else "lowers"
        meaning = (
            f"This gaze {way} the probability from {percent(prevalence)} to "
            f"{percent(scale.probability)}."
        )
        if (verdict == "leans_bd") != (scale.probability > 0.5):
            likelier = "Unipolar" if verdict == "leans_bd" else "Bipolar"
            meaning += f" {likelier} depression is still the more likely."
    elif low <= prevalence <= high:
        meaning = "The interval includes the prevalence, so this gaze points neither way."
    else:
        meaning = (
            f"The interval is {'above' if low > prevalence else 'below'} the prevalence, but such "
            "results have not been shown to tell the diagnoses apart."
        )
    earned = [each for each in records if each.verdict in card.earned_verdicts]
    return [meaning, _in_people(verdict, earned, records[0])] if records else [meaning]


def _in_people(verdict: Verdict, earned: list[VerdictRecord], totals: VerdictRecord) -> str:
    given = {each.verdict: (each.positives_given, each.negatives_given) for each in earned}
    bipolar, unipolar = given.get(verdict) or (
        totals.positives - sum(each.positives_given for each in earned),
        totals.negatives - sum(each.negatives_given for each in earned),
    )
    return (
        f"In the published study, {bipolar} of {totals.positives} bipolar patients and "
        f"{unipolar} of {totals.negatives} unipolar patients got this reading."
    )


def _medication(details: ClinicalDetails) -> str:
    taken = shortened(details.medication, 200).rstrip(".") or "not recorded"
    return (
        f"Medication: {taken}. Drugs and drowsiness can change eye movements, and the result "
        "makes no allowance for them."
    )


def _group_ranges(card: ModelCard, prevalence: float) -> dict[str, Range]:
    """The study's groups, moved to the prevalence that this result assumes."""
    shift = to_log_odds(prevalence) - to_log_odds(card.prevalence)
    ranges = {}
    for group, probabilities in card.probability_ranges.items():
        low, median, high = to_probability(to_log_odds(np.array(probabilities)) + shift)
        ranges[group] = (low, median, high)
    return ranges


def outside_the_study(details: ClinicalDetails) -> str:
    unmet = Eligibility().unmet_by(details)
    return (
        f"This patient is outside the published study's range: {' and '.join(unmet)}."
        if unmet
        else ""
    )
