"""Put a session's report together."""

from datetime import datetime
from pathlib import Path

from gazescreen.report.blocks import Block, Notice, Report
from gazescreen.report.details import gaze_blocks, history_blocks, provenance_blocks
from gazescreen.report.summary import summary_blocks
from gazescreen.screening.assessment import Assessment
from gazescreen.workspace.folder import Workspace, patient_key_of
from gazescreen.workspace.index import VisitRow
from gazescreen.workspace.results import BLINDED, assess_file, hides_results


def report_on_file(path: Path, *, model: str | None = None) -> Report:
    return build_report(assess_file(path, model=model), path)


def build_report(assessment: Assessment, path: Path | None) -> Report:
    session = assessment.session
    header = session.header
    hidden = path is not None and hides_results(path)
    result = assessment.result.withheld(BLINDED) if hidden else assessment.result
    summary = summary_blocks(assessment, result)
    details: list[Block] = []
    is_saved = bool(session.results) and session.results[-1].agrees_with(assessment.result)
    # The measures and pictures would give a blinded result away.
    if not hidden:
        details = gaze_blocks(assessment) + history_blocks(
            session, _earlier_visits(path, header.started)
        )
        if session.results and not is_saved:
            changed = (
                "This was scored afresh, and differs from the saved result, which is listed below."
            )
            summary.insert(1, Notice(changed))
    who = f"Patient {header.patient_id}" if header.patient_id else "No patient id"
    return Report(
        title=f"{who} · {header.started:%Y-%m-%d %H:%M}",
        file_stem=f"gazescreen-{header.started:%Y-%m-%d-%H%M}",
        mark=header.mark,
        summary=summary,
        details=details + provenance_blocks(assessment, result),
        path=path,
        unsaved_result=None if is_saved or hidden else assessment.result,
    )


def _earlier_visits(path: Path | None, started: datetime) -> list[VisitRow]:
    workspace = Workspace.holding(path) if path else None
    if path is None or workspace is None:
        return []
    key = patient_key_of(path)
    visits = [visit for row in workspace.listing() if row.key == key for visit in row.visits]
    return [
        each for each in visits if each.started and datetime.fromisoformat(each.started) < started
    ]
