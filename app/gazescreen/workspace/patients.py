"""A patient's record, and the rules that a workspace sets for all of them."""

import secrets
import unicodedata
from typing import Literal

from pydantic import AwareDatetime, Field, field_validator

from gazescreen.common.records import Record
from gazescreen.session.contents import ClinicalDetails, now

Diagnosis = Literal["BD", "MDD", "other"]
MAX_ID_CHARACTERS = 64


class Policy(Record):
    format_version: Literal[1] = 1
    blinded: bool = False
    """Hide each patient's results until their diagnosis is entered."""
    prevalence: float | None = Field(default=None, ge=0.01, le=0.99)
    """The share of BD among this clinic's depressed patients; None for the study's."""
    model: str = "default"


class Patient(Record):
    format_version: Literal[1] = 1
    key: str = Field(default_factory=lambda: secrets.token_hex(8), pattern=r"^[0-9a-f]{16}$")
    """Names the patient's folder and audit entries, so that the id itself is in neither."""
    id: str
    created: AwareDatetime = Field(default_factory=now)
    details: ClinicalDetails = Field(default_factory=ClinicalDetails)
    diagnosis: Diagnosis | None = None
    blind: bool = False
    """Whether every result has been hidden up to the entry of the diagnosis."""

    @field_validator("id")
    @classmethod
    def _one_printable_line(cls, text: str) -> str:
        text = unicodedata.normalize("NFC", text.strip())
        if not 0 < len(text) <= MAX_ID_CHARACTERS or not text.isprintable():
            raise ValueError(f"use 1 to {MAX_ID_CHARACTERS} printable characters")
        return text
