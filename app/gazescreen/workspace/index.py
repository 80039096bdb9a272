"""A quick list of a workspace's patients and visits. It can always be rebuilt from their files."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from gazescreen.common.errors import InputError, explain
from gazescreen.common.files import write_text
from gazescreen.common.records import Record
from gazescreen.session.contents import Verdict
from gazescreen.session.file import SESSION_SUFFIX, read_session
from gazescreen.session.journal import JOURNAL_SUFFIX
from gazescreen.workspace.patients import Diagnosis, Patient

INDEX_FILE = "index.json"
PATIENTS_FOLDER = "patients"
PATIENT_FILE = "patient.json"


class VisitRow(NamedTuple):
    file_name: str
    started: str = ""
    """ISO 8601, in the local time of the visit."""
    mark: str = ""
    finished: bool = False
    scored: bool = False
    verdict: Verdict | None = None
    """This and the probability are those of the latest saved result."""
    bd_probability: float | None = None
    first_verdict: Verdict | None = None
    problem: str = ""
    basis: tuple[str, str, float | None] | None = None
    """The latest result's model, its hash and the prevalence."""
    first_model: str = ""
    """The hash of the model that gave the first verdict."""
    is_hidden: bool = False

    def without_result(self) -> "VisitRow":
        return self._replace(verdict=None, bd_probability=None, first_verdict=None, is_hidden=True)

    @property
    def started_text(self) -> str:
        return self.started[:16].replace("T", " ")


class PatientRow(NamedTuple):
    key: str
    id: str
    stamp: str
    """The names, sizes and times of the folder's files when this row was made."""
    diagnosis: Diagnosis | None = None
    blind: bool = False
    visits: tuple[VisitRow, ...] = ()
    problem: str = ""


class Index(Record):
    format_version: Literal[2] = 2
    patients: list[PatientRow] = Field(default_factory=list)


def read_index(workspace_folder: Path) -> list[PatientRow] | None:
    """None if it is missing or damaged."""
    path = workspace_folder / INDEX_FILE
    try:
        return Index.parse(path.read_bytes(), path).patients
    except (InputError, OSError):
        return None


def update_index(workspace_folder: Path, only_key: str | None = None) -> list[PatientRow]:
    """Read again each patient whose files have changed."""
    before = read_index(workspace_folder)
    rows = {row.key: row for row in before or []}
    parent = workspace_folder / PATIENTS_FOLDER
    on_disk = (
        [only_key] if only_key and before else {*rows, *(each.name for each in parent.iterdir())}
    )
    for key in on_disk:
        if key.startswith(".") or not (parent / key).is_dir():
            rows.pop(key, None)
        elif key not in rows or rows[key].stamp != _stamp(parent / key):
            rows[key] = _patient_row(parent / key)
    after = sorted(rows.values())
    if after != before:
        write_text(
            workspace_folder / INDEX_FILE, Index.model_construct(patients=after).model_dump_json()
        )
    return after


def _stamp(folder: Path) -> str:
    with os.scandir(folder) as entries:
        return " ".join(
            sorted(
                f"{entry.name}:{entry.stat().st_size}:{entry.stat().st_mtime_ns}"
                for entry in entries
                if not entry.name.startswith(".") and not entry.name.endswith(JOURNAL_SUFFIX)
            )
        )


def _patient_row(folder: Path) -> PatientRow:
    stamp = _stamp(folder)
    visits = tuple(
        sorted(map(_visit_row, folder.glob(f"*{SESSION_SUFFIX}")), key=lambda row: row.started)
    )
    try:
        patient = Patient.read(folder / PATIENT_FILE)
    except (InputError, OSError) as error:
        return PatientRow(
            folder.name, "(damaged record)", stamp, visits=visits, problem=explain(error)
        )
    return PatientRow(folder.name, patient.id, stamp, patient.diagnosis, patient.blind, visits)


def _visit_row(path: Path) -> VisitRow:
    try:
        session = read_session(path, with_samples=False)
    except (InputError, OSError) as error:
        return VisitRow(path.name, problem=explain(error))
    latest = session.results[-1] if session.results else None
    first = next((each for each in session.results if each.verdict), None)
    return VisitRow(
        path.name,
        started=session.header.started.isoformat(),
        mark=session.header.mark,
        finished=session.next_slide is None,
        scored=latest is not None,
        verdict=latest.verdict if latest else None,
        first_verdict=first.verdict if first else None,
        first_model=first.model_sha256 if first else "",
        basis=latest.basis if latest else None,
        bd_probability=latest.bd_probability if latest else None,
    )
