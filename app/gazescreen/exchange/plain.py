"""A plain table of gaze, such as `gazescreen stream` and `gazescreen export --csv` write."""

import polars as pl

from gazescreen.common.tables import TableHeader
from gazescreen.exchange.chunks import OneRecording, first_present, table_chunks
from gazescreen.exchange.source import SIDES, Chunks, GazeUnit, Source

TIME_COLUMNS = {"time_s": 1, "time_ms": 1000, "timestamp_s": 1, "timestamp_ms": 1000}
_UNIT_SUFFIXES: dict[GazeUnit, str] = {"fraction": "", "px": "_px", "deg": "_deg"}


def read_plain(source: Source, header: TableHeader) -> Chunks:
    source.format, source.pupil_unit = "Plain table", "unknown"
    numbers = _gaze_columns(source, header) | first_present(header, time=list(TIME_COLUMNS))
    if source.eyes == ("combined",):
        numbers |= first_present(header, left_pupil=["pupil"])
    else:
        numbers |= first_present(header, left_pupil=["left_pupil"], right_pupil=["right_pupil"])
    text = first_present(
        header, label=["slide", "trial"], recording=["recording", "session"], origin=["origin"]
    )
    one = OneRecording(source)
    for chunk in table_chunks(source, header, text, numbers):
        one.check(chunk, "recording")
        for origin in ("simulated", "mouse"):
            if "origin" in text and (chunk["origin"].str.to_lowercase() == origin).any():
                source.origin = origin
        yield chunk.with_columns(time_s=pl.col("time") / TIME_COLUMNS[numbers["time"]])


def _gaze_columns(source: Source, header: TableHeader) -> dict[str, str]:
    for source.unit, suffix in _UNIT_SUFFIXES.items():
        source.eyes = tuple(
            side for side in SIDES if {f"{side}_x{suffix}", f"{side}_y{suffix}"} <= {*header.names}
        )
        if source.eyes:
            return {
                f"{eye}_{axis}": f"{eye}_{axis}{suffix}" for eye in source.eyes for axis in "xy"
            }
        if {f"x{suffix}", f"y{suffix}"} <= {*header.names}:
            source.eyes = ("combined",)
            return {f"left_{axis}": f"{axis}{suffix}" for axis in "xy"}
    raise source.refuse(
        "has no gaze columns. It needs x and y, or left_x, left_y, right_x and right_y, as screen "
        "fractions; or those names ending in _px or _deg."
    )
