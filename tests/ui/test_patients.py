from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit

from gazescreen.session.file import read_session
from gazescreen.ui.workspace import dialogs
from gazescreen.workspace.audit import read_audit
from support.visits import file_visit
from support.windows import wait_for


def column(table, place):
    return [cells[place] for cells, _ in table.rows]


def test_adding_searching_sorting_and_deleting(user, workspace):
    user.start()
    for patient_id in ("b-2", "<h1>A&B</h1>", "c-3"):
        user.add_patient(patient_id)
    table = user.page.table
    table.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
    assert column(table, 0) == ["<h1>A&B</h1>", "b-2", "c-3"]
    user.page.search.setText("a&b")
    table.selectRow(0)
    user.click("Delete patient")
    named = [each for each in user.window.findChildren(QLabel) if "A&B" in each.text()]
    assert {each.textFormat() for each in named} == {Qt.TextFormat.PlainText}
    user.click("Delete")
    assert sorted(row.id for row in workspace.listing()) == ["b-2", "c-3"]


def test_a_refused_record_keeps_what_was_typed(user, workspace):
    workspace.add_patient("P-1")
    user.start().add_patient("p-1", age="forty", medication="lithium")
    assert user.reads("whole number")
    user.dialog.details.age.setText("40")
    user.click("Save")
    assert user.reads("already a patient")
    assert user.dialog.details.medication.text() == "lithium"


def test_a_blinded_result_appears_with_the_diagnosis(user, workspace, sealed_session):
    workspace.change_policy(workspace.policy, blinded=True)
    file_visit(workspace, workspace.add_patient("P-1"), sealed_session)
    table = user.start().page.table
    assert column(table, 2) == ["Hidden"]
    table.selectRow(0)
    user.click("Replay")
    user.window.open_replay(workspace.session_paths()[0])
    user.click("Cancel")
    assert (user.page.panes, workspace.refresh()[0].blind) == ([], True)
    assert not user.reads("% BD")
    user.click("Patients")
    user.click("Diagnosis")
    choice = user.dialog.diagnosis
    notch = QWheelEvent(
        QPointF(5, 5),
        QPointF(),
        QPoint(),
        QPoint(0, -120),
        Qt.NoButton,
        Qt.NoModifier,
        Qt.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(choice, notch)
    assert choice.value is None
    choice.choose("BD-II")
    user.click("Save the diagnosis")
    assert user.reads("Tick the box")
    user.tick("I confirm")
    user.click("Save the diagnosis")
    assert "% BD" in column(table, 2)[0]
    patient = workspace.patient(workspace.key_of("P-1"))
    assert (patient.full_diagnosis, patient.blind) == ("BD-II", True)


def test_replaying_a_blinded_patient_is_recorded(user, workspace, sealed_session):
    workspace.change_policy(workspace.policy, blinded=True)
    user.start().window.open_replay(
        file_visit(workspace, workspace.add_patient("P"), sealed_session)
    )
    user.click("Unblind and replay")
    user.await_text("Results are hidden")
    assert (workspace.listing()[0].blind, read_audit(workspace.folder)[-1].action) == (
        False,
        "unblinded",
    )


def test_a_stale_page_does_not_end_the_blinding(user, workspace):
    user.start().click("Workspace")
    workspace.change_policy(workspace.policy, blinded=True)
    user.page.prevalence.setValue(20)
    user.click("Save the rules")
    assert user.reads("changed elsewhere")
    assert (workspace.policy.blinded, user.page.blinded.isChecked()) == (True, True)


def test_a_number_that_is_being_typed_is_saved(user, workspace):
    user.start().click("Workspace")
    user.page.prevalence.selectAll()
    QTest.keyClicks(user.page.prevalence, "20")
    user.control("Save the rules").click()
    user.settle()
    assert workspace.policy.prevalence == 0.2


def test_a_screening_asks_for_todays_values_and_flags_them(clinician):
    clinician.click("Start screening")
    details = clinician.dialog.details
    assert (details.age.text(), details.hamd17.text()) == ("41", "")
    details.hamd17.setText("12")
    assert clinician.reads("HAMD-17 12")


def test_withdrawing_with_erasure_and_amending(user, workspace, sealed_session):
    path = file_visit(workspace, workspace.add_patient("P"), sealed_session)
    user.start().page.table.selectRow(0)
    user.click("Amend this visit")
    user.dialog.details.ymrs.setText("4")
    user.dialog.reason.setText("rated late")
    user.click("Save")
    assert user.dialog is None, user.dialog.problem.text()
    assert read_session(path).header.details.ymrs == 4
    user.click("Status")
    user.dialog.status.choose("withdrawn and erased")
    user.dialog.why.choose("own wish")
    user.tick("Erase their")
    user.click("Save")
    assert (path.exists(), column(user.page.table, 5)) == (False, ["withdrawn and erased"])


def test_a_shared_account_asks_who_is_there(user, workspace):
    workspace.change_policy(workspace.policy, shared_account=True)
    user.start().dialog.findChild(QLineEdit).setText("AB")
    user.click("OK")
    user.add_patient("P")
    assert read_audit(workspace.folder)[-1].operator == "AB"


def test_back_up_verify_and_restore(user, workspace, tmp_path, monkeypatch, quick_passphrases):
    workspace.add_patient("P-1")
    for name in ("ask_new_file", "ask_file"):
        monkeypatch.setattr(dialogs, name, lambda *_: tmp_path / "b")
    monkeypatch.setattr(dialogs, "ask_folder", lambda *_: tmp_path / "restored")
    user.click("Workspace")
    for button in ("Verify", "Verify"):
        user.click(button)
    assert user.reads("The workspace is whole")
    user.click("OK")
    for button in ("Back up", "Restore"):
        user.click(button)
        user.type_passphrase(quick_passphrases)
        user.click(button)
    assert user.window.workspace.folder == workspace.folder
    user.click("Open it")
    assert str(tmp_path / "restored") in user.window.windowTitle()
    assert column(user.page.table, 0) == ["P-1"]


def test_enter_in_a_field_neither_saves_a_status_nor_throws_it_away(clinician, workspace):
    clinician.click("Status")
    dialog = clinician.dialog
    dialog.status.choose("withdrawn")
    dialog.why.choose("own wish")
    dialog.note.setFocus()
    QTest.keyClick(dialog.note, Qt.Key.Key_Return)
    clinician.settle()
    assert (dialog.isVisible(), workspace.listing()[0].status) == (True, "enrolled")
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    wait_for(lambda: workspace.listing()[0].status == "withdrawn")
