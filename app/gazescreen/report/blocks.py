"""A report's content, with no thought of how it is drawn. The view and the PDF both paint this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gazescreen.common.arrays import Floats
from gazescreen.protocol.screen import Screen
from gazescreen.protocol.slides import ViewingProtocol
from gazescreen.screening.evidence import Range
from gazescreen.screening.measures import Measure
from gazescreen.session.contents import Result
from gazescreen.session.slide_gaze import SlideGaze


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Headline:
    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Scale:
    probability: float
    interval: tuple[float, float]
    prevalence: float
    group_ranges: Mapping[str, Range]


@dataclass(frozen=True)
class Section:
    """A title, with a line that says how to read what follows."""

    title: str
    caption: str = ""


@dataclass(frozen=True)
class Points:
    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Facts:
    title: str
    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Beside:
    left: "Block"
    right: "Block"


@dataclass(frozen=True)
class MeasureRanges:
    measures: Sequence[Measure]


@dataclass(frozen=True, eq=False)
class FaceHeat:
    title: str
    expression: str
    xy: Floats
    """In the face frame."""
    duration_ms: Floats


@dataclass(frozen=True)
class HeatMaps:
    faces: Sequence[FaceHeat]


@dataclass(frozen=True)
class Scanpaths:
    """One row of slides."""

    slides: Sequence[SlideGaze]
    problems: Mapping[int, str]
    """By number, why a slide was not used."""
    screen: Screen
    protocol: ViewingProtocol


@dataclass(frozen=True)
class SlideResults:
    probabilities: Mapping[int, float | None]
    """None for a face slide that was not scored."""
    prevalence: float


@dataclass(frozen=True)
class Grid:
    """A table, whose first column is the widest."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Point = tuple[float, float]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    style: Literal["line", "dots", "reference", "second"] = "line"
    ranges: Sequence[tuple[float, float]] = ()
    """The interval of each point's y."""


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: Sequence[tuple[float, str]]
    """The first and the last are its ends."""


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]


@dataclass(frozen=True)
class FlowStep:
    """A box of a flow diagram, and those who left before the next."""

    text: str
    left: Sequence[str]
    is_last: bool


Block = (
    Grid
    | Plot
    | FlowStep
    | Notice
    | Headline
    | Scale
    | Section
    | Points
    | Facts
    | Beside
    | MeasureRanges
    | HeatMaps
    | Scanpaths
    | SlideResults
)
SCANPATHS_IN_A_ROW = 5


@dataclass(frozen=True)
class Document:
    title: str
    file_stem: str
    mark: str
    """For every page of a session that is not a person's gaze."""
    summary: Sequence[Block]
    """The first screen, and the first page."""
    details: Sequence[Block]


@dataclass(frozen=True)
class Report(Document):
    path: Path
    unsaved_result: Result | None
    """The result shown, if the session does not yet hold one that says the same."""
