"""For each model: which fits a set of subjects needs, and how they become one ONNX ensemble.

`train` and every fold of `evaluate` go through these, so what is evaluated is what ships.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from gazescreen.cohorts.cohort import Cohort
from gazescreen.common.arrays import Floats, Ints
from gazescreen.common.errors import InputError
from gazescreen.protocol.slides import load_protocol
from gazescreen.screening.cards import FACES_TASK, ModelSettings
from gazescreen.screening.encoders import TOKEN_ENCODERS
from gazescreen.screening.gaze_features import measure_fixations
from gazescreen.screening.inference import load_model
from gazescreen.screening.likelihood import ScoreDistribution, to_probability
from gazescreen.training.fitting import Fit, Recipe
from gazescreen.training.jobs import FitStore
from gazescreen.training.onnx_graph import to_onnx
from gazescreen.training.paper import LogisticRecipe, PaperRecipe
from gazescreen.training.candidates import CANDIDATES, DURATION_BASELINE, Candidate, choose
from gazescreen.training.slides import EncodedCohort, inner_splits
from gazescreen.training.statistics import best_threshold

MIN_GROUP_SUBJECTS = 4
PAPER_INNER_FOLDS = 3
DEFAULT_INNER_FOLDS = 4
DEFAULT_MAX_ERROR_DEG, DEFAULT_MAX_BIAS_DEG = 1.5, 1.0

PAPER_RECIPES: dict[str, PaperRecipe | LogisticRecipe] = {
    "lrcn": PaperRecipe("saliency", 3),
    **{f"lrcn-{count}conv": PaperRecipe("saliency", count) for count in (1, 2)},
    **{f"lstm-{name}": PaperRecipe(name) for name in ("semantic5", "semantic8", "grid3", "grid4")},
    **{f"logistic-{name}": LogisticRecipe(name) for name in ("semantic8", "grid4")},
}
CALIBRATED_RECIPES = {"default": CANDIDATES, "duration-only": (DURATION_BASELINE,)}


@dataclass(frozen=True)
class Ensemble:
    members: list[Fit]
    settings: ModelSettings

    def onnx_file(self, store: FitStore) -> bytes:
        members = [fit.recipe.member(store.weights(fit)) for fit in self.members]
        return to_onnx(members, self.settings)


class Trainer(ABC):
    def __init__(self, name: str, cohort: Cohort, data: EncodedCohort, seed: int) -> None:
        self.name, self.cohort, self.data, self.seed = name, cohort, data, seed

    @abstractmethod
    def fits(self, subjects: Ints) -> list[Fit]: ...

    @abstractmethod
    def ensembles(self, subjects: Ints, store: FitStore) -> tuple[Ensemble, list[Ensemble]]:
        """The model that these subjects give, and the candidates that it was chosen from."""

    def _inner_fits(self, recipe: Recipe, subjects: Ints, folds: int) -> list[Fit]:
        splits = inner_splits(self.data, subjects, folds, self.seed)
        return [Fit(recipe, self.data, *split, self.seed) for split in splits]

    def _validation_scores(self, fits: list[Fit], store: FitStore, as_probability: bool) -> Floats:
        """Each subject's pooled score from the fit that validated on them; NaN if none did."""
        pooled = np.full(len(self.data.site), np.nan)
        for fit in fits:
            slides = self.data.slides_of(fit.validation)
            scores = fit.recipe.scores(store.weights(fit), self.data.sequences.take(slides))
            values = to_probability(scores) if as_probability else scores
            pooled[fit.validation] = self.data.subject_means(values, self.data.owner[slides])
        return pooled

    def _settings(self, **fields: Any) -> ModelSettings:
        cohort = self.cohort
        return ModelSettings(
            name=self.name,
            task=cohort.task,
            protocol=load_protocol().name if cohort.task == FACES_TASK else None,
            positive=cohort.positive,
            negative=cohort.negative,
            **fields,
        )


class PaperTrainer(Trainer):
    """Three networks, each stopped on a third of the subjects; or one regression on them all."""

    def __init__(self, name: str, cohort: Cohort, seed: int) -> None:
        self._recipe = PAPER_RECIPES[name]
        self._is_network = isinstance(self._recipe, PaperRecipe)
        data = EncodedCohort.of(cohort, TOKEN_ENCODERS[self._recipe.encoding])
        super().__init__(name, cohort, data, seed)

    def fits(self, subjects: Ints) -> list[Fit]:
        inner = self._inner_fits(self._recipe, subjects, PAPER_INNER_FOLDS)
        whole = Fit(self._recipe, self.data, subjects, subjects[:0], self.seed)
        return inner if self._is_network else [*inner, whole]

    def ensembles(self, subjects: Ints, store: FitStore) -> tuple[Ensemble, list[Ensemble]]:
        fits, is_positive = self.fits(subjects), self.data.is_positive[subjects]
        inner = fits[:PAPER_INNER_FOLDS]
        pooled = self._validation_scores(inner, store, self._is_network)[subjects]
        probabilities = pooled if self._is_network else to_probability(pooled)
        settings = self._settings(
            encoding=self._recipe.encoding,
            pooling="mean probability" if self._is_network else "mean score",
            prevalence=is_positive.mean(),
            threshold=best_threshold(probabilities, is_positive),
        )
        return Ensemble(inner if self._is_network else fits[-1:], settings), []


class CalibratedTrainer(Trainer):
    """Fits every candidate; chooses and calibrates on validation subjects at shared sites."""

    def __init__(self, name: str, cohort: Cohort, seed: int) -> None:
        self._candidates = CALIBRATED_RECIPES[name]
        super().__init__(name, cohort, EncodedCohort.of(cohort, measure_fixations), seed)

    def fits(self, subjects: Ints) -> list[Fit]:
        return [fit for each in self._candidates for fit in self._candidate_fits(each, subjects)]

    def ensembles(self, subjects: Ints, store: FitStore) -> tuple[Ensemble, list[Ensemble]]:
        shared = self.data.at_shared_sites(subjects)
        is_positive = self.data.is_positive[shared]
        # A stated constant: a fold's own prevalence would give away the held-out label.
        prevalence = self.data.is_positive.mean()
        scores, ensembles = [], []
        for candidate in self._candidates:
            fits = self._candidate_fits(candidate, subjects)
            scores.append(self._validation_scores(fits, store, as_probability=False)[shared])
            settings = self._settings(
                encoding="features",
                pooling="mean score",
                score_distribution=ScoreDistribution.of(scores[-1], is_positive),
                prevalence=prevalence,
                threshold=prevalence,
                max_error_deg=DEFAULT_MAX_ERROR_DEG,
                max_bias_deg=DEFAULT_MAX_BIAS_DEG,
                candidate=candidate.name,
            )
            ensembles.append(Ensemble(fits, settings))
        return ensembles[choose(scores, is_positive)], ensembles

    def _candidate_fits(self, candidate: Candidate, subjects: Ints) -> list[Fit]:
        shared = self.data.at_shared_sites(subjects)
        pool = shared if candidate.shared_sites_only else subjects
        fits = self._inner_fits(candidate.recipe, pool, DEFAULT_INNER_FOLDS)
        if not all(len(self.data.at_shared_sites(fit.training)) for fit in fits):
            raise InputError(
                f"{self.name} needs both groups recorded at one site: at least 2 subjects of "
                "each among those it trains on. Otherwise it cannot tell the group from the setup."
            )
        return fits


def trainer_for(model: str, cohort: Cohort, seed: int) -> Trainer:
    """`model` is a name, or the folder of a model whose recipe is to be used again."""
    recipes = {*PAPER_RECIPES, *CALIBRATED_RECIPES}
    name = model if model in recipes else load_model(model).card.name
    if name not in recipes:
        raise InputError(f"This release has no recipe for a model named {name}.")
    if not cohort.positive:
        groups = ", ".join(sorted({each.group for each in cohort.subjects})[:10])
        raise InputError(f"Name the group to detect with --positive. The groups are: {groups}.")
    for group in (cohort.positive, cohort.negative):
        count = sum(each.group == group for each in cohort.subjects)
        if count < MIN_GROUP_SUBJECTS:
            cause = "is too small" if count else "lacks a group"
            raise InputError(
                f"The cohort {cause}: {group} has {count} subjects, and each of the two groups "
                f"needs at least {MIN_GROUP_SUBJECTS}."
            )
    return (PaperTrainer if name in PAPER_RECIPES else CalibratedTrainer)(name, cohort, seed)
