import pytest

from gazescreen.cohorts import read_cohort
from gazescreen.common.errors import InputError
from gazescreen.workspace.folder import change_session
from support.visits import file_visit


def test_only_real_sessions_of_diagnosed_patients_are_used(workspace, sealed_session):
    twice = workspace.add_patient("twice", diagnosis="BD")
    for patient in (
        twice,
        twice,
        workspace.add_patient("undiagnosed"),
        workspace.add_patient("other", diagnosis="other"),
    ):
        file_visit(workspace, patient, sealed_session)
    for origin in ("simulated", "mouse", "person"):  # the person saw practice faces
        file_visit(
            workspace,
            workspace.add_patient(origin, diagnosis="MDD"),
            sealed_session,
            real=False,
            origin=origin,
        )
    (subject,) = read_cohort(workspace.folder).subjects
    assert (subject.id, subject.group, len(subject.scanpaths)) == ("twice", "BD", 30)


def test_an_unvalidated_import_is_used_and_flagged(workspace, sealed_session):
    with pytest.raises(InputError, match="no patient with both"):
        read_cohort(workspace.folder)
    path = file_visit(
        workspace,
        workspace.add_patient("P", diagnosis="MDD"),
        sealed_session,
        real=False,
        origin="imported",
    )
    change_session(path, "changed", lambda session: session.validations.clear())
    cohort = read_cohort(workspace.folder)
    assert "unvalidated" in cohort.source
    assert cohort.subjects[0].site.endswith("unvalidated")
