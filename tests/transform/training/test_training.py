"""Training steps against NumPy, and fine-tuning from ONNX to a saved program."""

import re

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers.paths import ROOT

DIGITS = ROOT / "examples/digits"
LINEAR = """ingot 1
function main(x: f64[n, 5], w: f64[5, 3], b: f64[3]) {
  p = matmul(x, w)
  y = add(p, b)
  chances = softmax(y, axis = 1)
  return y, chances
}"""
random = np.random.default_rng(0)
FIRST = {"b": random.normal(size=3), "w": random.normal(size=(5, 3))}
X = random.normal(size=(4, 5))
CLASSES = np.array([2, 0, -100, 1])


def linear():
    return ingot.parse(LINEAR).with_weights(FIRST)


def squared_error(y, labels):
    return np.mean((y - labels) ** 2), 2 * (y - labels) / y.size


def cross_entropy(y, labels):
    chances = np.exp(y) / np.exp(y).sum(axis=1, keepdims=True)
    chosen = labels[:, None] == np.arange(3)
    return -np.log(chances[chosen]).mean(), (chances - chosen) * (labels >= 0)[:, None] / chosen.sum()


def move(how, rate, step, weight, gradient, moments):
    """PyTorch's documented formulas."""
    if getattr(how, "decoupled_weight_decay", False):
        weight = weight * (1 - rate * how.weight_decay)
    else:
        gradient = gradient + how.weight_decay * weight
    if isinstance(how, ingot.SGD):
        moments[0] = how.momentum * moments[0] + gradient
        return weight - rate * (gradient + how.momentum * moments[0] if how.nesterov else moments[0])
    moments[0] = how.beta1 * moments[0] + (1 - how.beta1) * gradient
    moments[1] = how.beta2 * moments[1] + (1 - how.beta2) * gradient**2
    scale = np.sqrt(moments[1] / (1 - how.beta2**step)) + how.epsilon
    return weight - rate * moments[0] / (1 - how.beta1**step) / scale


@pytest.mark.parametrize(
    ("how", "loss", "output", "target"),
    [
        (ingot.SGD(0.1), "mean_squared_error", None, "cpu"),
        (ingot.SGD(0.1, momentum=0.9, weight_decay=0.1), "cross_entropy", "y", "cpu"),
        (ingot.SGD(0.1, momentum=0.5, nesterov=True), "cross_entropy", "chances", "interpreter"),
        (ingot.Adam(0.1, weight_decay=0.1), "cross_entropy", "chances", "cpu"),
        (
            ingot.Adam(0.1, beta1=0, weight_decay=0.1, decoupled_weight_decay=True),
            "mean_squared_error",
            "y",
            "cpu",
        ),
        (ingot.Adam(0.1), "cross_entropy", None, "opencl"),
    ],
)
def test_steps_follow_the_formulas(how, loss, output, target):
    trainer = ingot.Trainer(linear(), how, loss, output=output, target=target)
    judge, labels = (cross_entropy, CLASSES) if loss == "cross_entropy" else (squared_error, X[:, :3])
    weights, moments = dict(FIRST), {name: [0, 0] for name in FIRST}
    for step, rows in enumerate([4, 2, 4, 3], 1):
        x, rate = X[:rows], trainer.learning_rate
        value, slope = judge(x @ weights["w"] + weights["b"], labels[:rows])
        assert trainer.step({"x": x}, labels[:rows]) == pytest.approx(value, rel=1e-12)
        for name, gradient in {"w": x.T @ slope, "b": slope.sum(axis=0)}.items():
            weights[name] = move(how, rate, step, weights[name], gradient, moments[name])
            np.testing.assert_allclose(trainer.weights[name], weights[name], rtol=1e-10)
        trainer.learning_rate = rate / 2


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_a_failed_step_changes_nothing(target):
    disturbed, calm = (
        ingot.Trainer(linear(), ingot.Adam(0.1), "cross_entropy", target=target) for _ in range(2)
    )
    faults = [
        (X, [0, 1, 2, 3], r'"labels" holds 3 at \[3\]; node "cross_entropy" takes 0 to 2'),
        (X, [0, -1, 2, 0], "holds -1"),
        (X, [0, 1], "labels"),
        (X, None, r"the labels are missing; the loss takes int64\[n\]"),
        (X.T, CLASSES, 'input "x"'),
    ]
    for x, labels, complaint in faults:
        with pytest.raises(ingot.Error, match=complaint):
            disturbed.step({"x": x}, labels)
        assert disturbed.step({"x": X}, CLASSES) == calm.step({"x": X}, CLASSES)


def test_a_program_may_compute_its_own_loss_and_unused_weights_stay():
    program = ingot.parse("""ingot 1
    function main(x: f16[2]) {
      w = constant(value = f16[2] {1, 2}, weight = "w")
      unused = constant(value = f16[2] {5, 6}, weight = "unused")
      scalar = constant(value = f16[] {2}, weight = "scalar")
      a = multiply(w, x)
      b = multiply(a, scalar)
      loss = reduce_sum(b, axes = [0])
      return loss
    }""")
    with pytest.warns(UserWarning, match='"scalar" is not trained, because it is a scalar'):
        trainer = ingot.Trainer(program, ingot.SGD(0.25, weight_decay=1))
    assert trainer.step({"x": [1.0, 3.0]}) == 14
    weights = {name: value.tolist() for name, value in trainer.program().weights.items()}
    assert weights == {"w": [0.25, 0], "unused": [5, 6], "scalar": 2}
    with pytest.raises(ingot.Error, match='no gradient for weight "unused"'):
        ingot.Trainer(program, ingot.SGD(), trainable=["unused", "w"])


def test_an_onnx_model_is_fine_tuned_saved_and_compiled(tmp_path):
    samples = np.loadtxt(DIGITS / "samples.txt", dtype=np.float32)
    pixels, labels = samples[:, 1:].reshape(-1, 1, 8, 8) / 16, 9 - samples[:, 0].astype(int)
    source = ingot.read(DIGITS / "digits.onnx")
    initializers = onnx.load(DIGITS / "digits.onnx").graph.initializer
    assert set(source.weights) == {each.name for each in initializers}

    trainer = ingot.Trainer(source, ingot.Adam(0.01), "cross_entropy")
    for _ in range(60):
        trainer.step({"pixels": pixels}, labels)
    trainer.program().save(tmp_path / "tuned.graph")
    assert ingot.compile(tmp_path / "tuned.graph")(pixels).argmax(axis=1).tolist() == labels.tolist()
    for each in initializers:
        np.testing.assert_array_equal(source.weights[each.name], onnx.numpy_helper.to_array(each))
    np.testing.assert_equal(ingot.read(tmp_path / "tuned.graph").weights, trainer.weights)


def test_batch_norm_keeps_its_statistics():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    net (float[n, 2] x) => (float[n, 2] y)
    <float[2] scale = {1, 1}, float[2] bias = {0, 0}, float[2] mean = {1, 2}, float[2] variance = {3, 4}>
    { y = BatchNormalization(x, scale, bias, mean, variance) }""")
    assert set(ingot.Trainer(model, ingot.SGD(), "mean_squared_error").weights) == {"scale", "bias"}


@pytest.mark.parametrize(
    ("attempt", "complaint"),
    [
        (lambda: ingot.Trainer(linear(), ingot.SGD()), "is f64[n, 3], not a scalar loss"),
        (lambda: ingot.Trainer(linear(), ingot.SGD(), "hinge"), 'no loss "hinge"; there are cross_entropy'),
        (lambda: ingot.Trainer(linear(), ingot.SGD(), output="z"), 'no output "z"; it has "y", "chances"'),
        (lambda: ingot.Trainer(linear(), ingot.SGD(), trainable="x"), 'no weight "x"'),
        (lambda: ingot.Trainer(ingot.parse(LINEAR), ingot.SGD()), "no weight to train"),
        (lambda: ingot.Trainer(linear(), ingot.SGD(float("nan"))), "the learning rate is nan"),
        (lambda: ingot.Trainer(linear(), ingot.SGD(nesterov=True)), "nesterov needs a momentum"),
        (lambda: ingot.Trainer(linear(), ingot.Adam(beta2=1)), "less than 1"),
        (lambda: ingot.Trainer(linear(), "adam"), "not str"),
        (lambda: linear().with_weights({"w": X}), '"w" is f64[5, 3], and cannot be given f64[4, 5]'),
        (lambda: linear().with_weights({"v": X}), 'no weight or input "v"'),
    ],
)
def test_mistakes_are_named(attempt, complaint):
    with pytest.raises(ingot.Error, match=re.escape(complaint)):
        attempt()
