"""Measures of how well probabilities separate two groups."""

import numpy as np
from scipy import optimize, stats

from gazescreen.common.arrays import Bools, Floats, Ints
from gazescreen.screening.evidence import Auc, Confound, LogLoss, RankSum, VerdictRecord
from gazescreen.screening.likelihood import to_log_odds
from gazescreen.session.contents import Verdict
from gazescreen.training.slides import in_mixed_strata

Z_95 = 1.959964
BOOTSTRAP_DRAWS = 5000


def _wins(scores: Floats, is_positive: Bools, stratum: Ints) -> tuple[Floats, Floats]:
    """For each positive: the negatives of its stratum that it outscores, and how many there are."""
    wins, pairs = [], []
    for score, own in zip(scores[is_positive], stratum[is_positive], strict=True):
        rivals = scores[~is_positive & (stratum == own)]
        wins.append((score > rivals).sum() + (score == rivals).sum() / 2)
        pairs.append(len(rivals))
    return np.array(wins, float), np.array(pairs, float)


def auc(scores: Floats, is_positive: Bools, stratum: Ints | None = None) -> Auc:
    """With strata, only subjects of one stratum are compared."""
    wins, pairs = _wins(
        scores, is_positive, np.zeros(len(scores), int) if stratum is None else stratum
    )
    value = wins.sum() / pairs.sum()
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    return Auc(
        value=value,
        wald_interval=modified_wald_interval(value, positives + negatives),
        score_interval=score_interval(value, positives, negatives),
        positives=positives,
        negatives=negatives,
    )


def modified_wald_interval(value: float, subjects: int) -> tuple[float, float]:
    """Kottas, Kuss and Zapf (2014), with the continuity correction, as in the paper."""
    reach = Z_95 * np.sqrt(value * (1 - value) / (0.75 * subjects - 1)) + 1 / (2 * subjects)
    return max(0, value - reach), min(1, value + reach)


def score_interval(value: float, positives: int, negatives: int) -> tuple[float, float]:
    """Every AUC under whose Hanley–McNeil variance this one is plausible (Newcombe 2006)."""

    def excess(true: float) -> float:
        shape = (1 - true) / (2 - true) + true / (1 + true)
        variance = true * (1 - true) * (1 + ((positives + negatives) / 2 - 1) * shape)
        return (true - value) ** 2 - Z_95**2 * variance / (positives * negatives)

    inside = min(max(value, 1e-9), 1 - 1e-9)
    return (
        optimize.brentq(excess, 0, inside) if value > 0 else 0,
        optimize.brentq(excess, inside, 1) if value < 1 else 1,
    )


def within_auc(scores: Floats, is_positive: Bools, stratum: Ints) -> Auc | None:
    mixed = in_mixed_strata(is_positive, stratum)
    return auc(scores[mixed], is_positive[mixed], stratum[mixed]) if mixed.any() else None


def confound(scores: Floats, is_positive: Bools, stratum: Ints) -> Confound | None:
    """None if everyone was recorded alike."""
    if len(np.unique(stratum)) < 2:
        return None
    positive_share = np.bincount(stratum, is_positive) / np.bincount(stratum).clip(1)
    wins, pairs = _wins(scores, is_positive, stratum)
    wins, pairs = wins[pairs > 0], pairs[pairs > 0]
    dropping_one = None
    if len(pairs) > 1:
        without = (wins.sum() - wins) / (pairs.sum() - pairs)
        dropping_one = without.min(), without.max()
    return Confound(
        alone=auc(positive_share[stratum], is_positive),
        within=within_auc(scores, is_positive, stratum),
        within_dropping_one=dropping_one,
    )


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
