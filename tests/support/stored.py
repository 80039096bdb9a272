"""Files that earlier releases wrote. They are never made again, and must always open."""

import gzip
from pathlib import Path

STORED = Path(__file__).parents[1] / "stored"


def format_1_session(folder):
    """A simulated visit's face slides, with the result that release 0.1.0 saved."""
    path = folder / "stored.h5"
    path.write_bytes(gzip.decompress((STORED / "session_format_1.h5.gz").read_bytes()))
    return path
