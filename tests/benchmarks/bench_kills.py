"""Killing a recording at 100 seeded moments, and each change to a workspace at every step."""

import os
import tempfile
from itertools import count
from pathlib import Path

from benchmarks.harness import Row
from support.killed_changes import KINDS, in_a_fork, kill_and_check
from support.killed_recording import kill_and_recover


def changes(folder):
    for kind in KINDS:
        for step in count(1):
            os.environ["GAZESCREEN_HOME"] = str(folder / f"account {kind} {step}")
            if not kill_and_check(folder / f"{kind} {step}", kind, step, in_a_fork):
                break
        yield Row(f"Left whole and audited when killed at each step of: {kind}", step - 1, "steps")


def recordings(folder):
    lost_s, in_sealing = zip(*(kill_and_recover(folder, seed) for seed in range(100)), strict=True)
    name = f"Most gaze lost in 100 kills, {sum(in_sealing)} while sealing"
    return Row(name, max(lost_s), "s", "the promise", 0.25)


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield from changes(Path(folder))
        yield recordings(Path(folder))
