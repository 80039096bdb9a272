"""Importing large files, as whole processes. GAZESCREEN_IMPORT_MB sets the sizes: `10,100`."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.harness import Row
from support.foreign_files import SMI_HEAD, studio_text, write_xlsx, xdf_bytes

GEOMETRY = ["--screen-px", "1920x1080", "--screen-mm", "510x290", "--distance-mm", "650"]
BLOCK_ROWS = 10_000
COMPARED_MB = 37
# The child reports on itself, since `getrusage` also counts the parent that it forked from.
COMMAND = (
    "import sys; from gazescreen.cli import main; main(sys.argv[1:], standalone_mode=False);"
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
)
PEERS = {
    "MNE": "import mne, sys; mne.io.read_raw_eyelink(sys.argv[1], verbose='error')",
    "pymovements": "import pymovements, sys; pymovements.gaze.from_asc(sys.argv[1])",
}
ASC_HEAD = """\
** CONVERTED FROM a.edf
** DATE: Tue Mar  5 10:00:00 2024
MSG\t1009000 DISPLAY_COORDS 0 0 1919 1079
MSG\t1009999 RECCFG CR 1000 2 1 LR
MSG\t1009999 GAZE_COORDS 0.00 0.00 1919.00 1079.00
START\t1010000 \tLEFT\tRIGHT\tSAMPLES\tEVENTS
PRESCALER\t1
VPRESCALER\t1
PUPIL\tAREA
EVENTS\tGAZE\tLEFT\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
SAMPLES\tGAZE\tLEFT\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
"""


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = _against_peers(folder)
        for size_mb in map(int, os.environ.get("GAZESCREEN_IMPORT_MB", "10,100").split(",")):
            for kind, write in WRITERS.items():
                write(path := folder / "recording.txt", size_mb)
                rows += _import_rows(f"{size_mb} MB from {kind}", path)
        if edf := find_spec("eyelinkio"):
            # Only SR Research's software writes EDF, so this is the largest real file at hand.
            path = Path(edf.origin).parent / "tests/data/test_raw_binocular.edf"
            rows += _import_rows(f"{path.stat().st_size / 1e6:.0f} MB from EDF", path, folder)
    return rows


def _process(code, *arguments):
    """Wall seconds, CPU seconds, and what it printed."""

    def cpu_s():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    # An installed program has its bytecode cached, so the first run may write it.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    start_s, used_s = time.perf_counter(), cpu_s()
    output = subprocess.check_output(
        [sys.executable, "-c", code, *arguments], stderr=subprocess.DEVNULL, env=environment
    )
    return time.perf_counter() - start_s, cpu_s() - used_s, output


def _import(path, out):
    return _process(COMMAND, "import", path, "--out", out, "--force", *GEOMETRY)


def _import_rows(name, path, folder=None):
    seconds, _, output = _import(path, (folder or path.parent) / "session.h5")
    return [
        Row(f"Importing {name}", seconds, "s"),
        Row(f"Peak memory for {name}", int(output.split()[-1]) / 1000, "MB"),
    ]


def _against_peers(folder):
    (many := folder / "many").mkdir()
    _write_asc(path := many / "0.asc", COMPARED_MB)
    ours = {
        "Reading": min(_process(COMMAND, "info", path) for _ in range(3)),
        "Importing": min(_import(path, folder / "session.h5") for _ in range(3)),
    }
    start_up = min(_process("import click, h5py, numpy, polars, pydantic.main") for _ in range(3))
    rows = [Row("Starting Python with the libraries that an import needs", start_up[1], "CPU s")]
    for peer, code in PEERS.items():
        if find_spec(peer.lower()):
            theirs = min(_process(code, path) for _ in range(2))
            rows += [
                Row(f"{doing} a {COMPARED_MB} MB ASC", times[at], unit, peer, theirs[at])
                for doing, times in ours.items()
                for at, unit in enumerate(("s", "CPU s"))
            ]
    for number in range(1, 6):
        (many / f"{number}.asc").hardlink_to(path)
    seconds, used_s, _ = _import(many, folder / "sessions")
    return [
        *rows,
        Row("Importing a folder of six", seconds, "s", "one at a time", 6 * ours["Importing"][0]),
        Row("Cores in use for that folder", used_s / seconds, "cores"),
    ]


def _gaze_px(count):
    """Fixations of 250 samples, with noise."""
    random = np.random.default_rng(0)
    centres = random.uniform(100, 1000, (count // 250 + 1, 2)).repeat(250, axis=0)[:count]
    return centres + random.normal(0, 3, (count, 2))


def _write_text(path, head, row, size_mb):
    """`row` makes a line of a time in milliseconds, which has `@` for its leading digits."""
    block = "".join(row(f"@{at:04}", x, y) for at, (x, y) in enumerate(_gaze_px(BLOCK_ROWS)))
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(head)
        number = 100
        while file.tell() < size_mb * 1e6:
            file.write(block.replace("@", str(number := number + 1)))
    return (number + 1) * BLOCK_ROWS


def _write_asc(path, size_mb):
    def row(time_ms, x, y):
        at = int(time_ms[1:])
        eye = "\t   .\t   .\t    0.0" if at % 5000 > 4900 else f"\t{x:7.1f}\t{y:7.1f}\t  288.0"
        events = f"MSG\t{time_ms} TRIALID {time_ms}\n" if at == 0 else ""
        if at % 250 == 249:
            span = f"@{at - 249:04}\t{time_ms}\t250\t{x:7.1f}\t{y:7.1f}\t    288"
            events = "".join(f"EFIX {side}   {span}\nSFIX {side}   {time_ms}\n" for side in "LR")
        return f"{time_ms}{eye * 2}\t.....\n{events}"

    end_ms = _write_text(path, ASC_HEAD, row, size_mb)
    with path.open("a") as file:
        file.write(f"END\t{end_ms} \tSAMPLES\tEVENTS\tRES\t  40.00\t  40.00\n")


def _write_tobii(path, size_mb):
    header, _, row, *_ = studio_text().split("\n")
    layout = row.replace("\t0\t\t", "\t{}\t\t", 1) + "\n"
    _write_text(path, header + "\n", lambda time_ms, *_: layout.format(time_ms), size_mb)


def _write_table(head, layout):
    return lambda path, size_mb: _write_text(path, head, layout.format, size_mb)


def _write_xdf(path, size_mb):
    count = size_mb * 1_000_000 // 33
    values = np.tile(_gaze_px(count) / 1100, 3)
    labels = [f"{eye}_{axis}" for eye in ("left", "right", "mean") for axis in "xy"]
    path.write_bytes(xdf_bytes(np.arange(count) / 1000, values, labels))


def _write_workbook(path, size_mb):
    """The size is that of the sheet's XML, since writing more takes many minutes."""
    gaze_px = _gaze_px(size_mb * 1_000_000 // 120).round(1).tolist()
    write_xlsx(path, [("time_ms", "x_px", "y_px"), *((at, *xy) for at, xy in enumerate(gaze_px))])


WRITERS = {
    "EyeLink": _write_asc,
    "Tobii": _write_tobii,
    "SMI": _write_table(SMI_HEAD, "{0}000\tSMP\t1\t{1:.2f}\t{2:.2f}\t{1:.2f}\t{2:.2f}\n"),
    "Data Viewer": _write_table(
        "RECORDING_SESSION_LABEL\tTRIAL_INDEX\tTIMESTAMP\tLEFT_GAZE_X\tLEFT_GAZE_Y\tSAMPLE_MESSAGE\n",
        "p01\t1\t{}\t{:.1f}\t{:.1f}\t.\n",
    ),
    "XDF": _write_xdf,
    "xlsx (unpacked)": _write_workbook,
}
