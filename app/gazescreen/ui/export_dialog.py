"""Exporting a session, or a whole workspace."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QWidget

from gazescreen.ui.dialogs import Dialog, PathField, ask_folder
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import Choice, Label, form


class ExportDialog(Dialog):
    def __init__(self, parent: QWidget, shell: Shell, source: Path) -> None:
        self._shell, self._source = shell, source
        self.kind = Choice([("CSV: samples, fixations and measures", "csv"), ("BIDS", "bids")])
        self.folder = PathField("A new or empty folder", ask_folder)
        self.notes = QCheckBox("Include medication, notes and other free text")
        self.kind.currentIndexChanged.connect(
            lambda: self.notes.setEnabled(self.kind.value == "csv")
        )
        super().__init__(
            parent,
            "Export",
            form(("&Format", self.kind), ("F&older", self.folder)),
            self.notes,
            Label("An export holds patient ids and gaze. The audit trail records it.", "muted"),
            verb="Export",
            on_accept=self._export,
            closes=False,
        )

    def _export(self) -> None:
        folder, kind = self.folder.required(), self.kind.value
        notes = self.notes.isEnabled() and self.notes.isChecked()

        def export() -> str:
            from gazescreen.exchange.exporting import export_files

            return export_files(
                [self._source],
                folder,
                kind,
                notes=notes,
                force=False,
                progress=self.progressed.emit,
            ).sentence(folder)

        def done(sentence: str) -> None:
            self.accept()
            self._shell.say(sentence)

        self._shell.background.run(export, done, self.refuse)
