"""Another tool's recording, as a session."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from gazescreen.common.arrays import Floats
from gazescreen.common.errors import InputError
from gazescreen.exchange.formats import Reading
from gazescreen.exchange.geometry import Geometry, MissingGeometry, complete_screen
from gazescreen.exchange.onsets import read_onsets, to_presentations
from gazescreen.exchange.source import SIDES, Progress, Source
from gazescreen.exchange.validations import add_validations
from gazescreen.gaze.samples import SAMPLE_DTYPE, Eye, Samples, blank_samples
from gazescreen.protocol.screen import Screen
from gazescreen.protocol.stimuli import Crop, StimulusRecord
from gazescreen.session.contents import Event, Header, Session, TrackerInfo, now

__all__ = [
    "FileSummary",
    "Geometry",
    "MissingGeometry",
    "describe_import",
    "import_recording",
    "summarise_file",
]

_CAUTION_PREFIX = "Import: "
"""Starts the messages that say what was left out."""
_MAX_MESSAGE_CHARACTERS = 300


@dataclass(frozen=True)
class FileSummary:
    format: str
    samples: int
    rate_hz: float
    eyes: tuple[Eye, ...]
    duration_s: float
    trials: int
    origin: str
    geometry: Geometry
    cautions: list[str]


def summarise_file(path: Path, progress: Progress | None = None) -> FileSummary:
    """What an import would find. It needs no geometry, and keeps no samples."""
    reading = _reading(path, progress)
    for _ in reading.chunks():
        pass
    source, exported = reading.source, reading.source.exported
    return FileSummary(
        format=source.format,
        samples=reading.samples,
        rate_hz=reading.rate_hz,
        eyes=reading.eyes,
        duration_s=round(reading.last_s - reading.first_s, 6),
        trials=len(exported.presentations if exported else source.trials),
        origin=exported.header.origin if exported else source.origin,
        geometry=source.geometry,
        cautions=source.cautions,
    )


def import_recording(
    path: Path,
    *,
    screen: Screen | Geometry | None = None,
    onsets: Path | None = None,
    kdef_faces: bool = False,
    progress: Progress | None = None,
) -> Session:
    """Raises `MissingGeometry`, early in the file, if it and `screen` do not describe the screen.

    `kdef_faces` states what no file does: that KDEF faces were shown in the study's frame and size.
    """
    given = Geometry.of(screen) if isinstance(screen, Screen) else screen or Geometry()
    listed = read_onsets(onsets) if onsets else None
    reading = _reading(path, progress)
    source, known = reading.source, None
    # A bytearray grows in place, where joining arrays would need twice the memory.
    store, zero_s = bytearray(), 0.0
    for chunk in reading.chunks():
        if known is None:
            known = complete_screen(source.geometry, given, path)
            zero_s = reading.first_s if source.zero_s is None else source.zero_s
        store += _to_samples(chunk, source, known, zero_s).tobytes()
    assert known is not None  # a file without samples has been refused
    samples = np.frombuffer(store, SAMPLE_DTYPE)
    if source.exported:
        if listed or kdef_faces or Geometry.of(known) != source.geometry:
            raise source.refuse("is a gazescreen export. Give no other screen, onsets or faces.")
        return replace(source.exported, samples=samples)

    span_s = reading.first_s, reading.last_s + 1 / reading.rate_hz
    protocol, presentations = to_presentations(listed or source.trials, zero_s, span_s)
    if listed and len(presentations) < len(listed) / 2:
        raise InputError(
            f"Most slides in {onsets} lie outside the recording, which runs from {span_s[0]:.3f} "
            f"to {span_s[1]:.3f} s. Give onsets on the recording's own clock."
        )
    header = Header(
        started=source.started or now(),
        origin=source.origin,
        screen=known,
        tracker=TrackerInfo(
            name=source.format,
            rate_hz=reading.rate_hz,
            eyes=reading.eyes,
            pupil_unit=source.pupil_unit,
        ),
        protocol=protocol,
        stimuli=StimulusRecord(faces="kdef", sha256="", crop=Crop())
        if kdef_faces and protocol
        else None,
    )
    session = Session(header, samples, presentations)
    add_validations(session, source.checked_points, zero_s)
    if source.started is None:
        source.cautions.append("The file gives no clear date, so the session has today's.")
    notes = [(reading.last_s, _CAUTION_PREFIX + each) for each in source.cautions]
    session.events = [
        Event(time_s=time_s - zero_s, kind="message", detail=text[:_MAX_MESSAGE_CHARACTERS])
        for time_s, text in sorted([*source.messages, *notes])
        if time_s <= span_s[1]
    ]
    return session


def describe_import(session: Session) -> str:
    """What was found, and what was left out."""
    header = session.header
    counts = [
        _counted(len(session.samples), "sample"),
        _counted(len(session.presentations), "slide" if header.protocol else "trial"),
        _counted(len(session.validations), "validation"),
    ]
    sentences = [
        f"{', '.join(counts)}.",
        f"This is {'' if header.protocol else 'not known to be '}the study's protocol.",
        *(
            event.detail.removeprefix(_CAUTION_PREFIX)
            for event in session.events
            if event.detail.startswith(_CAUTION_PREFIX)
        ),
        header.mark,
    ]
    return " ".join(sentences).rstrip()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _reading(path: Path, progress: Progress | None) -> Reading:
    return Reading(Source(path, progress) if progress else Source(path))


def _to_samples(chunk: pl.DataFrame, source: Source, screen: Screen, zero_s: float) -> Samples:
    def columns(*names: str) -> Floats:
        absent = np.full(len(chunk), np.nan)
        return np.column_stack(
            [chunk[name].to_numpy() if name in chunk.columns else absent for name in names]
        )

    time_s = chunk["time_s"].to_numpy()
    samples = blank_samples(time_s - zero_s)
    samples["device_time_s"] = time_s
    # A value too large for a single becomes infinite, which analysis takes as lost.
    with np.errstate(over="ignore"):
        for place, side in enumerate(SIDES):
            gaze = columns(f"{side}_x", f"{side}_y")
            if source.unit == "px":
                gaze = gaze / (screen.width_px, screen.height_px)
            elif source.unit == "deg":
                gaze = screen.to_fractions(gaze)
            pupil = columns(f"{side}_pupil")[:, 0]
            if source.exported:
                gaze = np.where(
                    np.isnan(gaze), columns(f"{side}_rejected_x", f"{side}_rejected_y"), gaze
                )
                samples["eye_position_mm"][:, place] = columns(
                    *(f"{side}_eye_{axis}_mm" for axis in "xyz")
                )
            else:
                pupil = np.where(pupil > 0, pupil, np.nan)
            samples["gaze"][:, place], samples["pupil"][:, place] = gaze, pupil
            samples["valid"][:, place] = chunk[f"{side}_valid"].to_numpy()
    if source.exported:
        samples["device_time_s"], samples["arrival_time_s"] = columns(
            "device_time_s", "arrival_time_s"
        ).T
        samples["counter"] = np.nan_to_num(columns("counter")[:, 0], nan=-1).clip(-1, 2**62)
    return samples
