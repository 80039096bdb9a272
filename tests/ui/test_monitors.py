import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.platforms import posix_only


@posix_only("an X server with two monitors")
@pytest.mark.parametrize("scale", ["1", "1.5"])
def test_the_patient_has_their_own_monitor_at_true_size_and_losing_it_pauses(scale):
    script = Path(__file__).with_name("two_monitors.py")
    display = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 3286x1080x24 -noreset"]
    environment = {
        **os.environ,
        "PYTHONPATH": str(script.parents[1]),
        "QT_QPA_PLATFORM": "xcb",
        "QT_SCREEN_SCALE_FACTORS": f"operator=1;patient={scale}",
    }
    run = subprocess.run(
        [*display, sys.executable, script],
        env=environment,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert (run.returncode, "Traceback" in run.stderr) == (0, False), run.stderr
