"""Data exports of Tobii Pro Lab and Tobii Studio."""

import re

import polars as pl

from gazescreen.common.tables import TableHeader
from gazescreen.exchange.chunks import OneRecording, first_present, table_chunks
from gazescreen.exchange.geometry import Geometry
from gazescreen.exchange.source import SIDES, Chunks, Source
from gazescreen.gaze.samples import sample_interval

STUDIO_TIME = "recordingtimestamp"
TIME_COLUMNS = {
    STUDIO_TIME: 1e3,
    "recording_timestamp_ms": 1e3,
    "recording_timestamp_μs": 1e6,
    "recording_timestamp_us": 1e6,
    "recording_timestamp": None,
}
"""Ticks in a second. Pro Lab can export either unit without naming it."""
_VALID = ["valid", "0", "1"]
"""Studio's codes run from 0 to 4. From 2, it does not know which eye it saw."""
_DATE_LAYOUTS = [f"{day} %H:%M:%S" for day in ("%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y")]
_LONGEST_INTERVAL_MS = 200


def read_tobii(source: Source, header: TableHeader) -> Chunks:
    source.format = "Tobii Studio" if STUDIO_TIME in header.names else "Tobii Pro Lab"
    text, numbers = _columns(source, header)
    ticks_per_s, one = TIME_COLUMNS[numbers["time"]], OneRecording(source)
    for rows in table_chunks(source, header, text, numbers):
        one.check(rows, "recording", "participant")
        chunk = rows.filter(_is_sample(rows.columns))
        if ticks_per_s is None and len(chunk):
            interval = sample_interval(chunk["time"].drop_nulls().to_numpy())
            ticks_per_s = 1e6 if interval > _LONGEST_INTERVAL_MS else 1e3
        if ticks_per_s is None:
            continue
        if source.geometry.size_px is None:
            source.geometry = Geometry(size_px=_resolution(rows))
        if source.started is None and {"date", "clock"} <= text.keys():
            date, clock = (str(rows[name].drop_nulls().first()) for name in ("date", "clock"))
            source.note_start(f"{date} {clock[:8]}", *_DATE_LAYOUTS)
        if "event" in text:
            events = rows.drop_nulls(["time", "event"])
            words = pl.concat_str(pl.col("^event.*$"), separator=" ", ignore_nulls=True)
            source.messages += events.select(pl.col("time") / ticks_per_s, words).rows()
        yield chunk.with_columns(
            pl.col("^.*_valid$").str.to_lowercase().is_in(_VALID),
            time_s=pl.col("time") / ticks_per_s,
        )


def _columns(source: Source, header: TableHeader) -> tuple[dict[str, str], dict[str, str]]:
    def gaze(side: str, axis: str) -> list[str]:
        lab = f"gaze_point_{side}_{axis}".replace("__", "_")
        return [f"{lab}_dacs_px", lab, f"gazepoint{side}{axis}_adcspx"]

    numbers = first_present(header, time=list(TIME_COLUMNS))
    text = first_present(
        header,
        sensor=["sensor"],
        recording=["recording_name", "recordingname"],
        participant=["participant_name", "participantname"],
        label=["presented_media_name", "medianame", "presented_stimulus_name"],
        date=["recording_date", "recordingdate"],
        clock=["recording_start_time", "localtimestamp"],
        event=["event", "studioevent"],
        event_value=["event_value", "studioeventdata"],
        width=["recording_resolution_width_px", "recording_resolution_width"],
        height=["recording_resolution_height_px", "recording_resolution_height"],
        resolution=["recordingresolution"],
    )
    source.eyes = ()
    for side in SIDES:
        found = first_present(header, **{f"{side}_{axis}": gaze(side, axis) for axis in "xy"})
        if len(found) == 2:
            source.eyes += (side,)
            pupil = [f"pupil_diameter_{side}_mm", f"pupil_diameter_{side}", f"pupil{side}"]
            numbers |= found | first_present(header, **{f"{side}_pupil": pupil})
            validity = [f"validity_{side}", f"validity{side}"]
            text |= first_present(header, **{f"{side}_valid": validity})
    if not source.eyes:
        source.eyes = ("combined",)
        numbers |= first_present(header, left_x=gaze("", "x"), left_y=gaze("", "y"))
        if len(numbers) < 3:
            raise source.refuse("has no gaze point in screen pixels. Export those columns too.")
    return text, numbers


def _is_sample(columns: list[str]) -> pl.Expr:
    """Events, mouse moves and other sensors have rows of their own."""
    if "sensor" in columns:
        return pl.col("sensor").str.to_lowercase() == "eye tracker"
    if validity := [name for name in columns if name.endswith("_valid")]:
        return pl.any_horizontal(pl.col(validity).is_not_null())
    return pl.col("event").is_null() if "event" in columns else pl.lit(True)


def _resolution(rows: pl.DataFrame) -> tuple[int, int] | None:
    names = [name for name in ("width", "height", "resolution") if name in rows.columns]
    cells = " x ".join(str(rows[name].drop_nulls().first()) for name in names)
    found = re.fullmatch(r"(\d{1,5})(?:[.,]0+)? ?x ?(\d{1,5})(?:[.,]0+)?", cells, re.IGNORECASE)
    return (int(found[1]), int(found[2])) if found else None
