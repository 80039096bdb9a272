"""Reading a text file that may not fit in memory, a run of whole lines at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

import polars as pl

from gazescreen.common.files import MEGABYTE
from gazescreen.common.tables import LINE, MAX_HEADER_CHARACTERS, TableHeader, parse_numbers
from gazescreen.exchange.source import Chunks, Source

CHUNK_BYTES = 4 * MEGABYTE
_SPARE = "spare"


def line_blocks(source: Source, file: BinaryIO, quoted: bool = False) -> Iterator[bytes]:
    """The rest of the file. If `quoted`, no block ends within quotes."""
    size = source.path.stat().st_size
    # Equal blocks, since a short last one might not show its decimal mark.
    block_bytes = size // (size // CHUNK_BYTES + 1) + 1
    while block := file.read(block_bytes):
        block += whole_line(source, file)
        if quoted and block.count(b'"') % 2:
            block += _rest_of_quotation(source, file)
        yield block
        source.progress(file.tell() / size)


def whole_line(source: Source, file: BinaryIO) -> bytes:
    line = file.readline(MAX_HEADER_CHARACTERS)
    if len(line) == MAX_HEADER_CHARACTERS:
        raise source.refuse(f"has a line longer than the limit of {len(line):,} bytes.")
    return line


def _rest_of_quotation(source: Source, file: BinaryIO) -> bytes:
    rest = bytearray()
    while len(rest) < MAX_HEADER_CHARACTERS and (line := whole_line(source, file)):
        rest += line
        if line.count(b'"') % 2:
            break
    return bytes(rest)


def first_present(header: TableHeader, **choices: Sequence[str]) -> dict[str, str]:
    """For each of our names, the first of its spellings that the file has."""
    found = {name: [key for key in keys if key in header.names] for name, keys in choices.items()}
    return {name: keys[0] for name, keys in found.items() if keys}


def table_chunks(
    source: Source, header: TableHeader, text: Mapping[str, str], numbers: Mapping[str, str]
) -> Chunks:
    """`text` and `numbers` map our names to the file's. Empty rows are left out."""
    if header.line_end != "\n":
        raise source.refuse("has the line ends of a Macintosh CSV. Save it as CSV UTF-8.")
    for key in (*text.values(), *numbers.values()):
        if header.names.count(key) > 1:
            raise source.refuse(f"has two columns named {key}. Remove one.")
    separator = header.separator.encode()
    with source.path.open("rb") as file:
        for _ in range(header.line_index + 1):
            whole_line(source, file)
        line = header.line_index + 2
        for block in line_blocks(source, file, quoted=header.separator != "\t"):
            whole, newline, last = block.rpartition(b"\n")
            if last.strip() and last.count(separator) < len(header.names) - 1:
                source.note_cut_off()
                block = whole + newline
            yield parse_block(source, block, header, line, text, numbers)
            line += block.count(b"\n")


def parse_block(
    source: Source,
    block: bytes,
    header: TableHeader,
    first_line: int,
    text: Mapping[str, str],
    numbers: Mapping[str, str],
) -> pl.DataFrame:
    # One spare column catches rows that an unquoted separator has shifted.
    width = len(header.names) + 1
    places = {key: header.names.index(key) for key in (*text.values(), *numbers.values())}
    try:
        table = (
            pl.scan_csv(
                # An empty first row tells the reader the width, whatever the next one has.
                header.separator.encode() * (width - 1) + b"\n" + block,
                has_header=False,
                separator=header.separator,
                # Trackers write tab-separated files without quoting, stray quotes and all.
                quote_char=None if header.separator == "\t" else '"',
                schema={str(place): pl.String for place in range(width)},
                truncate_ragged_lines=True,
            )
            .with_row_index(LINE, offset=first_line - 1)
            .select(
                LINE,
                *(
                    pl.col(str(place)).str.strip_chars(' "\r\t\xa0').replace("", None).alias(key)
                    for key, place in {**places, _SPARE: width - 1}.items()
                ),
            )
            .filter(pl.any_horizontal(pl.col(list(places)).is_not_null()))
            .collect()
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0][:200]
        raise source.refuse(f"cannot be read as a UTF-8 table: {cause}") from None
    if len(shifted := table.filter(pl.col(_SPARE).is_not_null())):
        raise source.refuse("more cells than the header has names.", shifted[LINE][0])
    if source.pupil_unit == "mm":
        # 2,989 could mean thousands, but not as a pupil's diameter.
        pupils = [key for name, key in numbers.items() if name.endswith("pupil")]
        table = table.with_columns(pl.col(key).str.replace(",", ".") for key in pupils)
        table = parse_numbers(table, pupils, source.path) if pupils else table
    others = [key for key in numbers.values() if table[key].dtype == pl.String]
    table = parse_numbers(table, others, source.path)
    return table.select(LINE, **{name: pl.col(key) for name, key in {**text, **numbers}.items()})


class OneRecording:
    """Refuses a file in which several people's or recordings' gaze follows one another."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._first: dict[str, str] = {}

    def check(self, chunk: pl.DataFrame, *names: str) -> None:
        for name in set(names) & set(chunk.columns):
            for value in chunk[name].drop_nulls().unique(maintain_order=True):
                if self._first.setdefault(name, value) != value:
                    raise self._source.refuse(
                        f"holds more than one {name} ({self._first[name][:40]} and {value[:40]}). "
                        "Export each to a file of its own."
                    )
