"""Telling which tool wrote a file, and checking the chunks that its reader gives."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from gazescreen.common.errors import InputError
from gazescreen.common.files import require_file
from gazescreen.common.tables import LINE, TableHeader, find_header
from gazescreen.exchange import bids_import, eyelink, gazepoint, plain, tobii
from gazescreen.exchange.source import (
    MAX_FILE_BYTES,
    MAX_MARKS,
    MAX_SAMPLES,
    SIDES,
    Chunks,
    Source,
    Trial,
)
from gazescreen.gaze.samples import Eye, sample_interval
from gazescreen.session.file import is_hdf5

RATE_RANGE_HZ = (10, 5000)
_MAX_TIME_S = 1e11
_SIGNATURE_BYTES = 10_000
_UNIT_NAMES = {"fraction": "screen fractions", "deg": "degrees", "px": "pixels"}
_TABLES: tuple[tuple[Iterable[str], Callable[[Source, TableHeader], Chunks]], ...] = (
    (gazepoint.GAZE_COLUMNS, gazepoint.read_gazepoint),
    (tobii.TIME_COLUMNS, tobii.read_tobii),
    (plain.TIME_COLUMNS, plain.read_plain),
)


def _read(source: Source) -> Chunks:
    path = source.path
    if bids_import.is_bids(path):
        return bids_import.read_bids(source)
    require_file(path, MAX_FILE_BYTES)
    if is_hdf5(path):
        raise source.refuse("is an HDF5 file. A gazescreen session opens without importing.")
    if path.suffix.lower() == ".edf":
        raise source.refuse("must first be converted to ASC, with SR Research's edf2asc.")
    with path.open("rb") as file:
        if eyelink.SIGNATURE.search(file.read(_SIGNATURE_BYTES)):
            return eyelink.read_eyelink(source)
    find_header(path, [])  # only to refuse what is not text
    for names, read in _TABLES:
        for name in names:
            with suppress(InputError):
                return read(source, find_header(path, [name]))
    raise source.refuse(
        "is not an EyeLink ASC file, a Tobii or Gazepoint export, BIDS, or a UTF-8 table with a "
        "column named time_s or time_ms."
    )


@dataclass
class Reading:
    """One pass over a file. The totals hold once `chunks` is exhausted."""

    source: Source
    samples: int = 0
    first_s: float = 0.0
    last_s: float = -np.inf
    rate_hz: float = 0.0

    def __post_init__(self) -> None:
        self._valid = dict.fromkeys(SIDES, 0)
        self._label: str | None = None

    @property
    def eyes(self) -> tuple[Eye, ...]:
        """Without one that was never valid, unless neither was."""
        declared = self.source.eyes
        seen = tuple(eye for eye in declared if self._valid.get(eye, 1))
        return declared if self.source.exported or not seen else seen

    def chunks(self) -> Chunks:
        """Each has samples in time order, and `left_valid` and `right_valid`."""
        source = self.source
        for chunk in _read(source):
            if (
                max(len(source.messages), len(source.trials), len(source.checked_points))
                > MAX_MARKS
            ):
                raise source.refuse(f"has more than the limit of {MAX_MARKS:,} messages or trials.")
            if chunk.is_empty():
                continue
            chunk = chunk.with_columns(_validity(chunk, side) for side in SIDES)
            self._check_times(chunk)
            self._check_unit(chunk)
            if "label" in chunk.columns:
                self._note_trials(chunk)
            yield chunk
        if self.samples < 2:
            raise source.refuse("has no gaze samples, or only one.")
        source.progress(1.0)

    def _check_times(self, chunk: pl.DataFrame) -> None:
        source, time_s = self.source, chunk["time_s"].to_numpy()
        for wrong, cause in (
            (~(np.abs(time_s) < _MAX_TIME_S), "the time is empty, or not in its stated unit."),
            (
                np.diff(time_s, prepend=self.last_s) < 0,
                "time runs backwards. Give one recording, in order.",
            ),
        ):
            if wrong.any():
                raise source.refuse(cause, chunk[LINE][int(wrong.argmax())])
        if not self.samples:
            self.first_s = time_s[0]
        if not self.rate_hz and len(time_s) > 1:
            interval_s = sample_interval(time_s)
            self.rate_hz = source.rate_hz or (round(1 / interval_s, 1) if interval_s else np.inf)
            if not RATE_RANGE_HZ[0] <= self.rate_hz <= RATE_RANGE_HZ[1]:
                raise source.refuse(
                    f"has {self.rate_hz:g} samples a second, and gaze has {RATE_RANGE_HZ[0]} to "
                    f"{RATE_RANGE_HZ[1]:,}. Check the time's unit, that no spreadsheet rounded it, "
                    "and that the rows are samples, not fixations."
                )
        self.samples, self.last_s = self.samples + len(time_s), time_s[-1]
        if self.samples > MAX_SAMPLES:
            raise source.refuse(f"has more than the limit of {MAX_SAMPLES:,} samples.")

    def _check_unit(self, chunk: pl.DataFrame) -> None:
        """Judged on the first gaze, since someone may later look away for long."""
        is_first = not any(self._valid.values())
        for side in SIDES:
            self._valid[side] += int(chunk[f"{side}_valid"].sum())
            if not (is_first and self._valid[side]):
                continue
            seen = chunk.filter(f"{side}_valid").select(f"{side}_x", f"{side}_y").to_numpy()
            size, unit = np.median(np.abs(seen).max(axis=1)), self.source.unit
            if size > {"fraction": 2, "deg": 90, "px": np.inf}[unit] or (
                unit == "px" and size <= 1
            ):
                raise self.source.refuse(
                    f"has gaze of about {size:.4g}, which cannot be in {_UNIT_NAMES[unit]}. In a "
                    "plain table, x and y are screen fractions; else name them x_px or x_deg."
                )

    def _note_trials(self, chunk: pl.DataFrame) -> None:
        trials, key = self.source.trials, pl.col("key")
        chunk = chunk.with_columns(key=pl.col("label").str.normalize("NFKC").str.to_lowercase())
        changes = chunk.filter(key.ne_missing(key.shift(fill_value=self._label)))
        for time_s, label, new in changes.select("time_s", "label", "key").iter_rows():
            if self._label is not None:
                trials[-1] = trials[-1]._replace(offset_s=time_s)
            if new is not None:
                trials.append(Trial(time_s, None, label))
            self._label = new


def _validity(chunk: pl.DataFrame, side: str) -> pl.Expr:
    name = f"{side}_valid"
    if f"{side}_x" not in chunk.columns:
        return pl.lit(False).alias(name)
    present = pl.col(f"{side}_x").is_not_null() & pl.col(f"{side}_y").is_not_null()
    return (present & pl.col(name).fill_null(False) if name in chunk.columns else present).alias(
        name
    )
