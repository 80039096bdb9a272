"""The stand-in never reaches a device. Each call to it is checked against the real module."""

import re
import sys
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from gazescreen.acquisition.dialogue import Action, Step
from gazescreen.trackers.addresses import make_tracker
from gazescreen.trackers.clock import VirtualClock
from gazescreen.trackers.tracker import TrackerError
from support.visits import ScriptedOperator, TroubledTracker, conduct

real = pytest.importorskip("TittaPy_v2", reason="the tobii extra is not installed")
PYTHON_TYPES = {str: "str", bool: "bool", list: "Sequence"}
CLOCK_START_US = 7_000_000_000


class StandIn:
    model, serial_number, frequency = "Tobii Pro Spark", "TPE01", 60

    def __init__(self, patient):
        self.patient, self.results, self.applied = patient, deque(), []
        self.calibrating, self.computed, self.status = False, 0, real.calibration_status.success

    def _done(self, action, **fields):
        work = {"action": getattr(real.calibration_action, action)}
        self.results += [None, {"work_item": work, "status": 0, "status_string": "", **fields}]

    def start(self, stream):
        return bool(self.patient.connect())

    def stop(self, stream):
        return True

    def consume_N(self, stream):
        samples = self.patient.read()
        times_us = np.rint(1e6 * samples["time_s"]).astype(np.int64)
        gaze = {"system_time_stamp": times_us + CLOCK_START_US, "device_time_stamp": times_us + 5}
        for place, eye in enumerate(("left", "right")):
            for part in ("gaze_point", "pupil", "gaze_origin"):
                gaze[f"{eye}_{part}_valid"] = samples["valid"][:, place]
            gaze[f"{eye}_pupil_diameter"] = samples["pupil"][:, place]
            for axis, values in zip("xy", samples["gaze"][:, place].T, strict=True):
                gaze[f"{eye}_gaze_point_on_display_area_{axis}"] = values
            for axis, values in zip("xyz", samples["eye_position_mm"][:, place].T, strict=True):
                gaze[f"{eye}_gaze_origin_in_user_coordinates_{axis}"] = values
        return gaze

    def enter_calibration_mode(self, do_monocular):
        self.calibrating = True
        self._done("enter")

    def leave_calibration_mode(self, force):
        self.calibrating = False
        self._done("exit")

    def calibration_collect_data(self, coordinates):
        assert self.calibrating
        self._done("collect_data")

    def calibration_discard_data(self, coordinates):
        self._done("discard_data")

    def calibration_compute_and_apply(self):
        self.computed += 1
        self._done("compute", calibration_result={"status": self.status, "points": []})

    def calibration_get_data(self):
        self._done("get_calibration_data", calibration_data=[self.computed])

    def calibration_apply_data(self, cal_data):
        self.applied.append(cal_data)
        self._done("apply_calibration_data")

    def calibration_retrieve_result(self):
        return self.results.popleft() if self.results else None


class Checked:
    def __init__(self, device):
        self.device, self.called = device, []

    def __getattr__(self, name):
        described, ours = getattr(real.EyeTracker, name), getattr(self.device, name)
        if isinstance(described, property):
            return ours

        def call(*arguments):
            signature = re.search(r"\(self: [\w.]+(.*)\) ->", described.__doc__)[1]
            parameters = re.split(r", (?=\w+: )", signature)[1:]
            assert (
                sum(" = " not in each for each in parameters) <= len(arguments) <= len(parameters)
            )
            for argument, parameter in zip(arguments, parameters, strict=False):
                assert PYTHON_TYPES[type(argument)] in parameter
            self.called.append(name)
            return ours(*arguments)

        return call


@pytest.fixture
def rig(monkeypatch):
    clock = VirtualClock()
    checked = Checked(StandIn(TroubledTracker(clock, rate_hz=60)))
    module = SimpleNamespace(
        EyeTracker=lambda address: checked,
        get_system_timestamp=lambda: round(1e6 * clock.now_s()) + CLOCK_START_US,
        calibration_action=real.calibration_action,
        calibration_status=real.calibration_status,
    )
    assert all(hasattr(real, name) for name in vars(module))
    monkeypatch.setitem(sys.modules, "TittaPy_v2", module)
    driver = make_tracker("tobii://tobii-prp://TPE01", clock, None)
    driver.scene_changed = checked.device.patient.scene_changed
    return driver, clock, checked


def test_a_whole_session_with_a_redone_point_and_an_earlier_attempt(rig):
    driver, clock, checked = rig
    operator = ScriptedOperator(
        {Step.REVIEW: [Action.REDO_POINT, {"action": Action.ACCEPT, "attempt": 1}]}
    )
    assessment = conduct(driver, clock, operator)
    samples = assessment.session.samples
    assert checked.called.count("calibration_collect_data") == 6
    assert (checked.device.applied, checked.device.calibrating) == ([[1]], False)
    assert np.diff(samples["time_s"]) == pytest.approx(1 / 60, abs=1e-5)
    assert np.nanmedian(samples["eye_position_mm"][..., 2]) == pytest.approx(650, abs=5)
    assert len(assessment.ruling.scored) == 15


@pytest.mark.parametrize(("status", "failed"), [("failure", True), ("success_left_eye", False)])
def test_the_status_is_read_and_not_just_tested_for_truth(rig, status, failed):
    driver, clock, checked = rig
    checked.device.status = getattr(real.calibration_status, status)
    session = conduct(driver, clock, ScriptedOperator({Step.REVIEW: [Action.STOP]})).session
    assert bool(session.attempts[0].failure) == failed


def test_without_the_extra_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "TittaPy_v2", None)
    with pytest.raises(TrackerError, match="not installed"):
        make_tracker("tobii://TPE01", VirtualClock(), None).connect()
