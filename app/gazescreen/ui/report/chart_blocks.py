"""Painters of a report's charts. Each draws from (0, 0) at a width, and returns its height."""

from collections.abc import Callable

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from gazescreen.report.blocks import (
    SCANPATHS_IN_A_ROW,
    HeatMaps,
    MeasureRanges,
    Scale,
    Scanpaths,
    SlideResults,
)
from gazescreen.report.wording import percent
from gazescreen.screening.evidence import Range
from gazescreen.ui import theme
from gazescreen.ui.drawing.canvas import CENTRE, LEFT, RIGHT, saved, use, write
from gazescreen.ui.drawing.faces import draw_outline, draw_smoothly, heat_image
from gazescreen.ui.drawing.stage import Stage

LABEL_WIDTH = 170
FACE_SIZE_PX = (76, 100)
HEAT_SPREAD_PX = 4
_GROUP_NAMES = {"BD": "bipolar", "MDD": "unipolar"}


def _small(
    painter: QPainter, text: str, centre_x: float, y: float, colour: str = theme.MUTED
) -> None:
    write(painter, text, centre_x - 90, y, 180, size_px=12, colour=colour, align=CENTRE)


def _range_bar(
    painter: QPainter,
    span: Range,
    to_x: Callable[[float], float],
    y: float,
    height: float,
    group: str,
) -> None:
    low, median, high = map(to_x, span)
    painter.fillRect(
        QRectF(low - 2, y, high - low + 4, height), theme.tint(theme.GROUP_COLOURS[group], 0.6)
    )
    painter.fillRect(QRectF(median - 1, y, 2, height), theme.PAPER)


def draw_scale(painter: QPainter, block: Scale, width: float) -> float:
    def to_x(probability: float) -> float:
        return LABEL_WIDTH + probability * (width - LABEL_WIDTH - 24)

    top, colour = 20.0, theme.ACCENT
    bottom = top + 42 + 24 * len(block.group_ranges)
    for tenth in range(11):
        use(painter, theme.LINE, 0.8)
        painter.drawLine(QLineF(to_x(tenth / 10), top, to_x(tenth / 10), bottom))
        if tenth % 2 == 0:
            _small(painter, f"{10 * tenth}%", to_x(tenth / 10), bottom + 2)
    use(painter, theme.INK, 1.5)
    painter.drawLine(QLineF(to_x(block.prevalence), top - 3, to_x(block.prevalence), bottom))
    _small(painter, f"prevalence {percent(block.prevalence)}", to_x(block.prevalence), 0, theme.INK)

    write(painter, "This patient", 0, top + 12, LABEL_WIDTH, bold=True)
    use(painter, colour, 8)
    painter.drawLine(QLineF(to_x(block.interval[0]), top + 21, to_x(block.interval[1]), top + 21))
    use(painter, theme.PAPER, 2, colour)
    painter.drawEllipse(QPointF(to_x(block.probability), top + 21), 11, 11)
    for place, (group, span) in enumerate(block.group_ranges.items()):
        y = top + 42 + 24 * place
        write(painter, f"Paper: {_GROUP_NAMES[group]}", 0, y - 2, LABEL_WIDTH, colour=theme.MUTED)
        _range_bar(painter, span, to_x, y, 12, group)
    caption = "Probability of bipolar depression."
    if block.group_ranges:
        caption += " The other bars span the middle 80% of the published study's patients."
    return (
        bottom
        + 20
        + write(
            painter,
            caption,
            LABEL_WIDTH,
            bottom + 20,
            width - LABEL_WIDTH,
            size_px=12,
            colour=theme.MUTED,
        )
    )


def draw_measures(painter: QPainter, block: MeasureRanges, width: float) -> float:
    left, right, y = LABEL_WIDTH + 170, width - 70, 0.0
    for measure in block.measures:
        values = [measure.value, *(end for span in measure.ranges.values() for end in span)]
        low, high = min(values), max(values)

        def to_x(value: float, low: float = low, high: float = high) -> float:
            return left + (value - low) / (high - low or 1) * (right - left - 20)

        decimals = 0 if measure.unit else 1
        unit = f" {measure.unit}".replace(" %", "%")
        write(painter, measure.label, 0, y + 11, LABEL_WIDTH + 10)
        write(painter, f"{measure.value:.{decimals}f}{unit}", LABEL_WIDTH, y + 11, 80, bold=True)
        for place, (group, span) in enumerate(measure.ranges.items()):
            top, colour = y + 2 + 12 * place, theme.GROUP_COLOURS[group]
            write(painter, group, left - 70, top - 1, 58, size_px=10, colour=colour, align=RIGHT)
            _range_bar(painter, span, to_x, top + 1, 8, group)
            ends = f"{span[0]:.{decimals}f}–{span[2]:.{decimals}f}"
            write(painter, ends, right, top - 1, 70, size_px=10, colour=colour, align=LEFT)
        use(painter, theme.INK, 2.5)
        painter.drawLine(QLineF(to_x(measure.value), y + 1, to_x(measure.value), y + 38))
        y += 48
        use(painter, theme.LINE, 0.6)
        painter.drawLine(QLineF(0, y - 4, width, y - 4))
    return y


def draw_heat_maps(painter: QPainter, block: HeatMaps, width: float) -> float:
    box = QRectF(0, 0, 2.4 * FACE_SIZE_PX[0], 2.4 * FACE_SIZE_PX[1])
    for place, face in enumerate(block.faces):
        box.moveLeft(width / 2 + (place - len(block.faces) / 2) * (box.width() + 60) + 30)
        draw_smoothly(
            painter, box, heat_image(face.xy, face.duration_ms, FACE_SIZE_PX, HEAT_SPREAD_PX)
        )
        draw_outline(painter, box, face.expression, theme.INK)
        _small(painter, face.title, box.center().x(), box.bottom() + 4, theme.INK)
    return box.height() + 20


def draw_scanpaths(painter: QPainter, block: Scanpaths, width: float) -> float:
    pitch = (width + 8) / SCANPATHS_IN_A_ROW
    cell = QRectF(0, 0, pitch - 8, pitch - 8)
    # The screen is enlarged until its four faces fill the cell.
    margin = block.protocol.layout.boxes(block.screen)[0, 0]
    screen_width = 0.9 * cell.width() / (1 - 2 * margin)
    for place, slide in enumerate(block.slides):
        cell.moveLeft(place * pitch)
        area = QRectF(0, 0, screen_width, 10 * screen_width)
        area.moveCenter(cell.center())
        stage = Stage(area, block.screen, block.protocol.layout)
        painter.fillRect(cell, theme.WASH)
        with saved(painter):
            painter.setClipRect(cell, Qt.ClipOperation.IntersectClip)
            stage.draw_outlines(painter, slide.slide, "#a3adb7")
            stage.draw_path(painter, slide.fixations.xy_deg, theme.ACCENT)
            stage.draw_fixations(painter, slide.fixations, theme.ACCENT, numbered=False)
        problem = block.problems.get(slide.slide.number)
        caption = f"Slide {slide.slide.number}" + (f": {problem}" if problem else "")
        write(
            painter, caption, cell.left(), cell.bottom() + 2, cell.width(), size_px=11, align=CENTRE
        )
    return cell.height() + (28 if block.problems else 14)


def draw_slide_results(painter: QPainter, block: SlideResults, width: float) -> float:
    def to_y(probability: float) -> float:
        return 16 + 110 * (1 - probability)

    pitch = (width - 50) / len(block.probabilities)
    for level in (0, block.prevalence, 1):
        use(painter, theme.INK if level == block.prevalence else theme.LINE)
        painter.drawLine(QLineF(50, to_y(level), width, to_y(level)))
        write(
            painter,
            f"{level:.0%}",
            0,
            to_y(level) - 8,
            44,
            size_px=12,
            colour=theme.MUTED,
            align=RIGHT,
        )
    write(painter, "Slide", 0, to_y(0) + 18, 44, size_px=12, colour=theme.MUTED, align=RIGHT)
    for place, (number, probability) in enumerate(block.probabilities.items()):
        x = 50 + (place + 0.5) * pitch
        _small(painter, str(number), x, to_y(0) + 18)
        if probability is None:
            write(
                painter,
                "not scored",
                x - 22,
                to_y(block.prevalence) - 30,
                44,
                size_px=11,
                colour=theme.MUTED,
                align=CENTRE,
            )
            continue
        is_above = probability > block.prevalence
        bar = QRectF(QPointF(x - 11, to_y(block.prevalence)), QPointF(x + 11, to_y(probability)))
        painter.fillRect(bar.normalized(), theme.ORANGE if is_above else theme.BLUE)
        _small(
            painter,
            percent(probability),
            x,
            to_y(probability) + (-16 if is_above else 1),
            theme.INK,
        )
    return to_y(0) + 36
