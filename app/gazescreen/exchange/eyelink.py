"""EyeLink's ASC files. The tracked eyes may change from one block to the next."""

import re
from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise
from math import inf

import polars as pl

from gazescreen.common.tables import LINE, parse_numbers
from gazescreen.exchange.chunks import line_blocks
from gazescreen.exchange.geometry import Geometry
from gazescreen.exchange.source import SIDES, CheckedPoint, Chunks, Source, Trial

SIGNATURE = re.compile(rb"^(\*\* CONVERTED FROM|(MSG|START)[ \t]+\d)", re.MULTILINE)
_NUMBER = r"(-?\d{1,12}(?:\.\d*)?)"
_MESSAGE = re.compile(rf"MSG\s+{_NUMBER}\s+(?:(-?\d{{1,9}})\s+(?=\S))?(.*)")
_COORDINATES = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+" + r"[\s,]+".join([_NUMBER] * 4))
_VALIDATED = re.compile(
    rf"VALIDATE .{{1,20}} (LEFT|RIGHT)\s+at {_NUMBER},{_NUMBER}\s+OFFSET {_NUMBER} deg\.\s+"
    rf"{_NUMBER},{_NUMBER} pix"
)
_TRIAL_MARKS = (
    re.compile(r"(slide[ _-]*\d+)$", re.IGNORECASE),
    re.compile(r"!V IMGLOAD (?:FILL|CENTER|TOP_LEFT) (\S+)"),
    re.compile(r"TRIALID\s+(.+)"),
)
"""The first kind that a file has names its trials. The later kinds tend to precede the display."""
_KEYWORDS = r"^(MSG|START|SAMPLES|END|PUPIL|PRESCALER|>>>|\*\* DATE:)"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_FIELDS = ("x", "y", "pupil")


def read_eyelink(source: Source) -> Chunks:
    source.format, source.eyes, source.pupil_unit = "EyeLink", (), "unknown"
    reader, line = _Reader(source), 1
    with source.path.open("rb") as file:
        for block in line_blocks(source, file):
            # Messages are in whatever encoding the experiment used; all else is ASCII.
            lines = block.decode("utf-8-sig", errors="replace").split("\n")
            if _is_cut_off(lines):
                source.note_cut_off()
                lines.pop()
            yield reader.read(pl.DataFrame({"text": lines}).with_row_index(LINE, offset=line))
            line += len(lines) - 1
    source.trials = reader.trials()


def _is_cut_off(lines: list[str]) -> bool:
    """Whether a last sample without a newline is shorter than the one before it."""
    if not lines[-1][:1].isdigit():
        return False
    before = next((line for line in reversed(lines[:-1]) if line[:1].isdigit()), "")
    fields, whole = lines[-1].split(), before.split()
    return len(fields) < len(whole) or len(lines[-1].rstrip()) < len(before.rstrip()) - 2


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._eyes = ""
        """Those of the current block; none during a calibration, whose lines start with numbers."""
        self._calibrations = 0
        self._last_ms: float | None = None
        self._has_gaze_coordinates = False
        self._corner_px = (0.0, 0.0)
        self._marks: dict[int, list[tuple[float, str]]] = defaultdict(list)
        self._ends_s: list[float] = []

    def read(self, lines: pl.DataFrame) -> pl.DataFrame:
        changes = [(0, self._eyes)]
        for line, text in lines.filter(pl.col("text").str.contains(_KEYWORDS)).iter_rows():
            self._note(line, text.strip())
            if self._eyes != changes[-1][1]:
                changes.append((line, self._eyes))
        blocks = pl.DataFrame(changes, {LINE: lines[LINE].dtype, "eyes": pl.String}, orient="row")
        samples = lines.filter(pl.col("text").str.contains(r"^[0-9]")).join_asof(blocks, on=LINE)
        return self._parse(samples.filter(pl.col("eyes") != ""))

    def _parse(self, samples: pl.DataFrame) -> pl.DataFrame:
        source, eyes = self._source, pl.col("eyes")
        samples = samples.with_columns(pl.col("text").str.extract_all(r"[^ \t\r]+"))
        needed = pl.when(eyes == "left right").then(7).otherwise(4)
        if len(short := samples.filter(pl.col("text").list.len() < needed)):
            raise source.refuse("this sample has too few values for its eyes.", short[LINE][0])

        def field(index: int | pl.Expr) -> pl.Expr:
            return pl.col("text").list.get(index, null_on_oob=True).replace(".", None)

        columns = {"time_ms": field(0)}
        for index, name in enumerate(_FIELDS, 1):
            columns[f"left_{name}"] = pl.when(eyes != "right").then(field(index))
            right = pl.when(eyes == "right").then(field(index))
            columns[f"right_{name}"] = right.when(eyes != "left").then(field(index + len(_FIELDS)))
        chunk = parse_numbers(samples.select(LINE, **columns), list(columns), source.path)
        # At 2,000 Hz, whole milliseconds each appear twice.
        time_ms = pl.col("time_ms")
        repeats = (time_ms == time_ms.shift(fill_value=self._last_ms)).fill_null(False)
        self._last_ms = chunk["time_ms"][-1] if len(chunk) else self._last_ms
        return chunk.with_columns(
            pl.col("^.*_x$") - self._corner_px[0],
            pl.col("^.*_y$") - self._corner_px[1],
            time_s=(time_ms + 0.5 * (repeats & ((source.rate_hz or 0) > 1000))) / 1000,
        )

    def _note(self, line: int, text: str) -> None:
        source, (keyword, *words) = self._source, text.split()
        if keyword in ("START", "SAMPLES"):
            if keyword == "SAMPLES" and "GAZE" not in words:
                raise source.refuse("these samples are not gaze. Convert with edf2asc -sg.", line)
            tracked = [side for side in SIDES if side.upper() in words]
            self._eyes = " ".join(tracked)
            source.eyes = tuple(side for side in SIDES if side in (*source.eyes, *tracked))
            if rate := re.search(rf"RATE\s+{_NUMBER}", text):
                source.rate_hz = source.rate_hz or float(rate[1])
        elif keyword.startswith(">>>"):
            self._eyes = ""
        elif keyword == "**" and len(words) == 6 and words[2] in _MONTHS:
            # By number, since strptime reads the names in the user's language.
            month = _MONTHS.index(words[2]) + 1
            source.note_start(" ".join([str(month), *words[3:]]), "%m %d %H:%M:%S %Y")
        elif keyword == "PUPIL" and words:
            source.pupil_unit = f"{words[0].lower()[:20]}, arbitrary units"
        elif keyword == "PRESCALER" and words != ["1"]:
            raise source.refuse("gaze is prescaled. Convert the EDF file again.", line)
        elif end := re.match(rf"END\s+{_NUMBER}", text):
            self._ends_s.append(float(end[1]) / 1000)
        elif message := _MESSAGE.match(text):
            # A leading whole number says how long before the message its event happened.
            self._note_message((float(message[1]) - int(message[2] or 0)) / 1000, message[3], line)

    def _note_message(self, time_s: float, text: str, line: int) -> None:
        if found := _COORDINATES.match(text):
            self._note_coordinates(found, line)
        elif found := _VALIDATED.match(text):
            x, y, error_deg, offset_x, offset_y = map(float, found.groups()[1:])
            point = CheckedPoint(
                time_s,
                found[1].lower(),
                (x, y),
                error_deg,
                (offset_x, offset_y),
                self._calibrations,
            )
            self._source.checked_points.append(point)
        elif text.startswith("!CAL CALIBRATION"):
            self._calibrations += 1
        elif not text.startswith("!CAL"):
            self._source.messages.append((time_s, text))
        for kind, pattern in enumerate(_TRIAL_MARKS):
            if found := pattern.match(text):
                self._marks[kind].append((time_s, found[1]))

    def _note_coordinates(self, found: re.Match[str], line: int) -> None:
        left, top, right, bottom = map(float, found.groups()[1:])
        # Scripts give the last pixel, or the one after it. Screens have even sizes.
        size_px = int(right - left + 1) // 2 * 2, int(bottom - top + 1) // 2 * 2
        if not self._has_gaze_coordinates:
            self._source.geometry, self._corner_px = Geometry(size_px), (left, top)
            self._has_gaze_coordinates = found[1] == "GAZE"
        elif found[1] == "GAZE" and size_px != self._source.geometry.size_px:
            raise self._source.refuse("the screen's size changes. Split the file here.", line)

    def trials(self) -> list[Trial]:
        """Each ends with its block, unless another begins first."""
        marks = sorted(self._marks[min(self._marks)]) if self._marks else []
        ends_s = [*sorted(self._ends_s), inf]
        trials = []
        for (onset_s, label), (next_s, _) in pairwise([*marks, (inf, "")]):
            end_s = ends_s[bisect_right(ends_s, onset_s)]
            trials.append(Trial(onset_s, end_s if end_s < next_s else None, label))
        return trials
