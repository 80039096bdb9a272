"""Choosing and testing the tracker."""

from contextlib import closing
from typing import NamedTuple

from PySide6.QtWidgets import QLineEdit

from gazescreen.common.errors import InputError, explain
from gazescreen.station.doctor import check_tracker
from gazescreen.station.settings import Station
from gazescreen.trackers.clock import RealClock
from gazescreen.trackers.lsl import LslTracker
from gazescreen.trackers.lsl_channels import Channel, propose_channel_map
from gazescreen.ui.setup.channel_form import ChannelForm
from gazescreen.ui.setup.step import SetupStep
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import Choice, Label, form


class _Kind(NamedTuple):
    title: str
    help: str
    example: str = ""
    """Of an address; empty if it needs none."""


KINDS = {
    "gazepoint": _Kind(
        "Gazepoint",
        "Start Gazepoint Control, and point it at the patient's screen.",
        "127.0.0.1:4242",
    ),
    "lsl": _Kind(
        "Lab Streaming Layer (EyeLink and others)",
        "Start the tracker's LSL connector, and give its stream's name. "
        "Calibrate in the maker's software first.",
        "The stream's name",
    ),
    "tobii": _Kind(
        "Tobii Pro", "Copy the address from Tobii Pro Eye Tracker Manager.", "tobii-prp://…"
    ),
    "simulated": _Kind("Simulated, for practice", "A simulated patient. Its sessions are marked."),
    "mouse": _Kind(
        "Mouse, for practice", "The pointer stands in for gaze. It gives no probability."
    ),
}


class TrackerStep(SetupStep):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._station = Station()
        self.kind = Choice((kind.title, name) for name, kind in KINDS.items())
        self.address, self._help, self.channels = QLineEdit(), Label(role="muted"), ChannelForm()
        self.kind.currentIndexChanged.connect(self._show_kind)
        self.address.textChanged.connect(self.channels.hide)
        fields = form(("&Tracker", self.kind), ("&Address", self.address))
        self.lay_out_form(
            fields, self._help, self.channels, action=self._test, verb="Test and &save"
        )
        self._show_kind()

    def show_station(self, station: Station) -> None:
        self._station = station
        kind, _, place = station.tracker.partition("://")
        self.kind.choose(kind)
        if place:
            self.address.setText(place)

    def _show_kind(self) -> None:
        kind = KINDS[self.kind.value]
        self._help.setText(kind.help)
        self.address.setEnabled(bool(kind.example))
        self.address.setPlaceholderText(kind.example)
        self.address.setText(kind.example if self.kind.value == "gazepoint" else "")
        self.channels.hide()
        self.problem.say("")

    def _test(self) -> None:
        kind, place = self.kind.value, self.address.text().strip()
        address = f"{kind}://{place}" if self.address.isEnabled() else kind
        if self.address.isEnabled() and not place:
            self.problem.say("Give the tracker's address.")
        elif kind == "lsl" and self.channels.isHidden():
            self._read_channels(place, address)
        else:
            try:
                channel_map = self.channels.confirmed() if kind == "lsl" else None
            except InputError as error:
                self.problem.say(explain(error))
                return
            fields = {"tracker": address, "channel_map": channel_map}
            station = self._station.changed(**fields)

            def tested() -> dict[str, object]:
                check = check_tracker(station)
                if check.outcome == "fail":
                    raise InputError(check.detail)
                self.shell.background.gui.call(lambda: self.shell.say(f"Tracker: {check.detail}"))
                return dict(fields)

            self.save(tested)

    def _read_channels(self, name: str, address: str) -> None:
        def read() -> list[Channel]:
            with closing(LslTracker(RealClock(), None, name)) as tracker:
                return tracker.describe_channels()

        def propose(channels: list[Channel]) -> None:
            known = self._station.channel_map if self._station.tracker == address else None
            self.channels.propose(channels, known or propose_channel_map(channels))
            self.channels.show()

        self.problem.say("")
        self.shell.background.run(read, propose, self.problem.say)
