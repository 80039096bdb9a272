"""One recording in replay: the slide with its gaze, its traces and its results."""

from collections.abc import Collection

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QSizePolicy, QWidget
from shiboken6 import isValid

from gazescreen.gaze.samples import time_slice
from gazescreen.protocol.slides import Slide
from gazescreen.protocol.stimuli import StimulusSet, practice_stimuli
from gazescreen.report.wording import basis, in_brief, percent
from gazescreen.screening.assessment import Assessment
from gazescreen.session.contents import Presentation, Result
from gazescreen.ui import theme
from gazescreen.ui.background import Background
from gazescreen.ui.drawing.canvas import RIGHT, Picture, write
from gazescreen.ui.drawing.faces import draw_regions, draw_smoothly, heat_image, part_of
from gazescreen.ui.drawing.slide_images import SlideImages
from gazescreen.ui.drawing.stage import Stage
from gazescreen.ui.replay.loading import Loaded
from gazescreen.ui.replay.own_pictures import OwnPictures, Placed
from gazescreen.ui.replay.timeline import Timeline
from gazescreen.ui.replay.traces import Traces
from gazescreen.ui.widgets import Label, column, fill

LAYERS = ("Eyes", "Fixations", "Scan path", "Regions", "Heat map", "Joined fixations")
IMAGE_SIZE_PX = (226, 300)
FRAME_WIDTH_PX = 1280
HEAT_WIDTH_PX = 128
KEPT_TRIALS = 8
TRAIL_S = 0.2
TRAIL_POINTS = 8
FIXATION_COLOUR = "#ffd84d"


class Pane(QWidget):
    def __init__(self, loaded: Loaded, traces: Traces) -> None:
        super().__init__()
        self.loaded = loaded
        self.layers: Collection[str] = ()
        self.time_s = 0.0
        self._stimuli: StimulusSet | None = None
        self._images: SlideImages | None = None
        self._own: tuple[OwnPictures, Background] | None = None
        self._placed: dict[Presentation, list[Placed]] = {}
        """The latest few trials' own pictures. A list is empty while they are being read."""
        header = loaded.assessment.session.header
        self.takes_own_pictures = any(
            each.label or each.pictures for each in loaded.seen.session.presentations
        )
        name = f"Patient {header.patient_id}" if header.patient_id else loaded.path.name
        title = Label(f"{name} · {header.started:%Y-%m-%d %H:%M}", "heading")
        self.results = Label()
        self.results.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.picture, self.traces = Picture("The slide and the gaze", self._draw), traces
        self._views = column(self.picture, self.traces)
        self._views.setStretch(0, 5)
        self._views.setStretch(1, 3)
        layout = column(title, self.results, self._views, grow=self._views)
        layout.setSpacing(4)
        self.traces.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        fill(self, layout, 0)
        self.traces.show()
        self.show_assessment(loaded.assessment)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The traces go wherever they leave the slide larger."""
        ways = QBoxLayout.Direction
        is_wide = self.width() > 1.6 * self.height()
        # A fixed height keeps two panes' pictures level, however their words wrap.
        self.results.setFixedHeight((2 if is_wide else 4) * self.fontMetrics().lineSpacing() + 2)
        self._views.setDirection(ways.LeftToRight if is_wide else ways.TopToBottom)

    def show_assessment(self, assessment: Assessment) -> None:
        self.timeline = Timeline(assessment)
        self.traces.show_timeline(self.timeline)
        saved = assessment.session.results
        if self.loaded.seen.is_hidden:
            self.results.setText("Results are hidden until the diagnosis is entered.")
        else:
            self.results.setText(
                f"Saved: {_described(saved[-1]) if saved else 'no result'}\n"
                f"Now: {_described(assessment.result)}"
            )

    def use_stimuli(self, stimuli: StimulusSet | None) -> None:
        if stimuli:
            self._stimuli = stimuli
            self._images = SlideImages(stimuli, IMAGE_SIZE_PX, keep=len(stimuli.files))
            showing = self.timeline.window_at(self.time_s).slide
            first = showing.slide.number if showing else 1
            for number in sorted(stimuli.files, key=lambda number: abs(number - first)):
                self._images.prepare(number)

    def use_own_pictures(self, pictures: OwnPictures, background: Background) -> None:
        self._own, self._placed = (pictures, background), {}
        self.show_time(self.time_s)

    def _fetch_own_pictures(self, shown: Presentation) -> None:
        if self._own is None or shown in self._placed:
            return
        pictures, background = self._own
        placed: list[Placed] = []
        self._placed = {**dict(list(self._placed.items())[-KEPT_TRIALS:]), shown: placed}

        def arrived(loaded: list[Placed]) -> None:
            placed.extend(loaded)
            if isValid(self):
                self.picture.update()

        background.run(lambda: pictures.load(shown), arrived)

    @property
    def awaits_images(self) -> bool:
        slide = self.timeline.window_at(self.time_s).slide
        return bool(slide and self._images and not self._images.ready(slide.slide.number))

    def show_time(self, time_s: float) -> None:
        self.time_s = time_s
        window = self.timeline.window_at(time_s)
        if window.slide:
            self._fetch_own_pictures(window.slide.presentation)
        self.traces.show_time(window, time_s)
        self.picture.update()

    def frame(self) -> QImage:
        """Only our own drawn images are in it, since photos may not be passed on."""
        screen = self.timeline.session.header.screen
        height_px = round(FRAME_WIDTH_PX * screen.height_px / screen.width_px)
        image = QImage(FRAME_WIDTH_PX, height_px, QImage.Format.Format_RGB32)
        image.fill(0)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw(
                painter,
                QRectF(image.rect()),
                with_images=self._stimuli is practice_stimuli() and not self._own,
            )
        return image

    def release(self) -> None:
        if self._images:
            self._images.close()
            self._images = None

    def _draw(self, painter: QPainter, area: QRectF, *, with_images: bool = True) -> None:
        timeline, time_s, layers = self.timeline, self.time_s, self.layers
        header, window, scene = (
            timeline.session.header,
            timeline.window_at(time_s),
            timeline.scene_at(time_s),
        )
        stage = Stage(area, header.screen, header.protocol.layout if header.protocol else None)
        painter.setClipRect(stage.box)
        images = (
            self._images.ready(scene.number)
            if with_images and self._images and isinstance(scene, Slide)
            else []
        )
        stage.draw(painter, scene, images, age_s=1)
        if with_images and window.slide:
            for image, box in self._placed.get(window.slide.presentation, []):
                draw_smoothly(
                    painter, part_of(stage.box, box.x(), box.y(), box.width(), box.height()), image
                )
        fixations = timeline.fixations_in(window, study_grain="Joined fixations" in layers)
        if "Heat map" in layers and len(fixations):
            size_px = (
                HEAT_WIDTH_PX,
                max(1, round(HEAT_WIDTH_PX * stage.box.height() / stage.box.width())),
            )
            spread_px = stage.length(0.8) * HEAT_WIDTH_PX / stage.box.width()
            places = header.screen.to_fractions(fixations.xy_deg)
            draw_smoothly(
                painter, stage.box, heat_image(places, fixations.duration_ms, size_px, spread_px)
            )
        if "Regions" in layers and isinstance(scene, Slide) and scene.expressions:
            for box in stage.image_boxes:
                draw_regions(painter, box)
        so_far = fixations[fixations.onset_ms <= 1000 * time_s]
        if "Scan path" in layers:
            stage.draw_path(painter, so_far.xy_deg, FIXATION_COLOUR)
        if "Fixations" in layers:
            stage.draw_fixations(painter, so_far, FIXATION_COLOUR, numbered=True)
        if "Eyes" in layers:
            recent = timeline.gaze.whole.eyes_deg[
                time_slice(timeline.gaze.whole.time_s, time_s - TRAIL_S, time_s + 1e-6)
            ]
            recent = recent[:: -max(1, len(recent) // TRAIL_POINTS)][::-1]
            for eye in header.tracker.eyes:
                trail_deg = recent[:, int(eye == "right")]
                if len(trail_deg) and not np.isnan(trail_deg[-1, 0]):
                    stage.draw_gaze(
                        painter,
                        trail_deg[~np.isnan(trail_deg[:, 0])],
                        theme.LIGHT.of_eye(eye),
                        eye[0].upper(),
                    )
        caption = "Between slides" if timeline.gaze.slides else ""
        if slide := window.slide:
            shown = slide.presentation
            name = ", ".join(dict.fromkeys(filter(None, (shown.label, *shown.pictures.split("|")))))
            name = name or f"Slide {slide.slide.number}"
            caption = f"{name[:40]}, {time_s - slide.presentation.onset_s:.2f} s\n{slide.problem}"
        corner = stage.box.adjusted(8, 6, -8, 0)
        if self._own and with_images:
            # White words could not be read on a pale picture.
            strip = QRectF(
                stage.box.x(),
                stage.box.y(),
                stage.box.width(),
                12 + 16 * len(caption.strip().splitlines()),
            )
            painter.fillRect(strip, theme.tint(theme.INK, 0.5))
        write(
            painter,
            caption,
            corner.left(),
            corner.top(),
            corner.width(),
            size_px=12,
            colour="white",
        )
        write(
            painter,
            header.mark,
            corner.left(),
            corner.top(),
            corner.width(),
            size_px=12,
            bold=True,
            colour="white",
            align=RIGHT,
        )


def _described(result: Result) -> str:
    if result.interval is None:
        return f"{in_brief(None, None)}. {result.withheld_because[0].split('. ')[0].rstrip('.')}."
    low, high = map(percent, result.interval)
    brief = in_brief(result.verdict, result.bd_probability)
    return f"{brief} ({low} to {high}); {basis(*result.basis)}"
