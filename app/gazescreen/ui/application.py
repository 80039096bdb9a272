"""Starting the application."""

import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from gazescreen.common.errors import InputError
from gazescreen.common.files import STIMULI_DIR
from gazescreen.session.file import read_session
from gazescreen.ui.collector import collect_on_gui_thread
from gazescreen.ui.main_window import MainWindow
from gazescreen.ui.monitors import start_qt
from gazescreen.ui.theme import apply_theme

# The session's thread and the window take turns; Python's usual 5 ms would cost a third of a frame.
SWITCH_INTERVAL_S = 0.0005


def run_application() -> None:
    _run(MainWindow.start)


def run_replay(path: Path) -> None:
    read_session(path, with_samples=False)  # so that a bad file gives a message, not a window
    _run(lambda window: window.open_replay(path))


def run_demo(speed: float) -> None:
    from gazescreen.ui.session.jobs import demo_job

    with tempfile.TemporaryDirectory(prefix="gazescreen-demo-") as folder:
        job = demo_job(speed, Path(folder))
        _run(lambda window: window.run_session(job))


def run_study_demo() -> None:
    from gazescreen.study.demonstration import make_demo_study

    def begin(window: MainWindow) -> None:
        window.use_workspace(workspace)
        window.go_to("Study")

    with tempfile.TemporaryDirectory(prefix="gazescreen-demo-") as folder:
        workspace = make_demo_study(Path(folder))
        _run(begin)


def make_application() -> QApplication:
    if (application := start_qt()) is None:
        raise InputError(
            "There is no display. `gazescreen --help` lists the commands that need none."
        )
    application.setDesktopFileName("gazescreen")
    application.setWindowIcon(QIcon(str(STIMULI_DIR / "icon.png")))
    apply_theme(application)
    collect_on_gui_thread(application)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    return application


def _run(begin: Callable[[MainWindow], object]) -> None:
    application = make_application()
    window = MainWindow()
    sys.excepthook = lambda _kind, error, _trace: window.report(error)
    # Qt's loop would swallow Ctrl+C. Ending at once is safe: the journal holds any recording.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window.place_on(application.primaryScreen())
    begin(window)
    window.show()
    application.exec()
