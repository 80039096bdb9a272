"""Painters of a report's words. Each draws from (0, 0) at a width, and returns its height."""

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QPainter

from gazescreen.report.blocks import Facts, Headline, Notice, Points, Section
from gazescreen.ui import theme
from gazescreen.ui.drawing.canvas import saved, use, write

GAP = 6


def draw_notice(painter: QPainter, block: Notice, width: float) -> float:
    with saved(painter):
        painter.setFont(theme.font())
        text = QRectF(12, 7, width - 24, 10_000)
        height = (
            painter.boundingRect(text, Qt.TextFlag.TextWordWrap.value, block.text).height() + 14
        )
    use(painter, None, fill=theme.NOTICE)
    painter.drawRoundedRect(QRectF(0, 0, width, height), 5, 5)
    write(painter, block.text, text.x(), text.y(), text.width())
    return height


def draw_headline(painter: QPainter, block: Headline, width: float) -> float:
    y = write(painter, block.title, 18, 0, width - 18, size_px=28, bold=True)
    for line in block.lines:
        y += GAP + write(painter, line, 18, y + GAP, width - 18, size_px=16)
    painter.fillRect(QRectF(0, 2, 6, y - 2), theme.ACCENT)
    return y


def draw_section(painter: QPainter, block: Section, width: float) -> float:
    y = write(painter, block.title, 0, 0, width, size_px=17, bold=True) + 4
    use(painter, theme.LINE)
    painter.drawLine(QLineF(0, y, width, y))
    if block.caption:
        y += GAP + write(painter, block.caption, 0, y + GAP, width, size_px=13, colour=theme.MUTED)
    return y


def draw_points(painter: QPainter, block: Points, width: float) -> float:
    y = draw_section(painter, Section(block.title), width)
    for line in block.lines:
        write(painter, "•", 0, y + GAP, 14)
        y += GAP + write(painter, line, 14, y + GAP, width - 14)
    return y


def draw_facts(painter: QPainter, block: Facts, width: float) -> float:
    y, indent = draw_section(painter, Section(block.title), width), 140
    for name, value in block.rows:
        y += GAP + max(
            write(painter, name, 0, y + GAP, indent - 8, colour=theme.MUTED),
            write(painter, value, indent, y + GAP, width - indent),
        )
    return y
