"""Which slide was shown when, and whether that was the study's protocol."""

import re
from itertools import pairwise
from math import inf
from pathlib import Path
from statistics import median

import polars as pl

from gazescreen.common.errors import InputError
from gazescreen.common.files import MEGABYTE
from gazescreen.common.tables import LINE, read_table, require_filled
from gazescreen.exchange.source import Trial
from gazescreen.protocol.slides import ViewingProtocol, load_protocol
from gazescreen.session.contents import Presentation

MAX_ONSETS_BYTES = 5 * MEGABYTE
MAX_LABEL_CHARACTERS = 200
PROTOCOL_TOLERANCE_S = 0.25
_SLIDE_NAME = re.compile(
    r"(?:.*[/\\])?(?:slide)?[ _-]*(\d{1,4})(?:\.[a-z]{3,4}|[.,]0+)?", re.IGNORECASE
)


def read_onsets(path: Path) -> list[Trial]:
    """A table of `slide`, `onset_s` or `onset_ms`, and perhaps an offset, on the file's clock."""
    times = [f"{edge}_{unit}" for edge in ("onset", "offset") for unit in ("s", "ms")]
    table = read_table(
        path, text=["slide"], numbers=times, optional=times, max_bytes=MAX_ONSETS_BYTES
    )
    onset = next((name for name in times[:2] if name in table.columns), None)
    if onset is None:
        raise InputError(f"{path} has no column named onset_s or onset_ms.")
    require_filled(table, ["slide", onset], path)

    def seconds(edge: str) -> pl.Expr:
        if f"{edge}_ms" in table.columns:
            return pl.col(f"{edge}_ms") / 1000
        return pl.col(f"{edge}_s") if f"{edge}_s" in table.columns else pl.lit(None, pl.Float64)

    table = table.select(LINE, onset=seconds("onset"), offset=seconds("offset"), label="slide")
    if len(wrong := table.filter(pl.col("offset") <= pl.col("onset"))):
        raise InputError(f"{path}, line {wrong[LINE][0]}: the offset is not after the onset.")
    if len(wrong := table.filter(~pl.col("onset").is_first_distinct())):
        raise InputError(f"{path}, line {wrong[LINE][0]}: another slide has the same onset.")
    return [Trial(*row) for row in table.drop(LINE).rows()]


def read_bids_events(path: Path) -> list[Trial]:
    if path.stat().st_size < MAX_ONSETS_BYTES and len(path.read_bytes().strip().splitlines()) < 2:
        return []
    names = ["slide", "stim_file", "trial_type"]
    table = read_table(
        path, text=names, numbers=["onset", "duration"], optional=names, max_bytes=MAX_ONSETS_BYTES
    )
    labels = (pl.col(name).replace("n/a", None) for name in names if name in table.columns)
    offset = pl.when(pl.col("duration") > 0).then(pl.col("onset") + pl.col("duration"))
    table = table.select("onset", offset=offset, label=pl.coalesce(*labels, pl.lit("")))
    return [Trial(*row) for row in table.drop_nulls("onset").rows()]


def to_presentations(
    trials: list[Trial], zero_s: float, span_s: tuple[float, float]
) -> tuple[ViewingProtocol | None, list[Presentation]]:
    """Trials and `span_s`, that of the samples, are on the file's clock."""
    trials = sorted(trials, key=lambda each: each.onset_s)
    ends_s = [
        min(this.offset_s if this.offset_s is not None else inf, after.onset_s)
        for this, after in pairwise([*trials, Trial(inf, None, "")])
    ]
    protocol = load_protocol()
    slides = _as_protocol(trials, ends_s, protocol)
    shown = slides or [(0, trial, end_s) for trial, end_s in zip(trials, ends_s, strict=True)]
    presentations: list[Presentation] = []
    for number, trial, end_s in shown:
        end_s = min(end_s, span_s[1])
        if end_s > max(trial.onset_s, span_s[0]):
            presentations.append(
                Presentation(
                    slide=number or len(presentations) + 1,
                    scheduled_s=trial.onset_s - zero_s,
                    onset_s=trial.onset_s - zero_s,
                    offset_s=end_s - zero_s,
                    label=trial.label[:MAX_LABEL_CHARACTERS],
                )
            )
    return protocol if slides else None, presentations


def _as_protocol(
    trials: list[Trial], ends_s: list[float], protocol: ViewingProtocol
) -> list[tuple[int, Trial, float]]:
    """The study's slides, if trials are named by their numbers and keep their order and time."""
    named = [
        (int(found[1]), trial, end_s)
        for trial, end_s in zip(trials, ends_s, strict=True)
        if (found := _SLIDE_NAME.fullmatch(trial.label[-MAX_LABEL_CHARACTERS:]))
    ]
    numbers = [0, *(number for number, _, _ in named), len(protocol.slides) + 1]
    if any(first >= second for first, second in pairwise(numbers)):
        return []
    slides, durations_s = [], []
    for (number, trial, end_s), following in zip(named, numbers[2:], strict=True):
        # An open end may span slides that the file does not list, such as the fillers.
        count = following - number if trial.offset_s is None else 1
        if end_s < inf:
            durations_s.append((end_s - trial.onset_s) / count)
        if count > 1 or (trial.offset_s is None and following == numbers[-1]):
            end_s = min(end_s, trial.onset_s + protocol.slide_duration_s)
        slides.append((number, trial, end_s))
    keeps_time = (
        durations_s and abs(median(durations_s) - protocol.slide_duration_s) <= PROTOCOL_TOLERANCE_S
    )
    return slides if keeps_time else []
