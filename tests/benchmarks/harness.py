"""What every benchmark shares. Each `bench_*.py` has a `run()` that returns rows."""

import os
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    baseline_name: str = ""
    baseline: float | None = None
    """Measured in the same run and in the same unit, unless its name says otherwise."""


def best_seconds(work, repeats=5):
    """The quickest of several runs, which is the one that other programs disturbed least."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def data_folder():
    folder = os.environ.get("GAZESCREEN_DATA")
    return Path(folder) if folder else None


def memory_mb(field="VmRSS"):
    """Linux only. `VmHWM` gives the peak."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1000
