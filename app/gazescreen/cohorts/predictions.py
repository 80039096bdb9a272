"""Tables of subjects' probabilities."""

import csv
import io
from collections.abc import Iterable, Sequence

from gazescreen.common.tables import spreadsheet_text


def csv_text(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [spreadsheet_text(cell) if isinstance(cell, str) else f"{cell:.6f}" for cell in row]
        for row in rows
    )
    return text.getvalue()
