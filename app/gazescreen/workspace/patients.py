"""A participant's record."""

import secrets
import unicodedata
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from gazescreen.common.records import Record
from gazescreen.session.contents import ClinicalDetails, now

Diagnosis = Literal["BD", "MDD", "other"]
BipolarType = Literal["BD-I", "BD-II"]
DiagnosticMethod = Literal["SCID", "MINI", "clinical interview", "follow-up", "other"]
Sex = Literal["female", "male", "other"]
Role = Literal["patient", "healthy volunteer"]
Status = Literal["enrolled", "excluded", "withdrawn", "withdrawn and erased"]
StatusReason = Literal[
    "age",
    "not depressed enough",
    "manic symptoms",
    "eye condition",
    "could not be calibrated",
    "own wish",
    "lost to follow-up",
    "other",
]
MAX_ID_CHARACTERS = 64


def _one_printable_line(text: str) -> str:
    text = unicodedata.normalize("NFC", text.strip())
    if len(text) > MAX_ID_CHARACTERS or not text.isprintable():
        raise ValueError(f"use 1 to {MAX_ID_CHARACTERS} printable characters")
    return text


def _filled(text: str) -> str:
    if not text:
        raise ValueError(f"use 1 to {MAX_ID_CHARACTERS} printable characters")
    return text


Name = Annotated[str, AfterValidator(_one_printable_line)]


class Reference(Record):
    """How the diagnosis was made."""

    bipolar_type: BipolarType | None = None
    made_on: date | None = None
    method: DiagnosticMethod | None = None
    rater: Name = ""


class Patient(Record):
    format_version: Literal[1, 2] = 2
    key: str = Field(default_factory=lambda: secrets.token_hex(8), pattern=r"^[0-9a-f]{16}$")
    """Names the patient's folder and audit entries, so that the id itself is in neither."""
    salt: str = ""
    """Keeps this file's hash, which outlives it in the audit trail, from being guessed at."""
    id: Annotated[Name, AfterValidator(_filled)]
    created: AwareDatetime = Field(default_factory=now)
    role: Role = "patient"
    status: Status = "enrolled"
    status_reason: StatusReason | None = None
    status_changed: AwareDatetime | None = None
    sex: Sex | None = None
    details: ClinicalDetails = Field(default_factory=ClinicalDetails)
    diagnosis: Diagnosis | None = None
    reference: Reference = Field(default_factory=Reference)
    blind: bool = False
    """Whether every result has been hidden up to the entry of the diagnosis."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.status == "enrolled") != (self.status_reason is None):
            raise ValueError("a reason goes with being excluded or withdrawn, and only with that")
        if self.role != "patient" and self.diagnosis:
            raise ValueError("a healthy volunteer has no diagnosis")
        if self.reference.bipolar_type and self.diagnosis != "BD":
            raise ValueError("only a bipolar diagnosis has a type")
        return self

    @property
    def full_diagnosis(self) -> str | None:
        return self.reference.bipolar_type or self.diagnosis
