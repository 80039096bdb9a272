"""Run the benchmarks, and print one table. Names, such as `windows`, choose among them.

`run.sh` starts this on a virtual display.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row
from support import isolation

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def measure_apart(name):
    """Each has its own process, so that none inherits another's memory or warm imports."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, **isolation.private_environment(Path(folder))}
        rows_path = Path(folder) / "rows.json"
        command = [sys.executable, "-m", "benchmarks.run", "--into", rows_path, name]
        subprocess.run(command, env=environment, check=True)
        return [Row(**each) for each in json.loads(rows_path.read_text())]


def figure(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def main(arguments):
    isolation.confine_lsl()
    if arguments[:1] == ["--into"]:
        rows = import_module(f"benchmarks.bench_{arguments[2]}").run()
        Path(arguments[1]).write_text(json.dumps([asdict(each) for each in rows], default=float))
        return
    if unknown := set(arguments) - set(NAMES):
        sys.exit(f"No benchmark is named {', '.join(unknown)}. There are: {', '.join(NAMES)}.")
    print("| What | Measured | Baseline | Measured ÷ baseline |\n|---|---|---|---|")
    for name in arguments or NAMES:
        for row in measure_apart(name):
            baseline = ratio = ""
            if row.baseline:
                baseline = f"{row.baseline_name}: {figure(row.baseline)}"
                ratio = figure(row.value / row.baseline)
            print(
                f"| {row.name} | {figure(row.value)} {row.unit} | {baseline} | {ratio} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
