"""A tracker under watch: faults are named at once, and the connection is remade."""

from collections.abc import Iterator

import numpy as np

from gazescreen.gaze.samples import Samples, blank_samples
from gazescreen.session.contents import TrackerInfo
from gazescreen.trackers.clock import Clock
from gazescreen.trackers.tracker import Tracker, TrackerError

STALL_S = 0.7
RETRY_S = 1.5


class TrackerLink:
    def __init__(self, tracker: Tracker, clock: Clock) -> None:
        self.tracker = tracker
        self.fault = ""
        """Why no samples are coming; empty while they are."""
        self.expect_silence = False
        """Set while the device calibrates, when it may send nothing."""
        self._clock = clock
        self._connected = False
        self._heard_s = self._retry_s = self._last_time_s = clock.now_s()

    def connect(self) -> TrackerInfo:
        try:
            info = self.tracker.connect()
        except TrackerError:
            self.tracker.close()
            raise
        self._connected = True
        self._heard_s = self._clock.now_s()
        return info

    def close(self) -> None:
        self._connected = False
        self.tracker.close()

    def read(self) -> Samples:
        """New samples, whose times never go back. Sets `fault` instead of raising."""
        try:
            self._reconnect_when_due()
            samples = self.tracker.read() if self._connected else blank_samples([])
        except TrackerError as error:
            self._raise_alarm(str(error))
            self.close()
            return blank_samples([])
        now_s = self._clock.now_s()
        if len(samples):
            self.fault, self._heard_s = "", now_s
            samples["time_s"] = np.maximum.accumulate(
                np.maximum(samples["time_s"], self._last_time_s)
            )
            self._last_time_s = samples["time_s"][-1]
        elif self.expect_silence:
            self._heard_s = now_s
        elif not self.fault and now_s - self._heard_s > STALL_S:
            self._raise_alarm("The tracker is sending no usable samples. Check its cable.")
        return samples

    def _raise_alarm(self, fault: str) -> None:
        self.fault = fault
        self._retry_s = self._clock.now_s() + RETRY_S

    def _reconnect_when_due(self) -> None:
        if self.fault and self._clock.now_s() >= self._retry_s:
            self.close()
            self.connect()
            self._retry_s = self._clock.now_s() + 2 * RETRY_S


def listen(tracker: Tracker, clock: Clock, seconds: float) -> Iterator[Samples]:
    """Connect, and yield what comes for a while. With no one to alarm, a fault is raised."""
    link = TrackerLink(tracker, clock)
    link.connect()
    try:
        end_s = clock.now_s() + seconds
        while clock.now_s() < end_s:
            clock.sleep_until(min(end_s, clock.now_s() + clock.poll_interval_s))
            yield link.read()
            if link.fault:
                raise TrackerError(link.fault)
    finally:
        link.close()
