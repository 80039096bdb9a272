"""An imported recording's pictures, from the user's folder. Files are read in the background."""

import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QImageReader

from gazescreen.common.errors import InputError
from gazescreen.exchange.pictures import MAX_PICTURES, Placement, is_picture, placement_in
from gazescreen.session.contents import Presentation, Session
from gazescreen.ui.drawing.canvas import fitted

MAX_FILES = 100_000
KEPT_SIDE_PX = 1600


class Placed(NamedTuple):
    image: QImage
    box: QRectF
    """In screen fractions."""


@dataclass(frozen=True)
class OwnPictures:
    session: Session
    paths: dict[str, Path]
    """By the name that the recording uses."""
    placements: dict[str, list[tuple[float, Placement]]]
    """By name: when and where the recording's messages put each picture."""
    fills_screen: bool
    summary: str

    def load(self, shown: Presentation) -> list[Placed]:
        placed = []
        for name in _names(shown):
            if name in self.paths:
                reader = QImageReader(str(self.paths[name]))
                if (size := reader.size()).isEmpty():
                    raise InputError(f"{self.paths[name]} cannot be read as a picture.")
                if max(size.width(), size.height()) > KEPT_SIDE_PX:
                    reader.setScaledSize(
                        size.scaled(KEPT_SIDE_PX, KEPT_SIDE_PX, Qt.AspectRatioMode.KeepAspectRatio)
                    )
                placed.append(Placed(reader.read(), self._box(name, shown, QSizeF(size))))
        return placed

    def _box(self, name: str, shown: Presentation, size: QSizeF) -> QRectF:
        screen = self.session.header.screen
        whole, box = (
            QRectF(0, 0, screen.width_px, screen.height_px),
            QRectF(0, 0, size.width(), size.height()),
        )
        _, placement = min(
            self.placements.get(name, [(0, Placement(name, "", ()))]),
            key=lambda each: max(shown.onset_s - each[0], each[0] - shown.offset_s),
        )
        numbers = placement.numbers_px
        if len(numbers) >= 4:
            box.setSize(QSizeF(*numbers[2:4]))
        if placement.anchor == "FILL":
            box = whole
        elif placement.anchor and len(numbers) >= 2:
            share = 0.5 if placement.anchor == "CENTER" else 0
            box.moveTo(numbers[0] - share * box.width(), numbers[1] - share * box.height())
        elif not placement.anchor and (self.fills_screen or not whole.contains(box)):
            box = fitted(whole, size.width(), size.height())
        elif placement.anchor != "TOP_LEFT":
            box.moveCenter(whole.center())
        x, y = 1 / whole.width(), 1 / whole.height()
        return QRectF(box.x() * x, box.y() * y, box.width() * x, box.height() * y)


def _names(shown: Presentation) -> list[str]:
    """A trial without pictures may bear the name of one."""
    return (shown.pictures or shown.label).split("|")[:MAX_PICTURES]


def find_pictures(session: Session, folder: Path, *, fills_screen: bool) -> OwnPictures:
    """By file name, in any case and at any depth. Only files within the folder are ever read."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files: dict[str, list[Path]] = {}
    count = 0
    for parent, _, names in os.walk(folder):
        if (count := count + len(names) + 1) > MAX_FILES:
            raise InputError(f"{folder} has more than the limit of {MAX_FILES:,} files.")
        for path in (Path(parent, name) for name in names if is_picture(name)):
            for key in (path.name, path.stem):
                files.setdefault(key.casefold(), []).append(path)
    wanted = [
        *dict.fromkeys(name for each in session.presentations for name in _names(each) if name)
    ]
    paths = {name: match for name in wanted if (match := _only_match(name, files))}
    missing = [name for name in wanted if name not in paths]
    if not paths:
        sought = f"such as {missing[0][:60]}" if missing else "as it names none"
        raise InputError(f"{folder} has none of this recording's pictures, {sought}.")
    placements: dict[str, list[tuple[float, Placement]]] = {}
    for event in session.events:
        if placement := placement_in(event.detail):
            placements.setdefault(placement.name, []).append((event.time_s, placement))
    summary = f"Found {len(paths)} of {len(wanted)} pictures."
    if missing:
        summary += f" Missing, or there more than once: {', '.join(missing[:5])[:200]}."
    return OwnPictures(session, paths, placements, fills_screen, summary)


def _only_match(name: str, files: dict[str, list[Path]]) -> Path | None:
    """Where files share a name, the folders in the recording's name must tell them apart."""
    *folders, last = PureWindowsPath(name.casefold()).parts or ("",)
    found = files.get(last, [])
    for depth, part in enumerate(reversed(folders), 2):
        if len(found) > 1:
            found = [path for path in found if path.parts[-depth:][0].casefold() == part]
    return found[0] if len(found) == 1 else None
