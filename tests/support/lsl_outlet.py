"""Publish the rows that come on standard input, each a time and six channels."""

import os
import sys
from pathlib import Path

import numpy as np
import pylsl

assert Path(os.environ["LSLAPICFG"]).is_file()
stream = pylsl.StreamInfo(sys.argv[1], "Gaze", 6, 60, "float32", "test-source")
channels = stream.desc().append_child("channels")
for eye in ("left", "right"):
    for name, unit in (("x", "screencoords"), ("y", "screencoords"), ("pupil", "mm")):
        channel = channels.append_child("channel")
        channel.append_child_value("label", f"{eye}_{name}")
        channel.append_child_value("unit", unit)
outlet = pylsl.StreamOutlet(stream)
print(flush=True)
for line in sys.stdin:
    outlet.wait_for_consumers(20)
    rows = np.frombuffer(bytes.fromhex(line)).reshape(-1, 7)
    outlet.push_chunk(rows[:, 1:].tolist(), rows[:, 0].tolist())
