"""Each statistic beside another implementation, and each interval's coverage."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import proportion_confint

from gazescreen.study import accuracy, statistics

SEPARATION = 0.9
TRUE_AUC = stats.norm.cdf(SEPARATION / np.sqrt(2))
TRUE_SENSITIVITY = stats.norm.cdf(SEPARATION / 2)
PREVALENCE = 0.35


def sample(random, count=150):
    """Perfectly calibrated log likelihood ratios."""
    is_bd = random.random(count) < PREVALENCE
    return SEPARATION * (random.normal(SEPARATION * is_bd) - SEPARATION / 2), is_bd


@pytest.fixture
def patients():
    log_ratio, is_bd = sample(np.random.default_rng(0))
    return log_ratio.round(1), is_bd  # with ties


def test_auc_and_roc(patients):
    scores, is_bd = patients
    assert statistics.area_under_curve(scores, is_bd).value == pytest.approx(
        roc_auc_score(is_bd, scores)
    )
    theirs = np.column_stack(roc_curve(is_bd, scores, drop_intermediate=False)[:2])
    np.testing.assert_allclose(accuracy._roc(scores, is_bd)[:-1], theirs, atol=1e-4)
    site = np.arange(len(scores)) % 3
    pairs = [is_bd[site == each].sum() * (~is_bd[site == each]).sum() for each in range(3)]
    own = [roc_auc_score(is_bd[site == each], scores[site == each]) for each in range(3)]
    assert statistics.area_under_curve(scores, is_bd, site).value == pytest.approx(
        np.average(own, weights=pairs)
    )


def test_proportions_ratios_and_net_benefit(patients):
    scores, is_bd = patients
    tn, fp, fn, tp = confusion_matrix(is_bd, scores > 0).ravel()
    assert statistics.proportion(tp, tp + fn)[1:] == pytest.approx(
        proportion_confint(tp, tp + fn, method="wilson")
    )
    table = Table2x2([[tp, fn], [fp, tn]])
    assert statistics.likelihood_ratio(scores > 0, is_bd) == pytest.approx(
        (table.riskratio, *table.riskratio_confint())
    )
    benefit = statistics.net_benefit(np.where(scores > 0, 0.5, 0.1), is_bd, 0.3).value
    assert benefit == pytest.approx((tp - fp * 0.3 / 0.7) / len(is_bd))


def test_calibration(patients):
    log_odds, is_bd = patients
    level = sm.GLM(is_bd, np.ones(len(is_bd)), sm.families.Binomial(), offset=log_odds).fit()
    line = sm.GLM(is_bd, sm.add_constant(log_odds), sm.families.Binomial()).fit()
    for ours, fit in zip(statistics.calibration(log_odds, is_bd), (level, line), strict=True):
        assert ours == pytest.approx((fit.params[-1], *fit.conf_int()[-1]), abs=1e-3)
    assert statistics.calibration(np.where(is_bd, 1.0, -1.0), is_bd)[1] is None


def test_a_difference_of_aucs_agrees_with_the_jackknife(patients):
    first, is_bd = patients
    second = first + np.random.default_rng(1).normal(size=len(first))

    def difference(kept):
        return roc_auc_score(is_bd[kept], first[kept]) - roc_auc_score(is_bd[kept], second[kept])

    everyone = np.arange(len(first))
    without = [difference(everyone != each) for each in everyone]
    ours = statistics.auc_difference(first, second, is_bd)
    assert ours.value == pytest.approx(difference(everyone))
    assert ours.high - ours.value == pytest.approx(
        1.96 * np.std(without) * np.sqrt(len(first) - 1), rel=0.03
    )


def test_the_intraclass_correlation_of_shrout_and_fleisss_example():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert statistics.intraclass_correlation(np.array(ratings, float)) == pytest.approx(
        (0.17, -0.13, 0.72), abs=0.006
    )


def test_the_association_agrees_with_fishers_test():
    site, is_bd = (
        np.repeat([0, 0, 1, 1], [7, 3, 2, 8]),
        np.repeat([True, False, True, False], [7, 3, 2, 8]),
    )
    assert statistics.association_p(site, is_bd) == pytest.approx(
        stats.fisher_exact([[7, 3], [2, 8]])[1], abs=0.015
    )


@pytest.mark.parametrize(
    ("half_width", "prevalence", "patients"),
    [(0.05, 0.2, 600), (0.05, 0.36, 420), (0.1, 0.2, 150), (0.1, 0.36, 105)],
)
def test_the_size_of_a_study(half_width, prevalence, patients):
    assert statistics.patients_needed(0.73, half_width, prevalence) == pytest.approx(
        patients, rel=0.04
    )


def coverage(count, trials=400):
    random, held = np.random.default_rng(count), {}
    for _ in range(trials):
        log_ratio, is_bd = sample(random, count)
        log_odds = log_ratio + special.logit(PREVALENCE)
        # Two sites, of nearly one diagnosis each, and with an offset between them.
        site = (is_bd ^ (random.random(count) < 0.2)).astype(int)
        retests = random.normal(size=(count // 4, 1)) + random.normal(size=(count // 4, 2))
        intercept, slope = statistics.calibration(log_odds, is_bd)
        benefit = PREVALENCE * (2 * TRUE_SENSITIVITY - 1)
        for name, figure, truth in (
            ("AUC", statistics.area_under_curve(log_ratio, is_bd), TRUE_AUC),
            ("within sites", statistics.area_under_curve(log_ratio + site, is_bd, site), TRUE_AUC),
            (
                "sensitivity",
                statistics.proportion((log_ratio[is_bd] > 0).sum(), is_bd.sum()),
                TRUE_SENSITIVITY,
            ),
            (
                "ratio",
                statistics.likelihood_ratio(log_ratio > 0, is_bd),
                TRUE_SENSITIVITY / (1 - TRUE_SENSITIVITY),
            ),
            ("intercept", intercept, 0),
            ("slope", slope, 1),
            (
                "net benefit",
                statistics.net_benefit(special.expit(log_odds), is_bd, PREVALENCE),
                benefit,
            ),
            (
                "gain",
                statistics.auc_difference(log_ratio, random.random(count), is_bd),
                TRUE_AUC - 0.5,
            ),
            ("retest", statistics.intraclass_correlation(retests), 0.5),
        ):
            held.setdefault(name, []).append(figure.low <= truth <= figure.high)
    return {name: float(np.mean(each)) for name, each in held.items()}


@pytest.mark.parametrize("count", [60, 300])
def test_every_interval_covers_the_truth_about_95_times_in_100(count):
    found = coverage(count)
    assert found == pytest.approx(dict.fromkeys(found, 0.95), abs=0.035)
