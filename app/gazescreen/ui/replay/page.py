"""Replaying one session, or two side by side."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QTimer
from PySide6.QtGui import QCloseEvent, QImage, QImageWriter
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from gazescreen.common.files import replacing
from gazescreen.exchange.recognising import is_session_file
from gazescreen.protocol.stimuli import StimulusSet
from gazescreen.screening.assessment import Assessment
from gazescreen.ui.dialogs import ask_file, ask_folder, ask_new_file, confirm
from gazescreen.ui.export_dialog import ExportDialog
from gazescreen.ui.replay.chooser import choose_session
from gazescreen.ui.replay.controls import Controls
from gazescreen.ui.replay.loading import (
    Loaded,
    assess_for_replay,
    installed_stimuli,
    load_for_replay,
)
from gazescreen.ui.replay.pane import Pane
from gazescreen.ui.replay.pictures_dialog import PicturesDialog
from gazescreen.ui.replay.traces import Traces
from gazescreen.ui.replay.transport import Transport
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import STRETCH, Button, Label, card, column, fill, row
from gazescreen.workspace.results import record_export

IMAGE_POLL_MS = 30


class ReplayPage(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self.panes: list[Pane] = []
        self._spare_traces: Traces | None = None
        self.controls = Controls()
        self.transport = Transport(lambda: "Joined fixations" in self.controls.layers)
        self.controls.layers_changed.connect(self._show_time)
        self.controls.analysis_changed.connect(self._reanalyse)
        self.transport.moved.connect(self._show_time)
        self._image_poll = QTimer(self, singleShot=True, interval=IMAGE_POLL_MS)
        self._image_poll.timeout.connect(self._show_time)
        self._open = Button("&Open or import…", self._choose_file)
        self._compare = Button("", self._toggle_comparison)
        self._pictures = Button("&Pictures…", self._choose_pictures)
        self._session_buttons = [
            self._compare,
            Button("Save &frame…", self._save_frame),
            Button("&Export…", self._export),
            Button("&Report", lambda: shell.open_report(self.panes[0].loaded.path)),
        ]
        self._pane_row = row()
        main = card(self._pane_row, self.transport, grow=self._pane_row)
        self._body = fill(QWidget(), row(main, self.controls, grow=main), 0)
        self._empty = card(
            Label("Replay a recording", "title"),
            Label(
                "Open a session, or drop a file or folder on this window. Recordings from EyeLink, "
                "Tobii, Gazepoint, SMI, PyGaze, BIDS and XDF, and any table of gaze, are imported. "
                "A patient's visits open from the Patients page.",
                "muted",
            ),
            STRETCH,
        )
        fill(
            self,
            column(
                row(
                    self._open,
                    Button("&Import a folder…", self._choose_folder),
                    *self._session_buttons,
                    self._pictures,
                    STRETCH,
                ),
                self._empty,
                self._body,
            ),
            12,
        )
        self._arrange()

    def refresh(self) -> None:
        """A session that was deleted or blinded meanwhile must not stay on view."""
        shown = [pane.loaded for pane in self.panes]

        def close_unless(is_current: bool) -> None:
            if not is_current:
                self.keep_panes(0)

        self._shell.background.run(lambda: all(each.is_current() for each in shown), close_unless)

    def _arrange(self) -> None:
        for widget in (self._body, *self._session_buttons):
            widget.setVisible(bool(self.panes))
        self._pictures.setVisible(any(pane.takes_own_pictures for pane in self.panes))
        self._empty.setVisible(not self.panes)
        self._compare.setText("Stop &comparing" if len(self.panes) > 1 else "&Compare with…")
        self.setFocusProxy(self.transport if self.panes else self._open)

    def open_file(self, path: Path) -> None:
        """A session is replayed; any other file is imported first."""

        def show(loaded: Loaded) -> None:
            self.keep_panes(0)
            self.controls.reset(loaded.seen.rules.policy.model)
            pane = self._add_pane(loaded)
            self.transport.pause()
            self.transport.use(pane.timeline, pane.timeline.first_face_s)
            self.setFocus()

        def import_it(many: bool) -> None:
            from gazescreen.ui.replay.import_dialog import ImportDialog

            dialog = ImportDialog(self, self._shell, path, many=many)
            self._shell.background.run(
                lambda: self._shell.workspace.listing(),
                lambda patients: dialog.offer_patients(patients) if isValid(dialog) else None,
                lambda _: None,  # a file of its own needs no workspace
            )

        def open_as(is_session: bool) -> None:
            if is_session:
                self._load(path, show)
            else:
                self._shell.background.run(lambda: _holds_many(path), import_it)

        self._shell.background.run(lambda: is_session_file(path), open_as)
        # They are slow to build, so that is done while the file is read.
        self._spare_traces = self._spare_traces or Traces(self)

    def compare_with(self, path: Path) -> None:
        def show(loaded: Loaded) -> None:
            self.keep_panes(1)
            self._add_pane(loaded)
            self._reanalyse()

        self._load(path, show)

    def _load(self, path: Path, show: Callable[[Loaded], None]) -> None:
        def unblind() -> None:
            self._shell.background.run(lambda: load_for_replay(path, unblind=True), show_or_ask)

        def show_or_ask(loaded: Loaded | None) -> None:
            if loaded:
                show(loaded)
            else:
                text = (
                    "Replay shows the gaze that the result comes from. The audit trail will say "
                    "that you saw it, and this patient's diagnosis will not count as blind."
                )
                confirm(self, "Unblind this patient?", text, "Unblind and replay", unblind)

        self._shell.background.run(lambda: load_for_replay(path), show_or_ask)

    def _choose_file(self) -> None:
        if path := ask_file(self, "Open a session, or a file to import"):
            self.open_file(path)

    def _choose_folder(self) -> None:
        if path := ask_folder(self, "Choose a folder of recordings"):
            self.open_file(path)

    def _export(self) -> None:
        ExportDialog(self, self._shell, self.panes[0].loaded.path, self.controls.segmentation)

    def _choose_pictures(self) -> None:
        PicturesDialog(self, self._shell, [each for each in self.panes if each.takes_own_pictures])

    def _toggle_comparison(self) -> None:
        if len(self.panes) > 1:
            self.keep_panes(1)
        else:
            choose_session(self, self._shell, self.compare_with)

    def _add_pane(self, loaded: Loaded) -> Pane:
        pane = Pane(loaded, self._spare_traces or Traces(self))
        self._spare_traces = None
        if not self.panes:
            pane.traces.time_picked.connect(self.transport.seek)
        self.panes.append(pane)
        self._pane_row.addWidget(pane, 1)
        self._arrange()

        def use(stimuli: StimulusSet | None) -> None:
            if pane in self.panes:
                pane.use_stimuli(stimuli)
                self._show_time()

        self._shell.background.run(
            lambda: installed_stimuli(loaded.path, loaded.assessment.session.header), use
        )
        return pane

    def keep_panes(self, count: int) -> None:
        while len(self.panes) > count:
            pane = self.panes.pop()
            pane.release()
            pane.hide()
            pane.deleteLater()
        self._arrange()

    def _show_time(self) -> None:
        for pane in self.panes:
            leader, time_s = self.panes[0], self.transport.time_s
            pane.layers = self.controls.layers
            pane.show_time(
                time_s if pane is leader else pane.timeline.matching_time_s(leader.timeline, time_s)
            )
            if pane.awaits_images:
                self._image_poll.start()

    def _reanalyse(self) -> None:
        model, segmentation = self.controls.model.value, self.controls.segmentation

        def show(pane: Pane, assessment: Assessment) -> None:
            if pane in self.panes:
                pane.show_assessment(assessment)
                self.transport.use(self.panes[0].timeline, self.transport.time_s)

        for pane in self.panes:
            analyse = partial(assess_for_replay, pane.loaded.seen, model, segmentation)
            self._shell.background.run(analyse, partial(show, pane))

    def _save_frame(self) -> None:
        self.transport.pause()
        frame, source = self.panes[0].frame(), self.panes[0].loaded.path
        if path := ask_new_file(self, "Save this frame", "gazescreen-frame.png"):
            self._shell.background.run(
                lambda: _write_png(frame, path, source), lambda _: self._shell.say(f"Saved {path}.")
            )

    def closeEvent(self, event: QCloseEvent) -> None:
        self.keep_panes(0)


def _holds_many(path: Path) -> bool:
    from gazescreen.exchange.batch import holds_many

    return holds_many(path)


def _write_png(frame: QImage, path: Path, source: Path) -> None:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(frame)
    with replacing(path) as scratch:
        scratch.write_bytes(buffer.data().data())
        record_export(source, "PNG")
