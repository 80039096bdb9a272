"""A study of two workspaces, as release 0.2.0's commands left it, with each file that they sent."""

import shutil

import pytest

from gazescreen.workspace.verification import verify
from gazescreen.workspace.workspace import Workspace
from support.commands import run
from support.packages import figures, merged
from support.stored import STORED

# Of nine pairs, one has the unipolar patient looking lower.
ANSWER = {"auc": pytest.approx(8 / 9), "minimum_auc": 0.5, "met": False}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZESCREEN_PASSPHRASE", "a long passphrase")
    shutil.unpack_archive(STORED / "study_of_release_0.2.0.tar.xz", tmp_path)
    return tmp_path


def answer_of(workspace):
    assert verify(workspace).faults == []
    primary = figures(workspace)["primary"]
    return {key: primary[key] for key in ANSWER}


def test_the_closed_centre_and_its_back_up_keep_their_answer(study):
    assert answer_of(Workspace(study / "centre")) == ANSWER
    run("workspace", "restore", study / "centre.gazebackup", "--into", study / "restored")
    assert answer_of(Workspace(study / "restored")) == ANSWER


def test_the_package_is_merged_and_gives_that_answer(study):
    centre = Workspace(study / "centre before merging")
    merged(centre, study / "site.gazepackage")
    run("workspace", "close", centre.folder, "--reason", "a small example")
    assert answer_of(centre) == ANSWER


def test_a_site_joins_by_the_plan_and_stays_sealed_until_the_closing_file(study):
    new = Workspace.create(study / "new", site="South")
    run("workspace", "join", new.folder, study / "plan.gazestudy")
    site = Workspace(study / "site")
    assert new.policy.study == site.policy.study
    assert (figures(site)["state"], figures(site)["auc"]) == ("running", None)
    run("workspace", "join", site.folder, study / "closing.gazestudy")
    assert (figures(site)["state"], figures(site)["analysed"]) == ("closed", 6)
    assert verify(site).faults == []
