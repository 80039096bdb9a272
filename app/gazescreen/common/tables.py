"""The one reader of users' delimited text files, as spreadsheets really save them."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from gazescreen.common.errors import InputError
from gazescreen.common.files import MEGABYTE, require_file

MAX_TABLE_BYTES = 500 * MEGABYTE
MAX_LINES_ABOVE_HEADER = 100
MAX_HEADER_CHARACTERS = 100_000
SEPARATORS = ",\t;|"
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."]
LINE = "line"
"""The extra column that gives each row's line in the file, for messages."""

_THOUSANDS = {mark: rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+" for mark in ".,"}


@dataclass(frozen=True)
class TableHeader:
    line_index: int
    separator: str
    names: list[str]
    """Each column's name as `column_key` spells it."""
    line_end: str = "\n"


def column_key(name: str) -> str:
    """`Time (ms)`, `TIME_MS` and `time ms` are one name."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def find_header(path: Path, required: Sequence[str]) -> TableHeader:
    """The first line that names every required column, under any usual separator."""
    wanted = {column_key(name): name for name in required}
    missing = list(required)
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            lines = iter(lambda: text.readline(MAX_HEADER_CHARACTERS), "")
            for index, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER)):
                for separator in SEPARATORS:
                    cells = csv.reader([line.strip("\r\n")], delimiter=separator)
                    names = [column_key(cell) for cell in next(cells, [])]
                    absent = [name for key, name in wanted.items() if key not in names]
                    if not absent:
                        return TableHeader(
                            index, separator, names, "\r" if line[-1] == "\r" else "\n"
                        )
                    missing = min(missing, absent, key=len)
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not a text table. Save spreadsheets as CSV UTF-8.") from None
    raise InputError(
        f"{path} has no column named {', '.join(missing)}. It needs {', '.join(required)}."
    )


def read_table(
    path: Path,
    *,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    optional: Sequence[str] = (),
    max_bytes: int = MAX_TABLE_BYTES,
) -> pl.DataFrame:
    """The named columns and `LINE`, without empty rows. Empty cells are null.

    A column that is also named in `optional` is left out if the file lacks it.
    """
    require_file(path, max_bytes)
    header = find_header(path, [name for name in (*text, *numbers) if name not in optional])
    present = [name for name in (*text, *numbers) if column_key(name) in header.names]
    for name in present:
        if header.names.count(column_key(name)) > 1:
            raise InputError(f"{path} has two columns named {name}. Remove one.")
    table = _read_cells(path, header, present)
    if table.is_empty():
        raise InputError(f"{path} has a header but no rows.")
    return parse_numbers(table, [name for name in numbers if name in present], path)


def _read_cells(path: Path, header: TableHeader, names: list[str]) -> pl.DataFrame:
    # One spare column catches rows that an unquoted separator has shifted.
    spare = str(len(header.names))
    columns = {name: str(header.names.index(column_key(name))) for name in names}
    try:
        table = (
            pl.scan_csv(
                path,
                glob=False,
                has_header=False,
                separator=header.separator,
                eol_char=header.line_end,
                skip_lines=header.line_index,
                schema={str(index): pl.String for index in range(len(header.names) + 1)},
                truncate_ragged_lines=True,
                missing_columns="insert",
            )
            .with_row_index(LINE, offset=header.line_index + 1)
            .select(
                LINE,
                *(
                    pl.col(column).str.strip_chars().replace("", None).alias(name)
                    for name, column in {**columns, spare: spare}.items()
                ),
            )
            .slice(1)
            .filter(pl.any_horizontal(pl.col(names).is_not_null()))
            .collect()
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read as a UTF-8 table: {cause}") from None
    shifted = table.filter(pl.col(spare).is_not_null())
    if len(shifted):
        raise InputError(f"{path}, line {shifted[LINE][0]}: more cells than the header has names.")
    return table.drop(spare)


def parse_numbers(table: pl.DataFrame, names: Sequence[str], source: Path) -> pl.DataFrame:
    """Turn text columns into finite floats, under the one decimal mark that they share."""
    plain = table.with_columns(pl.col(names).cast(pl.Float64, strict=False))
    if all(
        plain[name].null_count() == table[name].null_count() and plain[name].is_finite().all()
        for name in names
    ):
        return plain
    cells = pl.col(names)
    table = table.with_columns(cells.str.replace("−", "-").str.replace_all(r"[\s'’]", ""))
    table = table.with_columns(pl.when(~cells.str.to_lowercase().is_in(MISSING)).then(cells))
    decimal = _decimal_mark(table, names, source)
    grouping = "," if decimal == "." else "."
    ungrouped = (
        pl.when(cells.str.contains(_THOUSANDS[grouping] + rf"(\{decimal}\d*)?$"))
        .then(cells.str.replace_all(grouping, "", literal=True))
        .when(~cells.str.contains(grouping, literal=True))
        .then(cells)
    )
    parsed = table.with_columns(ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False))
    for name in names:
        bad = table.filter(table[name].is_not_null() & ~parsed[name].is_finite().fill_null(False))
        if len(bad):
            raise InputError(
                f"{source}, line {bad[LINE][0]}: {name} is {bad[name][0][:40]!r}, not a number "
                f"with {decimal!r} as its decimal mark."
            )
    return parsed


def _decimal_mark(table: pl.DataFrame, names: Sequence[str], source: Path) -> str:
    """A mark is decimal if it is last in some cell where it cannot be grouping thousands."""
    cells = pl.concat([table.select(LINE, cell=name) for name in names])
    cell = pl.col("cell")
    votes = {
        mark: cells.select(
            (cell.str.contains(rf"\{mark}[^.,]*$") & ~cell.str.contains(pattern + "$")).sum()
        ).item()
        for mark, pattern in _THOUSANDS.items()
    }
    doubtful = cells.filter(cell.str.contains(",", literal=True))
    if not any(votes.values()) and len(doubtful):
        line, value = doubtful.row(0)
        raise InputError(
            f"{source}, line {line}: the comma in {value!r} could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    return "," if votes[","] > votes["."] else "."


def require_filled(table: pl.DataFrame, names: Sequence[str], source: Path) -> None:
    for name in names:
        empty = table.filter(pl.col(name).is_null())
        if len(empty):
            raise InputError(f"{source}, line {empty[LINE][0]}: {name} is empty.")


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
