"""Tobii Pro trackers, through TittaPy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import numpy as np

from gazescreen.gaze.samples import Samples, blank_samples
from gazescreen.session.contents import TrackerInfo
from gazescreen.trackers.clock import Clock
from gazescreen.trackers.tracker import CalibrationGuide, ScreenPoint, Tracker, TrackerError

REST_S = 0.9
WORK_TIMEOUT_S = 10.0


@contextmanager
def _as_tracker_error() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise TrackerError(f"The Tobii tracker failed ({error}). Check its cable.") from None


class TobiiTracker(Tracker):
    calibrates = True
    redoes_points = True

    def __init__(self, clock: Clock, address: str) -> None:
        self._clock = clock
        self._address = address if "://" in address else f"tobii-prp://{address}"
        self._device: Any = None
        self._in_calibration_mode = False

    def connect(self) -> TrackerInfo:
        # The address's scheme says which generation of Tobii's SDK it belongs to.
        module = "TittaPy_v1" if self._address.startswith("tet-tcp") else "TittaPy_v2"
        try:
            self._sdk = import_module(module)
        except ImportError:
            raise TrackerError(
                'Tobii support is not installed. In the project folder: pip install ".[tobii]"'
            ) from None
        with _as_tracker_error():
            self._device = self._sdk.EyeTracker(self._address)
            if not self._device.start("gaze"):
                raise TrackerError("The Tobii tracker would not stream. Check its licence.")
            return TrackerInfo(
                name=self._device.model,
                rate_hz=self._device.frequency,
                serial=self._device.serial_number,
            )

    def read(self) -> Samples:
        with _as_tracker_error():
            gaze = self._device.consume_N("gaze")
        # The SDK has already put each sample on this computer's clock, free of drift.
        before_s = self._clock.now_s()
        sdk_now_s = self._sdk.get_system_timestamp() / 1e6
        now_s = (before_s + self._clock.now_s()) / 2
        samples = blank_samples(np.asarray(gaze["system_time_stamp"]) / 1e6 - sdk_now_s + now_s)
        samples["device_time_s"] = np.asarray(gaze["device_time_stamp"]) / 1e6
        samples["arrival_time_s"] = now_s
        for place, eye in enumerate(("left", "right")):
            samples["valid"][:, place] = gaze[f"{eye}_gaze_point_valid"]
            samples["pupil"][:, place] = np.where(
                gaze[f"{eye}_pupil_valid"], gaze[f"{eye}_pupil_diameter"], np.nan
            )
            for axis, name in enumerate("xy"):
                samples["gaze"][:, place, axis] = gaze[f"{eye}_gaze_point_on_display_area_{name}"]
            for axis, name in enumerate("xyz"):
                samples["eye_position_mm"][:, place, axis] = np.where(
                    gaze[f"{eye}_gaze_origin_valid"],
                    gaze[f"{eye}_gaze_origin_in_user_coordinates_{name}"],
                    np.nan,
                )
        return samples

    def close(self) -> None:
        if self._device is not None:
            with suppress(RuntimeError):
                self._leave_calibration_mode()
                self._device.stop("gaze")
            self._device = None

    def calibrate(
        self, points: Sequence[ScreenPoint], guide: CalibrationGuide, *, redo: bool
    ) -> bytes | None:
        # The mode stays on afterwards: leaving it discards the points that a redo builds on.
        with _as_tracker_error():
            if redo and not self._in_calibration_mode:
                raise TrackerError("The tracker no longer holds those points. Calibrate again.")
            if not redo:
                self._leave_calibration_mode()
                self._enter_calibration_mode(guide)
            for point in points:
                if redo:
                    self._connected().calibration_discard_data(list(point))
                    self._outcome("discard_data", guide)
                guide.show_target(point)
                guide.wait(REST_S)
                self._connected().calibration_collect_data(list(point))
                self._outcome("collect_data", guide)
            self._connected().calibration_compute_and_apply()
            computed = self._outcome("compute", guide).get("calibration_result")
            if not computed or computed["status"] == self._sdk.calibration_status.failure:
                return None
            self._connected().calibration_get_data()
            return bytes(self._outcome("get_calibration_data", guide).get("calibration_data", b""))

    def restore_calibration(self, saved: bytes, guide: CalibrationGuide) -> None:
        with _as_tracker_error():
            if not self._in_calibration_mode:
                self._enter_calibration_mode(guide)
            self._connected().calibration_apply_data(list(saved))
            applied = self._outcome("apply_calibration_data", guide)
            self._leave_calibration_mode()
        if applied["status"] != 0:
            raise TrackerError(f"The tracker refused that calibration: {applied['status_string']}")

    def _enter_calibration_mode(self, guide: CalibrationGuide) -> None:
        self._connected().enter_calibration_mode(False)
        self._in_calibration_mode = True
        self._outcome("enter", guide)

    def _leave_calibration_mode(self) -> None:
        if self._in_calibration_mode:
            self._in_calibration_mode = False
            self._device.leave_calibration_mode(True)

    def _outcome(self, action: str, guide: CalibrationGuide) -> dict[str, Any]:
        """Wait for this action's own result; one left over from a cancelled run is dropped."""
        deadline_s = self._clock.now_s() + WORK_TIMEOUT_S
        while self._clock.now_s() < deadline_s:
            result: dict[str, Any] | None = self._connected().calibration_retrieve_result()
            if result is None:
                guide.wait(0.01)
            elif result["work_item"]["action"] == getattr(self._sdk.calibration_action, action):
                return result
        raise TrackerError("The Tobii tracker did not finish its calibration. Try again.")

    def _connected(self) -> Any:
        if self._device is None:
            raise TrackerError("The Tobii tracker has disconnected. Check its cable.")
        return self._device
