"""What a workspace's rules mean for a session file, which may lie outside any workspace."""

from collections.abc import Iterable
from pathlib import Path

from gazescreen.gaze.fixations import Segmentation
from gazescreen.screening.assessment import Assessment, assess
from gazescreen.screening.inference import load_screening_model
from gazescreen.session.contents import Result
from gazescreen.session.file import read_session
from gazescreen.workspace.folder import Workspace, change_session, patient_key_of
from gazescreen.workspace.patients import Policy

BLINDED = "This workspace is blinded. The result is shown once the patient's diagnosis is entered."


def policy_for(path: Path) -> Policy:
    workspace = Workspace.holding(path)
    return workspace.policy if workspace else Policy()


def hides_results(path: Path) -> bool:
    workspace = Workspace.holding(path)
    return workspace is not None and workspace.hides_results_of(patient_key_of(path))


def session_paths(paths: Iterable[Path]) -> list[Path]:
    """A workspace stands for all of its sessions."""
    return [
        each
        for path in paths
        for each in (Workspace(path).session_paths() if Workspace.is_at(path) else [path])
    ]


def record_scoring(path: Path) -> None:
    if workspace := Workspace.holding(path):
        workspace.audit("scored", patient_key_of(path), path.stem)


def record_export(path: Path, kind: str) -> None:
    if workspace := Workspace.holding(path):
        workspace.audit("exported", patient_key_of(path), f"{path.stem} as {kind}")


def assess_file(
    path: Path,
    *,
    model: str | Path | None = None,
    segmentation: Segmentation | None = None,
    prevalence: float | None = None,
) -> Assessment:
    """What is not given comes from the session's workspace, so that every view of it agrees."""
    policy = policy_for(path)
    return assess(
        read_session(path),
        load_screening_model(model or policy.model),
        segmentation=segmentation,
        prevalence=policy.prevalence if prevalence is None else prevalence,
    )


def publish(path: Path, result: Result, *, save: bool) -> Result:
    """Audit a scoring, and return as much of it as may be seen."""
    if save:
        change_session(path, "scored", lambda session: session.add(result))
    else:
        record_scoring(path)
    return result.withheld(BLINDED) if hides_results(path) else result
