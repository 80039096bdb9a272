"""The table of visits: one row for each, and one for each patient who has none."""

from collections.abc import Sequence
from typing import NamedTuple

from gazescreen.ui.table import Row
from gazescreen.workspace.index import PatientRow, VisitRow

HEADINGS = ("Patient", "Visit", "Result", "Model", "Diagnosis", "Note")


class Entry(NamedTuple):
    patient: PatientRow
    visit: VisitRow | None

    @property
    def file_name(self) -> str:
        return self.visit.file_name if self.visit else ""


def visit_rows(patients: Sequence[PatientRow]) -> list[Row[Entry]]:
    # It brings in all of screening, which the first window must not wait for.
    from gazescreen.report.wording import basis, in_brief

    rows: list[Row[Entry]] = []
    for patient in patients:
        diagnosis = patient.diagnosis or ("" if patient.role == "patient" else "volunteer")
        status = "" if patient.status == "enrolled" else patient.status
        for visit in patient.visits:
            result = "Hidden" if visit.is_hidden else in_brief(visit.verdict, visit.bd_probability)
            state = (
                "damaged or misplaced" if visit.problem else "" if visit.finished else "unfinished"
            )
            note = ", ".join(filter(None, [status, state, visit.mark]))
            cells = (
                patient.id,
                visit.started_text,
                result if visit.scored or visit.is_hidden else "Open the report",
                basis(*visit.basis) if visit.basis else "",
                diagnosis,
                note,
            )
            rows.append((cells, Entry(patient, visit)))
        if not patient.visits:
            none = "none" if status else "none yet"
            rows.append(((patient.id, none, "", "", diagnosis, status), Entry(patient, None)))
    return rows
