"""How a workspace's past results compared with the diagnoses that were confirmed later."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gazescreen.session.contents import Verdict
from gazescreen.workspace.index import PatientRow
from gazescreen.workspace.patients import Diagnosis


@dataclass(frozen=True)
class Outcomes:
    counts: Counter[tuple[Diagnosis, Verdict | None]]
    """Patients, by diagnosis and by the verdict that they were first given."""
    blind: int
    """How many of them were diagnosed with their results hidden."""
    models: Counter[str]
    """By the start of its hash, how many of the verdicts each model gave."""

    def sentences(self) -> str:
        total = self.counts.total()
        if not total:
            return "No patient has both a real session and a confirmed diagnosis yet."
        bd_right, bd_wrong = self.counts["BD", "leans_bd"], self.counts["BD", "leans_mdd"]
        mdd_right, mdd_wrong = self.counts["MDD", "leans_mdd"], self.counts["MDD", "leans_bd"]
        text = (
            f"Among those given a verdict, it was right for {bd_right} of {bd_right + bd_wrong} "
            f"with BD and {mdd_right} of {mdd_right + mdd_wrong} with MDD."
        )
        if not bd_right + bd_wrong + mdd_right + mdd_wrong:
            text = "None of them has leaned either way."
        if len(self.models) > 1:
            shares = ", ".join(f"{count} from {model}" for model, count in self.models.items())
            text += f" These verdicts mix {len(self.models)} models: {shares}."
        if self.blind < total:
            text += (
                f" Not diagnosed blind: {total - self.blind} of {total}. A diagnosis that was "
                "swayed by the result would flatter this check."
            )
        return text


def compare_with_diagnoses(patients: Sequence[PatientRow]) -> Outcomes:
    """Each patient counts once, by their first verdict: a rescoring may have trained on them."""
    counts: Counter[tuple[Diagnosis, Verdict | None]] = Counter()
    models: Counter[str] = Counter()
    blind = 0
    for patient in patients:
        real = [visit for visit in patient.visits if visit.scored and not visit.mark]
        if patient.diagnosis and real:
            first = next((visit for visit in real if visit.first_verdict), real[0])
            counts[patient.diagnosis, first.first_verdict] += 1
            models.update([first.first_model[:6]] if first.first_verdict else [])
            blind += patient.blind
    return Outcomes(counts, blind, models)
