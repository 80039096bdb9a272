"""Setting a station up, step by step."""

from PySide6.QtWidgets import QTabWidget

from gazescreen.station.settings import Station, load_station
from gazescreen.ui.setup.check_step import CheckStep
from gazescreen.ui.setup.images_step import ImagesStep
from gazescreen.ui.setup.screen_step import ScreenStep
from gazescreen.ui.setup.step import SetupStep
from gazescreen.ui.setup.tracker_step import TrackerStep
from gazescreen.ui.setup.words_step import WordsStep
from gazescreen.ui.shell import Shell, TabPage
from gazescreen.ui.widgets import column, fill


class SetupPage(TabPage):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell, self.tabs = shell, QTabWidget()
        self.steps: dict[str, SetupStep] = {
            "Screen": ScreenStep(shell),
            "Tracker": TrackerStep(shell),
            "Images": ImagesStep(shell),
            "Patient's words": WordsStep(shell),
            "Check": CheckStep(shell),
        }
        for number, (name, step) in enumerate(self.steps.items(), 1):
            self.tabs.addTab(step, f"&{number}  {name}")
            step.saved.connect(self._go_on)
        self.tabs.currentChanged.connect(lambda: self.refresh())
        fill(self, column(self.tabs))
        self.setFocusProxy(self.tabs)

    def _go_on(self) -> None:
        self.tabs.setCurrentIndex(self.tabs.currentIndex() + 1)
        self.tabs.setFocus()

    def refresh(self) -> None:
        step = list(self.steps.values())[self.tabs.currentIndex()]
        step.problem.say("")

        def show(station: Station) -> None:
            step.seen = station
            step.show_station(station)

        def start_afresh(problem: str) -> None:
            show(Station())
            step.problem.say(problem)

        self._shell.background.run(lambda: load_station(self._shell.workspace), show, start_afresh)
