"""What a trainer keeps between steps: random state, running statistics, master weights and checkpoints."""

import pickle
from pathlib import Path

import ingot
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from onnx import numpy_helper

from tests.helpers.onnx_models import floats, onnx_runtime, parse

# The ratio of a dropout is a scalar weight.
pytestmark = pytest.mark.filterwarnings("ignore:the model does not say")

STORED = Path(__file__).parent / "stored/version1.checkpoint"
X, LABELS = floats(8, 4) * 2 + 1, floats(8, 4, seed=1)
NORM = {"scale": floats(4), "bias": floats(4, seed=1), "mean": floats(4, seed=2), "variance": floats(4) ** 2}


def network(training=1):
    """A product, batch norm and dropout."""
    return parse(
        f"""net (float[n, 4] x) => (float[n, 4] y) <float ratio = {{0.5}}, bool trains = {{{training}}}> {{
            p = MatMul(x, w)
            q{", m, v" * training} =
                BatchNormalization<training_mode = {training}>(p, scale, bias, mean, variance)
            y = Dropout(q, ratio, trains)
        }}""",
        w=floats(4, 4),
        **NORM,
    )


def losses(trainer, steps=3):
    return [trainer.step({"x": X}, LABELS) for _ in range(steps)]


def test_each_step_draws_a_new_mask_and_a_seed_repeats_the_run():
    def run(**options):
        return losses(ingot.Trainer(network(), ingot.SGD(0), "mean_squared_error", **options))

    seeded = run(seed=1)
    assert len({*seeded, *run(seed=2), *run(), *run()}) == 12
    assert run(seed=1) == seeded
    assert_allclose(run(seed=1, target="interpreter"), seeded, rtol=1e-5)


@pytest.mark.parametrize("target", ["cpu", "interpreter", "opencl"])
def test_batch_norm_updates_its_statistics_and_the_program_is_for_inference(target):
    trainer = ingot.Trainer(network(), ingot.SGD(0.1), "mean_squared_error", target=target)
    mean, variance = NORM["mean"], NORM["variance"]
    for _ in range(3):
        product = X @ trainer.weights["w"]
        mean, variance = 0.9 * mean + 0.1 * product.mean(0), 0.9 * variance + 0.1 * product.var(0)
        trainer.step({"x": X}, LABELS)
    weights = trainer.weights
    assert_allclose([weights["mean"], weights["variance"]], [mean, variance], rtol=1e-5)

    expected = network(training=0)
    for initializer in expected.graph.initializer:
        if initializer.name in weights:
            initializer.CopyFrom(numpy_helper.from_array(weights[initializer.name], initializer.name))
    assert "random_key" not in str(trainer.program())
    assert_allclose(
        ingot.compile(trainer.program())(X[:1]), onnx_runtime(expected).run(None, {"x": X[:1]})[0], atol=1e-5
    )


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_a_batch_norm_in_a_loop_updates_its_statistics_in_each_iteration(target):
    source = parse(
        """net (float[n, 4] x) => (float[n, 4] y) <int64 count = {3}, bool go = {1}> {
            y = Loop(count, go, x) <body = layer (int64 i, bool on, float[n, 4] h) => (bool still, next) {
                still = Identity(on)
                next, m, v =
                    BatchNormalization<training_mode = 1, momentum = 0.5>(h, scale, bias, mean, variance)
            }>
        }""",
        **NORM,
    )
    trainer = ingot.Trainer(source, ingot.SGD(0), "mean_squared_error", target=target)
    trainer.step({"x": X}, LABELS)
    # After the first iteration, the batch's mean is the bias.
    assert_allclose(trainer.weights["mean"], (NORM["mean"] + X.mean(0)) / 8 + NORM["bias"] * 0.75, atol=1e-5)


def test_inference_drops_a_mask_that_is_written_out_and_keeps_other_noise():
    source = parse(
        """net (float[n, 4] x) => (float[n, 4] y, float[n, 4] sampled) <float keep = {0.8}> {
            noise = RandomUniformLike(x)
            kept = Less(noise, keep)
            mask = Cast<to = 1>(kept)
            factor = Div(mask, keep)
            p = MatMul(x, w)
            y = Mul(p, factor)
            sampled = RandomNormalLike(x)
        }""",
        w=np.eye(4, dtype=np.float32),
    )
    trainer = ingot.Trainer(source, ingot.SGD(), "mean_squared_error", target="interpreter")
    model = ingot.compile(trainer.program(), "interpreter")
    (y, sampled), (_, again) = model(X), model(X)
    assert_array_equal(y, X)
    assert (sampled != again).any()


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_small_updates_of_narrow_weights_add_up_and_survive_a_checkpoint(dtype):
    program = ingot.parse(f"""ingot 1
    function main(x: {dtype}[1]) {{
      w = constant(value = {dtype}[1] {{1}}, weight = "w")
      loss = multiply(w, x)
      return loss
    }}""")
    trainer = ingot.Trainer(program, ingot.SGD(2**-14))
    for step in range(256):
        trainer.step({"x": [1.0]})
        trainer = pickle.loads(pickle.dumps(trainer)) if step == 2 else trainer
    assert trainer.weights["w"].dtype == {"f16": np.float16, "bf16": ml_dtypes.bfloat16}[dtype]
    assert trainer.program().weights["w"].tolist() == [1 - 2**-6]


def test_masks_and_tables_of_positions_are_not_trained_by_default():
    angles = np.arange(8)[:, None] / 100.0 ** (np.arange(4) / 4)
    fixed = {
        "causal": np.tril(np.ones((8, 8))),
        "additive": np.triu(np.full((8, 8), -1e4), 1),
        "positions": np.stack([np.sin(angles), np.cos(angles)], -1).reshape(8, 8),
    }
    padded = np.vstack([np.zeros(8), floats(7, 8) / 4])
    learnt = {"identity": np.eye(8), "zeros": np.zeros((8, 8)), "ones": np.ones((8, 8)), "padded": padded}
    source = parse(
        f"net (double[8, 8] x) => (double[8, 8] y) {{ y = Sum(x, {', '.join(fixed | learnt)}) }}",
        **fixed,
        **learnt,
    )
    options = {"optimizer": ingot.SGD(), "loss": "mean_squared_error", "target": "interpreter"}
    with pytest.warns(UserWarning, match='"positions" is not trained, because it looks like a mask or a pos'):
        guessing = ingot.Trainer(source, **options)
    assert (set(guessing.weights), set(guessing.assumptions)) == (set(learnt), set(fixed))
    told = ingot.Trainer(source, trainable=fixed, **options)
    assert (set(told.weights), told.assumptions) == (set(fixed), {})


def test_a_role_decides_and_is_saved(tmp_path):
    roles = {"learned": "parameter", "fixed": "frozen", "fused": "folded", "unknown": ""}
    constants = (
        f'{name} = constant(value = f32[] {{2}}, weight = "{name}", role = "{role}")'
        for name, role in roles.items()
    )
    text = f"""ingot 1
    function main(x: f32[]) {{
      {" ".join(constants)}
      a = multiply(learned, fixed) b = multiply(fused, unknown) c = add(a, b) loss = add(c, x)
      return loss
    }}"""
    ingot.parse(text).with_weights({"fixed": 3.0, "x": 1.0}).save(tmp_path / "net.graph")
    trainer = ingot.Trainer(tmp_path / "net.graph", ingot.SGD(), target="interpreter")
    assert set(trainer.weights) == {"learned", "fused", "x"}
    assert trainer.assumptions == {
        "fused": "is trained in place of the parameters that the exporter folded into it",
        "unknown": "is not trained, because it is a scalar",
    }
    with pytest.raises(ingot.Error, match="the role must be parameter"):
        ingot.parse(text.replace("frozen", "thawed"))


def exported_with_equal_parameters(producer, copy):
    source = parse(
        f"""net (float[n, 4] x) => (float[n, 4] y) {{
            [Identity_0] second = Identity(first)
            [Identity_1] "{copy}" = Identity(w)
            a = Gemm(x, w, first)
            y = Gemm(a, "{copy}", second)
        }}""",
        w=floats(4, 4),
        first=np.zeros(4, np.float32),
    )
    source.producer_name = producer
    return source


@pytest.mark.parametrize(("producer", "matrices"), [("pytorch", {"w", "v"}), ("tf2onnx", {"w"})])
def test_parameters_that_an_exporter_merged_are_trained_apart(producer, matrices):
    source = exported_with_equal_parameters(producer, "v")
    trainer = ingot.Trainer(source, ingot.SGD(0.1), "mean_squared_error", target="interpreter")
    losses(trainer, 1)
    assert set(trainer.weights) == {"first", "second", *matrices}
    assert (trainer.weights["first"] != trainer.weights["second"]).all()


def test_a_merged_weight_that_may_be_tied_is_trained_only_by_name():
    source = exported_with_equal_parameters("pytorch", "onnx::MatMul_7")
    options = {"optimizer": ingot.SGD(), "loss": "mean_squared_error", "target": "interpreter"}
    with pytest.raises(ingot.Error, match='may have merged several parameters into weight "w"'):
        ingot.Trainer(source, **options)
    assert set(ingot.Trainer(source, trainable=["w"], **options).weights) == {"w"}


@pytest.mark.parametrize(
    ("how", "options"),
    [
        (ingot.Adam(0.01, weight_decay=0.1, decoupled_weight_decay=True), {}),
        (ingot.SGD(0.01, momentum=0.9, nesterov=True), {"trainable": ["w"], "dims": {"n": 8}, "seed": 3}),
        (ingot.Adam(0.01), {"target": "opencl"}),
    ],
)
def test_a_checkpoint_and_a_pickle_resume_to_the_bit(tmp_path, how, options):
    trainer = ingot.Trainer(network(), how, "mean_squared_error", **options)
    losses(trainer)
    trainer.learning_rate /= 3
    with pytest.raises(ingot.Error, match="labels"):
        trainer.step({"x": X}, LABELS[:2])
    trainer.save(path := tmp_path / "run.checkpoint")
    assert list(tmp_path.iterdir()) == [path]
    copies = [ingot.Trainer.load(path), pickle.loads(pickle.dumps(trainer))]
    path.write_bytes(b"")
    expected = losses(trainer)
    for copy in copies:
        assert (copy.steps, copy.learning_rate) == (3, 0.01 / 3)
        assert losses(copy) == expected
        assert_equal(copy.weights, trainer.weights)
        assert_array_equal(ingot.compile(copy.program())(X), ingot.compile(trainer.program())(X))


def test_a_checkpoint_of_version_1_resumes():
    """The stored checkpoint holds `network()` after three steps of Adam(0.01) with the seed 1."""
    trainer = ingot.Trainer(network(), ingot.Adam(0.01), "mean_squared_error", seed=1)
    resumed = ingot.Trainer.load(STORED, target="interpreter")
    assert resumed.steps == 3
    assert_allclose(losses(resumed), losses(trainer, 6)[3:], rtol=1e-4)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda file: file[:-1] + bytes([file[-1] ^ 1]), "is damaged"),
        (lambda file: file[:-1], "beyond the end"),
        (lambda file: file.replace(b'"version":1', b'"version":2'), "has version 2"),
        (lambda file: file.replace(b'"version":1', b'"version"?1'), "settings are malformed"),
        (lambda file: file.replace(b"ingot.checkpoint", b"other.checkpoint"), 'no entry "ingot.checkpoint"'),
        (lambda file: file.replace(b"moment2/w", b"moment3/w"), 'lacks the state "moment2/w"'),
        (lambda file: pickle.dumps(file), "cannot read"),
    ],
)
def test_a_bad_checkpoint_is_refused(tmp_path, damage, complaint):
    (path := tmp_path / "bad.checkpoint").write_bytes(damage(STORED.read_bytes()))
    with pytest.raises(ingot.Error, match=complaint):
        ingot.Trainer.load(path, target="interpreter")
