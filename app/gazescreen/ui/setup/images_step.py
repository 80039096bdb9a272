"""Pointing at the KDEF folder, and confirming that the study's regions fit its faces."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QPlainTextEdit

from gazescreen.protocol.photo_folders import average_photo, choose_fillers, choose_kdef_faces
from gazescreen.protocol.stimuli import KDEF_SIZE_PX, Crop, practice_people
from gazescreen.station.settings import Images, Station
from gazescreen.ui import theme
from gazescreen.ui.dialogs import PathField, ask_folder
from gazescreen.ui.drawing.canvas import CENTRE, Picture, fitted, write
from gazescreen.ui.drawing.faces import draw_regions, draw_smoothly
from gazescreen.ui.drawing.slide_images import to_qimage
from gazescreen.ui.setup.step import SetupStep
from gazescreen.ui.shell import Shell
from gazescreen.ui.widgets import Choice, Label, card, form, number_box, row

Folders = tuple[Path | None, Path | None]


class _Found(NamedTuple):
    folders: Folders
    photos: list[Path]
    average: QImage | None
    findings: list[str]


def _look_in(folders: Folders) -> _Found:
    kdef_folder, filler_folder = folders
    average = None
    if kdef_folder:
        faces = choose_kdef_faces(kdef_folder)
        people, average = faces.women + faces.men, to_qimage(average_photo(faces))
        findings = [
            f"{len(faces.women)} women and {len(faces.men)} men are usable.",
            *faces.rejected,
        ]
    else:
        people = [person for sex in practice_people() for person in sex]
        findings = ["These are the practice faces. A patient who sees them gets no probability."]
    if filler_folder:
        fillers, rejected = choose_fillers(filler_folder)
        findings += [f"{len(fillers)} fillers are usable.", *rejected]
    return _Found(
        folders, [path for person in people for path in person.values()], average, findings
    )


def _read_photo(path: Path) -> QImage:
    with Image.open(path) as photo:
        return to_qimage(photo)


class ImagesStep(SetupStep):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._found: _Found | None = None
        self._photo: QImage | None = None
        self.kdef = PathField("Your KDEF folder", ask_folder)
        self.fillers = PathField("Your own fillers, if any", ask_folder)
        for field in (self.kdef, self.fillers):
            field.changed.connect(self._look_if_changed)
        self.findings = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.photos = Choice()
        self.photos.currentIndexChanged.connect(self._load_photo)
        self._preview = Picture("The regions over the faces", self._draw_preview)
        self.crop_boxes = {
            "x_px": number_box(0, KDEF_SIZE_PX[0], " px"),
            "y_px": number_box(0, KDEF_SIZE_PX[1], " px"),
            "width_px": number_box(280, 420, " px"),
        }
        for box in self.crop_boxes.values():
            box.valueChanged.connect(lambda: self._preview.update())
        fields = form(
            ("&KDEF", self.kdef),
            ("&Fillers", self.fillers),
            ("Crop &left", self.crop_boxes["x_px"]),
            ("Crop &top", self.crop_boxes["y_px"]),
            ("Crop &width", self.crop_boxes["width_px"]),
            ("&Photo", self.photos),
        )
        advice = Label(
            "The eyes, nose and mouth should each lie inside their boxes. If not, move the crop."
        )
        preview = card(advice, self._preview, grow=self._preview)
        body = row(card(fields, self.findings, width_px=470), preview, grow=preview)
        self.lay_out(body, self._save, "The regions fit: &save and continue")

    def show_station(self, station: Station) -> None:
        images = station.images
        self.kdef.text.setText(str(images.kdef_folder or ""))
        self.fillers.text.setText(str(images.filler_folder or ""))
        for name, box in self.crop_boxes.items():
            box.setValue(getattr(images.crop, name))
        self._look()

    def _folders(self) -> Folders:
        return self.kdef.path, self.fillers.path

    def _look_if_changed(self) -> None:
        if self._found is None or self._found.folders != self._folders():
            self._look()

    def _look(self) -> None:
        def failed(problem: str) -> None:
            self.findings.clear()
            self.problem.say(problem)

        folders = self._folders()
        self._found = self._photo = None
        self._preview.update()
        self.problem.say("")
        self.findings.setPlainText("Reading the images…")
        self.shell.background.run(lambda: _look_in(folders), self._show_found, failed)

    def _show_found(self, found: _Found) -> None:
        self._found = found
        self.findings.setPlainText("\n".join(found.findings))
        self.photos.offer((path.name, path) for path in found.photos)
        for box in self.crop_boxes.values():
            box.setEnabled(found.average is not None)

    def _load_photo(self) -> None:
        def show(photo: QImage) -> None:
            self._photo = photo
            self._preview.update()

        if path := self.photos.value:
            self.shell.background.run(lambda: _read_photo(path), show, self.problem.say)

    def _crop_fields(self) -> dict[str, int]:
        return {name: round(box.value()) for name, box in self.crop_boxes.items()}

    def _draw_preview(self, painter: QPainter, area: QRectF) -> None:
        if not (self._found and self._photo):
            return
        # Unchecked, so that a crop that runs off the photo can be seen to.
        crop = Crop.model_construct(None, **self._crop_fields())
        pictures = {self.photos.currentText(): self._photo}
        if self._found.average:
            part = QRect(crop.x_px, crop.y_px, crop.width_px, crop.height_px)
            pictures = {"The average of all faces": self._found.average, **pictures}
            pictures = {name: picture.copy(part) for name, picture in pictures.items()}
        width = area.width() / len(pictures)
        for place, (name, picture) in enumerate(pictures.items()):
            cell = QRectF(place * width + 8, 0, width - 16, area.height() - 26)
            box = fitted(cell, picture.width(), picture.height())
            draw_smoothly(painter, box, picture)
            draw_regions(painter, box)
            write(
                painter,
                name,
                cell.left(),
                box.bottom() + 6,
                cell.width(),
                colour=theme.look.muted,
                align=CENTRE,
            )

    def _save(self) -> None:
        folders, crop_fields = self._folders(), self._crop_fields()
        if self._found is None or self._found.folders != folders:
            self._look()  # the faces must be seen before they are confirmed
            return

        def confirmed() -> dict[str, object]:
            images = Images(
                kdef_folder=folders[0], crop=Crop.checked(**crop_fields), filler_folder=folders[1]
            )
            return {"images": images.changed(sha256=images.assemble().record.sha256)}

        self.save(confirmed)
