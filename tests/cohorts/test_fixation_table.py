import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gazescreen.cohorts import read_cohort
from gazescreen.common.errors import InputError
from support.cohorts import table_text

TEXT = table_text(per_group=2, trials=2)


def read(tmp_path, text, positive="Patient"):
    path = tmp_path / "cohort.csv"
    path.write_text(text, encoding="utf-8")
    return read_cohort(path, positive)


def contents(cohort):
    return [
        (
            each.id,
            each.group.lower(),
            [np.c_[path.duration_ms, path.xy].tolist() for path in each.scanpaths],
        )
        for each in cohort.subjects
    ]


def test_subjects_have_their_trials(tmp_path):
    cohort = read(tmp_path, TEXT)
    assert (cohort.positive, cohort.negative) == ("patient", "control")
    assert [[len(path) for path in each.scanpaths] for each in cohort.subjects] == [[5, 5]] * 4


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    rows=st.permutations(TEXT.splitlines()[1:]), european=st.booleans(), capitals=st.integers(0, 9)
)
def test_order_case_and_separators_change_nothing(tmp_path, rows, european, capitals):
    text = "\n".join(["Our cohort", TEXT.splitlines()[0].upper(), *rows, ",,,,,,"])
    text = text.replace("patient", "PATIENT", capitals)
    text = text.replace(",", ";").replace(".", ",") if european else text
    assert contents(read(tmp_path, text)) == contents(read(tmp_path, TEXT))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("control", "patient"), "only one group"),
        (TEXT.replace("patient", "case"), "no group named"),
        (TEXT + "s0,patient,t9,0,200,0.5,0.5\n", "s0 is under two groups"),
        (TEXT + "S0,control,t9,0,200,0.5,0.5\n", "spelt two ways"),
        (TEXT + "s9,control,t0,0,200,512,384\n", "look like pixels"),
        (TEXT + "s9,control,t0,0,0.2,0.5,0.5\n", "look like seconds"),
        (TEXT + TEXT.splitlines()[1], "already has a fixation"),
        (TEXT + "s9,control,t0,0,200,,0.5\n", "x is empty"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
