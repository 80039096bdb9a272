"""Simulated visits, through the real recorder."""

from pathlib import Path

from gazescreen.acquisition.dialogue import AutomaticOperator, NoScreen
from gazescreen.acquisition.plan import Plan, open_rig, run_visit
from gazescreen.protocol.screen import STUDY_SCREEN, Screen
from gazescreen.protocol.stimuli import practice_stimuli
from gazescreen.screening.assessment import Assessment
from gazescreen.trackers.clock import Clock
from gazescreen.trackers.imperfections import PLAYBACK_IMPERFECTIONS, Imperfections
from gazescreen.trackers.simulated import SimulatedTracker
from gazescreen.trackers.viewers import Playback, Viewer


def simulated_plan(
    viewer: Viewer,
    clock: Clock,
    path: Path | None,
    *,
    seed: int = 0,
    screen: Screen = STUDY_SCREEN,
    rate_hz: int = 30,
) -> Plan:
    is_playback = isinstance(viewer, Playback)
    flaws = PLAYBACK_IMPERFECTIONS if is_playback else Imperfections().with_seeded_error(seed)
    tracker = SimulatedTracker(clock, screen, viewer, flaws, seed=seed, rate_hz=rate_hz)
    return Plan(clock, tracker, screen, practice_stimuli(), path)


def run_unattended(plan: Plan) -> Assessment:
    with open_rig(plan, NoScreen(plan.clock), AutomaticOperator()) as rig:
        return run_visit(rig, plan)
