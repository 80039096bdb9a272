"""The workspace as a whole: its rules, its back-ups, its track record and its audit trail."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from gazescreen.report.outcomes import Outcomes, compare_with_diagnoses
from gazescreen.report.wording import VERDICT_TITLES
from gazescreen.session.contents import now
from gazescreen.station.home import remember_workspace
from gazescreen.ui.dialogs import Dialog, ask_file, ask_folder, ask_new_file, confirm
from gazescreen.ui.export_dialog import ExportDialog
from gazescreen.ui.shell import Shell, TabPage
from gazescreen.ui.table import ROW_HEIGHT_PX, Row, Table
from gazescreen.ui.widgets import STRETCH, Button, Label, card, column, fill, form, number_box, row
from gazescreen.workspace.audit import read_audit
from gazescreen.workspace.backup import back_up, restore
from gazescreen.workspace.folder import Workspace
from gazescreen.workspace.patients import Diagnosis, Policy

DIAGNOSES: tuple[Diagnosis, ...] = ("BD", "MDD", "other")


class _Overview(NamedTuple):
    folder: Path
    policy: Policy
    outcomes: Outcomes
    audit_rows: list[Row[None]]


class WorkspacePage(TabPage):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell, self._policy = shell, Policy()
        self._folder = QLineEdit(readOnly=True)
        place = card(
            Label("Workspace", "heading"),
            self._folder,
            row(Button("&Back up…", self._back_up), Button("&Export all…", self._export), STRETCH),
            row(
                Button("&Open another…", self._open),
                Button("&New…", self._create),
                Button("&Restore…", self._restore),
                STRETCH,
            ),
        )
        self.blinded = QCheckBox("B&linded: hide results until the diagnosis is entered")
        self.prevalence = number_box(0, 99, "%", blank="the study's (36%)")
        rules = card(
            Label("Rules", "heading"),
            self.blinded,
            form(("&Prevalence of BD", self.prevalence)),
            Label("The share of BD among this clinic's depressed patients.", "muted"),
            row(Button("&Save the rules", self._save_rules, "primary"), STRETCH),
        )
        self.outcomes: Table[None] = Table(
            ["Result given", *(f"Confirmed {each}" for each in DIAGNOSES)]
        )
        self.outcomes.setFixedHeight(5 * ROW_HEIGHT_PX + 8)
        self.outcome_text = Label(role="muted")
        record = card(
            Label("Results against later diagnoses", "heading"), self.outcomes, self.outcome_text
        )
        self.audit: Table[None] = Table(
            ["When", "Who", "Did", "Patient", "What"], (175, 90, 100, 130), newest_by=0
        )
        search = QLineEdit(placeholderText="Search")
        search.textChanged.connect(self.audit.search)
        trail = card(row(Label("Audit trail", "heading"), search), self.audit)
        left, right = (
            fill(QWidget(), column(place, rules, STRETCH), 0),
            column(record, trail, grow=trail),
        )
        left.setFixedWidth(470)
        fill(self, row(left, right, grow=right))

    def refresh(self) -> None:
        self._shell.background.run(self._read, self._show, self._shell.say)

    def _read(self) -> _Overview:
        workspace = self._shell.workspace
        patients = workspace.listing()
        ids = {"": "", **{each.key: each.id for each in patients}}
        rows: list[Row[None]] = [
            (
                (
                    f"{each.time:%Y-%m-%d %H:%M:%S}",
                    each.user,
                    each.action,
                    ids.get(each.patient_key, "(deleted)"),
                    each.subject,
                ),
                None,
            )
            for each in reversed(read_audit(workspace.folder))
        ]
        return _Overview(workspace.folder, workspace.policy, compare_with_diagnoses(patients), rows)

    def _show(self, overview: _Overview) -> None:
        self._policy = overview.policy
        self._folder.setText(str(overview.folder))
        self.blinded.setChecked(overview.policy.blinded)
        self.prevalence.setValue(100 * (overview.policy.prevalence or 0))
        counts = overview.outcomes.counts
        self.outcomes.set_rows(
            [
                ([title, *(str(counts[each, verdict]) for each in DIAGNOSES)], None)
                for verdict, title in VERDICT_TITLES.items()
            ]
        )
        self.outcome_text.setText(overview.outcomes.sentences())
        self.audit.set_rows(overview.audit_rows)

    def _do(self, work: Callable[[], object], done: str) -> None:
        def finish(_: object) -> None:
            self.refresh()
            self._shell.say(done)

        self._shell.background.run(work, finish)

    def _save_rules(self) -> None:
        policy = self._policy.changed(
            blinded=self.blinded.isChecked(), prevalence=self.prevalence.value() / 100 or None
        )

        def save() -> None:
            self._do(lambda: self._shell.workspace.set_policy(policy), "The rules are saved.")

        if self._policy.blinded and not policy.blinded:
            self.blinded.setChecked(True)  # until that is confirmed
            text = "Every hidden result is shown, and those patients no longer count as blind."
            confirm(self, "End the blinding?", text, "End it", save)
        else:
            save()

    def _back_up(self) -> None:
        if path := ask_new_file(self, "Back up the workspace", f"gazescreen-{now():%Y-%m-%d}.zip"):
            self._shell.say("Backing up…")
            self._do(lambda: back_up(self._shell.workspace, path), f"Backed up to {path}.")

    def _export(self) -> None:
        ExportDialog(self, self._shell, self._shell.workspace.folder)

    def _switch(self, find: Callable[[], Workspace]) -> None:
        def work() -> Workspace:
            workspace = find()
            remember_workspace(workspace)
            return workspace

        self._shell.background.run(work, self._shell.use_workspace)

    def _open(self) -> None:
        if folder := ask_folder(self, "Open a workspace"):
            self._switch(lambda: Workspace(folder))

    def _create(self) -> None:
        self._in_new_folder("Create", Workspace.create)

    def _restore(self) -> None:
        if path := ask_file(self, "Choose a back-up", "*.zip"):
            self._in_new_folder("Restore", lambda folder, group: restore(path, folder, group))

    def _in_new_folder(self, verb: str, make: Callable[[Path, str | None], Workspace]) -> None:
        if folder := ask_folder(self, "Choose an empty folder for the workspace"):
            group = QLineEdit(placeholderText="Leave empty for this account alone")

            def go() -> None:
                name = group.text().strip() or None
                self._switch(lambda: make(folder, name))

            text = Label(
                "To share it between accounts on this computer, name a group that they are all in."
            )
            Dialog(
                self,
                f"{verb} a workspace in {folder.name}",
                text,
                form(("Group", group)),
                verb=verb,
                on_accept=go,
            )
