"""What a study needs to know of a visit, without its samples or any free text."""

from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import Field

from gazescreen.common.records import Record
from gazescreen.session.contents import (
    ClinicalDetails,
    Origin,
    QuestionnaireResult,
    Verdict,
    VisitLabel,
)

SUMMARIES_FILE = "visits.json"


class Outcome(Record):
    """All that could give a diagnosis away."""

    log_ratio: float
    """What the gaze adds to the log-odds, whatever the prevalence."""
    interval: tuple[float, float]
    verdict: Verdict
    pooled_score: float
    """Before any calibration or offset."""
    measures: dict[str, float]


class Score(Record):
    offset: float = 0
    """The station's, which it was scored under."""
    usable_slides: int
    withheld: str = ""
    outcome: Outcome | None = None


class VisitSummary(Record):
    id: str
    sha256: str = ""
    """Of the session's file when this was made."""
    end_s: float = 0
    day: date
    origin: Origin
    is_played_back: bool = False
    station: str = ""
    setup: str = ""
    operator: str = ""
    images_sha256: str = ""
    is_finished: bool = True
    stop_reason: str = ""
    visit_label: VisitLabel | None = None
    age_years: int | None = None
    hamd17: int | None = None
    ymrs: int | None = None
    questionnaire: QuestionnaireResult | None = None
    takes_medication: bool | None = None
    believable_share: float | None = None
    noise_deg: float | None = None
    error_deg: float | None = None
    scores: dict[str, Score] = Field(default_factory=dict)
    """By what they rest on: the model, its recalibration and the analysis's version."""

    @property
    def details(self) -> ClinicalDetails:
        return ClinicalDetails(age_years=self.age_years, hamd17=self.hamd17, ymrs=self.ymrs)


class Summaries(Record):
    format_version: Literal[1] = 1
    visits: tuple[VisitSummary, ...] = ()

    def without(self, session_id: str) -> "Summaries | None":
        """None if that visit is not among them."""
        kept = tuple(each for each in self.visits if each.id != session_id)
        return Summaries(visits=kept) if len(kept) < len(self.visits) else None


def read_summaries(patient_folder: Path) -> Summaries:
    path = patient_folder / SUMMARIES_FILE
    return Summaries.read(path) if path.exists() else Summaries()
