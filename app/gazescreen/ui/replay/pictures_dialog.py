"""Choosing the folder of an imported experiment's pictures."""

from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from gazescreen.ui.dialogs import Dialog, PathField, ask_folder
from gazescreen.ui.replay.own_pictures import OwnPictures, find_pictures
from gazescreen.ui.replay.pane import Pane
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import Choice, Label, form


class PicturesDialog(Dialog):
    def __init__(self, parent: QWidget, shell: Shell, panes: list[Pane]) -> None:
        self._shell, self._panes = shell, panes
        self.folder = PathField("The folder of this experiment's pictures", ask_folder)
        self.fills_screen = Choice(
            [("Their own size, at the centre", False), ("Enlarged to fit the screen", True)]
        )
        super().__init__(
            parent,
            "Show your own pictures",
            form(("F&older", self.folder), ("&Shown at", self.fills_screen)),
            Label("Where the recording says how a picture was placed, that is used.", "muted"),
            verb="Show",
            on_accept=self._find,
            closes=False,
        )

    def _find(self) -> None:
        folder, fills_screen = self.folder.required(), self.fills_screen.value
        sessions = [pane.loaded.seen.session for pane in self._panes]
        self._shell.background.run(
            lambda: [find_pictures(each, folder, fills_screen=fills_screen) for each in sessions],
            self._use,
            self.refuse,
        )

    def _use(self, found: list[OwnPictures]) -> None:
        for pane, pictures in zip(self._panes, found, strict=True):
            if isValid(pane):
                pane.use_own_pictures(pictures, self._shell.background)
        self.accept()
        self._shell.say(" ".join(dict.fromkeys(each.summary for each in found)))
