"""The default model's candidates, and the rule that chooses one."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from gazescreen.common.arrays import Bools, Floats, Ints
from gazescreen.protocol.slides import load_protocol
from gazescreen.screening.encoders import MAX_FIXATIONS, Sequences
from gazescreen.screening.gaze_features import (
    FEATURES,
    TYPICAL_DISTANCE,
    dither_ms,
    to_common_grain,
)
from gazescreen.screening.likelihood import ScoreDistribution
from gazescreen.training.fitting import Fit, Recipe, Weights, network_scores, restored, weights_of
from gazescreen.training.onnx_graph import Member
from gazescreen.training.slides import EncodedCohort

UNITS = 8
STEPS = 120
SUBJECTS_PER_STEPS = 80
"""A cohort with more subjects than this trains for longer, in proportion."""
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.01
SUBJECTS_PER_GROUP = 8
SLIDES_PER_SUBJECT = 4
MAX_DURATION_ERROR_MS = 33
"""One sample at 30 Hz: two segmenters can differ by this much in every fixation."""
HALF_DEGREE = 0.5 / load_protocol().layout.image_height_deg / TYPICAL_DISTANCE
"""In the units of the `height` feature."""
_HEIGHT = FEATURES.index("height")


class DwellLSTM(nn.Module):
    """Scores a slide by the mean of its states, so that every dwell counts alike."""

    def __init__(self, features: tuple[str, ...]) -> None:
        super().__init__()
        self.columns = [FEATURES.index(name) for name in features]
        self.lstm = nn.LSTM(len(features), UNITS, batch_first=True)
        self.head = nn.Linear(UNITS, 1)

    def forward(self, slides: Sequences) -> Tensor:
        lengths = torch.from_numpy(slides.lengths)[:, None]
        steps = slides.steps[:, : slides.lengths.max(initial=1), self.columns]
        states = self.lstm(torch.from_numpy(steps))[0]
        is_real = (torch.arange(steps.shape[1]) < lengths)[..., None]
        scores: Tensor = self.head((states * is_real).sum(dim=1) / lengths.clip(1))[:, 0]
        return scores


@dataclass(frozen=True)
class DwellRecipe:
    """A small LSTM, trained for a fixed time on scores pooled over a subject's slides."""

    features: tuple[str, ...]

    def train(self, fit: Fit, random: np.random.Generator) -> Weights:
        data, network = fit.data, DwellLSTM(self.features)
        adam = torch.optim.Adam(
            network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
        )
        steps = int(STEPS * max(1, len(fit.training) / SUBJECTS_PER_STEPS))
        labels = torch.tensor([0.0, 1.0]).repeat_interleave(SUBJECTS_PER_GROUP)
        for step, slides in enumerate(_draw_batches(data, fit.training, steps, random)):
            scores = network(_disturbed(data.sequences.take(slides), random))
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
        spread = np.float32(max(scores.std(), 1e-6))
        weights["head.weight"] /= spread
        weights["head.bias"] = (weights["head.bias"] - np.float32(scores.mean())) / spread
        return weights

    def scores(self, weights: Weights, slides: Sequences) -> Floats:
        network = restored(DwellLSTM(self.features), weights)
        return network_scores(network, to_common_grain(slides))

    def member(self, weights: Weights) -> Member:
        inputs = np.zeros((4 * UNITS, len(FEATURES)), np.float32)
        inputs[:, [FEATURES.index(name) for name in self.features]] = weights["lstm.weight_ih_l0"]
        biases = weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"]
        lstm = inputs, weights["lstm.weight_hh_l0"], biases
        head, intercept = weights["head.weight"][0], float(weights["head.bias"][0])
        return Member(None, lstm, head, intercept, is_mean=True)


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


def lowered(slides: Sequences, by: Floats | float) -> Sequences:
    """With gaze lower on the face by so many half degrees: one number, or (slides, 1)."""
    steps = slides.steps.copy()
    steps[..., _HEIGHT] += HALF_DEGREE * by
    return Sequences(steps, slides.lengths)


def _disturbed(slides: Sequences, random: np.random.Generator) -> Sequences:
    """As another calibration and another segmenter might have given each subject's slides."""
    count = len(slides.lengths)
    subjects = count // SLIDES_PER_SUBJECT
    shift, lengthening = (
        each.repeat(SLIDES_PER_SUBJECT)[:, None]
        for each in (random.normal(size=subjects), random.uniform(-1, 1, subjects))
    )
    noise_ms = dither_ms(*random.random((2, count, MAX_FIXATIONS)))
    return to_common_grain(lowered(slides, shift), noise_ms + MAX_DURATION_ERROR_MS * lengthening)


@dataclass(frozen=True)
class MeanRecipe:
    """A baseline: a slide's mean of one feature. Only its direction is learnt."""

    feature: str

    def train(self, fit: Fit, random: np.random.Generator) -> Weights:
        data = fit.data
        means = data.subject_means(self._means(data.sequences), data.owner)[fit.training]
        is_positive = data.is_positive[fit.training]
        is_larger = means[is_positive].mean() >= means[~is_positive].mean()
        return {"sign": np.array([1 if is_larger else -1], np.float32)}

    def scores(self, weights: Weights, slides: Sequences) -> Floats:
        return self._means(slides) * weights["sign"]

    def member(self, weights: Weights) -> Member:
        head = weights["sign"] * (np.array(FEATURES) == self.feature)
        return Member(None, None, head, 0, is_mean=True)

    def _means(self, slides: Sequences) -> Floats:
        values = to_common_grain(slides).steps[..., FEATURES.index(self.feature)]
        return np.asarray(values.sum(axis=1) / slides.lengths.clip(1))


_PLAIN = ("height", "duration")
_FACES = (*_PLAIN, "sad face", "changed face")
_PLACES = (*_FACES, "x", "saccade length", "saccade x", "saccade y")
CANDIDATES: dict[str, Recipe] = {
    "height and duration": DwellRecipe(_PLAIN),
    "with faces": DwellRecipe(_FACES),
    "with faces and saccades": DwellRecipe(_PLACES),
}
"""Simplest first."""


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
