"""Which samples to believe. A tracker's valid flag is needed, but is not enough."""

import numpy as np

from gazescreen.common.arrays import Bools, Floats

LOST_CODES = (0, -1)
"""Trackers write one of these, as both x and y, for gaze that they have lost."""
FROZEN_S = 0.09
"""No living eye gives exactly the same point for this long."""
NOISELESS_SHARE = 0.75
OFF_SCREEN_MARGIN_DEG = 3.0
MAX_DISAGREEMENT_DEG = 4.0
STUCK_SPREAD_SHARE = 0.25
MOVING_SPREAD_DEG = 3.0


def is_lost_code(gaze: Floats) -> Bools:
    """`gaze` is in screen fractions, with x and y on its last axis."""
    x, y = gaze[..., 0], gaze[..., 1]
    is_code: Bools = (x == y) & ((x == LOST_CODES[0]) | (x == LOST_CODES[1]))
    return is_code


def is_frozen(time_s: Floats, eyes: Floats) -> Bools:
    """For (samples, eye, xy): whether an eye is on a point that it holds for too long."""
    frozen = np.zeros(eyes.shape[:2], bool, order="F")
    for eye in range(2):
        # Losses do not end a freeze, or scraps of it would pass for a second opinion.
        seen = np.flatnonzero(~np.isnan(eyes[:, eye, 0]))
        x, y = eyes[:, eye, 0][seen], eyes[:, eye, 1][seen]
        starts = np.flatnonzero(np.r_[True, (x[1:] != x[:-1]) | (y[1:] != y[:-1])])
        if len(starts) < len(seen):
            counts = np.diff(starts, append=len(seen))
            held_s = time_s[seen[starts + counts - 1]] - time_s[seen[starts]]
            frozen[seen, eye] = np.repeat((held_s >= FROZEN_S) & (counts > 2), counts)
    return frozen


def is_noiseless(frozen: Bools, seen: Bools) -> bool:
    """A mouse, or a tracker's fixation filter, holds each point without having frozen."""
    return bool((frozen.sum(axis=0) >= NOISELESS_SHARE * seen.sum(axis=0)).all())


def is_off_screen(eyes_deg: Floats, corner_deg: Floats) -> Bools:
    """`corner_deg` is the screen's bottom right. Gaze at its edge may be measured beyond it."""
    x_deg, y_deg = corner_deg + OFF_SCREEN_MARGIN_DEG
    beyond: Bools = (np.abs(eyes_deg[..., 0]) > x_deg) | (np.abs(eyes_deg[..., 1]) > y_deg)
    return beyond


def is_contradicted(eyes_deg: Floats) -> Bools:
    """For (samples, eye, xy): an eye that stays put while the other moves, or two that part."""
    doubted = np.zeros(eyes_deg.shape[:2], bool, order="F")
    left, right = (eyes_deg[:, eye, 0] + 1j * eyes_deg[:, eye, 1] for eye in range(2))
    both = np.flatnonzero(~np.isnan(left + right))
    if len(both) < 2:
        return doubted
    # A few hundred samples give these summaries at any rate.
    some = both[:: 1 + len(both) // 500]
    spreads_deg = np.array([left[some].std(), right[some].std()])
    widest_deg = spreads_deg.max()
    if widest_deg > MOVING_SPREAD_DEG and spreads_deg.min() < STUCK_SPREAD_SHARE * widest_deg:
        doubted[:, spreads_deg.argmin()] = True
    else:
        apart = right - left
        usual = complex(np.median(apart[some].real), np.median(apart[some].imag))
        doubted[np.abs(apart - usual) > MAX_DISAGREEMENT_DEG] = True
    return doubted
