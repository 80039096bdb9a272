"""A clinic's patients with a confirmed diagnosis, as a cohort."""

from pathlib import Path

from gazescreen.calibration.judgement import Tolerance
from gazescreen.cohorts.cohort import Cohort, Subject
from gazescreen.common.errors import InputError
from gazescreen.gaze.scanpath import Scanpath
from gazescreen.protocol.slides import load_protocol
from gazescreen.session.accuracy import bracket_of
from gazescreen.session.contents import Session
from gazescreen.session.file import read_session
from gazescreen.session.slide_gaze import analyse, scanpaths_of
from gazescreen.workspace.folder import Workspace

TRAINING_TOLERANCE = Tolerance(mean_error_deg=1.5, face_bias_deg=1.0)


def read_workspace(folder: Path) -> Cohort:
    """Each tracker and screen is a site, so that the confound check sees a change of setup."""
    workspace = Workspace(folder)
    subjects, unvalidated = [], 0
    for row in workspace.refresh():
        if row.problem:
            raise InputError(row.problem)
        if row.diagnosis not in ("BD", "MDD"):
            continue
        scanpaths: list[Scanpath] = []
        sites = set()
        for visit in row.visits:
            session = read_session(workspace.visit_path(row, visit))
            if found := _trainable_scanpaths(session):
                scanpaths += found
                sites.add(_site(session))
                unvalidated += not session.validations
        if scanpaths:
            subjects.append(
                Subject(row.id, row.diagnosis, "+".join(sorted(sites)), tuple(scanpaths))
            )
    if not subjects:
        raise InputError(
            f"{folder} has no patient with both a diagnosis of BD or MDD and a usable session. "
            "Simulated, mouse and practice-face sessions are never used."
        )
    source = "a clinic's workspace"
    if unvalidated:
        source += f", with {unvalidated} unvalidated imported sessions"
    return Cohort(tuple(subjects), positive="BD", negative="MDD", source=source)


def _trainable_scanpaths(session: Session) -> list[Scanpath]:
    header = session.header
    saw_kdef = header.origin == "person" and header.stimuli and header.stimuli.faces == "kdef"
    if header.protocol != load_protocol() or not (saw_kdef or header.origin == "imported"):
        return []
    is_unvalidated_import = header.origin == "imported" and not session.validations
    return scanpaths_of(
        [
            each
            for each in analyse(session).face_slides
            if not each.problem
            and (
                is_unvalidated_import
                or bracket_of(each.presentation, session).within(TRAINING_TOLERANCE)
            )
        ]
    )


def _site(session: Session) -> str:
    tracker, screen = session.header.tracker, session.header.screen
    site = f"{tracker.name} {tracker.rate_hz:.0f} Hz {screen.width_px}×{screen.height_px}"
    return site if session.validations else f"{site} unvalidated"
