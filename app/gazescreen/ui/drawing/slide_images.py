"""Slides' images, decoded and scaled on another thread before they are needed."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from PySide6.QtGui import QImage

from gazescreen.protocol.stimuli import StimulusSet

if TYPE_CHECKING:
    from PIL.Image import Image


def to_qimage(image: "Image") -> QImage:
    """In the screen's own pixel format, so that painting it is a plain copy."""
    pixels = image.convert("RGB").tobytes()
    rgb = QImage(pixels, image.width, image.height, 3 * image.width, QImage.Format.Format_RGB888)
    return rgb.convertToFormat(QImage.Format.Format_RGB32)


class SlideImages:
    def __init__(self, stimuli: StimulusSet, size_px: tuple[int, int], keep: int) -> None:
        self._stimuli, self._size_px, self._keep = stimuli, size_px, keep
        self._worker = ThreadPoolExecutor(1, "images")
        self._slides: dict[int, Future[list[QImage]]] = {}

    def prepare(self, number: int) -> "Future[list[QImage]]":
        """For one thread to call. The oldest slides are dropped."""
        loading = self._slides.get(number)
        if loading is None or (loading.done() and loading.exception()):
            self._slides[number] = self._worker.submit(self._load, number)
            for oldest in list(self._slides)[: -self._keep]:
                del self._slides[oldest]
        return self._slides[number]

    def ready(self, number: int) -> list[QImage]:
        """Empty if they are not. Any thread may ask."""
        loading = self._slides.get(number)
        if loading and loading.done() and not (loading.cancelled() or loading.exception()):
            return loading.result()
        return []

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._slides.clear()

    def _load(self, number: int) -> list[QImage]:
        return [to_qimage(image) for image in self._stimuli.images(number, self._size_px)]
