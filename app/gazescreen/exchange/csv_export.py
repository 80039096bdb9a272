"""Writing sessions as three tables: samples, fixations and measures."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazescreen.common.arrays import Floats
from gazescreen.common.errors import InputError
from gazescreen.common.tables import spreadsheet_text
from gazescreen.exchange.source import SIDES
from gazescreen.exchange.staging import staged
from gazescreen.gaze.samples import valid_gaze
from gazescreen.protocol.regions import REGIONS, region_indices
from gazescreen.protocol.slides import load_protocol
from gazescreen.screening.measures import SHOWN, measure
from gazescreen.session.contents import Session
from gazescreen.session.slide_gaze import SessionGaze, scanpaths_of
from gazescreen.workspace.results import SeenSession

FILE_NAMES = ("samples.csv", "fixations.csv", "measures.csv")
_FREE_TEXT = ("medication", "eye_conditions", "notes")
_RESULT_FIELDS = ("model_name", "model_sha256", "prevalence", "bd_probability", "verdict")


def export_csv(
    sessions: Iterable[SeenSession],
    folder: Path,
    *,
    notes: bool = False,
    unblind: bool = False,
    force: bool = False,
) -> int:
    """Returns how many were written. Each one's last saved result goes with it."""
    count = 0
    with staged(folder, force) as root, ExitStack() as stack:
        files = [stack.enter_context((root / name).open("wb")) for name in FILE_NAMES]
        for seen in sessions:
            session = seen.session
            gaze, header = SessionGaze(session), session.header
            tables = _samples(session), _fixations(session, gaze), _measures(seen, gaze, notes)
            if seen.rules.guard_gaze and not unblind:
                tables = tables[0].clear(), tables[1].clear(), tables[2]
            for file, table in zip(files, tables, strict=True):
                marks = {"session": header.id, "origin": header.origin}
                table = table.select(
                    *(pl.repeat(value, pl.len()).alias(name) for name, value in marks.items()),
                    pl.all(),
                )
                # Spreadsheets take a file for UTF-8 only if it starts with the mark.
                table.fill_nan(None).write_csv(
                    file, include_header=not count, include_bom=not count
                )
            count += 1
        if not count:
            raise InputError("There are no sessions to export.")
    return count


def _slides_at(session: Session, time_s: Floats) -> pl.Series:
    slides = np.zeros(len(time_s), np.int64)
    for shown in session.presentations:
        slides[slice(*np.searchsorted(time_s, [shown.onset_s, shown.offset_s]))] = shown.slide
    return pl.Series(slides).replace(0, None)


def _samples(session: Session) -> pl.DataFrame:
    samples = session.samples
    gaze = valid_gaze(samples).astype(np.float32)
    columns: dict[str, Any] = {
        "time_s": samples["time_s"],
        "slide": _slides_at(session, samples["time_s"]),
    }
    for place, side in enumerate(SIDES):
        columns[f"{side}_x"], columns[f"{side}_y"] = gaze[:, place].T
        columns[f"{side}_pupil"] = samples["pupil"][:, place]
    return pl.DataFrame(columns)


def _fixations(session: Session, gaze: SessionGaze) -> pl.DataFrame:
    """As segmented, before they are brought to the study's grain."""
    found, protocol = gaze.whole.fixations, session.header.protocol
    slides = _slides_at(session, (found.onset_ms + found.offset_ms) / 2000)
    face, xy = (protocol or load_protocol()).layout.to_face_frame(found.xy_deg)
    expressions = (
        {each.number: each.expressions for each in protocol.face_slides} if protocol else {}
    )
    shown = slides.replace_strict(expressions, default=None, return_dtype=pl.String)
    regions = np.array([*(each.name for each in REGIONS), "background"])[region_indices(xy)]
    on_faces = pl.DataFrame(
        {"face": face + 1, "face_x": xy[:, 0], "face_y": xy[:, 1], "region": regions}
    )
    table = pl.DataFrame(
        {
            "slide": slides,
            "onset_ms": found.onset_ms,
            "offset_ms": found.offset_ms,
            "x_deg": found.xy_deg[:, 0],
            "y_deg": found.xy_deg[:, 1],
            "expression": shown.str.slice(pl.Series(face), 1),
        }
    ).hstack(on_faces)
    return table.with_columns(
        pl.when(pl.col("expression").is_not_null()).then(pl.col(on_faces.columns))
    ).with_columns(pl.col(pl.Float64).round(4))


def _measures(seen: SeenSession, gaze: SessionGaze, notes: bool) -> pl.DataFrame:
    header, results = seen.session.header, seen.session.results
    result = results[-1] if results else None
    usable = [each for each in gaze.face_slides if not each.problem]
    values = {} if seen.is_hidden else measure(scanpaths_of(usable))
    low, high = (result and result.interval) or (None, None)
    row = {
        "patient_id": header.patient_id,
        "diagnosis": seen.rules.diagnosis,
        "started": header.started.isoformat(),
        "eyes": "+".join(header.tracker.eyes),
        "age_years": header.details.age_years,
        "hamd17": header.details.hamd17,
        "usable_slides": len(usable),
        **{name: round(values[name], 3) if values else None for name in SHOWN},
        **{name: getattr(result, name, None) for name in _RESULT_FIELDS},
        "interval_low": low,
        "interval_high": high,
        **{name: getattr(header.details, name) for name in _FREE_TEXT if notes},
    }
    return pl.DataFrame(
        [
            {
                name: spreadsheet_text(value) or None if isinstance(value, str) else value
                for name, value in row.items()
            }
        ]
    )
