"""What the models read: one slide's fixations, in the face frame."""

from dataclasses import dataclass

import numpy as np

from gazescreen.common.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Scanpath:
    """Fixations in time order. Each array has one row a fixation."""

    trial: str
    """The slide's number, or another task's name for the trial."""
    onset_ms: Floats
    duration_ms: Floats
    xy: Floats
    """0 to 1 from the top left of the fixation's own image; beyond that, off the image."""
    face: Ints
    """The image's position, 0 to 3; always 0 in a task with one image."""
    expressions: str = ""
    """H or S for each position; empty in a task without them."""

    def __len__(self) -> int:
        return len(self.onset_ms)


def is_on_image(xy: Floats) -> Bools:
    """`xy` is (points, xy), in fractions of the image."""
    return np.asarray(((xy >= 0) & (xy <= 1)).all(axis=1))
