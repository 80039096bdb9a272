"""The clinician's first page: find or add a patient, and start a screening."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QLineEdit
from shiboken6 import isValid

from gazescreen.common.errors import InputError
from gazescreen.session.contents import may_resume
from gazescreen.station.settings import load_station
from gazescreen.ui.dialogs import Dialog, confirm
from gazescreen.ui.monitors import connected_monitors
from gazescreen.ui.patients.listing import HEADINGS, Entry, visit_rows
from gazescreen.ui.patients.record_dialog import DIAGNOSES, RecordDialog
from gazescreen.ui.shell import Shell, TabPage
from gazescreen.ui.table import Row, Table
from gazescreen.ui.widgets import (
    STRETCH,
    Banner,
    Button,
    Label,
    card,
    column,
    fill,
    row,
    set_role,
    shortcut,
)
from gazescreen.workspace.patients import Patient
from gazescreen.workspace.results import seen_listing

if TYPE_CHECKING:
    from gazescreen.ui.session.jobs import Job


class PatientsPage(TabPage):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self.search = QLineEdit(
            placeholderText="Search by id, date or result (Ctrl+F)", clearButtonEnabled=True
        )
        self.table: Table[Entry] = Table(HEADINGS, (150, 150, 210, 270, 100), newest_by=1)
        self.search.textChanged.connect(self.table.search)
        self.search.returnPressed.connect(self._to_first_row)
        self.table.chosen_changed.connect(self._show_chosen)
        self.table.activated.connect(lambda: self._with_visit(shell.open_report))
        shortcut(self, "Ctrl+F", self.search.setFocus)
        self.station_problem, self._fix = (
            Banner(),
            Button("Open Set-&up", lambda: shell.go_to("Set-up"), "primary"),
        )
        self._fix.hide()

        self._name, self._details = Label(role="heading"), Label(role="muted")
        self._start = Button("&Start screening", self._ask_consent, "primary")
        self._resume = Button("Resume this &visit", self._resume_visit)
        self._report = Button("Open &report", lambda: self._with_visit(shell.open_report))
        self._replay = Button("Re&play", lambda: self._with_visit(shell.open_replay))
        self._edit = Button("&Edit record or diagnosis…", self._edit_patient)
        self._delete = Button("Delete patient…", self._ask_to_delete)
        self._delete_visit = Button("Delete this visit…", self._ask_to_delete_visit)
        panel = card(
            self._name,
            self._details,
            self._start,
            self._resume,
            self._report,
            self._replay,
            self._edit,
            STRETCH,
            self._delete_visit,
            self._delete,
            width_px=320,
        )
        self._new = Button("&New patient…", lambda: RecordDialog(self, None, self._add_patient))
        listing = column(row(self.search, self._new, grow=self.search), self.table)
        body = row(listing, panel, grow=listing)
        fill(
            self,
            column(
                row(self.station_problem, self._fix, grow=self.station_problem), body, grow=body
            ),
        )
        self.setFocusProxy(self.search)
        self._show_chosen()

    def refresh(self, choose_key: str = "") -> None:
        monitors = connected_monitors()

        def read() -> list[Row[Entry]]:
            return visit_rows(seen_listing(self._shell.workspace))

        def check_station() -> str:
            station = load_station(self._shell.workspace)
            station.ready_screen(monitors)
            station.ready_tracker()
            return ""

        self._shell.background.run(
            read, lambda rows: self._show_rows(rows, choose_key), self._no_workspace
        )
        self._shell.background.run(check_station, self._show_station, self._show_station)

    def check_at_start(self) -> None:
        """Seal what a crash left open, and offer to go on with it."""

        def tell_of(outcome: tuple[list[Path], list[str]]) -> None:
            recovered, problems = outcome
            self.refresh()
            self._shell.say(" ".join(problems))
            self._shell.background.run(lambda: None, lambda _: self._offer_to_resume(recovered))

        self._shell.background.run(
            lambda: self._shell.workspace.tidy(), tell_of, self._no_workspace
        )

    def _offer_to_resume(self, recovered: list[Path]) -> None:
        names = {path.name for path in recovered}
        for _, entry in self.table.rows if names else []:
            if entry.file_name in names:
                self.table.choose(entry)
                title = f"An interrupted visit of patient {entry.patient.id} was recovered."
                if _is_resumable(entry):
                    text = Label("Resuming calibrates again, then shows the remaining slides.")
                    Dialog(self, title, text, verb="Resume the visit", on_accept=self._resume_visit)
                    return
                self._shell.say(title)

    def _no_workspace(self, problem: str) -> None:
        self._shell.say(f"{problem} Open or create one on the Workspace page.")

    def _show_station(self, problem: str) -> None:
        self.station_problem.say(problem)
        self._fix.setVisible(bool(problem))
        self._point_to_next_step()

    def _point_to_next_step(self) -> None:
        is_next = self._fix.isHidden() and self.table.chosen is None
        set_role(self._new, "primary" if is_next else "")

    def _show_rows(self, rows: list[Row[Entry]], choose_key: str) -> None:
        before = self.table.chosen
        self.table.set_rows(rows)
        key = choose_key or (before.patient.key if before else "")
        theirs = [entry for _, entry in self.table.rows if entry.patient.key == key]
        same_visit = [entry for entry in theirs if before and entry.file_name == before.file_name]
        self.table.choose(next(iter(same_visit or theirs), None))
        if choose_key:
            self._start.setFocus()

    def _to_first_row(self) -> None:
        self.table.selectRow(0)
        self.table.setFocus()

    def _show_chosen(self) -> None:
        entry = self.table.chosen
        visit = entry.visit if entry else None
        self._point_to_next_step()
        for button in (self._start, self._edit, self._delete):
            button.setVisible(entry is not None)
        for button in (self._report, self._replay, self._delete_visit):
            button.setVisible(visit is not None)
        self._resume.setVisible(entry is not None and _is_resumable(entry))
        self._name.setText(_elided(entry.patient.id) if entry else "No patient chosen")
        if entry is None:
            self._details.setText("Choose a patient from the list, or add a new one.")
            return
        self._details.setText("")

        def show(text: str) -> None:
            if self.table.chosen == entry:
                self._details.setText(visit.problem if visit and visit.problem else text)

        self._shell.background.run(
            lambda: _described(self._shell.workspace.patient(entry.patient.key)), show, show
        )

    def _chosen_path(self) -> Path | None:
        entry = self.table.chosen
        if not (entry and entry.visit):
            return None
        return self._shell.workspace.visit_path(entry.patient, entry.visit)

    def _with_visit(self, action: Callable[[Path], None]) -> None:
        if path := self._chosen_path():
            action(path)
        else:
            self._ask_consent()

    def _add_patient(self, dialog: RecordDialog, entered: Patient) -> None:
        self.search.clear()
        self._save(
            dialog,
            lambda: self._shell.workspace.add_patient(
                entered.id, entered.details, entered.diagnosis
            ),
        )

    def _edit_patient(self) -> None:
        def edit(before: Patient) -> None:
            def change(dialog: RecordDialog, entered: Patient) -> None:
                fields = {name: getattr(entered, name) for name in ("id", "details", "diagnosis")}
                self._save(dialog, lambda: self._shell.workspace.change_patient(before, **fields))

            RecordDialog(self, before, change)

        if entry := self.table.chosen:
            self._shell.background.run(
                lambda: self._shell.workspace.patient(entry.patient.key), edit
            )

    def _save(self, dialog: RecordDialog, store: Callable[[], Patient]) -> None:
        def saved(patient: Patient) -> None:
            self.refresh(patient.key)
            dialog.accept()

        self._shell.background.run(store, saved, dialog.refuse)

    def _ask_to_delete(self) -> None:
        if entry := self.table.chosen:
            patient = entry.patient
            self._confirm_deletion(
                f"Delete patient {patient.id}?",
                f"Their record and all of their visits ({len(patient.visits)}) go for good.",
                lambda: self._shell.workspace.delete_patient(patient.key),
            )

    def _ask_to_delete_visit(self) -> None:
        entry, path = self.table.chosen, self._chosen_path()
        if entry and entry.visit and path:
            self._confirm_deletion(
                f"Delete patient {entry.patient.id}'s visit of {entry.visit.started_text}?",
                "Its gaze and results go for good.",
                lambda: self._shell.workspace.delete_session(path),
            )

    def _confirm_deletion(self, title: str, text: str, delete: Callable[[], None]) -> None:
        confirm(
            self,
            title,
            f"{text} Earlier back-ups and exports are not touched.",
            "Delete",
            lambda: self._shell.background.run(delete, lambda _: self.refresh()),
        )

    def _ask_consent(self) -> None:
        if (entry := self.table.chosen) is None:
            return
        consent = QCheckBox("The patient has given informed &consent.")

        def start() -> None:
            if not consent.isChecked():
                raise InputError("A screening needs the patient's consent.")
            self._begin(entry.patient.key, None)

        text = Label(
            "It takes about twelve minutes. Gaze is recorded; no picture of the face is kept."
        )
        warning = Banner()
        Dialog(
            self,
            f"Screen patient {entry.patient.id}",
            text,
            warning,
            consent,
            verb="Begin",
            on_accept=start,
        )
        consent.setFocus()
        self._shell.background.run(
            lambda: load_station(self._shell.workspace).practice_warning,
            lambda text: warning.say(text) if isValid(warning) else None,
            lambda _: None,
        )

    def _resume_visit(self) -> None:
        if entry := self.table.chosen:
            self._begin(entry.patient.key, self._chosen_path())

    def _begin(self, key: str, resumed_path: Path | None) -> None:
        monitors = connected_monitors()

        def prepare() -> "Job":
            from gazescreen.ui.session.jobs import visit_job

            return visit_job(self._shell.workspace, monitors, key, resumed_path)

        self._shell.background.run(prepare, self._shell.run_session)


def _is_resumable(entry: Entry) -> bool:
    visit = entry.visit
    return bool(
        visit
        and visit.started
        and not visit.finished
        and may_resume(datetime.fromisoformat(visit.started))
    )


def _elided(text: str, limit: int = 24) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _described(patient: Patient) -> str:
    details = patient.details
    lines = [
        ("Age", details.age_years),
        ("HAMD-17", details.hamd17),
        ("Medication", details.medication),
        ("Eyes", details.eye_conditions),
        ("Notes", details.notes),
        ("Diagnosis", DIAGNOSES[patient.diagnosis]),
    ]
    return "\n".join(
        f"{name}: {_elided(' '.join(str(value).split()), 80)}"
        for name, value in lines
        if value not in (None, "")
    )
