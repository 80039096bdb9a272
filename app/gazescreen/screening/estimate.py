"""One person's probability, its interval and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazescreen.common.arrays import Floats
from gazescreen.common.errors import InputError
from gazescreen.gaze.scanpath import Scanpath
from gazescreen.screening.cards import ModelSettings
from gazescreen.screening.distortions import distortions_of_size
from gazescreen.screening.inference import Scorer
from gazescreen.screening.likelihood import to_log_odds, to_probability
from gazescreen.session.contents import Verdict

INTERVAL_LEVEL = 0.9
"""A verdict is a one-sided claim, so this makes each at the 5% level."""
STUDY_ERROR_DEG = 0.5
"""The stated accuracy of the study's tracker."""
_DRAWS = 2000


@dataclass(frozen=True)
class Estimate:
    probability: float
    interval: tuple[float, float]
    prevalence: float
    verdict: Verdict
    slide_probabilities: tuple[float, ...]


def estimate(
    model: Scorer,
    scanpaths: Sequence[Scanpath],
    *,
    error_deg: float,
    prevalence: float | None = None,
) -> Estimate:
    """The interval covers slide sampling, the model's uncertainty and a bias of `error_deg`."""
    settings = model.settings
    prevalence = settings.prevalence if prevalence is None else prevalence
    if not 0 < prevalence < 1:
        raise InputError("The prevalence must lie between 0 and 1.")
    values = _slide_values(model, scanpaths)
    evidence = _log_ratio(settings, values.mean())

    # The same seed for everyone: the same gaze always gives the same interval.
    random = np.random.default_rng(0)
    slides, members = (
        random.multinomial(count, np.full(count, 1 / count), _DRAWS) / count
        for count in values.shape
    )
    draws = _log_ratio(settings, np.einsum("ds,sm,dm->d", slides, values, members), random)
    low, high = np.quantile(draws, [(1 - INTERVAL_LEVEL) / 2, (1 + INTERVAL_LEVEL) / 2])
    changes = [0.0]
    if error_deg > 0:
        for distort in distortions_of_size(error_deg):
            changes.append(log_ratio(model, distort(scanpaths)) - float(evidence))
    low, high = min(low, evidence) + min(changes), max(high, evidence) + max(changes)

    prior = to_log_odds(prevalence)
    slide_evidence = _log_ratio(settings, values.mean(axis=1))
    return Estimate(
        probability=float(to_probability(prior + evidence)),
        interval=(float(to_probability(prior + low)), float(to_probability(prior + high))),
        prevalence=prevalence,
        verdict="leans_bd" if low > 0 else "leans_mdd" if high < 0 else "inconclusive",
        slide_probabilities=tuple(to_probability(prior + slide_evidence).tolist()),
    )


def log_ratio(model: Scorer, scanpaths: Sequence[Scanpath]) -> float:
    """What this gaze adds to the log-odds, whatever the prevalence."""
    return float(_log_ratio(model.settings, _slide_values(model, scanpaths).mean()))


def probability(model: Scorer, scanpaths: Sequence[Scanpath]) -> float:
    """As `estimate` gives it, without the work of an interval."""
    prior = to_log_odds(model.settings.prevalence)
    return float(to_probability(prior + log_ratio(model, scanpaths)))


def _slide_values(model: Scorer, scanpaths: Sequence[Scanpath]) -> Floats:
    """What is averaged over slides and members."""
    if not scanpaths:
        raise InputError("There are no slides to score.")
    scores = model.slide_scores(scanpaths)
    return to_probability(scores) if model.settings.pooling == "mean probability" else scores


def _log_ratio(
    settings: ModelSettings, pooled: Floats, random: np.random.Generator | None = None
) -> Floats:
    if settings.score_distribution is not None:
        return settings.score_distribution.log_ratio(pooled, random)
    log_odds = to_log_odds(pooled) if settings.pooling == "mean probability" else pooled
    return log_odds - to_log_odds(settings.prevalence)
