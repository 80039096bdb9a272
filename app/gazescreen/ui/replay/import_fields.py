"""The part of the Import dialog that says how to read a file. Each question shows when needed."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QLineEdit

from gazescreen.exchange.column_map import ColumnMap
from gazescreen.exchange.geometry import Geometry
from gazescreen.exchange.options import ImportOptions
from gazescreen.ui.dialogs import PathField, ask_file
from gazescreen.ui.widgets import Button, Choice, form, number_box, row


class ImportFields:
    def __init__(self, map_columns: Callable[[], None]) -> None:
        self.columns = PathField("A saved map, for an unknown table", ask_file)
        self.onsets = PathField("A table of slide onsets, if the file has none", ask_file)
        self.trial_start = QLineEdit(placeholderText="Starts a trial, such as TRIALID")
        self.trial_end = QLineEdit(placeholderText="Ends it, such as TRIAL_RESULT")
        self.encoding = Choice(
            [
                ("UTF-8", "utf-8"),
                ("UTF-16 (Unicode text)", "utf-16"),
                ("Windows-1252 (Western European)", "windows-1252"),
            ]
        )
        self.y_axis = Choice([("Choose…", None), ("Up", "up"), ("Down", "down")])
        self.kdef = QCheckBox(
            "These were the study's slides, with KDEF faces in its frame and size"
        )
        self.sizes = {
            "size_px": [number_box(0, 32_768, " px", blank=side) for side in ("width", "height")],
            "size_mm": [
                number_box(0, 5000, " mm", decimals=1, blank=side) for side in ("width", "height")
            ],
            "distance_mm": [number_box(0, 5000, " mm", blank="eyes to screen")],
        }
        self._questions = {name: row(*boxes) for name, boxes in self.sizes.items()}
        self._questions["y_axis"] = row(self.y_axis)
        titles = ("Screen, in pixels", "Screen, in mm", "Distance, in mm", "y runs")
        self.columns.setMinimumWidth(380)
        self.layout = form(
            ("Column map", row(self.columns, Button("&Map columns…", map_columns))),
            ("Trial messages", row(self.trial_start, self.trial_end)),
            ("&Onsets", self.onsets),
            ("Text &encoding", self.encoding),
            *zip(titles, self._questions.values(), strict=True),
        )

    def hide_questions(self) -> None:
        for layout in self._questions.values():
            self.layout.setRowVisible(layout, False)

    def ask_for(self, *names: str) -> None:
        """`y_axis`, or fields of `Geometry`."""
        for name in names:
            self.layout.setRowVisible(self._questions[name], True)

    @property
    def geometry(self) -> Geometry:
        px, mm, (distance_mm,) = ([box.value() for box in boxes] for boxes in self.sizes.values())
        return Geometry(
            (round(px[0]), round(px[1])) if all(px) else None,
            (mm[0], mm[1]) if all(mm) else None,
            distance_mm or None,
        )

    def answers(self) -> Callable[[], ImportOptions]:
        """The fields as they are now. Call the result in the background: it reads the map."""
        columns = self.columns.path
        options = ImportOptions(
            self.geometry,
            onsets=self.onsets.path,
            kdef_faces=self.kdef.isChecked(),
            trial_start=self.trial_start.text(),
            trial_end=self.trial_end.text(),
            encoding=self.encoding.value,
            y_axis=self.y_axis.value,
        )
        return lambda: replace(options, column_map=ColumnMap.read(columns) if columns else None)
