"""Small tables as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence

from gazescreen.common.tables import spreadsheet_text

Cell = str | int | float | None


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Floats have six decimals, None is empty, and no text can run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_written, row) for row in rows)
    return text.getvalue()


def _written(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return spreadsheet_text(cell)
    return f"{cell:.6f}" if isinstance(cell, float) else cell
