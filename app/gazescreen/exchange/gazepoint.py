"""Gazepoint Analysis's `all_gaze.csv`."""

import re

import numpy as np
import polars as pl

from gazescreen.common.tables import LINE, TableHeader
from gazescreen.exchange.chunks import first_present, table_chunks
from gazescreen.exchange.source import SIDES, Chunks, Source

GAZE_COLUMNS = ("bpogx", "lpogx", "rpogx")
_MAX_PAUSE_S = 24 * 3600


def read_gazepoint(source: Source, header: TableHeader) -> Chunks:
    source.format, source.unit = "Gazepoint", "fraction"
    text, numbers = _columns(source, header)
    source.note_start(numbers["time_s"], "time_%Y_%m_%d_%H_%M_%S_%f")
    clock = _Clock(text.get("tick", ""))
    for chunk in table_chunks(source, header, text, numbers):
        if len(wrong := chunk.filter(pl.any_horizontal(pl.col("^.*_valid$") > 1))):
            raise source.refuse("a validity is neither 0 nor 1.", wrong[LINE][0])
        for side in SIDES:
            if f"{side}_pupil_flag" in numbers:
                pupil = pl.when(pl.col(f"{side}_pupil_flag") == 1).then(pl.col(f"{side}_pupil"))
                chunk = chunk.with_columns(pupil)
        chunk = clock.continuous(chunk.with_columns(pl.col("^.*_valid$") == 1))
        if "message" in text:
            changed = pl.col("message").ne_missing(pl.col("message").shift())
            source.messages += chunk.filter(changed).select("time_s", "message").drop_nulls().rows()
        yield chunk


def _columns(source: Source, header: TableHeader) -> tuple[dict[str, str], dict[str, str]]:
    def named(pattern: str) -> list[str]:
        return [name for name in header.names if re.fullmatch(pattern, name)]

    # The time columns' names go on to give the date, and the ticks in a second.
    numbers = first_present(header, time_s=named(r"time(_\d.*)?"))
    if not numbers:
        raise source.refuse("has no TIME column.")
    source.eyes = tuple(side for side in SIDES if f"{side[0]}pogx" in header.names)
    prefixes: dict[str, str] = {side: side[0] for side in source.eyes} or {"left": "b"}
    source.eyes = source.eyes or ("combined",)
    for side, prefix in prefixes.items():
        for name in ("x", "y", "valid"):
            numbers[f"{side}_{name}"] = key = f"{prefix}pog{name[0]}"
            if key not in header.names:
                raise source.refuse(f"has no {key.upper()} column.")
    for side in SIDES:
        pupil = {f"{side}_pupil": f"{side[0]}pmm", f"{side}_pupil_flag": f"{side[0]}pmmv"}
        if set(pupil.values()) <= set(header.names):
            numbers |= pupil
    text = first_present(
        header, label=["media_name"], message=["user"], tick=named(r"timetick_f_[1-9]\d*")
    )
    return text, numbers


class _Clock:
    """Carries TIME on where it starts again with a new medium."""

    def __init__(self, tick_column: str) -> None:
        self._ticks_per_s = float(tick_column.rpartition("_")[2] or "nan")
        self._recent: pl.DataFrame | None = None
        self._added_s = 0.0

    def continuous(self, chunk: pl.DataFrame) -> pl.DataFrame:
        if "label" not in chunk.columns or chunk.is_empty():
            return chunk
        rows = chunk if self._recent is None else pl.concat([self._recent, chunk])
        self._recent = rows.tail(2)
        step_s = rows["time_s"].diff().to_numpy()
        restarts = (step_s < 0) & rows["label"].ne_missing(rows["label"].shift()).to_numpy()
        restarts[: len(rows) - len(chunk)] = False
        pause_s = np.roll(step_s, 1)
        if "tick" in rows.columns:
            # A spreadsheet rounds ticks to the likes of 5.88E+12, which are not whole numbers.
            ticks = rows["tick"].cast(pl.Int64, strict=False).cast(pl.Float64)
            ticked_s = ticks.diff().to_numpy() / self._ticks_per_s
            pause_s = np.where((ticked_s > 0) & (ticked_s < _MAX_PAUSE_S), ticked_s, pause_s)
        added_s = self._added_s + np.where(restarts, np.nan_to_num(pause_s) - step_s, 0).cumsum()
        self._added_s = added_s[-1]
        return chunk.with_columns(pl.col("time_s") + pl.Series(added_s[-len(chunk) :]))
