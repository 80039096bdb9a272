"""Measures of how well probabilities separate two groups."""

import numpy as np
from scipy import stats

from gazescreen.common.arrays import Bools, Floats, Ints
from gazescreen.screening.discrimination import in_mixed_strata
from gazescreen.screening.evidence import LogLoss, RankSum, VerdictRecord
from gazescreen.screening.likelihood import to_log_odds
from gazescreen.session.contents import Verdict

BOOTSTRAP_DRAWS = 5000


def log_loss(
    probabilities: Floats, is_positive: Bools, site: Ints, assumed: Floats
) -> LogLoss | None:
    """`assumed` is the prevalence behind each probability."""
    mixed = in_mixed_strata(is_positive, site)
    if not mixed.any():
        return None
    evidence = (to_log_odds(probabilities) - to_log_odds(assumed))[mixed]
    is_positive = is_positive[mixed]
    prior, sign = to_log_odds(is_positive.mean()), np.where(is_positive, -1, 1)
    model, fixed = np.logaddexp(0, sign * (prior + evidence)), np.logaddexp(0, sign * prior)
    random = np.random.default_rng(0)
    gains = sum(
        random.choice(group, (BOOTSTRAP_DRAWS, len(group))).sum(axis=1)
        for group in ((fixed - model)[is_positive], (fixed - model)[~is_positive])
    )
    low, high = np.quantile(gains / len(model), [0.025, 0.975])
    return LogLoss(model=model.mean(), prevalence_alone=fixed.mean(), gain_interval=(low, high))


def verdict_record(verdict: Verdict, is_given: Bools, is_positive: Bools) -> VerdictRecord:
    """The interval is Katz's. A verdict that was never wrong is taken to have been wrong once."""
    groups = is_given[is_positive], is_given[~is_positive]
    (positives_given, positives), (negatives_given, negatives) = (
        (int(each.sum()), len(each)) for each in groups
    )
    was_never_right = not (positives_given if verdict == "leans_bd" else negatives_given)
    low, high = stats.contingency.relative_risk(
        max(positives_given, 1), positives, max(negatives_given, 1), negatives
    ).confidence_interval(0.9)
    return VerdictRecord(
        verdict=verdict,
        positives_given=positives_given,
        positives=positives,
        negatives_given=negatives_given,
        negatives=negatives,
        ratio_interval=(min(low, 1), max(high, 1)) if was_never_right else (low, high),
    )


def rank_sum(first: Floats, second: Floats) -> RankSum:
    """Wilcoxon's test; z is positive if `first` tends to be larger."""
    z, p = stats.ranksums(first, second)
    return RankSum(z=z, p=p)


def best_threshold(probabilities: Floats, is_positive: Bools) -> float:
    """The cut, midway between two subjects, with the highest balanced accuracy."""
    levels = np.unique(probabilities)
    if len(levels) == 1:
        return float(levels[0])
    cuts = (levels[1:] + levels[:-1]) / 2
    positives_below, negatives_below = (
        np.searchsorted(np.sort(group), cuts) / len(group)
        for group in (probabilities[is_positive], probabilities[~is_positive])
    )
    return float(cuts[np.argmax(negatives_below - positives_below)])
