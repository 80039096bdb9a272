"""Linked traces of each eye's x, y and pupil, with blinks, losses and pauses marked."""

import numpy as np
import pyqtgraph as pg
from pyqtgraph.GraphicsScene.mouseEvents import MouseClickEvent
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QWidget

from gazescreen.gaze.losses import find_losses
from gazescreen.gaze.samples import time_slice
from gazescreen.ui import theme
from gazescreen.ui.replay.timeline import WINDOW_S, Timeline, Window
from gazescreen.ui.widgets import column, fill

MAX_POINTS = 700
MARK_COLOURS = {"blink": "#73e5b300", "loss": "#737c8894", "pause": "#73aa85d5"}
"""See-through, to suit a light window and a dark one."""


class _Marks(pg.GraphicsObject):  # type: ignore[misc]
    """Shaded spans of time, as one item, which is far quicker than an item for each."""

    def __init__(self) -> None:
        super().__init__()
        self.spans: list[tuple[float, float, str]] = []
        self.setZValue(-10)

    def boundingRect(self) -> QRectF:
        return QRectF(-1, -1e5, 2 * WINDOW_S, 2e5)

    def paint(self, painter: QPainter, *_: object) -> None:
        view = self.viewRect()
        for start_s, end_s, kind in self.spans:
            painter.fillRect(
                QRectF(start_s, view.top(), end_s - start_s, view.height()),
                QColor(MARK_COLOURS[kind]),
            )


class Traces(QWidget):
    time_picked = Signal(float)

    def __init__(self, parent: QWidget) -> None:
        """Qt must own it: a scene that Python's collector takes apart crashes the program."""
        super().__init__(parent)
        self.hide()
        self._view = pg.GraphicsLayoutWidget()
        self._view.setBackground(theme.look.paper)
        self._view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._view.ci.setSpacing(2)
        self._view.ci.setContentsMargins(0, 4, 6, 0)
        self._plots = [self._add_plot(place) for place in range(3)]
        self._curves = [
            [
                self._add(
                    plot, pg.PlotCurveItem(pen=pg.mkPen(theme.look.of_eye(eye)), connect="finite")
                )
                for eye in ("left", "right")
            ]
            for plot in self._plots
        ]
        self._marks = [self._add(plot, _Marks()) for plot in self._plots]
        self._cursors = [
            self._add(plot, pg.InfiniteLine(pen=pg.mkPen(theme.look.ink))) for plot in self._plots
        ]
        self._timeline: Timeline | None = None
        self._window: Window | None = None
        for plot in self._plots:
            plot.vb.sigRangeChangedManually.connect(self._follow)
        self._view.scene().sigMouseClicked.connect(self._on_click)
        fill(self, column(self._view), 0)

    def _add_plot(self, place: int) -> pg.PlotItem:
        plot = self._view.addPlot(row=place, col=0, enableMenu=False)
        plot.hideButtons()
        plot.disableAutoRange()
        plot.setMouseEnabled(y=False)
        plot.showAxis("bottom", place == 2)
        for side in ("left", "bottom"):
            axis = plot.getAxis(side)
            axis.setTextPen(theme.look.muted)
            axis.setStyle(tickFont=theme.font(11), maxTickLevel=0)
            axis.enableAutoSIPrefix(False)
            # The axes seldom change, and their text is most of the cost of a frame.
            axis.setCacheMode(axis.CacheMode.DeviceCoordinateCache)
        plot.getAxis("left").setWidth(52)
        return plot

    @staticmethod
    def _add(plot: pg.PlotItem, item: pg.GraphicsObject) -> pg.GraphicsObject:
        plot.addItem(item, ignoreBounds=True)
        return item

    def show_timeline(self, timeline: Timeline) -> None:
        self._timeline, self._window = timeline, None
        session = timeline.session
        reach_deg = session.header.screen.to_degrees([1, 1])
        pupils = session.samples["pupil"][:: max(1, len(session.samples) // 2000)]
        pupils = pupils[np.isfinite(pupils) & (pupils > 0)]
        low, high = np.percentile(pupils, [1, 99]) if len(pupils) else (0, 1)
        spare = 0.15 * (high - low) + 0.01
        ranges = [
            (-reach_deg[0], reach_deg[0]),
            (-reach_deg[1], reach_deg[1]),
            (low - spare, high + spare),
        ]
        windows = [timeline.window_at(each.onset_s) for each in session.presentations]
        longest_s = max(
            0.1,
            min(WINDOW_S, timeline.end_s - timeline.start_s),
            *(each.end_s - each.start_s for each in windows if each.slide),
        )
        for plot, title, span in zip(self._plots, ("x °", "y °", "pupil"), ranges, strict=True):
            plot.setLabel("left", title, color=theme.look.muted)
            ticks = np.interp([0.2, 0.5, 0.8], [0, 1], span).round(int(np.ptp(span) < 10)) + 0.0
            plot.getAxis("left").setTicks([[(tick, f"{tick:g}") for tick in ticks.tolist()]])
            plot.setLimits(xMin=0, xMax=longest_s, minXRange=0.05)
            plot.setRange(xRange=(0, longest_s), yRange=span, padding=0)
        self._plots[1].invertY()

    def show_time(self, window: Window, time_s: float) -> None:
        if window != self._window and self._timeline:
            self._window = window
            gaze = self._timeline.gaze.whole
            inside = time_slice(gaze.time_s, window.start_s, window.end_s)
            spans = [
                *find_losses(
                    gaze.time_s[inside], gaze.gaze_deg[inside], window.start_s, window.end_s
                ),
                *((start_s, end_s, "pause") for start_s, end_s in self._timeline.pauses_s),
            ]
            for marks in self._marks:
                marks.spans = [
                    (
                        max(start_s, window.start_s) - window.start_s,
                        min(end_s, window.end_s) - window.start_s,
                        kind,
                    )
                    for start_s, end_s, kind in spans
                    if start_s < window.end_s and end_s > window.start_s
                ]
                marks.update()
            self._draw_curves()
        for cursor in self._cursors:
            cursor.setPos(time_s - window.start_s)

    def _follow(self) -> None:
        # pyqtgraph's own linking lines plots up by pixels, and shifts them while they are laid out.
        leader: pg.ViewBox = self.sender()
        for plot in self._plots:
            plot.setXRange(*leader.viewRange()[0], padding=0)
        self._draw_curves()

    def _draw_curves(self) -> None:
        if not (self._timeline and (window := self._window)):
            return
        gaze, (first_s, last_s) = self._timeline.gaze.whole, self._plots[0].viewRange()[0]
        inside = time_slice(
            gaze.time_s, window.start_s + first_s, min(window.start_s + last_s, window.end_s)
        )
        # Zooming in shows every sample again.
        shown = slice(
            inside.start, inside.stop, 1 + max(0, inside.stop - inside.start) // MAX_POINTS
        )
        eyes_deg = gaze.eyes_deg[shown]
        pupils = np.where(
            np.isnan(eyes_deg[..., 0]), np.nan, self._timeline.session.samples["pupil"][shown]
        )
        for curves, values in zip(
            self._curves, (eyes_deg[..., 0], eyes_deg[..., 1], pupils), strict=True
        ):
            for eye, curve in enumerate(curves):
                curve.setData(gaze.time_s[shown] - window.start_s, values[:, eye], connect="finite")

    def _on_click(self, click: MouseClickEvent) -> None:
        if self._window:
            self.time_picked.emit(
                self._window.start_s + self._plots[0].vb.mapSceneToView(click.scenePos()).x()
            )
