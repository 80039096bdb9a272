"""A clinic's patients with a confirmed diagnosis, as a cohort."""

from pathlib import Path

from gazescreen.cohorts.cohort import Cohort, Subject
from gazescreen.common.errors import InputError
from gazescreen.gaze.scanpath import Scanpath
from gazescreen.screening.gates import DEFAULT_TOLERANCE, apply_gates
from gazescreen.session.contents import Header
from gazescreen.session.file import read_session
from gazescreen.session.slide_gaze import SessionGaze
from gazescreen.workspace.folder import Workspace


def read_workspace(folder: Path) -> Cohort:
    """Each tracker and screen is a site, so that the confound check sees a change of setup."""
    workspace = Workspace(folder)
    subjects = []
    for row in workspace.refresh():
        if row.problem:
            raise InputError(row.problem)
        if row.diagnosis not in ("BD", "MDD"):
            continue
        scanpaths: list[Scanpath] = []
        sites = set()
        for visit in row.visits:
            session = read_session(workspace.visit_path(row, visit))
            ruling = apply_gates(session, SessionGaze(session), DEFAULT_TOLERANCE)
            if not (session.header.mark or ruling.withheld_because):
                scanpaths += ruling.scanpaths
                sites.add(_site(session.header))
        if scanpaths:
            subjects.append(
                Subject(row.id, row.diagnosis, "+".join(sorted(sites)), tuple(scanpaths))
            )
    if not subjects:
        raise InputError(
            f"{folder} has no patient with both a diagnosis of BD or MDD and a real session that "
            "would get a probability."
        )
    return Cohort(tuple(subjects), positive="BD", negative="MDD", source="a clinic's workspace")


def _site(header: Header) -> str:
    tracker, screen = header.tracker, header.screen
    return f"{tracker.name} {tracker.rate_hz:.0f} Hz {screen.width_px}×{screen.height_px}"
