import subprocess

import pytest
from PySide6.QtWidgets import QLineEdit

from gazescreen.study.demonstration import make_demo_study
from gazescreen.ui.patients import page as patients_page
from gazescreen.ui.study import package_dialogs, plan_dialogs
from gazescreen.ui.study import page as study_page
from gazescreen.ui.widgets import Choice
from gazescreen.ui.workspace import dialogs
from support.studies import fill_site, session_at


@pytest.fixture
def choose(monkeypatch):
    """What the next file dialog answers."""

    def answer(path):
        for module in (dialogs, package_dialogs, plan_dialogs, study_page, patients_page):
            for name in ("ask_file", "ask_files", "ask_folder", "ask_new_file"):
                monkeypatch.setattr(module, name, lambda *_: path, raising=False)

    return answer


def new_workspace(user, choose, folder):
    choose(folder)
    user.click("Workspace")
    user.click("New")
    user.dialog.findChild(QLineEdit).setText(folder.name)
    user.click("Create and open")
    user.click("Study")
    return user.window.workspace


def test_two_sites_from_a_new_study_to_the_pooled_pdf(user, choose, tmp_path, quick_passphrases):
    centre = new_workspace(user.start(), choose, tmp_path / "Centre")
    user.click("Lock a study")
    user.dialog.name.setText("<b>GAZE-1</b>")
    user.click("Lock")
    choose(tmp_path / "study")
    user.click("Save its file")

    for name, lower_by in (("North", 0.1), ("South", 0.04)):
        site = new_workspace(user, choose, tmp_path / name)
        choose(tmp_path / "study")
        user.click("Join from a file")
        user.click("Join")
        for number in range(6):
            height = 0.48 + 0.04 * (number % 3) + lower_by * (number < 3)
            site.add_session(site.add_patient(f"P{number}").key, session_at(height))
        rows = [f"P{number};{'BD-I' if number < 3 else 'MDD'}" for number in range(6)]
        (tmp_path / "diagnoses.csv").write_text("\n".join(["patient_id;diagnosis", *rows]))
        choose(tmp_path / "diagnoses.csv")
        for button in ("Patients", "Import a table", "Import all", "Study"):
            user.click(button)
        choose(tmp_path / f"{name}.package")
        user.click("Send a package")
        user.type_passphrase(quick_passphrases)
        user.click("Seal")

    choose(centre.folder)
    for button in ("Workspace", "Open another", "Study"):
        user.click(button)
    choose(sorted(tmp_path.glob("*.package")))
    user.click("Merge packages")
    user.type_passphrase(quick_passphrases)
    user.click("Merge")
    choose(tmp_path / "study.pdf")
    user.click("Save as PDF")
    text = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "study.pdf", "-"], encoding="utf-8"
    )
    for words in (
        "<b>GAZE-1</b>",
        "Enrolled: 12. Analysed: 12 of",
        "6 bipolar and 6 unipolar",
        "North",
        "AUC 0.",
    ):
        assert words in text
    assert "exploratory" not in text
    assert user.page.study.validating[0].participant.blind


def test_the_window_recalibrates_and_goes_back(user, workspace):
    fill_site(workspace, 20, 20)
    for button in ("Study", "Improve the model", "Continue"):
        user.click(button)
    assert user.reads("on 20 bipolar and 20 unipolar patients, in 10 folds")
    user.click("Adopt it")
    assert user.page.document.summary[0].title == "No accuracy can be given yet"
    user.click("Improve the model")
    user.dialog.findChild(Choice).choose("back")
    for button in ("Continue", "Go back"):
        user.click(button)
    assert user.page.document.summary[0].title.startswith("AUC")


def test_the_demonstration_is_marked(user, tmp_path):
    user.window.use_workspace(make_demo_study(tmp_path))
    user.click("Study")
    assert (user.reads("SIMULATED"), user.page.document.mark) == (True, "SIMULATED")
    assert not user.page.grab().isNull()
