import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from gazescreen.cli import main

GAZE = [(33 * step, 0.5 if step < 10 else 6.5, -1.25) for step in range(20)]


def fixations(tmp_path, text, *options):
    (tmp_path / "gaze.csv").write_text(text)
    return CliRunner().invoke(
        main, ["fixations", str(tmp_path / "gaze.csv"), *options], catch_exceptions=False
    )


def table(rows, header="time_ms,x_deg,y_deg"):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize("options", [(), ("--method", "idt", "--dispersion-deg", "1")])
def test_one_recording(tmp_path, options):
    assert fixations(tmp_path, table(GAZE), *options).stdout.splitlines() == [
        "recording,onset_ms,offset_ms,x_deg,y_deg",
        "gaze,-16.500,313.500,0.500,-1.250",
        "gaze,313.500,643.500,6.500,-1.250",
    ]


def test_a_code_for_lost_gaze_is_lost_gaze(tmp_path):
    coded, empty = (
        [*GAZE, *((700 + 33 * step, lost, lost) for step in range(30))] for lost in (-32768, "")
    )
    assert (
        fixations(tmp_path, table(coded)).stdout == fixations(tmp_path, table(empty)).stdout != ""
    )


def test_recordings_may_interleave_and_their_names_stay_text(tmp_path):
    rows = [(name, *row) for row in GAZE for name in ("007", "=1+1")] + [("lost", 0, "", "")]
    output = fixations(tmp_path, table(rows, "recording,time_ms,x_deg,y_deg")).stdout
    assert [line.split(",")[0] for line in output.splitlines()[1:]] == ["007"] * 2 + ["'=1+1"] * 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (GAZE[::-1], "line 3: time_ms goes back"),
        ([(t / 1000, x, y) for t, x, y in GAZE], "looks like seconds"),
        ([(t, 900 + x, y) for t, x, y in GAZE], "look like pixels"),
        ([("", 1, 1)], "time_ms is empty"),
    ],
)
def test_wrong_gaze_names_the_cause(tmp_path, rows, cause):
    assert cause in fixations(tmp_path, table(rows)).stderr


@pytest.mark.parametrize(
    ("name", "best_peer"), [("lund_30hz", 0.867), ("lund_noisy_30hz", 0.853), ("hooge_30hz", 0.815)]
)
def test_one_default_beats_the_best_peer_on_each_coded_set(data_folder, tmp_path, name, best_peer):
    coded = data_folder / "coded_fixations"
    (tmp_path / "found.csv").write_text(
        fixations(tmp_path, (coded / f"{name}.csv").read_text()).stdout
    )
    scorer = data_folder.parent / "tools" / "score_fixations.py"
    coders = coded / f"{name.split('_')[0]}_coders.csv"
    printed = subprocess.check_output(
        [sys.executable, scorer, tmp_path / "found.csv", coders], text=True
    )
    assert float(re.search(r"\d\.\d+", printed)[0]) > best_peer
