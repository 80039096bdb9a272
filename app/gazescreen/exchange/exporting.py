"""Exporting session files under their workspace's rules."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from gazescreen.exchange.bids import export_bids
from gazescreen.exchange.csv_export import FiledSession, export_csv
from gazescreen.exchange.source import Progress
from gazescreen.session.file import read_session
from gazescreen.workspace.folder import Workspace, patient_key_of
from gazescreen.workspace.results import hides_results, record_export, session_paths


def export_files(
    paths: Iterable[Path],
    folder: Path,
    kind: Literal["bids", "csv"],
    *,
    notes: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> int:
    """A workspace stands for its sessions. Returns how many were written. `notes` is for CSV."""
    files = list({path.resolve(): path for path in session_paths(paths)}.values())

    def sessions() -> Iterator[FiledSession]:
        for done, path in enumerate(files, 1):
            session, workspace = read_session(path), Workspace.holding(path)
            diagnosis = workspace.patient(patient_key_of(path)).diagnosis if workspace else None
            yield FiledSession(session, diagnosis, hides_results(path))
            if progress:
                progress(done / len(files))

    if kind == "bids":
        count = export_bids((each.session for each in sessions()), folder, force)
    else:
        count = export_csv(sessions(), folder, notes=notes, force=force)
    for path in files:
        record_export(path, "BIDS" if kind == "bids" else "CSV with notes" if notes else "CSV")
    return count
