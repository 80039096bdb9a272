"""The connected monitors, as the station's settings know them."""

import os
import sys

from PySide6.QtGui import QGuiApplication, QScreen

from gazescreen.station.settings import Monitor


def has_display() -> bool:
    """Qt aborts the whole program if it finds none, so this is asked first."""
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform in {"win32", "darwin"} or any(map(os.environ.get, variables))


def describe_screen(screen: QScreen) -> Monitor:
    # Scaled sizes are rounded, so the product can be a pixel off the panel's own.
    width_px, height_px = (
        2 * round(side * screen.devicePixelRatio() / 2)
        for side in (screen.geometry().width(), screen.geometry().height())
    )
    return Monitor(name=screen.name(), model=screen.model(), width_px=width_px, height_px=height_px)


def connected_monitors() -> list[Monitor]:
    return [describe_screen(screen) for screen in QGuiApplication.screens()]


def find_screen(monitor: Monitor | None) -> QScreen | None:
    return next(
        (each for each in QGuiApplication.screens() if describe_screen(each) == monitor), None
    )


def monitors_if_displayed() -> list[Monitor] | None:
    if not has_display():
        return None
    application = QGuiApplication.instance() or QGuiApplication([])
    is_real = isinstance(application, QGuiApplication) and application.platformName() != "offscreen"
    return connected_monitors() if is_real else None
