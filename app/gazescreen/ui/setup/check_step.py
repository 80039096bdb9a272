"""The doctor's findings, the on-site test, and this station's trend."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter

from gazescreen.calibration.judgement import AIM
from gazescreen.station.doctor import run_checks
from gazescreen.station.history import HistoryPoint, read_history
from gazescreen.station.settings import Check, Station
from gazescreen.ui import theme
from gazescreen.ui.drawing.canvas import CENTRE, RIGHT, Picture, use, write
from gazescreen.ui.monitors import connected_monitors, corner_px
from gazescreen.ui.session.jobs import station_job
from gazescreen.ui.setup.step import SetupStep
from gazescreen.ui.setup.support_dialog import SUPPORT_BUTTON, SupportDialog
from gazescreen.ui.shell import Shell
from gazescreen.ui.table import Table
from gazescreen.ui.widgets import Button, Label, card, row

TREND_POINTS = 60
TREND_TOP_DEG = 2.0
_OUTCOMES = {"pass": "✓ Pass", "note": "• Note", "fail": "✗ Fail"}


class CheckStep(SetupStep):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._history: Sequence[HistoryPoint] = []
        self.summary = Label(role="heading")
        self.checks: Table[Check] = Table(["Result", "Check", "Finding"], (90, 130))
        self.checks.setWordWrap(True)
        self.checks.verticalHeader().setMinimumSectionSize(34)
        self.checks.horizontalHeader().sectionResized.connect(self.checks.resizeRowsToContents)
        self._trend = Picture("Mean error of each validation", self._draw_trend)
        findings = card(self.summary, self.checks)
        trend = card(Label("Mean error of each validation", "heading"), self._trend, width_px=400)
        self.lay_out(
            row(findings, trend, grow=findings),
            lambda: self._run(acceptance=True),
            "Run the on-site &test",
            Button(SUPPORT_BUTTON, lambda: SupportDialog(self, shell, self.seen)),
            Button("Check &again", lambda: shell.go_to("Set-up")),
            Button("&Calibrate and validate", lambda: self._run(acceptance=False)),
        )

    def show_station(self, station: Station) -> None:
        monitors = connected_monitors()

        def examine() -> tuple[list[Check], list[HistoryPoint]]:
            workspace = self.shell.workspace
            return list(run_checks(workspace, monitors)), read_history(workspace, station.tracker)

        self.summary.setText("Checking…")
        self.shell.background.run(examine, self._show_findings, self.problem.say)

    def _show_findings(self, findings: tuple[list[Check], list[HistoryPoint]]) -> None:
        checks, self._history = findings
        self.checks.set_rows(
            [([_OUTCOMES[each.outcome], each.name, each.detail], each) for each in checks]
        )
        self.checks.resizeRowsToContents()
        outcomes = {each.outcome for each in checks}
        self.summary.setText(
            "This station is not ready."
            if "fail" in outcomes
            else "This station works, but read the notes."
            if "note" in outcomes
            else "This station is ready for patients."
        )
        self._trend.update()

    def _run(self, *, acceptance: bool) -> None:
        monitors, corner = connected_monitors(), corner_px(self.seen.monitor)
        self.shell.background.run(
            lambda: station_job(self.shell.workspace, monitors, corner, acceptance=acceptance),
            self.shell.run_session,
            self.problem.say,
        )

    def _draw_trend(self, painter: QPainter, area: QRectF) -> None:
        points = self._history[-TREND_POINTS:]
        if not points:
            write(
                painter,
                "No validation yet with this tracker.",
                0,
                0,
                area.width(),
                colour=theme.look.muted,
            )
            return
        plot = QRectF(42, 10, area.width() - 50, min(area.height() - 70, 260))

        def to_y(error_deg: float) -> float:
            return plot.bottom() - plot.height() * min(error_deg / TREND_TOP_DEG, 1)

        for level_deg in (0, 0.5, AIM.mean_error_deg, 1.5, TREND_TOP_DEG):
            use(painter, theme.look.ink if level_deg == AIM.mean_error_deg else theme.look.line)
            painter.drawLine(QLineF(plot.left(), to_y(level_deg), plot.right(), to_y(level_deg)))
            write(
                painter,
                f"{level_deg:.1f}°",
                0,
                to_y(level_deg) - 8,
                36,
                size_px=12,
                colour=theme.look.ink,
                align=RIGHT,
            )
        for place, point in enumerate(points):
            error_deg = TREND_TOP_DEG if point.mean_error_deg is None else point.mean_error_deg
            colour = theme.look.blue if error_deg <= AIM.mean_error_deg else theme.look.orange
            use(painter, colour, 1.5, None if point.mean_error_deg is None else colour)
            x = plot.left() + plot.width() * (place + 0.5) / len(points)
            painter.drawEllipse(QPointF(x, to_y(error_deg)), 3.5, 3.5)
        caption = (
            f"{points[0].time:%Y-%m-%d} to {points[-1].time:%Y-%m-%d}. "
            "The line that stands out is the aim; a hollow dot had missing gaze."
        )
        write(
            painter,
            caption,
            0,
            plot.bottom() + 10,
            area.width(),
            size_px=12,
            colour=theme.look.muted,
            align=CENTRE,
        )
