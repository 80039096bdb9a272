"""A document's blocks on screen."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from gazescreen.report.blocks import Block, Document, Headline
from gazescreen.ui import theme
from gazescreen.ui.report.painting import block_height, draw_block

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


class DocumentView(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self._sheet = _Sheet()
        self.setWidget(self._sheet)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    def show_document(self, document: Document | None) -> None:
        blocks = [*document.summary, *document.details] if document else []
        self._sheet.show_blocks(blocks)
        self.verticalScrollBar().setValue(0)
        headlines = [each for each in blocks if isinstance(each, Headline)]
        self.setAccessibleName(
            " ".join(f"{each.title}. {' '.join(each.lines)}" for each in headlines)
        )
