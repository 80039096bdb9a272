"""Any two groups' fixations, as a table `subject,group,trial,onset_ms,duration_ms,x,y[,site]`."""

from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

import numpy as np
import polars as pl

from gazescreen.cohorts.cohort import Cohort, Subject
from gazescreen.common.errors import InputError
from gazescreen.common.files import MEGABYTE
from gazescreen.common.tables import LINE, read_table, require_filled
from gazescreen.gaze.scanpath import Scanpath
from gazescreen.screening.cards import TABLE_TASK

MAX_COHORT_BYTES = 200 * MEGABYTE
MAX_TRIALS = 250_000
_NUMBERS = ("onset_ms", "duration_ms", "x", "y")
_MAX_SHARE_FAR_OFF_IMAGE = 0.5
_MIN_MEDIAN_DURATION_MS = 10


def read_fixation_table(path: Path, positive: str | None = None) -> Cohort:
    """Without `positive`, subjects may be in any number of groups or none, as for `predict`."""
    table = read_table(
        path,
        text=("subject", "group", "trial", "site"),
        numbers=_NUMBERS,
        optional=("site",),
        max_bytes=MAX_COHORT_BYTES,
    )
    if "site" not in table.columns or table["site"].is_null().all():
        table = table.with_columns(site=pl.lit(""))
    require_filled(table, ("subject", "trial", "site", *_NUMBERS), path)
    if positive is not None:
        require_filled(table, ("group",), path)
    table = table.with_columns(pl.col("group").fill_null(""))
    table = table.with_columns(pl.col(pl.String).str.normalize("NFKC"))
    table = table.with_columns(map(_first_spelling, ("group", "site", "trial")))
    _check_subjects(table, path)
    _check_units(table, path)
    groups = ("", "") if positive is None else _two_groups(table, positive, path)
    return Cohort(_subjects(table, path), *groups, task=TABLE_TASK, source="a table of fixations")


def _first_spelling(name: str) -> pl.Expr:
    return pl.col(name).first().over(pl.col(name).str.to_lowercase())


def _check_subjects(table: pl.DataFrame, path: Path) -> None:
    person = pl.col("subject").str.to_lowercase()
    for column, fault in (("subject", "is spelt two ways"), ("group", "is under two groups")):
        first = pl.col(column).first().over(person)
        clashes = table.with_columns(first=first).filter(pl.col(column) != pl.col("first"))
        if len(clashes):
            row = clashes.row(0, named=True)
            raise InputError(
                f"{path}, line {row[LINE]}: subject {row['subject']} {fault}, "
                f"{row['first']!r} and {row[column]!r}."
            )
    repeats = table.filter(~pl.struct("subject", "trial", "onset_ms").is_first_distinct())
    if len(repeats):
        raise InputError(
            f"{path}, line {repeats[LINE][0]}: this subject's trial already has a fixation with "
            "this onset. Remove repeated rows, and give each visit's trials their own names."
        )


def _check_units(table: pl.DataFrame, path: Path) -> None:
    unreal = table.filter(pl.col("duration_ms") <= 0)
    if len(unreal):
        raise InputError(f"{path}, line {unreal[LINE][0]}: duration_ms must be above 0.")
    far_off = ~(pl.col("x").is_between(-1, 2) & pl.col("y").is_between(-1, 2))
    subjects = table.group_by("subject", maintain_order=True).agg(
        far_off=far_off.mean(), duration_ms=pl.col("duration_ms").median()
    )
    for subject, share_far_off, duration_ms in subjects.iter_rows():
        if share_far_off > _MAX_SHARE_FAR_OFF_IMAGE:
            raise InputError(
                f"{path}: subject {subject}'s x and y look like pixels or degrees. They must be "
                "fractions of the image, 0 to 1 from its top left."
            )
        if duration_ms < _MIN_MEDIAN_DURATION_MS:
            raise InputError(
                f"{path}: subject {subject}'s duration_ms look like seconds, not milliseconds."
            )


def _two_groups(table: pl.DataFrame, positive: str, path: Path) -> tuple[str, str]:
    groups = sorted(table["group"].unique())
    names = ", ".join(groups[:10])
    if len(groups) != 2:
        count = "only one group" if len(groups) == 1 else f"{len(groups)} groups"
        raise InputError(f"{path} has {count} ({names}). Two groups are needed.")
    wanted = normalize("NFKC", positive).strip().lower()
    first, second = sorted(groups, key=lambda group: group.lower() != wanted)
    if first.lower() != wanted:
        raise InputError(f"{path} has no group named {positive!r}. Its groups are {names}.")
    return first, second


def _subjects(table: pl.DataFrame, path: Path) -> tuple[Subject, ...]:
    table = table.sort("subject", "trial", "onset_ms")
    trials = table.group_by("subject", "trial", maintain_order=True).len()
    if len(trials) > MAX_TRIALS:
        raise InputError(f"{path} has more than the limit of {MAX_TRIALS:,} trials.")
    numbers = np.split(table.select(_NUMBERS).to_numpy(), trials["len"].cum_sum().to_numpy()[:-1])
    scanpaths = defaultdict(list)
    for (subject, trial, count), rows in zip(trials.iter_rows(), numbers, strict=True):
        face = np.zeros(count, np.int64)
        scanpaths[subject].append(Scanpath(trial, rows[:, 0], rows[:, 1], rows[:, 2:], face))
    people = table.group_by("subject", maintain_order=True).agg(
        pl.col("group").first(), pl.col("site").unique().sort().str.join("+")
    )
    return tuple(
        Subject(name, group, site, tuple(scanpaths[name]))
        for name, group, site in people.iter_rows()
    )
