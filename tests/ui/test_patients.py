from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from gazescreen.ui.workspace import page as workspace_page
from gazescreen.workspace.patients import Policy
from support.visits import file_visit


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
    user.dialog.age.setText("40")
    user.click("Save")
    assert user.reads("already a patient")
    assert user.dialog.medication.text() == "lithium"


def test_a_blinded_result_appears_with_the_diagnosis(user, workspace, sealed_session):
    workspace.set_policy(Policy(blinded=True))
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
    user.click("Edit record")
    user.dialog.diagnosis.choose("BD")
    user.click("Save")
    assert "% BD" in column(table, 2)[0]
    user.click("Workspace")
    assert sum(map(int, column(user.page.outcomes, 1))) == 1
    assert not user.reads("swayed")


def test_back_up_and_restore(user, workspace, tmp_path, monkeypatch):
    workspace.add_patient("P-1")
    for name in ("ask_new_file", "ask_file"):
        monkeypatch.setattr(workspace_page, name, lambda *_: tmp_path / "b.zip")
    monkeypatch.setattr(workspace_page, "ask_folder", lambda *_: tmp_path / "restored")
    for button in ("Workspace", "Back up", "Restore", "Restore"):
        user.click(button)
    assert user.window.workspace.folder == tmp_path / "restored"
    assert column(user.page.table, 0) == ["P-1"]
