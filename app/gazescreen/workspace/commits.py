"""Changing a workspace's files and its audit trail together, or not at all.

New files are staged in one hidden folder. Writing the plan there commits the change. Each later
step can be repeated, so whoever next takes the lock finishes a change that a kill cut short.
"""

import os
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from gazescreen.common.errors import InputError, explain
from gazescreen.common.files import (
    create_private,
    make_private_folder,
    sha256_of,
    swap_in,
    sync_folder,
)
from gazescreen.common.records import Record
from gazescreen.workspace.audit import (
    AUDIT_FILE,
    CHANGES_FILE,
    HEAD_FILE,
    Actor,
    AuditAction,
    AuditEntry,
    Change,
    Head,
    PatientChanges,
    audited_hashes,
)
from gazescreen.workspace.index import PATIENTS_FOLDER
from gazescreen.workspace.policy import Policy

PENDING_FOLDER = ".pending"
POLICY_FILE = "workspace.json"
_PLAN_FILE, _ENTRIES_FILE = "plan.json", "entries"


class _Plan(Record):
    format_version: Literal[1] = 1
    audit_bytes: int
    """The trail's size before this change."""
    removed: list[str]
    staged: list[str]
    """Where each staged file goes; its own name is its place in this list."""


class Batch:
    """Files are named from the workspace's folder. `log` accounts for those touched before it."""

    def __init__(self, folder: Path, head: Head) -> None:
        self._folder, self._pending, self._head = folder, folder / PENDING_FOLDER, head
        self._staged: dict[str, Path] = {}
        self._removed: list[str] = []
        self._unlogged: dict[str, Path | None] = {}
        self._lines: list[bytes] = []
        self.entries: list[AuditEntry] = []
        self.patient_keys: set[str] = set()
        """Whose files have been touched."""

    def scratch(self, name: str) -> Path:
        """Where to write what is to become that file."""
        if self.was_edited(name):
            unlogged, self._unlogged = self._unlogged, {}
            _, key, file_name = name.split("/")
            self.log("found edited", key, f"{file_name} was changed outside gazescreen")
            self._unlogged = unlogged
        make_private_folder(self._pending)
        path = self._staged.setdefault(name, self._pending / str(len(self._staged)))
        self._touch(name, path)
        return path

    def was_edited(self, name: str) -> bool:
        """Whether a patient's file is not as it was audited. Replacing it must not hide that."""
        path = self._folder / name
        if not name.startswith(f"{PATIENTS_FOLDER}/") or name in self._staged or not path.exists():
            return False
        return self._audited.get(name, sha256 := sha256_of(path)) != sha256

    @cached_property
    def _audited(self) -> dict[str, str]:
        return audited_hashes(self._folder)

    def put(self, name: str, content: Record | bytes) -> None:
        if isinstance(content, Policy) and name == POLICY_FILE:
            self._head = self._head.changed(policy=content)
        if isinstance(content, Record):
            content = content.model_dump_json(indent=2).encode() + b"\n"
        _write(self.scratch(name), content)

    def remove(self, name: str) -> None:
        """A file or a folder. Removals come before any file is put in place."""
        self._removed.append(name)
        self._touch(name, None)

    def vouch_for(self, name: str) -> None:
        """A file that is already in place."""
        self._touch(name, self._folder / name)

    def _touch(self, name: str, path: Path | None) -> None:
        self._unlogged[name] = path
        if name.startswith(f"{PATIENTS_FOLDER}/"):
            self.patient_keys.add(name.split("/")[1])

    def log(
        self,
        action: AuditAction,
        patient_key: str = "",
        subject: str = "",
        *,
        changes: Sequence[Change] = (),
        reason: str = "",
        actor: Actor | None = None,
    ) -> None:
        """A patient's `changes` and `reason` go into their own folder."""
        entry_id = secrets.token_hex(8)
        subject = subject or ", ".join(each.field for each in changes)
        if patient_key and (changes or reason):
            own = PatientChanges.checked(entry_id=entry_id, changes=changes, reason=reason)
            name = f"{PATIENTS_FOLDER}/{patient_key}/{CHANGES_FILE}"
            self.put(name, self._content(name) + own.model_dump_json().encode() + b"\n")
            changes, reason = (), ""
        entry = AuditEntry.checked(
            **dict(actor or Actor()),
            id=entry_id,
            action=action,
            patient_key=patient_key,
            subject=subject,
            changes=changes,
            reason=reason,
            files={name: sha256_of(path) if path else "" for name, path in self._unlogged.items()},
            previous=self._head.sha256,
        )
        self.entries.append(entry)
        self._lines.append(entry.model_dump_json().encode())
        self._head, self._unlogged = self._head.after(self._lines[-1]), {}

    def _content(self, name: str) -> bytes:
        if name in self._staged:
            return self._staged[name].read_bytes()
        is_removed = any(f"{name}/".startswith(f"{each}/") for each in self._removed)
        path = self._folder / name
        return path.read_bytes() if path.exists() and not is_removed else b""

    def commit(self) -> None:
        assert not self._unlogged, "a file was changed with no entry to account for it"
        if not self._lines:
            return
        self.put(HEAD_FILE, self._head)
        # Opening the trail shows, before anything is decided, that it can be added to.
        with suppress(FileExistsError):
            os.close(create_private(self._folder / AUDIT_FILE))
        with (self._folder / AUDIT_FILE).open("r+b") as trail:
            size = trail.seek(0, os.SEEK_END)
            trail.seek(max(size - 1, 0))
            ended = [] if trail.read() in (b"", b"\n") else [b""]
        _write(self._pending / _ENTRIES_FILE, b"\n".join([*ended, *self._lines, b""]))
        plan = _Plan(audit_bytes=size, removed=self._removed, staged=list(self._staged))
        plan.write(self._pending / _PLAN_FILE)


def _write(path: Path, content: bytes) -> None:
    path.unlink(missing_ok=True)
    with os.fdopen(create_private(path), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def finish_pending(folder: Path) -> None:
    """Complete a committed change, or drop one that was not committed. The lock must be held."""
    pending = folder / PENDING_FOLDER
    if not pending.exists():
        return
    if (pending / _PLAN_FILE).exists():
        try:
            _carry_out(_Plan.parse((pending / _PLAN_FILE).read_bytes(), pending), folder)
        except OSError as error:
            raise InputError(
                f"A change is recorded but not complete. {explain(error)} Close any program that "
                "has that file open; the change is then completed by itself."
            ) from error
        (pending / _PLAN_FILE).unlink()
    shutil.rmtree(pending)


def _carry_out(plan: _Plan, folder: Path) -> None:
    pending = folder / PENDING_FOLDER
    entries = (pending / _ENTRIES_FILE).read_bytes()
    with (folder / AUDIT_FILE).open("r+b") as trail:
        trail.seek(min(plan.audit_bytes, trail.seek(0, os.SEEK_END)))
        trail.write(entries)
        trail.flush()
        os.fsync(trail.fileno())
    for place, name in enumerate(plan.removed):
        # Its presence here shows that this removal is done, should a new file have its name.
        gone = pending / f"removed-{place}"
        if not gone.exists():
            swap_in(folder / name, gone) if (folder / name).exists() else gone.touch()
    for place, name in enumerate(plan.staged):
        if (staged := pending / str(place)).exists():
            for parent in reversed(Path(name).parents[:-1]):
                make_private_folder(folder / parent)
            swap_in(staged, folder / name)
    for parent in {(folder / name).parent for name in (*plan.removed, *plan.staged)}:
        if parent.exists():
            sync_folder(parent)
