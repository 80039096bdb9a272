"""What a workspace's rules mean for a session file, which may lie outside any workspace."""

from collections.abc import Iterable
from pathlib import Path

from gazescreen.storage.patients import Policy
from gazescreen.storage.workspace import Workspace, patient_key_of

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
