import json

import pytest
from click.testing import CliRunner

from gazescreen.cli import main
from gazescreen.session.file import read_session
from support.foreign_files import plain_text

GEOMETRY = ["--screen-px", "1920x1080", "--screen-mm", "508,8×286,2", "--distance-mm", "650"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "gaze.csv").write_text(plain_text())
    return tmp_path / "gaze.csv"


def test_a_file_and_its_session_have_the_same_info(table, tmp_path):
    out = tmp_path / "session.h5"
    assert (
        "Add --screen-mm WxH --distance-mm N"
        in run("import", table, "--out", out, *GEOMETRY[:2]).stderr
    )
    assert not out.exists()
    assert run("import", table, "--out", out, *GEOMETRY).exit_code == 0
    for path in (table, out):
        facts = json.loads(run("info", path, "--json").stdout)
        assert (facts["samples"], facts["rate_hz"], facts["eyes"]) == (60, 50, ["combined"])
    assert "--force" in run("import", table, "--out", out, *GEOMETRY).stderr


def test_not_even_force_overwrites_the_file_being_imported(table):
    assert run("import", table, "--out", table, "--force", *GEOMETRY).exit_code == 1
    assert table.read_text() == plain_text()


def test_info_marks_a_simulated_session(sealed_session):
    assert "SIMULATED" in run("info", sealed_session).stdout


def test_an_import_can_be_filed_under_a_patient(table, workspace):
    options = [table, "--out", workspace.folder, *GEOMETRY, "--patient"]
    workspace.add_patient("P-1")
    assert "no patient P-2" in run("import", *options, "P-2").stderr
    assert run("import", *options, "p-1").exit_code == 0
    assert [read_session(path).header.patient_id for path in workspace.session_paths()] == ["P-1"]


@pytest.mark.parametrize("blinded", [False, True])
def test_a_blinded_result_stays_out_of_an_export(workspace, sealed_session, tmp_path, blinded):
    workspace.set_policy(workspace.policy.changed(blinded=blinded))
    session = read_session(sealed_session)
    workspace.add_session(workspace.add_patient("P-1").key, session)
    assert run("export", workspace.folder, "--csv", tmp_path / "out").exit_code == 0
    measures = (tmp_path / "out/measures.csv").read_text("utf-8")
    assert (session.results[-1].verdict in measures) != blinded
    assert ("15" + "," * 15 in measures) == blinded
    assert any("as CSV" in path.read_text("utf-8") for path in workspace.folder.glob("audit*"))


def test_export_needs_one_format(sealed_session, tmp_path):
    assert run("export", sealed_session).exit_code == 2
    assert run("export", sealed_session, "--bids", tmp_path, "--csv", tmp_path).exit_code == 2


def test_a_workspaces_export_has_the_diagnosis(workspace, sealed_session, tmp_path):
    workspace.add_session(
        workspace.add_patient("P-1", diagnosis="MDD").key, read_session(sealed_session)
    )
    run("export", workspace.folder, "--csv", tmp_path / "out")
    assert ",P-1,MDD," in (tmp_path / "out/measures.csv").read_text("utf-8")
