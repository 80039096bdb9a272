"""The things that can be run with the patient's window."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gazescreen.acquisition.acceptance import run_acceptance
from gazescreen.acquisition.calibrating import CalibrationRound
from gazescreen.acquisition.plan import Plan, run_visit
from gazescreen.acquisition.rig import Ended, Rig
from gazescreen.acquisition.simulation import simulated_plan
from gazescreen.acquisition.station_plans import station_plan
from gazescreen.calibration.judgement import AIM
from gazescreen.report.blocks import Report
from gazescreen.report.building import build_report
from gazescreen.station.history import add_to_history
from gazescreen.station.settings import Monitor, change_station, load_station
from gazescreen.trackers.clock import RealClock, VirtualClock
from gazescreen.trackers.tracker import ScreenPoint
from gazescreen.trackers.viewers import load_profile
from gazescreen.workspace.folder import Workspace


class Pointer:
    """Where the mouse is on the patient's screen. The GUI thread sets it for the tracker's."""

    point: ScreenPoint = (-1.0, -1.0)

    def __call__(self) -> ScreenPoint:
        return self.point


@dataclass(frozen=True)
class Job:
    title: str
    plan: Plan
    script: Callable[[Rig, Plan], Report | None]
    """Runs on the session's thread."""
    monitor: Monitor | None = None
    """None for a demonstration, which takes any."""
    pointer: Pointer | None = None
    is_visit: bool = True
    runs_itself: bool = False
    speed: float = 1


def demo_job(speed: float, folder: Path) -> Job:
    clock = RealClock() if speed == 1 else VirtualClock(speed)
    plan = simulated_plan(load_profile("bd"), clock, folder / "demo.h5")
    return Job("Demonstration", plan, _visit, runs_itself=True, speed=speed)


def _visit(rig: Rig, plan: Plan) -> Report:
    return build_report(run_visit(rig, plan), plan.path)


def visit_job(
    workspace: Workspace,
    monitors: Sequence[Monitor],
    patient_key: str,
    resumed_path: Path | None = None,
) -> Job:
    patient, pointer, station = workspace.patient(patient_key), Pointer(), load_station(workspace)

    def script(rig: Rig, plan: Plan) -> Report:
        start_s = plan.clock.now_s()
        assessment = run_visit(rig, plan)
        assert plan.path is not None
        workspace.note_session("recorded", plan.path)
        add_to_history(workspace, station.tracker, rig.session, start_s)
        return build_report(assessment, plan.path)

    plan = station_plan(workspace, monitors, pointer, patient, resumed_path)
    return Job(f"Patient {patient.id}", plan, script, station.monitor, pointer)


def station_job(workspace: Workspace, monitors: Sequence[Monitor], *, acceptance: bool) -> Job:
    """A calibration and validation, alone or within the on-site test."""
    pointer, station = Pointer(), load_station(workspace)

    def script(rig: Rig, plan: Plan) -> None:
        with suppress(Ended):
            if acceptance:
                change_station(workspace, acceptance=run_acceptance(rig))
            else:
                CalibrationRound(rig, AIM, may_give_up=False).run()
        add_to_history(workspace, station.tracker, rig.session, 0)

    title = "On-site test" if acceptance else "Calibration check"
    plan = station_plan(workspace, monitors, pointer)
    return Job(title, plan, script, station.monitor, pointer, is_visit=False)
