"""Replay's side panel: what is drawn, and how the gaze is analysed."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from gazescreen.gaze.fixations import Segmentation
from gazescreen.screening.cards import MODEL_NAMES
from gazescreen.ui import theme
from gazescreen.ui.replay.pane import LAYERS
from gazescreen.ui.replay.traces import MARK_COLOURS
from gazescreen.ui.widgets import STRETCH, Choice, Label, card, column, fill, form, number_box, row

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
        self.method = Choice([("Adaptive", "adaptive"), ("Classic I-DT", "idt")])
        self.numbers = {
            "min_duration_ms": number_box(0, 1000, " ms"),
            "max_gap_ms": number_box(0, 1000, " ms"),
            "dispersion_deg": number_box(0.1, 20, "°", decimals=1),
        }
        self.numbers["dispersion_deg"].setSingleStep(0.1)
        for signal in (
            self.model.currentIndexChanged,
            self.method.currentIndexChanged,
            *(box.valueChanged for box in self.numbers.values()),
        ):
            signal.connect(self._on_changed)
        names = ("Shortest", "Longest gap", "Dispersion")
        fields = form(
            ("Model", self.model),
            ("Fixations", self.method),
            *zip(names, self.numbers.values(), strict=True),
        )
        note = Label("Changes here leave the saved result as it is.", "muted")
        eyes = [_key(f"{eye} eye", f"color: {theme.EYE_COLOURS[eye]}") for eye in ("left", "right")]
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
        return Segmentation.checked(
            method=self.method.value, **{name: box.value() for name, box in self.numbers.items()}
        )

    def reset(self, model: str) -> None:
        defaults = Segmentation()
        with QSignalBlocker(self):
            self.model.offer((name, name) for name in dict.fromkeys([model, *MODEL_NAMES]))
            self.method.choose(defaults.method)
            for name, box in self.numbers.items():
                box.setValue(getattr(defaults, name))
            self._on_changed()

    def _on_changed(self) -> None:
        self.numbers["dispersion_deg"].setEnabled(self.method.value == "idt")
        self.analysis_changed.emit()


def _key(text: str, style: str) -> Label:
    label = Label(text, wrap=False)
    label.setStyleSheet(f"{style}; padding: 1px 6px")
    return label
