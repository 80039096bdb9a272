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
from gazescreen.screening.encoders import TOKEN_ENCODERS, Sequences
from gazescreen.screening.gates import DEFAULT_TOLERANCE
from gazescreen.screening.gaze_features import measure_dwells
from gazescreen.screening.inference import load_model
from gazescreen.screening.likelihood import ScoreDistribution, to_probability
from gazescreen.training.candidates import CANDIDATES, MeanRecipe, choose, lowered
from gazescreen.training.fitting import Fit, Recipe
from gazescreen.training.jobs import FitStore
from gazescreen.training.onnx_graph import to_onnx
from gazescreen.training.paper import LogisticRecipe, PaperRecipe
from gazescreen.training.slides import EncodedCohort, inner_splits
from gazescreen.training.statistics import best_threshold

MIN_GROUP_SUBJECTS = 4
PAPER_INNER_FOLDS = 3
DEFAULT_INNER_FOLDS = 4
STATION_SD = 0.5
"""The study's two setups differ by about half an SD, in height and in duration."""
MAX_SHIFT_CHANGE = 0.08
"""The most that an unmeasured half degree may move a typical subject's probability."""

PAPER_RECIPES: dict[str, PaperRecipe | LogisticRecipe] = {
    "lrcn": PaperRecipe("saliency", 3),
    **{f"lrcn-{count}conv": PaperRecipe("saliency", count) for count in (1, 2)},
    **{f"lstm-{name}": PaperRecipe(name) for name in ("semantic5", "semantic8", "grid3", "grid4")},
    **{f"logistic-{name}": LogisticRecipe(name) for name in ("semantic8", "grid4")},
}
CALIBRATED_RECIPES: dict[str, dict[str, Recipe]] = {
    "default": CANDIDATES,
    **{f"{name}-only": {f"{name} only": MeanRecipe(name)} for name in ("duration", "height")},
}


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

    def _validation_scores(
        self,
        fits: list[Fit],
        store: FitStore,
        as_probability: bool = False,
        sequences: Sequences | None = None,
    ) -> Floats:
        """Each subject's pooled score from the fit that validated on them; NaN if none did."""
        pooled = np.full(len(self.data.site), np.nan)
        for fit in fits:
            slides = self.data.slides_of(fit.validation)
            scores = fit.recipe.scores(
                store.weights(fit), (sequences or self.data.sequences).take(slides)
            )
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
    """Fits, chooses and calibrates at sites that have both groups, so never learns a site."""

    def __init__(self, name: str, cohort: Cohort, seed: int) -> None:
        self._candidates = CALIBRATED_RECIPES[name]
        super().__init__(name, cohort, EncodedCohort.of(cohort, measure_dwells), seed)

    def fits(self, subjects: Ints) -> list[Fit]:
        recipes = self._candidates.values()
        return [fit for recipe in recipes for fit in self._candidate_fits(recipe, subjects)]

    def ensembles(self, subjects: Ints, store: FitStore) -> tuple[Ensemble, list[Ensemble]]:
        shared = self.data.at_shared_sites(subjects)
        # A stated constant: a fold's own prevalence would give away the held-out label.
        is_depressed = [not each.is_remitted for each in self.cohort.compared]
        prevalence = self.data.is_positive[is_depressed].mean()
        scores, ensembles = [], []
        for name, recipe in self._candidates.items():
            fits = self._candidate_fits(recipe, subjects)
            scores.append(self._validation_scores(fits, store)[shared])
            distribution = ScoreDistribution.of(scores[-1], self.data.is_positive[shared])
            if self.cohort.task == FACES_TASK:
                moved = lowered(self.data.sequences, 1)
                changes = self._validation_scores(fits, store, sequences=moved)[shared] - scores[-1]
                distribution = _for_any_station(distribution, np.abs(changes).mean())
            settings = self._settings(
                encoding="dwells",
                pooling="mean score",
                score_distribution=distribution,
                prevalence=prevalence,
                threshold=prevalence,
                max_error_deg=DEFAULT_TOLERANCE.mean_error_deg,
                max_bias_deg=DEFAULT_TOLERANCE.face_bias_deg,
                signal_limits=DEFAULT_TOLERANCE.signal,
                candidate=name,
            )
            ensembles.append(Ensemble(fits, settings))
        return ensembles[choose(scores, self.data.is_positive[shared])], ensembles

    def _candidate_fits(self, recipe: Recipe, subjects: Ints) -> list[Fit]:
        fits = self._inner_fits(recipe, self.data.at_shared_sites(subjects), DEFAULT_INNER_FOLDS)
        if not all(len(self.data.at_shared_sites(fit.training)) for fit in fits):
            raise InputError(
                f"{self.name} needs both groups recorded at one site: at least 2 subjects of "
                "each among those it trains on. Otherwise it cannot tell the group from the setup."
            )
        return fits


def _for_any_station(distribution: ScoreDistribution, half_degree: float) -> ScoreDistribution:
    """`half_degree` is how far a shift of 0.5° moves a subject's score."""
    # A probability changes by at most a quarter of its log-odds' change.
    change = distribution.trusted_separation * half_degree / distribution.sd / 4
    weight = min(1 / (1 + STATION_SD**2), MAX_SHIFT_CHANGE / max(change, 1e-9))
    return distribution.changed(station_sd=STATION_SD, weight=weight)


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
