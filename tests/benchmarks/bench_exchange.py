"""Importing large files. GAZESCREEN_IMPORT_MB sets their size, 100 by default."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Row
from support.foreign_files import asc_block, asc_text, studio_text

GEOMETRY = ["--screen-mm", "510x290", "--distance-mm", "650"]
BLOCK_ROWS = 10_000
# The child reports on itself, since `getrusage` also counts the parent that it forked from.
IMPORT = (
    "import sys; from gazescreen.cli import main; main(sys.argv[1:], standalone_mode=False);"
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
)


def run():
    size_mb = int(os.environ.get("GAZESCREEN_IMPORT_MB", 100))
    studio_header, _, studio_row, *_ = studio_text().split("\n")
    rows = []
    for name, head, row in (
        (
            "EyeLink",
            asc_text(asc_block(1, "LEFT\tRIGHT", [])),
            "{}" + "\t  964.3\t  541.5\t  288.0" * 2 + "\t.....\n",
        ),
        ("Tobii", studio_header + "\n", studio_row.replace("\t0\t\t", "\t{}\t\t", 1) + "\n"),
    ):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "recording.txt")
            _write(path, head, row, size_mb)
            start = time.perf_counter()
            command = [
                sys.executable,
                "-c",
                IMPORT,
                "import",
                path,
                "--out",
                path.with_suffix(".h5"),
            ]
            peak_kb = subprocess.check_output([*command, *GEOMETRY]).split()[-1]
            seconds = time.perf_counter() - start
        rows.append(Row(f"Importing {size_mb} MB from {name}", seconds, "s"))
        rows.append(Row(f"Peak memory for {size_mb} MB from {name}", int(peak_kb) / 1000, "MB"))
    return rows


def _write(path, head, row, size_mb):
    block = "".join(row.format(f"@{index:04}") for index in range(BLOCK_ROWS))
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(head)
        number = 100
        while file.tell() < size_mb * 1e6:
            file.write(block.replace("@", str(number := number + 1)))
