from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazescreen.common.errors import InputError
from gazescreen.workspace.audit import read_audit
from gazescreen.workspace.patient_table import parse_date, plan_import
from support.commands import contents, run

CLEAN = """patient_id,diagnosis,age_years,sex,mdq,diagnosis_date
007,BD-II,41,female,positive,2026-03-14
P2,MDD,,,,
P3,,,,,
"""
MESSY = """\ufeffOur clinic

Patient ID;Diagnosis;Age;Sex;MDQ;Date of diagnosis;Ward
007;bipolar II;41,0;F;+;14.03.2026;4
;;;;;;
 P2 ;unipolar;n/a;;;;
P3;;;;;;
""".replace("\n", "\r\n")


def imported(workspace, tmp_path, text, *options, status=0):
    (tmp_path / "t.csv").write_text(text, "utf-8", newline="")
    return run(
        "patients", workspace.folder, "--import", tmp_path / "t.csv", *options, status=status
    )


@pytest.mark.parametrize("text", [CLEAN, MESSY], ids=["clean", "messy"])
def test_a_table_as_people_save_it(workspace, tmp_path, text):
    assert "diagnosis: BD" in imported(workspace, tmp_path, text, "--preview").stdout
    assert workspace.listing() == []
    assert "Added: 3" in imported(workspace, tmp_path, text).stdout
    listed = [line.split(",")[:2] for line in run("patients", workspace.folder).stdout.splitlines()]
    assert listed[1:] == [["007", "BD-II"], ["P2", "MDD"], ["P3", ""]]
    first = workspace.patient(workspace.key_of("007"))
    assert (first.sex, first.details.age_years, first.details.questionnaire) == (
        "female",
        41,
        "MDQ positive",
    )
    assert first.reference.made_on == date(2026, 3, 14)


def test_a_second_table_updates_and_an_empty_cell_erases_nothing(workspace, tmp_path):
    imported(workspace, tmp_path, CLEAN)
    entries = len(read_audit(workspace.folder))
    result = imported(workspace, tmp_path, "patient_id,diagnosis\n007,\np3,other\n")
    assert "updated: 1; unchanged: 1" in result.stdout
    assert workspace.patient(workspace.key_of("007")).full_diagnosis == "BD-II"
    assert len(read_audit(workspace.folder)) == entries + 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("P4,bipolr,,,,", "line 5: diagnosis is 'bipolr'"),
        ("p2,BD,,,,", "also on line 3"),
        (",BD,,,,", "line 5"),
        ("P4,BD,410,,,", "age_years"),
        ("P4,BD,,,,03/04/2026", "either day or month"),
    ],
)
def test_one_bad_row_imports_none(workspace, tmp_path, row, cause):
    workspace.refresh()
    before = contents(workspace.folder)
    assert cause in imported(workspace, tmp_path, f"{CLEAN}{row}\n", status=1).stderr
    assert contents(workspace.folder) == before


@given(
    st.dates(date(1990, 1, 1), date(2026, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"]),
)
def test_a_date_is_read_rightly_or_refused(day, form):
    if "/" in form and day.day <= 12 and day.day != day.month:
        with pytest.raises(InputError, match="either"):
            parse_date(day.strftime(form))
    else:
        assert parse_date(day.strftime(form)) == day


def test_the_preview_tells_of_all_that_the_import_would_do_or_refuse(workspace, tmp_path):
    workspace.add_patient("A", diagnosis="BD")
    workspace.erase_patient(workspace.add_patient("B"), "own wish")

    def preview(row):
        (path := tmp_path / "table.csv").write_text(f"id,diagnosis,diagnosis_date\n{row}\n")
        return plan_import(workspace, path).sentences()

    assert preview("A,MDD,").endswith("no longer counts as blind: A.")
    with pytest.raises(InputError, match="line 2: B withdrew"):
        preview("B,MDD,")
    with pytest.raises(InputError, match="in the future"):
        preview("C,MDD,2999-01-01")
