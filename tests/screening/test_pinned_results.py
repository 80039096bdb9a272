"""Every shipped model's result on one stored session.

A change that moves a figure here moves patients' results. If that is meant, change the figure,
raise `ANALYSIS_VERSION`, and say so in the changelog.
"""

import pytest

from gazescreen import api
from gazescreen.screening.cards import MODEL_NAMES
from support.stored import STORED, format_1_session

# The probability, the ends of its interval, and the verdict.
PINNED = {
    "default": (0.5233, 0.3597, 0.7023, "leans_bd"),
    "lrcn": (0.4924, 0.3662, 0.6428, "inconclusive"),
    "lrcn-1conv": (0.5656, 0.3494, 0.7611, "inconclusive"),
    "lrcn-2conv": (0.5834, 0.3825, 0.7659, "inconclusive"),
    "lstm-semantic5": (0.4758, 0.3267, 0.6186, "inconclusive"),
    "lstm-semantic8": (0.5319, 0.3716, 0.6804, "inconclusive"),
    "lstm-grid3": (0.5452, 0.3464, 0.7935, "inconclusive"),
    "lstm-grid4": (0.5642, 0.3711, 0.7424, "inconclusive"),
    "logistic-semantic8": (0.7364, 0.2285, 0.9323, "inconclusive"),
    "logistic-grid4": (0.9437, 0.4024, 0.9986, "inconclusive"),
    STORED / "model_format_1": (0.4799, 0.3393, 0.5821, "inconclusive"),
}


@pytest.mark.parametrize(
    "model", [*MODEL_NAMES, STORED / "model_format_1"], ids=lambda each: str(each)[-18:]
)
def test_the_result_has_not_moved(model, tmp_path):
    result = api.score(format_1_session(tmp_path), model=model)
    *figures, verdict = PINNED[model]
    assert [result.bd_probability, *result.interval] == pytest.approx(figures, abs=2e-4)
    assert result.verdict == verdict


def test_a_saved_result_stays_as_it_was(tmp_path):
    path = format_1_session(tmp_path)
    api.score(path, save=True)
    saved, new = api.open_session(path).results
    assert (saved.bd_probability, saved.verdict) == (pytest.approx(0.479872), "inconclusive")
    assert (saved.analysis_version, new.analysis_version) == (1, 2)
