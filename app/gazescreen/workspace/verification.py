"""Checking the audit trail's chain, and every file against what the trail says of it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from gazescreen.common.errors import InputError, explain
from gazescreen.common.files import Progress, sha256_of
from gazescreen.session.journal import journal_path
from gazescreen.workspace import unfiled
from gazescreen.workspace.audit import AUDIT_FILE, HEAD_FILE, AuditEntry, Head, audit_lines
from gazescreen.workspace.contents import audited_files
from gazescreen.workspace.folder import Workspace
from gazescreen.workspace.store import WorkspaceBusy


class Verification(NamedTuple):
    head: Head
    files: int
    faults: list[str]

    def sentence(self) -> str:
        if self.faults:
            return f"Faults found: {len(self.faults)}. The audit trail ends at {self.head}."
        return f"All {self.files} files agree with the audit trail, which is whole to {self.head}."


def verify(workspace: Workspace, progress: Progress = lambda _: None) -> Verification:
    """It changes nothing, beyond finishing a change or a migration that was under way."""
    with ExitStack() as held:
        try:
            held.enter_context(workspace.locked())
        except WorkspaceBusy:
            raise
        except InputError:
            pass  # a read-only or damaged workspace is checked as it stands
        names, found = audited_files(workspace.folder), {}

        def hashed(name: str) -> str:
            try:
                return sha256_of(workspace.folder / name)
            except OSError as error:
                return explain(error)

        with ThreadPoolExecutor(2, "hashing") as pool:
            for name, sha256 in zip(names, pool.map(hashed, names), strict=True):
                found[name] = sha256
                progress(len(found) / len(names))
        return Verification(workspace.head, len(names), faults_given(workspace, found))


def faults_given(workspace: Workspace, found: Mapping[str, str]) -> list[str]:
    """`found` has the SHA-256 of each audited file that is there now."""
    expected, faults = _follow_chain(workspace.folder)
    damaged: dict[str, str] = {}
    with suppress(InputError):
        for row in workspace.refresh():
            names = [("patient.json", row.problem), *((v.file_name, v.problem) for v in row.visits)]
            damaged |= {f"patients/{row.key}/{name}": problem for name, problem in names if problem}
    for name in sorted({*expected, *found, *damaged}):
        path = workspace.folder / name
        if name in damaged:
            faults.append(f"{name}: {damaged[name]}")
        elif not expected or expected.get(name) == found.get(name):
            continue
        elif name not in found:
            faults.append(f"{name} is missing.")
        elif not (unfiled.is_unfiled(workspace, path) or journal_path(path).exists()):
            how = "changed" if name in expected else "put there"
            faults.append(f"{name} is damaged, or was {how} outside gazescreen.")
    return faults


def _follow_chain(folder: Path) -> tuple[dict[str, str], list[str]]:
    """The hash that each file should have, and each place where the chain is broken."""
    expected: dict[str, str] = {}
    faults, head, is_chained, was_unreadable = [], Head(), False, False
    for number, line in audit_lines(folder):
        try:
            entry = AuditEntry.model_validate_json(line)
        except ValidationError:
            # Format 1 could leave a line cut off. The first chained entry seals it as it is.
            if was_unreadable := is_chained:
                faults.append(f"{AUDIT_FILE}, line {number}: this entry is damaged or cut off.")
            head = head.after(line)
            continue
        if entry.format_version > 1:
            if entry.previous != head.sha256 and not was_unreadable:
                faults.append(
                    f"{AUDIT_FILE}, line {number}: the chain is broken. An entry before this one "
                    "was changed, added or removed."
                )
            head, is_chained = head.model_copy(update={"sha256": entry.previous}), True
            for name, sha256 in entry.files.items():
                if sha256:
                    expected[name] = sha256
                elif not expected.pop(name, ""):
                    for inside in [each for each in expected if each.startswith(f"{name}/")]:
                        del expected[inside]
        head, was_unreadable = head.after(line), False
    try:
        stated = Head.read(folder / HEAD_FILE)
    except InputError as error:
        return expected, [*faults, f"The end of {AUDIT_FILE} cannot be checked: {error}"]
    if stated.sha256 != head.sha256 or (stated.entries != head.entries and not faults):
        faults.append(
            f"{AUDIT_FILE} should end at {stated}, but ends at {head}. Its last entries were "
            "changed, added or cut off."
        )
    return expected, faults
