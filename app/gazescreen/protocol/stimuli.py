"""A set of images for the protocol's slides."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from gazescreen.common.files import STIMULI_DIR
from gazescreen.common.records import Record
from gazescreen.protocol.slides import ViewingProtocol, load_protocol

if TYPE_CHECKING:
    from PIL.Image import Image

KDEF_SIZE_PX = (562, 762)
PRACTICE_DIR = STIMULI_DIR / "practice"
Person = Mapping[str, Path]
"""One person's photo for each expression, H and S."""


class Crop(Record):
    """The part of a whole KDEF photo that is shown, in its pixels. It keeps the study's shape."""

    x_px: int = Field(default=110, ge=0)
    y_px: int = Field(default=240, ge=0)
    width_px: int = Field(default=348, ge=280, le=420)
    """Bounded, since a much wider or tighter frame is not the study's."""

    @property
    def height_px(self) -> int:
        return round(self.width_px * 400 / 302)

    @property
    def box_px(self) -> tuple[int, int, int, int]:
        return self.x_px, self.y_px, self.x_px + self.width_px, self.y_px + self.height_px

    @model_validator(mode="after")
    def _inside_the_photo(self) -> Self:
        if self.box_px[2] > KDEF_SIZE_PX[0] or self.box_px[3] > KDEF_SIZE_PX[1]:
            raise ValueError("the crop reaches outside the photo")
        return self


class StimulusRecord(Record):
    """What a session remembers of its images."""

    faces: Literal["practice", "kdef"]
    sha256: str
    """Of every image file, in the order shown, and of the crop."""
    crop: Crop | None = None
    names: dict[int, tuple[str, ...]] = Field(default_factory=dict)
    """Each face slide's four file names."""


@dataclass(frozen=True, eq=False)
class StimulusSet:
    """Holds the files' bytes, so that a folder that goes away cannot spoil a session."""

    record: StimulusRecord
    files: Mapping[int, Sequence[bytes]]

    def images(self, slide_number: int, size_px: tuple[int, int]) -> list["Image"]:
        crop = self.record.crop if slide_number in self.record.names else None
        return [fit_image(content, size_px, crop) for content in self.files[slide_number]]


def fit_image(content: bytes, size_px: tuple[int, int], crop: Crop | None = None) -> "Image":
    from PIL import Image, ImageOps

    image = Image.open(io.BytesIO(content))
    if crop is None:
        image.draft("RGB", (max(size_px), max(size_px)))
    upright = ImageOps.exif_transpose(image).convert("RGB")
    return ImageOps.fit(upright.crop(crop.box_px) if crop else upright, size_px)


def assemble(
    protocol: ViewingProtocol,
    women: Sequence[Person],
    men: Sequence[Person],
    fillers: Sequence[Path],
    crop: Crop | None,
) -> StimulusSet:
    """Deal people out in turn: on each slide a woman and a man are happy, and two others sad."""
    paths: dict[int, list[Path]] = {}
    for turn, slide in enumerate(protocol.face_slides):
        # Swapping each turn puts each sex in each position about equally often.
        sexes = (women, men) if turn % 2 else (men, women)
        waiting = {
            expression: [
                # Each new round of the cast gives everyone their other expression.
                people[(2 * turn + (place + 2 * turn // len(people)) % 2) % len(people)][expression]
                for people in sexes
            ]
            for place, expression in enumerate("HS")
        }
        paths[slide.number] = [waiting[expression].pop() for expression in slide.expressions]
    names = {number: tuple(path.name for path in four) for number, four in paths.items()}
    for turn, slide in enumerate(slide for slide in protocol.slides if not slide.expressions):
        paths[slide.number] = [fillers[(4 * turn + place) % len(fillers)] for place in range(4)]

    read = cache(Path.read_bytes)
    files = {number: [read(path) for path in paths[number]] for number in sorted(paths)}
    digest = hashlib.sha256(repr(crop and crop.box_px).encode())
    for four in files.values():
        for content in four:
            digest.update(content)
    record = StimulusRecord(
        faces="kdef" if crop else "practice", sha256=digest.hexdigest(), crop=crop, names=names
    )
    return StimulusSet(record, files)


def practice_fillers() -> list[Path]:
    return sorted(PRACTICE_DIR.glob("filler-*.jpg"), key=lambda path: path.name)


def practice_people() -> tuple[list[Person], list[Person]]:
    """Drawn women and men, who show how a session goes but give a person no probability."""

    def drawn(sex: str) -> list[Person]:
        return [
            {"H": happy, "S": happy.with_name(happy.name.replace("happy", "sad"))}
            for happy in sorted(PRACTICE_DIR.glob(f"{sex}-*-happy.jpg"))
        ]

    return drawn("woman"), drawn("man")


@cache
def practice_stimuli() -> StimulusSet:
    return assemble(load_protocol(), *practice_people(), practice_fillers(), crop=None)
