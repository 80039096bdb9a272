"""What the set-up's steps share."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QWidget

from gazescreen.station.settings import Station, change_station
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import STRETCH, Banner, Button, Part, card, column, fill, row

SAVE = "&Save and continue"


class SetupStep(QWidget):
    saved = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.shell, self.problem = shell, Banner("alarm")
        self.seen = Station()

    def show_station(self, station: Station) -> None:
        raise NotImplementedError

    def lay_out(
        self,
        body: QLayout,
        action: Callable[[], None],
        verb: str,
        *others: Button,
    ) -> None:
        self.next_button = Button(verb, action, "primary")
        fill(
            self, column(body, self.problem, row(STRETCH, *others, self.next_button), grow=body), 0
        )
        self.setContentsMargins(0, 12, 0, 0)

    def lay_out_form(
        self,
        *parts: Part,
        action: Callable[[], None],
        verb: str = SAVE,
        others: Sequence[Button] = (),
    ) -> None:
        """A short step keeps its button beside its fields."""
        self.next_button = Button(verb, action, "primary")
        box = card(*parts, self.problem, row(*others, STRETCH, self.next_button), width_px=720)
        fill(self, column(row(box, STRETCH), STRETCH), 0)
        self.setContentsMargins(0, 12, 0, 0)

    def save(self, checked_fields: Callable[[], Mapping[str, object]]) -> None:
        """`checked_fields` runs in the background, and raises `InputError` to refuse."""
        self.next_button.setEnabled(False)
        self.shell.say("")
        self.problem.say("")
        self.shell.background.run(
            lambda: change_station(self.shell.workspace, self.seen, **checked_fields()),
            lambda _: self._finish_saving(""),
            self._finish_saving,
        )

    def _finish_saving(self, problem: str) -> None:
        self.next_button.setEnabled(True)
        self.problem.say(problem)
        self.next_button.setFocus()
        if not problem:
            self.saved.emit()
