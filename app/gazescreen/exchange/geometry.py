"""The screen, as far as a file or its user has described it."""

from dataclasses import dataclass, replace
from pathlib import Path

from gazescreen.common.errors import InputError
from gazescreen.protocol.screen import Screen

_WORDS = {
    "size_px": "the screen's size in pixels",
    "size_mm": "the screen's size in millimetres",
    "distance_mm": "the viewing distance",
}
_MAX_PIXEL_ASPECT = 1.5


@dataclass(frozen=True)
class Geometry:
    size_px: tuple[int, int] | None = None
    size_mm: tuple[float, float] | None = None
    distance_mm: float | None = None

    @classmethod
    def of(cls, screen: Screen) -> "Geometry":
        size_px, size_mm = (screen.width_px, screen.height_px), (screen.width_mm, screen.height_mm)
        return cls(size_px, size_mm, screen.distance_mm)

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(name for name in _WORDS if getattr(self, name) is None)


class MissingGeometry(InputError):
    """`missing` names the fields of `known` to ask the user for."""

    def __init__(self, path: Path, known: Geometry) -> None:
        self.known, self.missing = known, known.missing
        super().__init__(
            f"{path} does not give {' or '.join(map(_WORDS.__getitem__, self.missing))}."
        )


def complete_screen(in_file: Geometry, given: Geometry, path: Path) -> Screen:
    """The user's measurements win, but the file's pixels are what its gaze is counted in."""
    if in_file.size_px and given.size_px and in_file.size_px != given.size_px:
        sizes = ("{}×{}".format(*each) for each in (in_file.size_px, given.size_px))
        raise InputError("{} was recorded at {} pixels, not {}.".format(path, *sizes))
    known = replace(
        in_file, **{name: value for name, value in vars(given).items() if value is not None}
    )
    if known.size_px is None or known.size_mm is None or known.distance_mm is None:
        raise MissingGeometry(path, known)
    (width_px, height_px), (width_mm, height_mm) = known.size_px, known.size_mm
    screen = Screen.checked(
        width_px=width_px,
        height_px=height_px,
        width_mm=width_mm,
        height_mm=height_mm,
        distance_mm=known.distance_mm,
    )
    if (
        not 1 / _MAX_PIXEL_ASPECT
        < width_mm * height_px / (height_mm * width_px)
        < _MAX_PIXEL_ASPECT
    ):
        raise InputError(
            f"A screen of {width_px}×{height_px} pixels cannot measure {width_mm:g}×{height_mm:g} "
            "mm. Give the width first, then the height."
        )
    return screen
