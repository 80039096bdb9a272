"""The fast networks against plain PyTorch, with the same weights and dropout masks."""

import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.literal_lrcn import LiteralLRCN, saliency_maps
from gazescreen.screening.encoders import MAX_FIXATIONS, TOKEN_ENCODERS, pad
from gazescreen.training.fitting import network_scores
from gazescreen.training.jobs import one_core
from gazescreen.training.layers import Adam, Dropout, Packed, gradients_of
from gazescreen.training.networks import LRCN, RegionLSTM

LENGTHS = np.array([3, 35, 1, 12, 12, 7, 20, 9])
LABELS = np.array([0, 0, 1, 1, 1, 1, 1, 1], np.float32)


@pytest.fixture(autouse=True)
def _one_core():
    with one_core():
        yield


class RecordedDropout(Dropout):
    def __init__(self):
        super().__init__(np.random.default_rng(1))
        self.masks = []

    def keep(self, *shape):
        self.masks.append(super().keep(*shape))
        return self.masks[-1]


def random_slides(encoding):
    encoder = TOKEN_ENCODERS[encoding]
    xy = np.random.default_rng(0).normal(0.5, 0.35, (LENGTHS.sum(), 2))
    slide = np.repeat(np.arange(len(LENGTHS)), LENGTHS)
    return pad(encoder.tokens(xy), slide, len(LENGTHS), encoder.vocabulary)


def shared_parameters(fast, lstm, head):
    """Each fast parameter, its literal twin, and whether one is the other's transpose."""
    torch.nn.init.zeros_(lstm.bias_hh_l0)
    return [
        (fast.lstm.project.weight, lstm.weight_ih_l0, False),
        (fast.lstm.project.bias, lstm.bias_ih_l0, False),
        (fast.lstm.recurrent, lstm.weight_hh_l0, True),
        (fast.head.weight, head.weight, False),
        (fast.head.bias, head.bias, False),
    ]


def copy_weights(pairs):
    with torch.no_grad():
        for fast, literal, transposed in pairs:
            literal.copy_(fast.t() if transposed else fast)


def assert_same_outputs(fast_scores, literal_scores):
    torch.testing.assert_close(fast_scores, literal_scores, atol=1e-5, rtol=1e-4)


def loss_of(scores):
    return binary_cross_entropy_with_logits(scores, torch.from_numpy(LABELS))


def assert_same_gradients(network, gradients, literal_scores, pairs, tolerance):
    loss_of(literal_scores).backward()
    found = dict(zip(network.parameters(), gradients, strict=True))
    assert len(pairs) == len(found)
    for fast, literal, transposed in pairs:
        expected = literal.grad.t() if transposed else literal.grad
        assert expected.norm() > 0
        assert (torch.from_numpy(found[fast]) - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("convolutions", [1, 2, 3])
@pytest.mark.parametrize("with_dropout", [False, True])
def test_lrcn_matches_the_literal_one(convolutions, with_dropout):
    torch.manual_seed(convolutions)
    fast, literal = LRCN(convolutions), LiteralLRCN(convolutions).eval()
    for layer in fast.convolutions:
        torch.nn.init.uniform_(layer.bias, -0.03, 0.02)  # both blank and active backgrounds
    pairs = shared_parameters(fast, literal.lstm, literal.head)
    pairs += [
        (fast.maxout_weights, literal.maxout.weight, True),
        (fast.maxout_bias, literal.maxout.bias, False),
    ]
    for name in ("convolutions", "dense"):
        twins = (getattr(each, name).parameters() for each in (fast, literal))
        pairs += [(*pair, False) for pair in zip(*twins, strict=True)]
    copy_weights(pairs)

    slides = random_slides("saliency")
    batch, dropout, masks = Packed.of(slides), RecordedDropout(), None
    if with_dropout:
        scores = fast.dropped_scores(batch, dropout)
        gradients = fast.gradients(batch, LABELS, RecordedDropout())
        step = np.repeat(np.arange(len(batch.step_sizes)), batch.step_sizes)
        masks = [torch.zeros(len(LENGTHS), MAX_FIXATIONS, m.shape[1]) for m in dropout.masks[:3]]
        for mask, drawn in zip(masks, dropout.masks, strict=False):
            mask[batch.sequence, step] = torch.from_numpy(drawn).float()
        masks.append(torch.from_numpy(dropout.masks[3])[:, None])
    else:
        scores = fast(batch)
        gradients = gradients_of(loss_of(scores), fast)
    expected = literal(saliency_maps(slides), slides.lengths, masks)
    assert_same_outputs(scores, expected)
    # Rounding can put one ReLU, or one maxout's choice, on the other side of zero.
    assert_same_gradients(fast, gradients, expected, pairs, 5e-3)


def test_region_lstm_matches_pytorchs():
    torch.manual_seed(0)
    fast = RegionLSTM(8)
    embedding = torch.nn.Parameter(torch.empty(8, 128))
    lstm, head = torch.nn.LSTM(128, 128, batch_first=True), torch.nn.Linear(128, 2)
    pairs = [*shared_parameters(fast, lstm, head), (fast.embedding, embedding, False)]
    copy_weights(pairs)
    slides, dropout = random_slides("semantic8"), RecordedDropout()

    def literal(mask):
        states, _ = lstm(embedding[slides.steps.clip(max=7)] * mask)
        logits = head(states[np.arange(len(LENGTHS)), LENGTHS - 1])
        return logits[:, 1] - logits[:, 0]

    assert_same_outputs(fast(Packed.of(slides)), literal(1))
    gradients = fast.gradients(Packed.of(slides), LABELS, dropout)
    expected = literal(2 * torch.from_numpy(dropout.masks[0])[:, None])
    assert_same_gradients(fast, gradients, expected, pairs, 1e-3)


def test_scoring_gives_the_same_without_keeping_gradients():
    network, batch = LRCN(3), Packed.of(random_slides("saliency").take(np.arange(100) % 8))
    with torch.no_grad():
        scores = network(batch)
    torch.testing.assert_close(scores, network(batch))


def test_scores_for_use_are_not_rounded():
    torch.manual_seed(0)
    network, slides = RegionLSTM(8), random_slides("semantic8")
    lstm, head = torch.nn.LSTM(128, 128, batch_first=True), torch.nn.Linear(128, 2)
    with torch.no_grad():
        network.embedding *= 50  # as large as after training
        copy_weights(shared_parameters(network, lstm, head))
        states, _ = lstm(network.embedding[slides.steps.clip(max=7)])
        expected = head(states[np.arange(len(LENGTHS)), LENGTHS - 1]).diff()[:, 0]
        assert (network(Packed.of(slides)) - expected).abs().max() > 2e-6
    np.testing.assert_allclose(network_scores(network, slides), expected, rtol=0, atol=2e-6)


def test_adam_matches_pytorchs():
    ours, theirs = torch.nn.Linear(5, 1), torch.nn.Linear(5, 1)
    theirs.load_state_dict(ours.state_dict())
    adam, reference = Adam(ours, 0.01), torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-7)
    inputs = torch.linspace(-1, 2, 20).view(4, 5)
    for _ in range(20):
        adam.step(gradients_of(ours(inputs).square().sum(), ours))
        reference.zero_grad()
        theirs(inputs).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.weight, theirs.weight)


def test_a_batch_of_slides_with_no_fixation_on_the_grid_trains_nothing_but_the_head():
    network = RegionLSTM(9)
    batch = Packed.of(pad(np.zeros(0, int), np.zeros(0, int), 2, 9))
    *others, head_bias = network.gradients(batch, np.ones(2, np.float32), RecordedDropout())
    assert not any(each.any() for each in others)
    assert head_bias.tolist() == [0.5, -0.5]
