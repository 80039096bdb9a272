"""What the patient reads at each step, in each language."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from gazescreen.common.records import Record

Language = Literal["en", "fr", "es", "de", "pt", "zh"]
LANGUAGE_NAMES: dict[Language, str] = {
    "en": "English",
    "fr": "French",
    "es": "Spanish",
    "de": "German",
    "pt": "Portuguese",
    "zh": "Chinese",
}
LANGUAGES_DIR = Path(__file__).parents[1] / "languages"
MAX_CHARACTERS = 1000
_Text = Annotated[str, StringConstraints(min_length=1, max_length=MAX_CHARACTERS)]


class PatientWords(Record):
    seating: _Text
    dot: _Text
    wait: _Text
    instructions: _Text
    pause: _Text
    dot_again: _Text
    finished: _Text


@cache
def shipped_words(language: Language = "en") -> PatientWords:
    """All but English are model-translated."""
    return PatientWords.read(LANGUAGES_DIR / f"{language}.json")
