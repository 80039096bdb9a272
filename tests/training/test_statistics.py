import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gazescreen.screening import discrimination
from gazescreen.training import statistics
from gazescreen.training.statistics import verdict_record


def test_auc_counts_ties_as_scikit_learn_does():
    random = np.random.default_rng(0)
    is_positive = random.random(60) < 0.4
    scores = (random.normal(size=60) + is_positive).round()
    assert discrimination.auc(scores, is_positive).value == pytest.approx(
        roc_auc_score(is_positive, scores)
    )


def test_the_interval_is_the_papers():
    assert discrimination.modified_wald_interval(0.879, 73) == pytest.approx(
        (0.785, 0.973), abs=1e-3
    )


def test_a_score_that_is_only_the_site_has_nothing_within_it():
    site = np.repeat([0, 0, 1], [47, 5, 21])
    found = discrimination.confound(site.astype(float), np.arange(73) >= 47, site)
    assert found.alone.value == pytest.approx(0.904, abs=1e-3)
    assert (found.within.value, found.within.positives, found.within.negatives) == (0.5, 5, 47)


def test_probabilities_at_the_assumed_prevalence_gain_nothing():
    assumed = np.full(52, 0.36)
    found = statistics.log_loss(assumed, np.arange(52) < 5, np.zeros(52, int), assumed)
    assert found.model == pytest.approx(found.prevalence_alone) == pytest.approx(0.3165, abs=1e-4)


def test_the_threshold_balances_unequal_groups():
    probabilities = np.array([0.1, 0.1, 0.1, 0.1, 0.2, 0.4, 0.5, 0.6])
    is_positive = np.array([0, 0, 0, 0, 0, 1, 0, 1], bool)
    assert statistics.best_threshold(probabilities, is_positive) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("verdict", "positives", "negatives", "earned"),
    [
        ("leans_bd", 4, 5, True),
        ("leans_bd", 1, 5, False),
        ("leans_bd", 1, 0, False),
        ("leans_bd", 0, 0, False),
        ("leans_mdd", 0, 15, False),
        ("leans_mdd", 0, 45, True),
    ],
)
def test_a_verdict_is_earned_by_its_likelihood_ratio(verdict, positives, negatives, earned):
    is_given = np.r_[np.arange(11) < positives, np.arange(68) < negatives]
    assert verdict_record(verdict, is_given, np.arange(79) < 11).is_earned == earned
