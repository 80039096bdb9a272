"""The one reader of users' delimited text files, as spreadsheets really save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, TextIO

import polars as pl

from gazescreen.common.errors import InputError
from gazescreen.common.files import MEGABYTE, require_file

MAX_TABLE_BYTES = 500 * MEGABYTE
MAX_LINES_ABOVE_HEADER = 100
MAX_LINE_CHARACTERS = 100_000
SEPARATORS = ",\t;|"
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."]
LINE = "line"
"""The extra column that gives each row's line in the file, for messages."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SPARE = "spare cell"
_QUOTED_CELL = re.compile(r'"(?<![^\t\n]")(?:[^"]|"")*+"(?![^\t\n])')
_THOUSANDS = {mark: rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+" for mark in ".,"}


@dataclass(frozen=True)
class TableHeader:
    line_index: int
    separator: str
    names: list[str]
    """Each column's name as `column_key` spells it."""


def column_key(name: str) -> str:
    """`Time (ms)`, `TIME_MS` and `time ms` are one name."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


@contextmanager
def as_text(
    file: IO[bytes], path: Path, encoding: str = "utf-8-sig", errors: str = "strict"
) -> Iterator[TextIO]:
    """Every kind of line end reads as a newline."""
    try:
        with io.TextIOWrapper(file, encoding, errors) as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"{path} is not a UTF-8 text table. Save spreadsheets as CSV UTF-8, not as UTF-16 "
            "(Unicode text) or plain CSV."
        ) from None


def first_lines(text: TextIO) -> list[str]:
    """Those among which a header is sought."""
    lines = iter(lambda: text.readline(MAX_LINE_CHARACTERS), "")
    return [line.rstrip("\n") for line in islice(lines, MAX_LINES_ABOVE_HEADER)]


def split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator), [])


def possible_headers(lines: Sequence[str]) -> Iterator[TableHeader]:
    """Each line, under each usual separator."""
    for index, line in enumerate(lines):
        for separator in SEPARATORS:
            yield TableHeader(index, separator, list(map(column_key, split_line(line, separator))))


def choose_header(
    headers: Iterable[TableHeader], required: Sequence[str], path: Path
) -> TableHeader:
    missing = list(required)
    for header in headers:
        absent = [name for name in required if column_key(name) not in header.names]
        if not absent:
            return header
        missing = min(missing, absent, key=len)
    raise InputError(
        f"{path} has no column named {', '.join(missing)}. It needs {', '.join(required)}."
    )


def find_header(path: Path, required: Sequence[str]) -> TableHeader:
    """The first line that names every required column, under any usual separator."""
    with as_text(path.open("rb"), path) as text:
        return choose_header(possible_headers(first_lines(text)), required, path)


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
    with as_text(path.open("rb"), path) as file:
        for _ in range(header.line_index + 1):
            file.readline()
        table = read_cells(file.read(), header, header.line_index + 2, present, path)
    if table.is_empty():
        raise InputError(f"{path} has a header but no rows.")
    return parse_numbers(table, [name for name in numbers if name in present], path)


def read_cells(
    rows: str, header: TableHeader, first_line: int, names: Sequence[str], path: Path
) -> pl.DataFrame:
    """`LINE` and the named columns of some whole rows, as text. Empty rows are left out."""
    for name in names:
        if header.names.count(column_key(name)) > 1:
            raise InputError(f"{path} has two columns named {name}. Remove one.")
    # One spare column catches rows that an unquoted separator has shifted.
    width = len(header.names) + 1
    places = {name: header.names.index(column_key(name)) for name in names}
    # Trackers write tab-separated files without quoting, stray quotes and all.
    has_strays = header.separator == "\t" and '"' in rows and '"' in _QUOTED_CELL.sub("", rows)
    padding = ' "\xa0' if has_strays else None
    try:
        table = (
            pl.scan_csv(
                # An empty first row tells the reader the width, whatever the next one has.
                f"{header.separator * (width - 1)}\n{rows}".encode(),
                has_header=False,
                separator=header.separator,
                quote_char=None if has_strays else '"',
                schema={str(place): pl.String for place in range(width)},
                truncate_ragged_lines=True,
            )
            .with_row_index(LINE, offset=first_line - 1)
            .select(
                LINE,
                *(
                    pl.col(str(place)).str.strip_chars(padding).replace("", None).alias(name)
                    for name, place in {**places, _SPARE: width - 1}.items()
                ),
            )
            .filter(pl.any_horizontal(pl.col(list(places)).is_not_null()))
            .collect()
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{path} cannot be read as a table: {cause}") from None
    if len(shifted := table.filter(pl.col(_SPARE).is_not_null())):
        raise InputError(f"{path}, line {shifted[LINE][0]}: more cells than the header has names.")
    return table.drop(_SPARE)


def parse_numbers(table: pl.DataFrame, names: Sequence[str], source: Path) -> pl.DataFrame:
    """Turn text columns into finite floats, under the one decimal mark that they share."""
    plain = table.with_columns(pl.col(names).cast(pl.Float64, strict=False))
    if all(
        plain[name].null_count() == table[name].null_count() and plain[name].is_finite().all()
        for name in names
    ):
        return plain
    # Most files that get here only spell their empty cells, so only those cells need a look.
    if all(
        table[name]
        .filter(~plain[name].is_finite().fill_null(False))
        .drop_nulls()
        .unique()
        .str.to_lowercase()
        .is_in(MISSING)
        .all()
        for name in names
    ):
        return plain.with_columns(pl.col(names).fill_nan(None))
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
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    """`spreadsheet_text` for every cell of text."""
    text = pl.col(pl.String)
    is_formula = text.str.head(1).is_in(_FORMULA_STARTS)
    return table.with_columns(pl.when(~is_formula).then(text).otherwise("'" + text))
