"""The default model's candidates, and the rule that chooses one."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from gazescreen.common.arrays import Bools, Floats, Ints
from gazescreen.screening.encoders import MAX_FIXATIONS, Sequences
from gazescreen.screening.gaze_features import FEATURES, FIRST_SPATIAL, dither_ms, to_common_grain
from gazescreen.screening.likelihood import ScoreDistribution
from gazescreen.training.fitting import Fit, Recipe, Weights, network_scores, restored, weights_of
from gazescreen.training.layers import Dropout, FinalStateLSTM, adam_for
from gazescreen.training.onnx_graph import Member
from gazescreen.training.slides import EncodedCohort

UNITS = 32
EPOCHS = 15
MIN_STEPS = 100
LEARNING_RATE = 0.005
SUBJECTS_PER_GROUP = 8
SLIDES_PER_SUBJECT = 4
MAX_GAIN_ERROR = 0.15
MAX_DURATION_ERROR_MS = 33
"""One sample at 30 Hz: two segmenters can differ by this much in every fixation."""


class FeatureLSTM(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = features
        self.lstm = FinalStateLSTM(features, UNITS)
        self.head = nn.Linear(UNITS, 1)

    def forward(self, slides: Sequences, dropout: Dropout | None = None) -> Tensor:
        state = self.lstm(torch.from_numpy(slides.steps[..., : self.features]), slides.lengths)
        if dropout is not None:
            state = dropout(state)
        scores: Tensor = self.head(state)[:, 0]
        return scores


@dataclass(frozen=True)
class RobustRecipe:
    """A small LSTM, trained for a fixed time on scores pooled over a subject's slides."""

    features: int
    """It reads this many of `FEATURES`, from the first."""

    def train(self, fit: Fit, random: np.random.Generator) -> Weights:
        data, network = fit.data, FeatureLSTM(self.features)
        adam, dropout = adam_for(network, LEARNING_RATE), Dropout(random)
        batch_slides = 2 * SUBJECTS_PER_GROUP * SLIDES_PER_SUBJECT
        steps = max(MIN_STEPS, EPOCHS * len(data.slides_of(fit.training)) // batch_slides)
        labels = torch.tensor([0.0, 1.0]).repeat_interleave(SUBJECTS_PER_GROUP)
        for step, slides in enumerate(_draw_batches(data, fit.training, steps, random)):
            scores = network(_disturbed(data.sequences.take(slides), random), dropout)
            pooled = scores.view(-1, SLIDES_PER_SUBJECT).mean(dim=1)
            adam.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
            adam.zero_grad()
            torch.autograd.backward(binary_cross_entropy_with_logits(pooled, labels))
            adam.step()

        # Members are averaged and calibrated together, so each is put on one scale.
        weights = weights_of(network)
        subjects = data.at_shared_sites(fit.training)
        slides = data.slides_of(subjects[~data.is_positive[subjects]])
        scores = network_scores(network, to_common_grain(data.sequences.take(slides)))
        spread = np.float32(max(scores.std(), 1e-2))
        weights["head.weight"] /= spread
        weights["head.bias"] = (weights["head.bias"] - np.float32(scores.mean())) / spread
        return weights

    def scores(self, weights: Weights, slides: Sequences) -> Floats:
        network = restored(FeatureLSTM(self.features), weights)
        return network_scores(network, to_common_grain(slides))

    def member(self, weights: Weights) -> Member:
        inputs, recurrent, biases = restored(FeatureLSTM(self.features), weights).lstm.arrays()
        inputs = np.pad(inputs, [(0, 0), (0, len(FEATURES) - self.features)])
        head, intercept = weights["head.weight"][0], float(weights["head.bias"][0])
        return Member(None, (inputs, recurrent, biases), head, intercept)


def _draw_batches(
    data: EncodedCohort, subjects: Ints, steps: int, random: np.random.Generator
) -> Ints:
    """The groups weigh the same, as do a group's sites, whatever their number of slides."""
    drawn = []
    for is_positive in (False, True):
        group = subjects[data.is_positive[subjects] == is_positive]
        weight = 1 / np.bincount(data.site[group])[data.site[group]]
        drawn.append(random.choice(group, (steps, SUBJECTS_PER_GROUP), p=weight / weight.sum()))
    owner = np.hstack(drawn).repeat(SLIDES_PER_SUBJECT, axis=1)
    first, end = (np.searchsorted(data.owner, owner, side) for side in ("left", "right"))
    return random.integers(first, end)


def _disturbed(slides: Sequences, random: np.random.Generator) -> Sequences:
    """As another tracker and segmenter might have given them. Offsets change no feature."""
    count = len(slides.lengths)
    noise_ms = dither_ms(*random.random((2, count, MAX_FIXATIONS)))
    subjects = count // SLIDES_PER_SUBJECT
    errors = random.uniform(-1, 1, (subjects, 2)).repeat(SLIDES_PER_SUBJECT, axis=0)
    slides = to_common_grain(slides, noise_ms + MAX_DURATION_ERROR_MS * errors[:, :1])
    slides.steps[..., FIRST_SPATIAL:] *= 1 + MAX_GAIN_ERROR * errors[:, 1:, None]
    return slides


@dataclass(frozen=True)
class DurationRecipe:
    """The baseline: a slide's mean log duration. Only its direction is learnt."""

    def train(self, fit: Fit, random: np.random.Generator) -> Weights:
        data = fit.data
        means = data.subject_means(self._durations(data.sequences), data.owner)[fit.training]
        is_positive = data.is_positive[fit.training]
        is_longer = means[is_positive].mean() >= means[~is_positive].mean()
        return {"sign": np.array([1 if is_longer else -1], np.float32)}

    def scores(self, weights: Weights, slides: Sequences) -> Floats:
        return self._durations(slides) * weights["sign"]

    def member(self, weights: Weights) -> Member:
        return Member(None, None, np.pad(weights["sign"], (0, len(FEATURES) - 1)), 0, is_mean=True)

    @staticmethod
    def _durations(slides: Sequences) -> Floats:
        return np.asarray(
            to_common_grain(slides).steps[..., 0].sum(axis=1) / slides.lengths.clip(1)
        )


@dataclass(frozen=True)
class Candidate:
    name: str
    recipe: Recipe
    shared_sites_only: bool


CANDIDATES = tuple(
    Candidate(f"{name}, {sites}", RobustRecipe(FEATURES.index(last) + 1), sites == "same setup")
    for name, last in (
        ("timing", "changed face"),
        ("saccades", "saccade y"),
        ("positions", "y from usual"),
    )
    for sites in ("same setup", "all setups")
)
"""Simplest first."""
DURATION_BASELINE = Candidate("duration only", DurationRecipe(), shared_sites_only=True)


def choose(scores: list[Floats], is_positive: Bools) -> int:
    """The first candidate whose separation is within one standard error of the best one's."""
    found = [ScoreDistribution.of(each, is_positive) for each in scores]
    best = int(np.argmax([each.separation for each in found]))
    residuals = [
        (each - fit.negative_mean) / fit.sd - fit.separation * is_positive
        for each, fit in zip(scores, found, strict=True)
    ]
    for index in range(best):
        # The same subjects give both scores, so the error is that of a paired difference.
        error = np.std(residuals[best] - residuals[index]) * found[best].separation_variance ** 0.5
        if found[best].separation - found[index].separation <= error:
            return index
    return best
