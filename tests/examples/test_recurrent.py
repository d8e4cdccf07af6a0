"""The programs of examples/recurrent, against the same formulas in NumPy."""

import numpy as np
import pytest

import char_rnn
import gru
import lstm
import tree_lstm
from recurrent import compile_with

HIDDEN = 20
pytestmark = pytest.mark.parametrize("target", ["interpreter", "cpu"])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gru_step(x, h, weight_ih, weight_hh, bias_ih, bias_hh):
    a, b = np.split(x @ weight_ih.T + bias_ih, 3, -1), np.split(h @ weight_hh.T + bias_hh, 3, -1)
    keep = sigmoid(a[1] + b[1])
    return (1 - keep) * np.tanh(a[2] + sigmoid(a[0] + b[0]) * b[2]) + keep * h


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)


def test_gru(target):
    weights = gru.make_weights(HIDDEN)
    x = np.random.default_rng(0).normal(size=(5, 3, gru.FEATURES))
    outputs, last = compile_with("gru", weights, target=target)(x)
    h = np.zeros((3, HIDDEN))
    for step, output in zip(x, outputs, strict=True):
        h = gru_step(step, h, *weights.values())
        assert_close(output, h)
    assert_close(last, h)


def test_lstm(target):
    weights = lstm.make_weights(HIDDEN)
    weight_ih, weight_hh, bias_ih, bias_hh = weights.values()
    x = np.random.default_rng(0).normal(size=(5, 3, lstm.FEATURES))
    outputs, *state = compile_with("lstm", weights, target=target)(x)
    h = c = np.zeros((3, HIDDEN))
    for step, output in zip(x, outputs, strict=True):
        i, f, g, o = np.split(step @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh, 4, -1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        assert_close(output, h)
    assert_close(state, [h, c])


def test_tree_lstm(target):
    w = tree_lstm.make_weights(HIDDEN)

    def encode(tree):
        word, children = tree.fields
        i, o, u, f = np.split(w["word.weight"] @ w["embedding.weight"][word] + w["word.bias"], 4)
        h, c = np.reshape([encode(child) for child in children], (-1, 2, HIDDEN)).transpose(1, 0, 2)
        i, o, u = np.stack([i, o, u]) + (w["children.weight"] @ h.sum(0)).reshape(3, HIDDEN)
        c = sigmoid(i) * np.tanh(u) + (sigmoid(f + h @ w["forget.weight"].T) * c).sum(0)
        return sigmoid(o) * np.tanh(c), c

    model = compile_with("tree_lstm", w, target=target)
    for size in (1, 2, 12):
        tree = tree_lstm.random_tree(size, np.random.default_rng(size))
        assert_close(model(tree), w["classes.weight"] @ encode(tree)[0] + w["classes.bias"])


def test_char_rnn(target):
    w = char_rnn.make_weights(HIDDEN)
    cell = [weight for name, weight in w.items() if name.startswith("cell.")]
    prompt, noise = [3, 1, 4], np.random.default_rng(0).gumbel(size=(20, len(char_rnn.ALPHABET)))
    h, text = np.zeros(HIDDEN), []
    for character in prompt:
        h = gru_step(w["embedding.weight"][character], h, *cell)
    for row in noise:
        text.append(np.argmax(w["scores.weight"] @ h + w["scores.bias"] + row))
        h = gru_step(w["embedding.weight"][text[-1]], h, *cell)

    model = compile_with("char_rnn", w, target=target)
    assert model(prompt, noise, -1) == text
    assert model(prompt, noise, text[7]) == text[: text.index(text[7])]
