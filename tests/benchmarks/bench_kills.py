"""What is lost when a recording is killed, over 100 seeded moments."""

import tempfile
from pathlib import Path

from benchmarks.harness import Row
from support.killed_recording import kill_and_recover


def run():
    with tempfile.TemporaryDirectory() as folder:
        lost_s, in_sealing = zip(
            *(kill_and_recover(Path(folder), seed) for seed in range(100)), strict=True
        )
    yield Row(
        f"Most gaze lost in 100 kills, {sum(in_sealing)} while sealing",
        max(lost_s),
        "s",
        "the promise",
        0.25,
    )
