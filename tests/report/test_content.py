from datetime import timedelta

import pytest

from gazescreen import api
from gazescreen.report.blocks import Headline, MeasureRanges, Scale, Scanpaths
from gazescreen.report.building import report_on_file
from gazescreen.report.outcomes import compare_with_diagnoses
from gazescreen.report.wording import percent
from gazescreen.session.contents import ClinicalDetails, now
from gazescreen.workspace.folder import change_session
from gazescreen.workspace.index import PatientRow, VisitRow
from gazescreen.workspace.patients import Policy
from support.visits import file_visit


def of_kind(report, kind):
    return [each for each in (*report.summary, *report.details) if isinstance(each, kind)]


def test_the_first_page_says_what_the_result_is_and_is_not(sealed_session):
    report, result = report_on_file(sealed_session), api.score(sealed_session)
    (scale,) = of_kind(report, Scale)
    assert (scale.probability, scale.interval) == (result.bd_probability, result.interval)
    assert set(scale.group_ranges) == {"MDD", "BD"}
    for words in (
        "research aid",
        "depressive episode",
        "not exclude",
        "treatment",
        "five BD",
        "36%",
    ):
        assert words in str(report.summary)
    assert (report.mark, report.unsaved_result) == ("SIMULATED", None)


def test_a_withheld_report_gives_the_reason_and_still_the_gaze(session_copy):
    change_session(session_copy, "changed", lambda session: session.validations.clear())
    report = report_on_file(session_copy)
    assert "not validated" in of_kind(report, Headline)[0].lines[0]
    assert not of_kind(report, Scale)
    assert len(of_kind(report, MeasureRanges)[0].measures) == 8
    assert sum(len(each.slides) for each in of_kind(report, Scanpaths)) == 15


def test_a_missing_later_validation_is_stated(session_copy):
    change_session(session_copy, "changed", lambda session: session.validations.pop())
    assert "0.3° allowed for drift" in str(report_on_file(session_copy).summary)


@pytest.mark.parametrize(
    ("age", "hamd17", "noted"),
    [(65, 20, False), (66, 25, True), (17, None, True), (None, 19, True)],
)
def test_a_patient_outside_the_studys_range_is_noted(workspace, sealed_session, age, hamd17, noted):
    patient = workspace.add_patient("P", ClinicalDetails(age_years=age, hamd17=hamd17))
    report = report_on_file(file_visit(workspace, patient, sealed_session))
    assert ("outside the study's range" in str(report.summary)) == noted


def test_earlier_visits_and_the_clinics_prevalence(workspace, sealed_session):
    patient = workspace.add_patient("P")
    earlier = file_visit(workspace, patient, sealed_session, started=now() - timedelta(days=40))
    later = file_visit(workspace, patient, sealed_session)
    assert ["Earlier visits" in str(report_on_file(each).details) for each in (earlier, later)] == [
        False,
        True,
    ]
    (before,) = of_kind(report_on_file(later), Scale)
    workspace.set_policy(Policy(prevalence=0.1))
    (after,) = of_kind(report_on_file(later), Scale)
    assert (after.prevalence, after.verdict) == (0.1, before.verdict)
    assert after.probability < before.probability
    assert after.group_ranges["BD"][1] < before.group_ranges["BD"][1]


def test_rescoring_keeps_the_earlier_result(session_copy):
    assert report_on_file(session_copy, model="lrcn").unsaved_result.model_name == "lrcn"
    api.score(session_copy, model="lrcn", save=True)
    assert [each.model_name for each in api.open_session(session_copy).results] == [
        "default",
        "lrcn",
    ]


def test_a_blinded_report_gives_nothing_away(workspace, sealed_session):
    workspace.set_policy(Policy(blinded=True))
    report = report_on_file(file_visit(workspace, workspace.add_patient("P"), sealed_session))
    assert report.summary[0].title == "Result hidden"
    assert not of_kind(report, Scale | MeasureRanges | Scanpaths)
    assert not any(word in str(report) for word in ("Leans", "Inconclusive", "bd_probability"))


def test_each_patient_counts_once_by_their_first_real_verdict():
    def patient(diagnosis, *verdicts, mark=""):
        visits = tuple(
            VisitRow("", mark=mark, scored=True, verdict="leans_bd", first_verdict=each)
            for each in verdicts
        )
        return PatientRow("", "", "", diagnosis, False, visits)

    outcomes = compare_with_diagnoses(
        [
            patient("BD", None, "leans_mdd", "leans_bd"),
            patient("MDD", "leans_mdd"),
            patient(None, "leans_bd"),
            patient("BD", "leans_bd", mark="SIMULATED"),
        ]
    )
    assert outcomes.counts == {("BD", "leans_mdd"): 1, ("MDD", "leans_mdd"): 1}
    assert "0 of 1 with BD and 1 of 1 with MDD. Not diagnosed blind: 2 of 2" in outcomes.sentences()


def test_a_probability_is_never_shown_as_certain():
    assert [percent(each) for each in (0.001, 0.356, 0.999)] == ["<1%", "36%", ">99%"]
