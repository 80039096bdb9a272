"""Painting and measuring any block, for the view and the PDF alike."""

from collections.abc import Callable
from typing import Any

from PySide6.QtGui import QImage, QPainter

from gazescreen.report import blocks
from gazescreen.ui.drawing.canvas import saved
from gazescreen.ui.report import chart_blocks, study_blocks, text_blocks

COLUMN_GAP = 30


def draw_block(painter: QPainter, block: blocks.Block, x: float, y: float, width: float) -> float:
    """Returns the height, with the space that follows the block."""
    with saved(painter):
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(x, y)
        height = _PAINTERS[type(block)](painter, block, width)
    if isinstance(block, blocks.FlowStep) and not block.is_last:
        return height
    return height + (
        10 if isinstance(block, blocks.Section | blocks.Scanpaths | blocks.Notice) else 18
    )


def block_height(block: blocks.Block, width: float) -> float:
    scratch = QImage(1, 1, QImage.Format.Format_RGB32)
    with QPainter(scratch) as painter:
        return draw_block(painter, block, 0, 0, width)


def _draw_beside(painter: QPainter, block: blocks.Beside, width: float) -> float:
    half = (width - COLUMN_GAP) / 2
    return max(
        draw_block(painter, block.left, 0, 0, half),
        draw_block(painter, block.right, half + COLUMN_GAP, 0, half),
    )


_PAINTERS: dict[type, Callable[[QPainter, Any, float], float]] = {
    blocks.Grid: study_blocks.draw_grid,
    blocks.Plot: study_blocks.draw_plot,
    blocks.FlowStep: study_blocks.draw_flow_step,
    blocks.Notice: text_blocks.draw_notice,
    blocks.Headline: text_blocks.draw_headline,
    blocks.Section: text_blocks.draw_section,
    blocks.Points: text_blocks.draw_points,
    blocks.Facts: text_blocks.draw_facts,
    blocks.Beside: _draw_beside,
    blocks.Scale: chart_blocks.draw_scale,
    blocks.MeasureRanges: chart_blocks.draw_measures,
    blocks.HeatMaps: chart_blocks.draw_heat_maps,
    blocks.Scanpaths: chart_blocks.draw_scanpaths,
    blocks.SlideResults: chart_blocks.draw_slide_results,
}
