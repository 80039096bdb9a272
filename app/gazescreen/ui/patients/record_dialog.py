"""Entering and changing a patient's record."""

from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from gazescreen.common.errors import InputError
from gazescreen.session.contents import ClinicalDetails
from gazescreen.ui.dialogs import Dialog
from gazescreen.ui.widgets import Choice, Label, form
from gazescreen.workspace.patients import MAX_ID_CHARACTERS, Diagnosis, Patient

DIAGNOSES: dict[Diagnosis | None, str] = {
    None: "Not confirmed",
    "BD": "Bipolar (BD)",
    "MDD": "Unipolar (MDD)",
    "other": "Other",
}


class RecordDialog(Dialog):
    """`save` stores the record in the background, and closes the dialog or says why it cannot."""

    def __init__(
        self,
        parent: QWidget,
        patient: Patient | None,
        save: Callable[["RecordDialog", Patient], None],
    ) -> None:
        details = patient.details if patient else ClinicalDetails()
        self.id = QLineEdit(patient.id if patient else "")
        self.id.setPlaceholderText(f"A study code of up to {MAX_ID_CHARACTERS} characters")
        self.age, self.hamd17 = (
            QLineEdit("" if value is None else str(value), placeholderText="optional")
            for value in (details.age_years, details.hamd17)
        )
        self.medication, self.eyes = (
            QLineEdit(details.medication),
            QLineEdit(details.eye_conditions),
        )
        self.notes = QPlainTextEdit(tabChangesFocus=True, plainText=details.notes)
        self.notes.setFixedHeight(90)
        self.diagnosis = Choice((name, value) for value, name in DIAGNOSES.items())
        self.diagnosis.choose(patient.diagnosis if patient else None)
        fields = form(
            ("Patient id", self.id),
            ("Age in years", self.age),
            ("HAMD-17", self.hamd17),
            ("Medication", self.medication),
            ("Glasses or eye conditions", self.eyes),
            ("Notes", self.notes),
            ("Confirmed diagnosis", self.diagnosis),
        )
        super().__init__(
            parent,
            "Patient record" if patient else "New patient",
            Label("Enter no name or date of birth, here or in the notes.", "muted"),
            fields,
            verb="Save",
            on_accept=lambda: save(self, self._entered()),
            closes=False,
        )
        (self.age if patient else self.id).setFocus()

    def _entered(self) -> Patient:
        details = ClinicalDetails.checked(
            age_years=_whole_number(self.age, "The age", 1, 120),
            hamd17=_whole_number(self.hamd17, "HAMD-17", 0, 52),
            medication=self.medication.text(),
            eye_conditions=self.eyes.text(),
            notes=self.notes.toPlainText(),
        )
        return Patient.checked(id=self.id.text(), details=details, diagnosis=self.diagnosis.value)


def _whole_number(field: QLineEdit, name: str, low: int, high: int) -> int | None:
    text = field.text().strip()
    if text and not (text.isdecimal() and len(text) < 4 and low <= int(text) <= high):
        raise InputError(f"{name} must be a whole number from {low} to {high}, or left empty.")
    return int(text) if text else None
