"""A clinic's folder of patients and sessions. Several programs may have it open at once."""

import json
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from gazescreen.common.errors import InputError, explain
from gazescreen.common.files import make_private_folder, private_mode
from gazescreen.session.contents import ClinicalDetails, Session
from gazescreen.session.file import SESSION_SUFFIX, read_session, write_session
from gazescreen.session.journal import JOURNAL_SUFFIX, journal_path
from gazescreen.session.recording import SessionBusyError, SessionLock, recover
from gazescreen.workspace.audit import AUDIT_FILE, AuditAction, AuditEntry
from gazescreen.workspace.index import (
    PATIENT_FILE,
    PATIENTS_FOLDER,
    PatientRow,
    VisitRow,
    read_index,
    update_index,
)
from gazescreen.workspace.patients import Diagnosis, Patient, Policy

POLICY_FILE = "workspace.json"
STATIONS_FOLDER = "stations"
LOCK_TIMEOUT_S = 30
_DELETING_PREFIX = ".deleting-"


def is_unused(folder: Path) -> bool:
    """Missing, empty, or holding only what a creation that was cut short left behind."""
    if not folder.is_dir():
        return not folder.exists()
    return all(
        each.name.startswith(f".{POLICY_FILE}.")
        or (
            each.name in {PATIENTS_FOLDER, STATIONS_FOLDER}
            and each.is_dir()
            and not any(each.iterdir())
        )
        for each in folder.iterdir()
    )


def prepare_folder(folder: Path, group: str | None) -> None:
    """Make an empty folder private to its owner, or to a group of accounts."""
    if not is_unused(folder):
        raise InputError(f"{folder} is not an empty folder. Choose a new one for the workspace.")
    if group and sys.platform == "win32":
        raise InputError("On Windows, give the group access in the folder's Security settings.")
    if sys.platform == "win32":
        with suppress(OSError):
            folder.rmdir()  # only a new folder gets a private access list
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if group:
        try:
            shutil.chown(folder, group=group)
        except LookupError:
            raise InputError(f"This computer has no group named {group}.") from None
    folder.chmod(stat.S_ISGID | 0o770 if group else 0o700)


class Workspace:
    def __init__(self, folder: Path) -> None:
        if not self.is_at(folder):
            raise InputError(f"{folder} is not a gazescreen workspace: it has no {POLICY_FILE}.")
        self.folder = folder.absolute()
        self._lock = FileLock(folder / ".lock", LOCK_TIMEOUT_S, mode=private_mode(folder))

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / POLICY_FILE).is_file()

    @classmethod
    def create(cls, folder: Path, group: str | None = None) -> "Workspace":
        prepare_folder(folder, group)
        for name in (PATIENTS_FOLDER, STATIONS_FOLDER):
            make_private_folder(folder / name)
        Policy().write(folder / POLICY_FILE)
        return cls(folder)

    @classmethod
    def holding(cls, session_path: Path) -> "Workspace | None":
        """The workspace that a session file belongs to, if any."""
        parents = session_path.resolve().parents
        inside = len(parents) > 2 and parents[1].name == PATIENTS_FOLDER
        return cls(parents[2]) if inside and cls.is_at(parents[2]) else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except Timeout:
            raise InputError("Another program is busy with this workspace. Try again.") from None

    def audit(self, action: AuditAction, patient_key: str = "", subject: str = "") -> None:
        with self.locked():
            entry = AuditEntry(action=action, patient_key=patient_key, subject=subject)
            entry.append_to(self.folder / AUDIT_FILE)

    def note_session(self, action: AuditAction, path: Path) -> None:
        """Audit what was done to one of this workspace's sessions, and list it as it now is."""
        key = patient_key_of(path)
        self.audit(action, key, path.stem)
        self.refresh(key)

    @property
    def policy(self) -> Policy:
        return Policy.read(self.folder / POLICY_FILE)

    def set_policy(self, policy: Policy) -> None:
        with self.locked():
            before = self.policy
            if before.blinded and not policy.blinded:
                for row in self.refresh():
                    if row.blind and row.diagnosis is None:
                        self._write_patient(self.patient(row.key).changed(blind=False))
                self.refresh()
            policy.write(self.folder / POLICY_FILE)
            changes = [
                f"{name}: {json.dumps(value)}"
                for name, value in policy
                if value != getattr(before, name)
            ]
            self.audit("changed", subject=", ".join(changes))

    def listing(self) -> list[PatientRow]:
        rows = read_index(self.folder)
        return self.refresh() if rows is None else rows

    def refresh(self, only_key: str | None = None) -> list[PatientRow]:
        with self.locked():
            return update_index(self.folder, only_key)

    def patient_folder(self, key: str) -> Path:
        return self.folder / PATIENTS_FOLDER / key

    def patient(self, key: str) -> Patient:
        return Patient.read(self.patient_folder(key) / PATIENT_FILE)

    def add_patient(
        self,
        patient_id: str,
        details: ClinicalDetails | None = None,
        diagnosis: Diagnosis | None = None,
    ) -> Patient:
        with self.locked():
            patient = Patient.checked(
                id=patient_id,
                details=details or ClinicalDetails(),
                diagnosis=diagnosis,
                blind=self.policy.blinded or diagnosis is not None,
            )
            self._require_unused(patient)
            make_private_folder(self.patient_folder(patient.key))
            self._write_patient(patient)
            self.audit("created", patient.key)
            self.refresh(patient.key)
        return patient

    def change_patient(self, before: Patient, **fields: object) -> Patient:
        """`before` is the record as the user saw it, so that no one's edit is silently undone."""
        with self.locked():
            if self.patient(before.key) != before:
                raise InputError("This record was just changed elsewhere. Open it and try again.")
            after = before.changed(**fields)
            changed = [name for name in fields if getattr(before, name) != getattr(after, name)]
            if "id" in changed:
                self._require_unused(after)
                if any(self.patient_folder(after.key).glob(f"*{SESSION_SUFFIX}*")):
                    raise InputError(
                        "The id is stored in this patient's sessions, so it must stay."
                    )
            if "diagnosis" in changed and before.diagnosis is not None:
                after = after.changed(blind=False)  # the results have been on view since
            if changed:
                self._write_patient(after)
                self.audit("changed", after.key, ", ".join(changed))
                self.refresh(after.key)
        return after

    def unblind(self, key: str, how: str) -> None:
        self.change_patient(self.patient(key), blind=False)

    def delete_patient(self, key: str) -> None:
        folder = self.patient_folder(key)
        with self.locked():
            for path in _interrupted_paths(folder, "*"):
                SessionLock(path).release()
            # One rename ends the patient; `tidy` finishes the removal if we are cut short.
            doomed = folder.rename(folder.with_name(_DELETING_PREFIX + key))
            self.audit("deleted", key)
            self.refresh(key)
            shutil.rmtree(doomed)

    def session_path(self, key: str, session_id: str) -> Path:
        return self.patient_folder(key) / f"{session_id}{SESSION_SUFFIX}"

    def visit_path(self, patient: PatientRow, visit: VisitRow) -> Path:
        return self.patient_folder(patient.key) / visit.file_name

    def add_session(self, key: str, session: Session) -> Path:
        """File an imported recording under a patient."""
        with self.locked():
            patient, path = self.patient(key), self.session_path(key, session.header.id)
            named = session.header.patient_id
            if named and named.casefold() != patient.id.casefold():
                raise InputError(f"This recording is of patient {named}, not {patient.id}.")
            if path.exists() or _is_imported_again(session, path.parent):
                raise InputError(f"Patient {patient.id} already has this recording.")
            session.header = session.header.changed(patient_id=patient.id, details=patient.details)
            write_session(session, path)
            self.note_session("imported", path)
        return path

    def delete_session(self, path: Path) -> None:
        with self.locked(), SessionLock(path):
            path.unlink()
            journal_path(path).unlink(missing_ok=True)
            self.note_session("deleted", path)

    def session_paths(self) -> list[Path]:
        return [self.visit_path(row, visit) for row in self.refresh() for visit in row.visits]

    def tidy(self) -> tuple[list[Path], list[str]]:
        """Finish what a crash cut short. Returns the recovered sessions, and any failures."""
        recovered, problems = [], []
        with self.locked():
            for doomed in (self.folder / PATIENTS_FOLDER).glob(f"{_DELETING_PREFIX}*"):
                shutil.rmtree(doomed)
            for path in _interrupted_paths(self.folder / PATIENTS_FOLDER, "*/*"):
                try:
                    recover(path)
                except SessionBusyError:
                    continue
                except (InputError, OSError) as error:
                    problems.append(explain(error))
                else:
                    self.note_session("recovered", path)
                    recovered.append(path)
            self.refresh()
        return recovered, problems

    def _require_unused(self, patient: Patient) -> None:
        others = (row for row in self.listing() if row.key != patient.key)
        if any(row.id.casefold() == patient.id.casefold() for row in others):
            raise InputError(f"There is already a patient with the id {patient.id}.")

    def _write_patient(self, patient: Patient) -> None:
        patient.write(self.patient_folder(patient.key) / PATIENT_FILE)


def patient_key_of(session_path: Path) -> str:
    return session_path.resolve().parent.name


def _is_imported_again(session: Session, folder: Path) -> bool:
    if session.header.origin != "imported":
        return False
    for path in folder.glob(f"*{SESSION_SUFFIX}"):
        with suppress(InputError):  # a damaged visit must not block a new import
            stored = read_session(path).samples["gaze"]
            if np.array_equal(stored, session.samples["gaze"], equal_nan=True):
                return True
    return False


def _interrupted_paths(folder: Path, pattern: str) -> list[Path]:
    return [journal.with_suffix("") for journal in folder.glob(pattern + JOURNAL_SUFFIX)]


def change_session(path: Path, action: AuditAction, change: Callable[[Session], None]) -> Session:
    """Rewrite a sealed session, and audit that if it is in a workspace."""
    path = path.resolve()
    workspace = Workspace.holding(path)
    with ExitStack() as held:
        if workspace:
            held.enter_context(workspace.locked())
        held.enter_context(SessionLock(path))
        session = read_session(path)
        change(session)
        write_session(session, path)
        if workspace:
            workspace.note_session(action, path)
    return session
