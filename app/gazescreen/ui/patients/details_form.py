"""The clinical details of a record or a visit."""

from PySide6.QtWidgets import QFormLayout, QLineEdit, QPlainTextEdit

from gazescreen.common.errors import InputError
from gazescreen.session.contents import ClinicalDetails, QuestionnaireResult, VisitLabel
from gazescreen.ui.languages import language_choice
from gazescreen.ui.widgets import Label, optional_choice, row


class DetailsForm:
    def __init__(self, details: ClinicalDetails | None) -> None:
        details = details or ClinicalDetails()
        self.age, self.hamd17, self.ymrs = (
            QLineEdit("" if value is None else str(value), placeholderText="optional")
            for value in (details.age_years, details.hamd17, details.ymrs)
        )
        self.ymrs.setAccessibleName("YMRS")
        self.questionnaire = optional_choice(QuestionnaireResult, details.questionnaire)
        self.visit_label = optional_choice(VisitLabel, details.visit_label)
        self.language = language_choice(details.language, "The station's usual")
        self.language.setAccessibleName("Language")
        self.medication = QLineEdit(
            details.medication, placeholderText="write none if there is none"
        )
        self.eyes = QLineEdit(details.eye_conditions)
        self.notes = QPlainTextEdit(tabChangesFocus=True, plainText=details.notes)
        self.notes.setFixedHeight(56)

    def add_to(self, fields: QFormLayout, *, of_a_visit: bool = False) -> QFormLayout:
        if of_a_visit:
            fields.addRow("This visit is", self.visit_label)
        fields.addRow("Age in years", row(self.age, Label("Language", wrap=False), self.language))
        fields.addRow("HAMD-17", row(self.hamd17, Label("YMRS", wrap=False), self.ymrs))
        fields.addRow("Questionnaire", self.questionnaire)
        fields.addRow("Medication", self.medication)
        fields.addRow("Glasses or eye conditions", self.eyes)
        fields.addRow("Notes", self.notes)
        return fields

    @property
    def entered(self) -> ClinicalDetails:
        return ClinicalDetails.checked(
            age_years=_whole_number(self.age, "The age", 1, 120),
            hamd17=_whole_number(self.hamd17, "HAMD-17", 0, 52),
            ymrs=_whole_number(self.ymrs, "YMRS", 0, 60),
            questionnaire=self.questionnaire.value,
            visit_label=self.visit_label.value,
            language=self.language.value,
            medication=self.medication.text(),
            eye_conditions=self.eyes.text(),
            notes=self.notes.toPlainText(),
        )


def _whole_number(field: QLineEdit, name: str, low: int, high: int) -> int | None:
    text = field.text().strip()
    if text and not (text.isdecimal() and len(text) < 4 and low <= int(text) <= high):
        raise InputError(f"{name} must be a whole number from {low} to {high}, or left empty.")
    return int(text) if text else None
