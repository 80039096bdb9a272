"""The fourth gate: a model has nothing to say about gaze that is unlike all it learnt from."""

from collections.abc import Sequence

from gazescreen.gaze.scanpath import Scanpath
from gazescreen.screening.measures import measure
from gazescreen.screening.reference import load_reference

_EXPLAIN = "Ask the patient to look at the pictures freely, and record again."
_CHECK = "Check the seating and the calibration, and record again."

CHECKS = {
    "face_share": ("{:.0f}% of the fixation time was on the faces", _CHECK),
    "faces_seen": ("{:.1f} of the 4 faces were looked at on an average slide", _EXPLAIN),
    "fixations": ("There were {:.1f} fixations on an average slide", _EXPLAIN),
    "duration_ms": ("The median fixation lasted {:.0f} ms", _EXPLAIN),
}
"""For each measure that has limits: the finding, and what to do about it."""


def unlike_training(scanpaths: Sequence[Scanpath]) -> list[str]:
    """A reason for each measure that is beyond its limits; empty if the gaze may be scored."""
    values = measure(scanpaths)
    if not values:
        return [f"No fixation was found on the face slides. {_CHECK}"]
    reasons = []
    for name, (finding, remedy) in CHECKS.items():
        low, high = load_reference().limits[name]
        if not low <= values[name] <= high:
            side = "below" if values[name] < low else "above"
            reasons.append(
                f"{finding.format(values[name])}, far {side} any patient in the study. {remedy}"
            )
    return reasons
