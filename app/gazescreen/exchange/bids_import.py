"""Reading one BIDS eye-tracking recording, which has a file for each eye."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from gazescreen.common.files import require_file
from gazescreen.common.tables import LINE, TableHeader
from gazescreen.exchange.bids_sidecars import Sidecar, applicable, entities, read_sidecar
from gazescreen.exchange.chunks import CHUNK_BYTES, parse_block, whole_line
from gazescreen.exchange.onsets import read_bids_events
from gazescreen.exchange.source import MAX_FILE_BYTES, SIDES, Chunks, Source
from gazescreen.gaze.samples import Eye

PHYSIO_ENDING = "_physio.tsv.gz"
SHARED_COLUMNS = ("device_time_s", "arrival_time_s", "counter")
EYE_COLUMNS = ("valid", "rejected_x", "rejected_y", "eye_x_mm", "eye_y_mm", "eye_z_mm")
"""Our own columns, with which an export comes back as the same samples."""
_CHUNK_ROWS = 30_000
_TICKS_PER_S = {"s": 1, "ms": 1e3, "us": 1e6, "μs": 1e6, "µs": 1e6}


def is_bids(path: Path) -> bool:
    return path.is_dir() or path.name.endswith((PHYSIO_ENDING, "_physio.json"))


def read_bids(source: Source) -> Chunks:
    files = _eye_files(source)
    path, sidecar = next(iter(files.values()))
    source.format, source.eyes = "BIDS", tuple(files)
    source.geometry, source.rate_hz = (
        sidecar.StimulusPresentation.geometry,
        sidecar.SamplingFrequency,
    )
    source.pupil_unit, source.zero_s = sidecar.pupil_size.Units or "unknown", 0
    if sidecar.GazescreenSession:
        source.exported = sidecar.GazescreenSession.session()
    elif events := applicable(path, "events.tsv"):
        source.trials = read_bids_events(events[-1])
    parts = [
        _read_eye(replace(source, path=path), eye, sidecar)
        for eye, (path, sidecar) in files.items()
    ]
    for first, *others in zip_longest(*parts):
        for other in others:
            if first is None or other is None or not first["time_s"].equals(other["time_s"]):
                raise source.refuse("has two eyes whose timestamps differ.")
            first = first.hstack(other.select(pl.col("^right_.*$")))
        yield first


def _eye_files(source: Source) -> dict[Eye, tuple[Path, Sidecar]]:
    def run_of(path: Path) -> frozenset[str]:
        return frozenset(each for each in entities(path) if not each.startswith("recording-"))

    if source.path.is_dir():
        patterns = ("", "*/", "*/*/", "sub-*/ses-*/*/")
        paths = {path for each in patterns for path in source.path.glob(f"{each}*{PHYSIO_ENDING}")}
    else:
        require_file(source.path, MAX_FILE_BYTES)
        beside = source.path.parent.glob(f"*{PHYSIO_ENDING}")
        paths = {path for path in beside if run_of(path) == run_of(source.path)}
    found: dict[str, tuple[Path, Sidecar]] = {}
    for path in sorted(paths):
        if sidecar := read_sidecar(path):
            if sidecar.RecordedEye in found or any(
                run_of(path) != run_of(each) for each, _ in found.values()
            ):
                raise source.refuse(f"holds several recordings. Give one file, such as {path}.")
            found[sidecar.RecordedEye] = path, sidecar
    if not found:
        raise source.refuse(
            f"has no BIDS gaze: a file ending in {PHYSIO_ENDING}, with a sidecar whose PhysioType "
            "is eyetrack."
        )
    sides: dict[Eye, tuple[Path, Sidecar]] = {side: found[side] for side in SIDES if side in found}
    return sides or {"combined": found["cyclopean"]}


def _read_eye(source: Source, eye: Eye, sidecar: Sidecar) -> Chunks:
    side = "right" if eye == "right" else "left"
    names = {"time": "timestamp", f"{side}_x": "x_coordinate", f"{side}_y": "y_coordinate"}
    if sidecar.Columns[:3] != list(names.values()):
        raise source.refuse(f"must start with the columns {', '.join(names.values())}.")
    names[f"{side}_pupil"] = "pupil_size"
    if sidecar.GazescreenSession:
        names |= {name: name for name in SHARED_COLUMNS}
        names |= {f"{side}_{name}": name for name in EYE_COLUMNS}
    names = {name: key for name, key in names.items() if key in sidecar.Columns}
    header, gaze = TableHeader(0, "\t", sidecar.Columns), _from_top_left(source, sidecar, side)
    time_s = None
    for index, block in enumerate(_row_blocks(source)):
        chunk = parse_block(source, block, header, 1 + index * _CHUNK_ROWS, {}, names)
        if time_s is None and len(chunk):
            time_s = _clock(source, sidecar, chunk)
        if time_s is not None:
            yield chunk.with_columns(*gaze, pl.col("^.*_valid$") == 1, time_s=time_s)


def _row_blocks(source: Source) -> Iterator[bytes]:
    """The same number of rows each time, so that the two eyes' files stay in step."""
    require_file(source.path, MAX_FILE_BYTES)
    size = source.path.stat().st_size
    try:
        with source.path.open("rb") as packed, gzip.open(packed) as file:
            lines = iter(partial(whole_line, source, cast(BinaryIO, file)), b"")
            while block := b"".join(_bounded(source, islice(lines, _CHUNK_ROWS))):
                if file.tell() > MAX_FILE_BYTES:
                    raise source.refuse("unpacks to more than the size limit.")
                yield block.replace(b"n/a", b"")
                source.progress(packed.tell() / size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise source.refuse(f"is damaged or cut off: {error}.") from None


def _bounded(source: Source, lines: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for line in lines:
        if (size := size + len(line)) > 25 * CHUNK_BYTES:
            raise source.refuse("has rows far longer than a recording's.")
        yield line


def _clock(source: Source, sidecar: Sidecar, chunk: pl.DataFrame) -> pl.Expr:
    """Seconds on the clock of the events, at whose StartTime the first sample lies."""
    ticks_per_s = _TICKS_PER_S.get(sidecar.timestamp.Units)
    if ticks_per_s is None:
        raise source.refuse("needs timestamp.Units in its sidecar, as s, ms or us.")
    if (first := chunk["time"][0]) is None:
        raise source.refuse("the time is empty.", chunk[LINE][0])
    return pl.col("time") / ticks_per_s + float(sidecar.StartTime - first / ticks_per_s)


def _from_top_left(source: Source, sidecar: Sidecar, side: str) -> list[pl.Expr]:
    if {sidecar.x_coordinate.Units, sidecar.y_coordinate.Units} - {"pixel", "pixels", "px"}:
        raise source.refuse("needs gaze in pixels, and a sidecar that gives those Units.")
    vertical, horizontal = sidecar.StimulusPresentation.ScreenOrigin or ("", "")
    size_px = source.geometry.size_px
    if vertical not in ("top", "bottom") or horizontal not in ("left", "right"):
        raise source.refuse("needs a ScreenOrigin at a corner, in its task's events.json.")
    flipped = [
        axis for axis, far in enumerate((horizontal == "right", vertical == "bottom")) if far
    ]
    if flipped and size_px is None:
        raise source.refuse("needs a ScreenResolution in its task's events.json.")
    return [-pl.col(f"{side}_{'xy'[axis]}") + size_px[axis] for axis in flipped if size_px]
