"""The report on screen."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from gazescreen.report.blocks import Block, Headline, Report
from gazescreen.ui import theme
from gazescreen.ui.dialogs import ask_new_file
from gazescreen.ui.report.painting import block_height, draw_block
from gazescreen.ui.report.pdf import write_pdf
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import Banner, Button, Label, column, fill, row
from gazescreen.workspace.folder import change_session

MARGIN = 26
WIDTH = 1000


class _Sheet(QWidget):
    """The blocks at one fixed width, scaled to suit the window."""

    def __init__(self) -> None:
        super().__init__()
        self._placed: list[tuple[Block, float, float]] = []
        self._length = 0.0

    def show_blocks(self, blocks: list[Block]) -> None:
        self._placed, y = [], float(MARGIN)
        for block in blocks:
            self._placed.append((block, y, y := y + block_height(block, WIDTH)))
        self._length = y + MARGIN
        self._fit()

    @property
    def _scale(self) -> float:
        return min(self.width() / (WIDTH + 2 * MARGIN), max(1.0, self.window().height() / 800))

    def _fit(self) -> None:
        self.setMinimumHeight(round(self._length * self._scale))
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        scale = self._scale
        with QPainter(self) as painter:
            painter.translate((self.width() - WIDTH * scale) / 2, 0)
            painter.scale(scale, scale)
            painter.fillRect(QRectF(-MARGIN, 0, WIDTH + 2 * MARGIN, self._length), theme.PAPER)
            for block, top, bottom in self._placed:
                if top * scale <= event.rect().bottom() and bottom * scale >= event.rect().top():
                    draw_block(painter, block, 0, top, WIDTH)


class ReportPage(QWidget):
    report: Report

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self._title, self._mark = Label(role="heading"), Banner("mark", wrap=False)
        self._sheet, self._scroll = _Sheet(), QScrollArea()
        self._scroll.setWidget(self._sheet)
        self._scroll.setWidgetResizable(True)
        self._scroll.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._keep = Button("&Keep this result", self._keep_result)
        self._replay = Button("Re&play", self._open_replay)
        save = Button("Save as P&DF…", self._save_pdf, "primary")
        bar = row(
            Button("&Back", shell.go_back),
            self._title,
            self._mark,
            self._keep,
            self._replay,
            save,
            grow=self._title,
        )
        fill(self, column(bar, self._scroll, grow=self._scroll), 12)
        self.setFocusProxy(self._scroll)

    def show_report(self, report: Report) -> None:
        self.report = report
        self._title.setText(report.title)
        self._mark.say(report.mark)
        self._keep.setVisible(report.unsaved_result is not None)
        self._sheet.show_blocks([*report.summary, *report.details])
        self._scroll.verticalScrollBar().setValue(0)
        headlines = [each for each in report.summary if isinstance(each, Headline)]
        self._scroll.setAccessibleName(
            " ".join(f"{each.title}. {' '.join(each.lines)}" for each in headlines)
        )

    def _save_pdf(self) -> None:
        report = self.report
        if path := ask_new_file(self, "Save the report", f"{report.file_stem}.pdf"):
            self._shell.background.run(
                lambda: write_pdf(report, path), lambda _: self._shell.say(f"Saved {path}.")
            )

    def _open_replay(self) -> None:
        self._shell.open_replay(self.report.path)

    def _keep_result(self) -> None:
        path, result = self.report.path, self.report.unsaved_result
        if result:
            self._keep.hide()
            self._shell.background.run(
                lambda: change_session(path, "scored", lambda session: session.add(result)),
                lambda _: self._shell.open_report(path),
            )
