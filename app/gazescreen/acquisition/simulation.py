"""Simulated visits, through the real recorder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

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
    faults: Mapping[str, Any] | None = None,
) -> Plan:
    """`faults` are changes to an ordinary tracker's `Imperfections`."""
    is_playback = isinstance(viewer, Playback)
    flaws = PLAYBACK_IMPERFECTIONS if is_playback else Imperfections().with_seeded_error(seed)
    flaws = replace(flaws, **(faults or {}))
    tracker = SimulatedTracker(clock, screen, viewer, flaws, seed=seed, rate_hz=rate_hz)
    return Plan(clock, tracker, screen, practice_stimuli(), path)


def run_unattended(plan: Plan) -> Assessment:
    with open_rig(plan, NoScreen(plan.clock), AutomaticOperator()) as rig:
        return run_visit(rig, plan)
