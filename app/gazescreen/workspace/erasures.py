"""Who and what has been deleted, so that restoring an older back-up does not bring it back.

The workspace may be lost with its audit trail, so this account keeps its own list too. It holds
only random keys and session ids.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from gazescreen.common.places import account_folder
from gazescreen.common.records import Record
from gazescreen.workspace.audit import AuditEntry, read_audit

WHOLE_PATIENT = "patient"


class Erasure(Record):
    format_version: Literal[1] = 1
    patient_key: str
    session_id: str = ""
    keeps_code: bool = False
    """Whether they withdrew, and are still counted."""


def _list_path() -> Path:
    return account_folder("data") / "erasures.jsonl"


def erasures_in(entries: Iterable[AuditEntry]) -> list[Erasure]:
    return [
        Erasure(
            patient_key=each.patient_key,
            session_id="" if each.action == "erased" or what == WHOLE_PATIENT else what,
            keeps_code=each.action == "erased",
        )
        for each in entries
        if each.action in ("deleted", "erased")
        for what in [each.subject.partition(":")[0]]
    ]


def remember(entries: Iterable[AuditEntry]) -> None:
    with suppress(OSError):  # the workspace's own trail still has them
        for erasure in erasures_in(entries):
            _list_path().parent.mkdir(parents=True, exist_ok=True)
            erasure.append_to(_list_path())


def known_erasures(workspace_folders: Iterable[Path]) -> set[Erasure]:
    """This account's, and those in the trails of any of these workspaces that can be read."""
    known = set(Erasure.read_lines(_list_path()))
    for folder in workspace_folders:
        with suppress(OSError):
            known.update(erasures_in(read_audit(folder)))
    return known
