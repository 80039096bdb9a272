"""Importing another tool's recording. What the file lacks is asked for, never guessed."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QWidget

from gazescreen.common.files import refuse_overwrite
from gazescreen.exchange.importing import (
    Geometry,
    MissingGeometry,
    describe_import,
    import_recording,
)
from gazescreen.session.file import SESSION_SUFFIX, write_session
from gazescreen.ui.dialogs import Dialog, PathField, ask_file, ask_new_file
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import Choice, form, number_box, row
from gazescreen.workspace.index import PatientRow


class ImportDialog(Dialog):
    def __init__(self, parent: QWidget, shell: Shell, source: Path) -> None:
        self._shell, self._source = shell, source
        self.patient = Choice([("In a file of its own", None)])
        suggested = source.with_name(source.name.split(".")[0] + SESSION_SUFFIX)
        self.out = PathField(
            "The session file to write",
            lambda parent, title: ask_new_file(parent, title, suggested.name),
        )
        self.out.text.setText(str(suggested))
        self.onsets = PathField("A table of slide onsets, if the file has none", ask_file)
        self.kdef = QCheckBox("KDEF faces were shown, in the study's frame, size and places")
        self.sizes = {
            "size_px": [number_box(0, 32_768, " px", blank=side) for side in ("width", "height")],
            "size_mm": [
                number_box(0, 5000, " mm", decimals=1, blank=side) for side in ("width", "height")
            ],
            "distance_mm": [number_box(0, 5000, " mm", blank="eyes to screen")],
        }
        self._size_rows = {name: row(*boxes) for name, boxes in self.sizes.items()}
        titles = ("Screen, in pixels", "Screen, in mm", "Distance, in mm")
        self._fields = form(
            ("&Keep it", self.patient),
            ("&File", self.out),
            ("&Onsets", self.onsets),
            *zip(titles, self._size_rows.values(), strict=True),
        )
        title = f"Import {source.name[:60]}"
        super().__init__(
            parent,
            title,
            self._fields,
            self.kdef,
            verb="Import",
            on_accept=self._import,
            closes=False,
        )
        self._ask_for(())
        self.patient.currentIndexChanged.connect(
            lambda: self.out.setEnabled(self.patient.value is None)
        )

    def offer_patients(self, patients: list[PatientRow]) -> None:
        by_id = sorted(patients, key=lambda each: each.id.casefold())
        self.patient.offer(
            [
                ("In a file of its own", None),
                *((f"With patient {each.id}", each.key) for each in by_id),
            ]
        )

    def _ask_for(self, missing: tuple[str, ...]) -> None:
        for name, layout in self._size_rows.items():
            self._fields.setRowVisible(
                layout, name in missing or any(box.value() for box in self.sizes[name])
            )

    def _geometry(self) -> Geometry:
        px, mm, (distance_mm,) = ([box.value() for box in boxes] for boxes in self.sizes.values())
        return Geometry(
            (round(px[0]), round(px[1])) if all(px) else None,
            (mm[0], mm[1]) if all(mm) else None,
            distance_mm or None,
        )

    def _import(self) -> None:
        key, onsets, kdef, screen = (
            self.patient.value,
            self.onsets.path,
            self.kdef.isChecked(),
            self._geometry(),
        )
        out = None if key else self.out.required()

        def work() -> tuple[Path, str] | MissingGeometry:
            if out:
                refuse_overwrite(out, force=False)
            try:
                session = import_recording(
                    self._source,
                    screen=screen,
                    onsets=onsets,
                    kdef_faces=kdef,
                    progress=self.progressed.emit,
                )
            except MissingGeometry as missing:
                return missing
            if out:
                write_session(session, out)
            return out or self._shell.workspace.add_session(key, session), describe_import(session)

        def done(outcome: tuple[Path, str] | MissingGeometry) -> None:
            if isinstance(outcome, MissingGeometry):
                self._ask_for(outcome.missing)
                self.refuse(f"{outcome} Enter that above.", "notice")
            else:
                self.accept()
                self._shell.open_replay(outcome[0])
                self._shell.say(f"Imported {outcome[1]}")

        self._shell.background.run(work, done, self.refuse)
