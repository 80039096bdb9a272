"""Choosing the language of the patient's screen."""

from PySide6.QtGui import QFontDatabase

from gazescreen.protocol.words import LANGUAGE_NAMES, Language
from gazescreen.ui.widgets import Choice


def language_choice(chosen: Language | None = None, blank: str = "") -> Choice:
    """With `blank`, that text stands for none."""
    options = [(name, language) for language, name in LANGUAGE_NAMES.items()]
    choice = Choice([(blank, None), *options] if blank else options)
    choice.choose(chosen)
    return choice


def missing_font(language: Language | None) -> str:
    """A warning, if the patient would see empty boxes."""
    if language == "zh" and not QFontDatabase.families(
        QFontDatabase.WritingSystem.SimplifiedChinese
    ):
        return "This computer has no Chinese font, so the patient cannot read these words."
    return ""
