"""Painters of tables, plots and flow diagrams. Each returns its height, from (0, 0) at a width."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPolygonF

from gazescreen.report.blocks import FlowStep, Grid, Plot, Series
from gazescreen.ui import theme
from gazescreen.ui.drawing.canvas import CENTRE, RIGHT, saved, use, write

PLOT_HEIGHT = 230
_COLOURS = {
    "line": theme.ACCENT,
    "dots": theme.ACCENT,
    "second": theme.ORANGE,
    "reference": theme.GREY,
}


def draw_grid(painter: QPainter, block: Grid, width: float) -> float:
    unit, y = width / (len(block.header) + 0.6), 0.0
    for row in (block.header, *block.rows):
        is_header = row is block.header
        y += 8 + max(
            write(
                painter,
                cell,
                unit * (place + 0.6) if place else 0,
                y + 4,
                unit * (1 if place else 1.6) - 10,
                size_px=13,
                colour=theme.MUTED if is_header else theme.INK,
            )
            for place, cell in enumerate(row)
        )
        use(painter, theme.GREY if is_header else theme.LINE, 0.8)
        painter.drawLine(QLineF(0, y, width, y))
    return y


def draw_flow_step(painter: QPainter, block: FlowStep, width: float) -> float:
    def box(text: str, x: float, y: float, box_width: float, *, bold: bool) -> float:
        height = 14 + write(painter, text, x + 10, y + 7, box_width - 20, size_px=13, bold=bold)
        use(painter, theme.INK if bold else theme.GREY)
        painter.drawRoundedRect(QRectF(x, y, box_width, height), 4, 4)
        return height

    middle, y = 0.17 * width, box(block.text, 0, 0, 0.34 * width, bold=True)
    bottom = y + 16
    if block.left:
        side = box("\n".join(block.left), 0.42 * width, y + 4, 0.58 * width, bold=False)
        painter.drawLine(QLineF(middle, y + 4 + side / 2, 0.42 * width, y + 4 + side / 2))
        bottom = y + side + 12
    if not block.is_last:
        use(painter, theme.INK, 1, theme.INK)
        painter.drawLine(QLineF(middle, y, middle, bottom))
        tip = [(0, 0), (-4, -8), (4, -8)]
        painter.drawPolygon(QPolygonF([QPointF(middle + x, bottom + up) for x, up in tip]))
    return bottom


def draw_plot(painter: QPainter, block: Plot, width: float) -> float:
    top = write(painter, block.title, 0, 0, width, bold=True)
    top += 10 + write(painter, block.y.label, 0, top + 2, width, size_px=12, colour=theme.MUTED)
    area = QRectF(44, top + 4, width - 74, PLOT_HEIGHT)
    (left, _), (right, _) = block.x.ticks[0], block.x.ticks[-1]
    (low, _), (high, _) = block.y.ticks[0], block.y.ticks[-1]

    def at(x: float, y: float) -> QPointF:
        return QPointF(
            area.left() + area.width() * (x - left) / (right - left),
            area.bottom() - area.height() * (y - low) / (high - low),
        )

    def small(text: str, x: float, y: float, span: float, align: Qt.AlignmentFlag) -> None:
        write(painter, text, x, y, span, size_px=11, colour=theme.MUTED, align=align)

    for value, text in block.y.ticks:
        use(painter, theme.LINE, 0.8)
        painter.drawLine(at(left, value), at(right, value))
        small(text, 0, at(left, value).y() - 7, 38, RIGHT)
    for value, text in block.x.ticks:
        use(painter, theme.LINE, 0.8)
        painter.drawLine(at(value, low), at(value, high))
        small(text, at(value, low).x() - 45, area.bottom() + 4, 90, CENTRE)
    write(
        painter,
        block.x.label,
        area.left(),
        area.bottom() + 20,
        area.width(),
        size_px=12,
        colour=theme.MUTED,
        align=CENTRE,
    )
    with saved(painter):
        painter.setClipRect(area.adjusted(-5, -5, 5, 5), Qt.ClipOperation.IntersectClip)
        for series in reversed(block.series):
            spans = [
                QLineF(at(x, ends[0]), at(x, ends[1]))
                for (x, _), ends in zip(series.points, series.ranges, strict=False)
            ]
            _draw_series(painter, series, [at(*each) for each in series.points], spans)
    x, y = area.left(), area.bottom() + 42
    for series in block.series:
        _draw_series(painter, series, [QPointF(x + each, y + 8) for each in (3, 16)], [])
        write(painter, series.name, x + 24, y, 200, size_px=11)
        x += 38 + painter.fontMetrics().horizontalAdvance(series.name)
    return y + 16


def _draw_series(
    painter: QPainter, series: Series, points: list[QPointF], spans: list[QLineF]
) -> None:
    colour = _COLOURS[series.style]
    use(painter, theme.tint(colour, 0.45), 1.5)
    painter.drawLines(spans)
    use(painter, colour, 1 if series.style == "reference" else 2)
    if series.style == "dots":
        use(painter, colour, 1, colour)
        for point in points:
            painter.drawEllipse(point, 3.5, 3.5)
    else:
        painter.drawPolyline(points)
