"""Replay's side panel: what is drawn, and how the gaze is analysed."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from gazescreen.gaze.fixations import Segmentation
from gazescreen.screening.cards import MODEL_NAMES
from gazescreen.ui import theme
from gazescreen.ui.replay.pane import LAYERS
from gazescreen.ui.replay.segmentation_fields import SegmentationFields
from gazescreen.ui.replay.traces import MARK_COLOURS
from gazescreen.ui.widgets import STRETCH, Choice, Label, card, column, fill, form, row

OFF_AT_FIRST = {"Regions", "Heat map"}


class Controls(QWidget):
    layers_changed = Signal()
    analysis_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.boxes = {name: QCheckBox(name) for name in LAYERS}
        grid = QGridLayout()
        for place, box in enumerate(self.boxes.values()):
            box.setChecked(box.text() not in OFF_AT_FIRST)
            box.toggled.connect(self.layers_changed)
            grid.addWidget(box, *divmod(place, 2))
        self.model = Choice()
        self._fields = SegmentationFields()
        self.method, self.numbers = self._fields.method, self._fields.numbers
        self.model.currentIndexChanged.connect(self.analysis_changed)
        self._fields.changed.connect(self.analysis_changed)
        fields = form(("Model", self.model), *self._fields.rows)
        note = Label("Changes here leave the saved result as it is.", "muted")
        eyes = [_key(f"{eye} eye", f"color: {theme.look.of_eye(eye)}") for eye in ("left", "right")]
        marks = [_key(name, f"background: {colour}") for name, colour in MARK_COLOURS.items()]
        panel = card(
            Label("Show", "heading"),
            grid,
            Label("Analysis", "heading"),
            fields,
            note,
            STRETCH,
            row(*eyes, STRETCH),
            row(*marks, STRETCH),
            width_px=280,
        )
        fill(self, column(panel), 0)

    @property
    def layers(self) -> set[str]:
        return {name for name, box in self.boxes.items() if box.isChecked()}

    @property
    def segmentation(self) -> Segmentation:
        return self._fields.value

    def reset(self, model: str) -> None:
        with QSignalBlocker(self):
            self.model.offer((name, name) for name in dict.fromkeys([model, *MODEL_NAMES]))
            self._fields.show(Segmentation())


def _key(text: str, style: str) -> Label:
    label = Label(text, wrap=False)
    label.setStyleSheet(f"{style}; padding: 1px 6px")
    return label
