"""Python's collector runs on any thread, and Qt may crash if it frees a window's parts there."""

import gc

from PySide6.QtCore import QObject, QTimer

INTERVAL_MS = 250
FULL_AFTER = 100
"""Collections of the middle generation. A full one stalls the window, so it is rare."""


def collect_on_gui_thread(application: QObject) -> None:
    gc.disable()
    if application.findChild(QTimer, __name__) is None:
        timer = QTimer(application, interval=INTERVAL_MS)
        timer.setObjectName(__name__)
        timer.timeout.connect(_collect_what_is_due)
        timer.start()


def _collect_what_is_due() -> None:
    (young, middle, old), (young_limit, middle_limit, _) = gc.get_count(), gc.get_threshold()
    if young > young_limit:
        gc.collect(2 if old > FULL_AFTER else 1 if middle > middle_limit else 0)
