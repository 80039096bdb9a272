"""Where the dots go. No validation target is one that a calibration was fitted to."""

from gazescreen.protocol.layout import Layout
from gazescreen.protocol.scenes import PointDeg

# Beyond the faces' centres, yet on any screen that the layout fits.
REACH_X_DEG = 10.5
REACH_Y_DEG = 9.5
TARGET_S = 2.0
SETTLE_S = 0.9
"""Gaze is measured from then until the target moves on."""


def calibration_targets(count: int) -> list[PointDeg]:
    """Five or nine."""
    places = [(0, 0), (-1, -1), (1, -1), (1, 1), (-1, 1), (-1, 0), (0, -1), (1, 0), (0, 1)]
    return [(x * REACH_X_DEG, y * REACH_Y_DEG) for x, y in places[:count]]


def validation_targets(layout: Layout, *, short: bool) -> list[PointDeg]:
    """The four face positions in their usual order, then others. A short run takes 10 s."""
    faces = [(float(x), float(y)) for x, y in layout.centres_deg]
    others = [(0.0, 3.0)] if short else [(0.0, 5.5), (-4.0, 0.0), (0.0, -5.5), (4.0, 0.0)]
    return faces + others
