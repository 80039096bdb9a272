"""The append-only trail of who did what."""

import getpass
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field

from gazescreen.common.records import Record
from gazescreen.session.contents import now

AUDIT_FILE = "audit.jsonl"
AuditAction = Literal[
    "created",
    "recorded",
    "imported",
    "recovered",
    "scored",
    "exported",
    "changed",
    "deleted",
    "backed up",
    "restored",
]


class AuditEntry(Record):
    """Holds no clinical values and no patient id, so that deleting a patient leaves none behind."""

    format_version: Literal[1] = 1
    time: AwareDatetime = Field(default_factory=now)
    user: str = Field(default_factory=getpass.getuser)
    action: AuditAction
    patient_key: str = ""
    subject: str = ""
    """The session's id, or the names of the fields that changed."""


def read_audit(workspace_folder: Path) -> list[AuditEntry]:
    return AuditEntry.read_lines(workspace_folder / AUDIT_FILE)
