import csv
import io
import json

import pytest
from click.testing import CliRunner

from gazescreen.cli import main
from gazescreen.errors import InputError
from gazescreen.screening.inference import load_screening_model
from support.cohorts import table_text

QUICK = ["--model", "logistic-grid4", "--positive", "patient", "--jobs", "1"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "cohort.csv"
    path.write_text(table_text(sites=lambda subject: subject // 6).replace("s0,", "=s0,"))
    return path


def test_evaluate_then_train_then_predict(table, tmp_path):
    out, model = tmp_path / "evaluation", tmp_path / "model"
    result = run("evaluate", table, *QUICK, "--out", out)
    assert "The site alone gives an AUC of 0.500" in result.stdout
    assert (
        (out / "predictions.csv").read_text().startswith("subject,group,probability\n'=s0,control,")
    )
    assert {path.name for path in out.glob("*.png")} == {"roc.png", "calibration.png"}
    assert "--force" in run("evaluate", table, *QUICK, "--out", out).stderr

    assert run("train", table, *QUICK, "--evidence", out, "--out", model).exit_code == 0
    assert sorted(path.name for path in model.iterdir()) == ["card.json", "model.onnx"]
    assert json.loads((model / "card.json").read_text("utf-8"))["evidence"]["auc"]["value"] == 1
    rows = list(csv.DictReader(io.StringIO(run("predict", table, "--model", model).stdout)))
    assert [row["verdict"] for row in rows] == [f"leans_{row['group']}" for row in rows]
    assert len(rows) == 12
    with pytest.raises(InputError, match="another task"):
        load_screening_model(model)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (table_text(per_group=3), QUICK, "too small"),
        (table_text(), QUICK[:2], "--positive"),
        (table_text(), [*QUICK, "--folds", "1"], "--folds must be from 2"),
        (table_text(), [*QUICK, "--labels", "batch"], "two batches"),
        (table_text(), [*QUICK, "--assignment", "imid"], "ImId"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_bad_requests_get_one_message(table, tmp_path, text, options, cause):
    table.write_text(text)
    result = run("evaluate", table, *options, "--out", tmp_path / "out")
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert cause in result.stderr


def test_predict_scores_every_subject_of_the_study(data_folder):
    lines = run("predict", data_folder / "study/vsb_data.csv").stdout.splitlines()
    assert (lines[0], len(lines)) == ("subject,group,probability,verdict", 100)
