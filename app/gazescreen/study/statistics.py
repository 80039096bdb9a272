"""A study's statistics, each with its 95% interval."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from gazescreen.common.arrays import Bools, Floats, Ints
from gazescreen.screening.discrimination import Z_95, auc, auc_variance, outscored

PERMUTATIONS = 2000
_MAX_COEFFICIENT = 50


class Figure(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, standard_error: float) -> "Figure":
        reach = Z_95 * float(standard_error)
        return cls(float(value), float(value) - reach, float(value) + reach)


def area_under_curve(scores: Floats, is_bd: Bools, site: Ints | None = None) -> Figure:
    """With sites, over the pairs of patients who share one."""
    found = auc(scores, is_bd, site)
    return Figure(found.value, *found.score_interval)


def auc_difference(first: Floats, second: Floats, is_bd: Bools) -> Figure:
    """The first's AUC less the second's, on the same patients, by DeLong's method."""

    def placements(own: Bools) -> Floats:
        beaten = [outscored(each[own], each[~own]) for each in (first, second)]
        return np.asarray((beaten[0] - beaten[1]) / (~own).sum())

    groups = placements(is_bd), placements(~is_bd)
    variance = sum(each.var(ddof=1) / len(each) for each in groups)
    return Figure.around(groups[0].mean(), np.sqrt(variance))


def proportion(count: int, total: int) -> Figure:
    """With Wilson's interval."""
    low, high = stats.binomtest(int(count), int(total)).proportion_ci(method="wilson")
    return Figure(count / total, float(low), float(high))


def likelihood_ratio(is_given: Bools, is_bd: Bools) -> Figure | None:
    """With Katz's interval; None if no patient of one group had that result."""
    counts = [(int(is_given[group].sum()), int(group.sum())) for group in (is_bd, ~is_bd)]
    if not (counts[0][0] and counts[1][0]):
        return None
    ratio = stats.contingency.relative_risk(*counts[0], *counts[1])
    return Figure(float(ratio.relative_risk), *map(float, ratio.confidence_interval()))


def mean(values: Floats) -> Figure:
    return Figure.around(values.mean(), values.std(ddof=1) / np.sqrt(len(values)))


def net_benefit(probability: Floats, is_bd: Bools, threshold: float) -> Figure:
    """True positives for each patient, less false ones weighed by the threshold's odds."""
    worth = np.where(is_bd, 1, -threshold / (1 - threshold))
    return mean(worth * (probability >= threshold))


def log_losses(log_odds: Floats, is_bd: Bools) -> Floats:
    return np.asarray(np.logaddexp(0, np.where(is_bd, -log_odds, log_odds)))


def logistic_fit(
    design: Floats, is_bd: Bools, offset: Floats | float = 0, ridge: float = 0
) -> tuple[Floats, Floats] | None:
    """The coefficients of (patients, terms) and their covariance; None if they have no limit."""
    penalty = ridge * np.eye(design.shape[1])

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_odds = design @ weights + offset
        value = log_losses(log_odds, is_bd).sum() + weights @ penalty @ weights / 2
        return value, design.T @ (special.expit(log_odds) - is_bd) + penalty @ weights

    def curvature(weights: Floats) -> Floats:
        probability = special.expit(design @ weights + offset)
        return np.asarray((design.T * probability * (1 - probability)) @ design + penalty)

    start = np.zeros(design.shape[1])
    weights = optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
    covariance = np.linalg.pinv(curvature(weights)).astype(np.float64)
    is_determined = np.linalg.matrix_rank(curvature(weights)) == len(weights)
    if not is_determined or np.sqrt(covariance.diagonal()).max() > _MAX_COEFFICIENT:
        return None
    return weights, covariance


def calibration(log_odds: Floats, is_bd: Bools) -> tuple[Figure | None, Figure | None]:
    """The intercept with the slope held at 1, and the slope. Perfect ones are 0 and 1."""
    ones = np.ones((len(is_bd), 1))
    fits = logistic_fit(ones, is_bd, log_odds), logistic_fit(np.c_[ones, log_odds], is_bd)
    intercept, slope = (fit and Figure.around(fit[0][-1], np.sqrt(fit[1][-1, -1])) for fit in fits)
    return intercept, slope


def intraclass_correlation(pairs: Floats) -> Figure | None:
    """ICC(1,1) of (people, visits), by Shrout and Fleiss; None if nothing varies."""
    people, visits = pairs.shape
    between, within = visits * pairs.mean(axis=1).var(ddof=1), pairs.var(axis=1, ddof=1).mean()
    if not within:
        return None
    freedom = people - 1, people * (visits - 1)
    ratios = between / within / np.array([1, *stats.f.ppf([0.975, 0.025], *freedom)])
    return Figure(*((ratios - 1) / (ratios + visits - 1)).tolist())


def association_p(stratum: Ints, is_bd: Bools) -> float:
    """How often diagnoses dealt at random would be as unevenly spread over the strata."""
    table = np.array([np.bincount(stratum, group) for group in (is_bd, ~is_bd)], np.int64)
    table = table[:, table.any(axis=0)]
    expected = stats.contingency.expected_freq(table)
    dealt = stats.random_table(table.sum(axis=1), table.sum(axis=0)).rvs(
        PERMUTATIONS, random_state=0
    )
    observed, *chance = ((np.concatenate([[table], dealt]) - expected) ** 2 / expected).sum(
        axis=(1, 2)
    )
    return float((1 + (np.array(chance) >= observed - 1e-9).sum()) / (1 + PERMUTATIONS))


def patients_needed(expected_auc: float, half_width: float, prevalence: float) -> int:
    """To estimate that AUC to within ± `half_width`, by Newcombe's variance."""

    def excess(total: float) -> float:
        variance = auc_variance(expected_auc, prevalence * total, (1 - prevalence) * total)
        return float(Z_95 * np.sqrt(variance) - half_width)

    return int(np.ceil(optimize.brentq(excess, 0.01, 1e9)))
