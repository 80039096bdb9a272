"""The region LSTM's gradients in one compiled call: autograd would add half to a step's time."""

import numpy as np

from gazescreen.common.arrays import Ints
from gazescreen.training.kernels import lstm_backward, lstm_forward, summed_rows
from gazescreen.training.products import Bits, Singles, aligned, compiled
from gazescreen.training.rounded import multiply, prepared, prepared_transpose, transposed_product

Parameters = tuple[Singles, Singles, Singles, Singles, Singles, Singles]
"""In the order of `RegionLSTM.parameters()`."""


@compiled
def _embed_dropped(
    embedding: Singles, tokens: Ints, sequences: Ints, keep: Bits
) -> tuple[Singles, Singles, Ints, Ints]:
    """Features, their masks and their tokens; then each step's row among those.

    As in Keras, a sequence keeps one input mask, so its visits to a region share a row.
    """
    row_of, count = np.full((len(keep), len(embedding)), -1), 0
    features, masks = np.empty((2, row_of.size, embedding.shape[1]), np.float32)
    embedded, rows = np.empty((2, len(tokens)), np.int64)
    for step in range(len(tokens)):
        sequence, token = sequences[step], tokens[step]
        if row_of[sequence, token] < 0:
            row_of[sequence, token], embedded[count] = count, token
            for k in range(embedding.shape[1]):
                masks[count, k] = 2 * keep[sequence, k]
                features[count, k] = embedding[token, k] * masks[count, k]
            count += 1
        rows[step] = row_of[sequence, token]
    return features[:count], masks[:count], embedded[:count], rows


@compiled
def _head_gradients(
    last: Singles, weight: Singles, bias: Singles, labels: Singles
) -> tuple[Singles, Singles, Singles]:
    """Of the mean cross-entropy of a two-way softmax: at its input, its weight and its bias."""
    slopes = weight[1] - weight[0]
    d_last, d_weight, d_bias = np.empty_like(last), np.zeros_like(weight), np.zeros_like(bias)
    for row in range(len(last)):
        score = bias[1] - bias[0]
        for k in range(len(slopes)):
            score += last[row, k] * slopes[k]
        d_score = np.float32((0.5 + 0.5 * np.tanh(score / 2) - labels[row]) / len(labels))
        d_bias[1] += d_score
        for k in range(len(slopes)):
            d_last[row, k] = d_score * slopes[k]
            d_weight[1, k] += d_score * last[row, k]
    d_weight[0], d_bias[0] = -d_weight[1], -d_bias[1]
    return d_last, d_weight, d_bias


@compiled
def region_gradients(
    parameters: Parameters, batch: tuple[Ints, Ints, Ints, Ints], keep: Bits, labels: Singles
) -> Parameters:
    embedding, recurrent, weight, bias, head_weight, head_bias = parameters
    tokens, sequences, step_sizes, order = batch
    features, masks, embedded, rows = _embed_dropped(embedding, tokens, sequences, keep)
    terms = aligned(len(features), len(bias))
    multiply(features, prepared_transpose(weight), terms)
    for row in range(len(terms)):
        for k in range(len(bias)):
            terms[row, k] += bias[k]
    last, tape = lstm_forward(terms, rows, step_sizes, order, recurrent, True, True)

    d_last, d_head_weight, d_head_bias = _head_gradients(last, head_weight, head_bias, labels)
    d_steps, d_recurrent = lstm_backward(tape, step_sizes, order, recurrent, d_last)
    d_terms, d_features = summed_rows(d_steps, rows, len(terms)), np.empty_like(features)
    multiply(d_terms, prepared(weight), d_features)
    d_embedding = summed_rows(d_features * masks, embedded, len(embedding))
    d_weight = transposed_product(d_terms, features)
    d_bias = summed_rows(d_terms, np.zeros_like(embedded), 1)[0]
    return d_embedding, d_recurrent, d_weight, d_bias, d_head_weight, d_head_bias
