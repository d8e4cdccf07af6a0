import json
import re
from dataclasses import replace

import ingot
import numpy as np
import pytest
from ingot import Encoding, Scheme
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from tests.helpers.command import output_of
from tests.helpers.paths import ROOT, TESTS
from tests.helpers.quantizable import (
    count_of,
    images,
    language_model,
    linear,
    network,
    normal,
    perceptron,
    relative_error,
    residual_network,
    rows,
    tokens,
)

# Only the quantized activations then differ from the float model.
PLAIN = Scheme(smoothing=False, bias_correction=False, method="minmax")
IDENTITY = np.eye(64, dtype=np.float32)


def raises(text):
    return pytest.raises(ingot.Error, match=re.escape(text))


def first_output(model, inputs):
    return next(iter(model.run(inputs).values()))


def error_of(source, inputs, precision, calibration=None, **options):
    exact = first_output(ingot.compile(source, "interpreter"), inputs)
    model = ingot.compile(source, precision=precision, calibration=calibration, **options)
    return relative_error(first_output(model, inputs), exact)


def quantized(source, precision="int8", calibration=None, **options):
    """Quantizes from a profile, which spares the compiles that measure errors."""
    if isinstance(calibration, list | dict):
        calibration = ingot.calibrate(source, calibration)
    return ingot.quantize(source, precision, calibration, **options)


def program_of(*arguments, **options):
    return quantized(*arguments, **options).program


def precisions_in(report):
    return [layer.float_because or layer.precision for layer in report.layers]


def precisions_of(*arguments, **options):
    return precisions_in(quantized(*arguments, **options).report)


def interpreted(source, precision, x, calibration=None):
    return ingot.compile(source, "interpreter", precision=precision, calibration=calibration)(x)


@pytest.mark.parametrize(
    ("make", "data"), [(residual_network, images), (language_model, tokens)], ids=["residual", "language"]
)
@pytest.mark.parametrize(
    ("precision", "is_calibrated", "most"),
    [
        ("int8", True, 0.03),
        ("int8", False, 0.02),
        ("w8", False, 0.015),
        ("w4", False, 0.2),
        ("w4", True, 0.15),
        ("w8a8", False, 0.02),
        ("w4a8", True, 0.15),
    ],
)
def test_each_precision_stays_near_f32_on_other_data(make, data, precision, is_calibrated, most):
    """Four bits put a layer off by 8%, and the errors of up to six layers in a row add as squares."""
    calibration = [data(seed=seed) for seed in (1, 2)] if is_calibrated else None
    assert 1e-4 < error_of(make(), data(), precision, calibration) < most


def test_the_digit_classifier_loses_under_half_a_point():
    pixels, labels = load_digits(return_X_y=True)
    pixels = pixels.astype(np.float32).reshape(-1, 1, 8, 8) / 16
    source = ROOT / "examples/digits/digits.onnx"
    # Most of these digits trained it, so they are also tried with noise, which makes many close calls.
    quantized = ingot.compile(source, precision="int8", calibration=[{"pixels": pixels[:100]}])
    exact = ingot.compile(source)
    noisy = np.clip(np.tile(pixels[100:], (4, 1, 1, 1)) + 0.3 * normal(4 * 1697, 1, 8, 8), 0, 1)
    for x, answers, ceiling in [(pixels[100:], labels[100:], 1), (noisy, np.tile(labels[100:], 4), 0.95)]:
        accuracy = np.mean(exact(x).argmax(axis=1) == answers)
        assert 0.5 < accuracy <= ceiling
        assert accuracy - np.mean(quantized(x).argmax(axis=1) == answers) < 0.005


def test_a_convolutional_region_is_quantized_once_for_each_stored_value():
    program = program_of(residual_network(), calibration=[images()])
    # The input, `lit`, `block`, `between`, `projection`, `features` and the mean. The pool moves integers.
    assert count_of("quantize", program) == 7
    assert count_of("batch_norm", program) == 0


def test_a_residual_stream_that_feeds_a_layer_norm_stays_float():
    text = str(program_of(language_model(), PLAIN, [tokens()]))
    decoded = re.findall(r"\n *(\w+): [^=]*= dequantize", text)
    sums = re.findall(r"= add[^\n]*", text)
    assert len(decoded) == 7
    assert len(sums) == 2
    assert not any(re.search(rf"\b{name}\b", line) for name in decoded for line in sums)


def test_a_quantized_program_is_saved_and_compiled_for_any_target(tmp_path):
    program = program_of(residual_network(), calibration=[images()])
    program.save(tmp_path / "residual.graph")
    x = images(2, seed=1)["x"]
    expected = ingot.compile(program, "interpreter")(x)
    # A quantized value may round the other way where sums differ in their last bit.
    for target in ("cpu", "x86-64-v2", "opencl"):
        assert relative_error(ingot.compile(tmp_path / "residual.graph", target)(x), expected) < 5e-3


def test_every_instruction_set_gives_the_same_bits():
    program = program_of(residual_network(), calibration=[images()])
    x = images(8, seed=1)["x"]
    expected = ingot.compile(program, "x86-64-v2")(x)
    for target in ("x86-64-v3", "cpu"):
        assert_array_equal(ingot.compile(program, target)(x), expected)


@pytest.mark.parametrize("precision", ["int8", "w8", "w4", "w4a8"])
def test_a_module_with_tied_embeddings_is_under_30_percent(tmp_path, precision):
    source = network(
        """tied (int64[n] ids) => (float[n, 4096] y) {
            embedded = Gather(table, ids)
            mixed = MatMul(embedded, w)
            turned = Transpose(table)
            y = MatMul(mixed, turned)
        }""",
        table=(4096, 256),
        w=(256, 256),
    )
    ingot.compile(source).save(tmp_path / "f32.ingot")
    ingot.compile(source, precision=precision).save(tmp_path / "small.ingot")
    assert (tmp_path / "small.ingot").stat().st_size < 0.3 * (tmp_path / "f32.ingot").stat().st_size


def test_w4_leaves_a_table_and_the_layer_that_scores_it_eight_bits():
    assert precisions_of(language_model(), "w4") == ["i8", "f32 x i4/32", "f32 x i4/32", "f32 x i8"]


def rounded_by_blocks(x):
    blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % 32)]).reshape(len(x), -1, 32)
    greatest = np.abs(blocks).max(axis=-1, keepdims=True)
    return (np.rint(blocks * (127 / greatest)) * greatest / 127).reshape(len(x), -1)[:, : x.shape[1]]


@pytest.mark.parametrize(("precision", "depth"), [("w8", 100), ("w4", 96), ("w4", 20)])
def test_a8_is_the_same_weights_times_activations_rounded_by_blocks(tmp_path, precision, depth):
    source, x = linear(normal(depth, 40)), normal(9, depth)
    x[:, 3] *= 50
    expected = interpreted(source, precision, rounded_by_blocks(x))
    assert relative_error(interpreted(source, precision, x), expected) > 1e-3
    program_of(source, precision + "a8").save(tmp_path / "a8.graph")
    assert "encode_activations" in output_of(f"show {tmp_path}/a8.graph --stage fused")
    for target in ("interpreter", "cpu", "x86-64-v2", "opencl"):
        model = ingot.compile(tmp_path / "a8.graph", target)
        assert relative_error(model(x), expected) < 1e-5
        assert relative_error(model(x[:1]), expected[:1]) < 1e-5


def test_a8_rounds_the_inputs_of_matrix_products_alone():
    rounded = "dynamic i8/32 x "
    assert precisions_of(language_model(), "w4a8") == ["i8", *[rounded + "i4/32"] * 2, rounded + "i8"]
    assert set(precisions_of(residual_network(), "w8a8")) == {"f32 x i8", "slower", rounded + "i8"}
    assert precisions_of(perceptron(), "w8", rules={"second": "w4a8"})[1] == rounded + "i4/32"
    report = ingot.quantize(linear(normal(64, 8)), "w8a8", [rows()], budget=0.05).report
    assert precisions_in(report) == [rounded + "i8"]


def test_a_cache_still_grows_in_place():
    program = program_of(language_model(), "w8")
    model = ingot.compile(program)
    decoder = model.stateful({"present": "past"})
    past = np.zeros((0, 128), np.float32)
    for ids in ([3, 1, 4], [1], [5]):
        logits, past = model(ids, past)
        assert_array_equal(decoder.run({"ids": ids})["logits"], logits)


def test_products_in_a_loop_find_their_ranges_as_they_run():
    source = network(
        "lstm (float[n, 1, 32] x) => (float[n, 1, 1, 32] y) { y = LSTM<hidden_size = 32>(x, w, r) }",
        w=normal(1, 128, 32) / 6,
        r=normal(1, 128, 32, seed=1) / 6,
    )
    data = [{"x": normal(64, 1, 32)}]
    report = ingot.quantize(source, "int8", data).report
    assert precisions_in(report) == ["u8 x i8", "dynamic u8 x i8"]
    assert 0 < report.layers[1].sensitivity < report.outputs[0].error < 0.02


def test_weights_on_the_left_and_in_half_precision_are_quantized_too():
    left = network("left (float[64, n] x) => (float[64, n] y) { y = MatMul(w, x) }", w=(64, 64))
    half = network(
        "half (float16[n, 64] x) => (float16[n, 64] y) { y = MatMul(x, w) }", w=normal(64, 64).astype("f2")
    )
    assert 2e-3 < error_of(left, {"x": normal(64, 5)}, "w8") < 0.01
    assert 2e-3 < error_of(half, {"x": normal(5, 64) / 8}, "w8") < 0.01


def test_weights_that_are_not_finite_stay_float():
    weights = normal(64, 96)
    weights[3, 5] = -np.inf
    assert precisions_of(perceptron(w1=weights), "w8") == ["non-finite", "f32 x i8", "f32 x i8"]


@pytest.mark.parametrize("calibration", [None, [{"x": np.zeros((4, 64), np.float32)}]])
def test_zeros_stay_zeros(calibration):
    weights = normal(64, 32)
    weights[:, 7] = 0
    model = ingot.compile(linear(weights), precision="int8", calibration=calibration)
    assert_array_equal(model(np.zeros((2, 64), np.float32)), np.zeros((2, 32)))
    assert_array_equal(model(normal(2, 64))[:, 7], [0, 0])
    assert model(np.zeros((0, 64), np.float32)).shape == (0, 32)


def on_grid(values, axis, encoding):
    """Rounds to the nearest of the levels that just cover the values along an axis."""
    low, high = values.min(axis, keepdims=True, initial=0), values.max(axis, keepdims=True, initial=0)
    levels = 2**encoding.bits
    scale = 2 * np.maximum(-low, high) / (levels - 2) if encoding.symmetric else (high - low) / (levels - 1)
    if encoding.power_of_two:
        scale = 2 ** np.ceil(np.log2(scale))
    zero = levels // 2 if encoding.symmetric else np.rint(-low / scale)
    return (np.clip(np.rint(values / scale) + zero, 0, levels - 1) - zero) * scale


def assert_on_grid(actual, expected):
    """A value within a rounding error of a tie may take either level."""
    assert np.mean(~np.isclose(actual, expected, rtol=0, atol=2e-6 * np.abs(expected).max())) < 0.005


@pytest.mark.parametrize(
    "encoding",
    [
        Encoding(),
        Encoding(by="tensor"),
        Encoding(signed=False, symmetric=False),
        Encoding(signed=False, power_of_two=True),
        Encoding(bits=12, symmetric=False, by="group", group_size=16),
        Encoding(bits=3, by="tensor"),
    ],
    ids=repr,
)
def test_weights_take_the_levels_that_their_encoding_describes(encoding):
    weights = normal(64, 40) * normal(40)
    shape, axis = {"tensor": ((-1,), 0), "channel": ((64, 40), 0), "group": ((4, 16, 40), 1)}[encoding.by]
    actual = interpreted(linear(weights), Scheme(encoding, activations=None), IDENTITY)
    assert_on_grid(actual, on_grid(weights.reshape(shape), axis, encoding).reshape(64, 40))


@pytest.mark.parametrize("is_calibrated", [True, False])
@pytest.mark.parametrize(
    "encoding",
    [
        Encoding(signed=False, symmetric=False, by="tensor"),
        Encoding(by="tensor", power_of_two=True),
        Encoding(bits=16, by="tensor"),
        Encoding(symmetric=False, by="group", group_size=16),
    ],
    ids=repr,
)
def test_activations_take_the_levels_that_their_encoding_describes(encoding, is_calibrated):
    x = normal(32, 64) + 1
    shape = (-1, 16) if encoding.by == "group" else (1, -1) if is_calibrated else x.shape
    scheme = replace(PLAIN, activations=encoding)
    actual = interpreted(linear(IDENTITY), scheme, x, [{"x": x}] if is_calibrated else None)
    assert_on_grid(actual, on_grid(x.reshape(shape), 1, encoding).reshape(x.shape))


def test_activations_by_channel_have_a_scale_each():
    x = normal(32, 64) * np.geomspace(0.05, 5, 64, dtype=np.float32)
    actual = interpreted(linear(IDENTITY), replace(PLAIN, activations=Encoding()), x, [{"x": x}])
    assert_on_grid(actual, on_grid(x, 0, Encoding()))


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("even", [0, 2, -2, 1]), ("away", [1, 2, -2, 1]), ("up", [1, 2, -1, 1]), ("down", [0, 1, -2, 0])],
)
def test_a_scheme_chooses_how_activations_round(rounding, expected):
    x = np.zeros((1, 64), np.float32)
    x[0, :5] = [0.5, 1.5, -1.5, 0.75, 127]
    scheme = replace(PLAIN, activations=Encoding(by="tensor"), rounding=rounding)
    assert_allclose(
        ingot.compile(linear(IDENTITY), precision=scheme, calibration=[{"x": x}])(x)[0, :4], expected
    )


def test_a_new_scheme_needs_no_change_to_the_passes():
    shifts_only = Scheme(
        weights=Encoding(bits=6, power_of_two=True),
        activations=Encoding(bits=16, power_of_two=True, by="tensor"),
        accumulator="i64",
        rounding="up",
        method="percentile",
        percentile=100,
    )
    program, report = quantized(residual_network(), shifts_only, [images(64, seed=1)])
    assert {layer.precision for layer in report.layers} == {"i16 x i6"}
    assert "accumulator = i64" in str(program)
    x = images()["x"]
    assert 0 < relative_error(ingot.compile(program)(x), interpreted(residual_network(), "f32", x)) < 0.05


def test_searching_a_blocks_scale_beats_covering_it():
    weights = normal(64, 512)
    actual = interpreted(linear(weights), "w4", IDENTITY)
    blocks = weights.reshape(2, 32, 512)
    asymmetric = on_grid(blocks, 1, Encoding(bits=4, symmetric=False))
    assert relative_error(actual, weights) < 0.85 * relative_error(
        on_grid(blocks, 1, Encoding(bits=4)), blocks
    )
    assert relative_error(actual, weights) < 1.02 * relative_error(asymmetric, blocks)
    assert max(len(np.unique(column)) for column in actual[:32].T) == 16


def test_smoothing_tames_channels_of_outliers():
    sizes = np.where(np.arange(64) % 32 == 0, 100, 1).astype(np.float32)
    source = linear(normal(64, 64) / sizes[:, None])
    data, inputs = [{"x": rows(seed=1)["x"] * sizes}], {"x": rows()["x"] * sizes}
    assert error_of(source, inputs, "int8", data) < 0.1 * error_of(
        source, inputs, Scheme(smoothing=False), data
    )


def test_smoothing_leaves_room_for_channels_that_calibration_saw_little_of():
    sizes = np.where(np.arange(64) == 0, 30, 1).astype(np.float32)
    source, x = linear(normal(64, 64) / sizes[:, None]), rows()["x"] * sizes
    few = rows(4, seed=1)["x"] * sizes
    few[0, 0], few[1, 0] = x[:, 0].min(), x[:, 0].max()
    assert error_of(source, {"x": x}, "int8", [{"x": few}]) < 0.05


@pytest.mark.parametrize("precision", ["w8", "int8"])
def test_a_huge_input_that_meets_a_nearly_constant_row_needs_no_calibration(precision):
    """That is how a language model's last layer shifts all its logits."""
    weights, x = normal(64, 512), normal(8, 64)
    weights[0], x[:, 0] = weights[0] / 1000 - 1, x[:, 0] * 100 + 1000
    exact = x @ weights
    assert np.std(ingot.compile(linear(weights), precision=precision)(x) - exact) < 0.02 * np.std(exact[0])


def test_weights_after_a_norms_large_gains_are_rounded_with_more_care():
    gain = np.where(np.arange(64) % 32 == 0, 8, 1).astype(np.float32)
    source = network(
        "normed (float[n, 64] x) => (float[n, 64] y) { a = LayerNormalization(x, gain) y = MatMul(a, w) }",
        gain=gain,
        w=(64, 64),
    )
    careless = Scheme(Encoding(bits=4, by="group"), activations=None, smoothing=False)
    assert error_of(source, rows(), "w4") < 0.75 * error_of(source, rows(), careless)


def test_layers_that_share_weights_share_the_quantized_ones():
    source = network(
        "twice (float[n, 64] x) => (float[n, 64] y) { a = MatMul(x, w) b = Exp(a) y = MatMul(b, w) }",
        w=(64, 64),
    )
    for precision in ("int8", "w4"):
        assert len(re.findall(r"value = i[48]\[64, 64\]", str(program_of(source, precision, [rows()])))) == 1


def test_bias_correction_removes_the_mean_error():
    source, x = linear(normal(64, 64)), rows()["x"] + 10
    coarse = Scheme(Encoding(bits=4), activations=None, smoothing=False)
    exact = ingot.compile(source, "interpreter")(x)
    assert np.abs(np.mean(interpreted(source, coarse, x, [{"x": x}]) - exact, axis=0)).max() < 1e-3
    assert np.abs(np.mean(interpreted(source, coarse, x) - exact, axis=0)).max() > 1


def test_each_method_clips_a_long_tail_in_its_own_way():
    x = np.random.default_rng(0).laplace(size=(8192, 64)).astype(np.float32)
    x[0, 0] = 40
    profile = ingot.calibrate(linear(IDENTITY), [{"x": x}])
    results = {
        method: ingot.compile(
            linear(IDENTITY), precision=replace(PLAIN, method=method, percentile=99.9), calibration=profile
        )(x)
        for method in ("minmax", "percentile", "kl", "mse")
    }
    assert results["minmax"].max() == pytest.approx(40, rel=0.01)
    assert results["percentile"].max() == pytest.approx(np.percentile(x, 99.9), rel=0.02)
    assert results["percentile"].min() == pytest.approx(np.percentile(x, 0.1), rel=0.02)
    assert 7 < results["kl"].max() < 20
    assert min(results, key=lambda method: relative_error(results[method], x)) == "mse"


def test_rules_go_by_node_and_then_by_operator():
    rules = {"matmul": "w8", "second": "f32", "y": Scheme(Encoding(bits=5))}
    assert precisions_of(perceptron(), rules=rules) == ["f32 x i8", "rule", "dynamic u8 x i5"]
    assert precisions_of(perceptron(), "f32", rules={"second": "w4"}) == ["rule", "f32 x i4/32", "rule"]


def test_a_rule_keeps_an_operator_from_reading_quantized_values():
    program = program_of(residual_network(), calibration=[images()], rules={"reduce_sum": "f32"})
    # Neither `features` nor `projection` ends in quantized values any more.
    assert count_of("quantize", program) == 5


def test_a_report_holds_the_errors_of_each_layer_alone_and_of_all():
    data = rows()
    program, report = ingot.quantize(perceptron(), "int8", [data])
    exact, near = (ingot.compile(source)(data["x"]) for source in (perceptron(), program))
    assert [(layer.nodes[0], layer.operator, layer.weights) for layer in report.layers] == [
        ("first", "matmul", 64 * 96),
        ("second", "matmul", 96 * 64),
        ("y", "matmul", 64 * 32),
    ]
    assert (report.runs, report.outputs[0].name) == (1, "y")
    assert report.outputs[0].error == pytest.approx(relative_error(near, exact), rel=1e-3)
    assert report.outputs[0].top1_agreement == np.mean(near.argmax(1) == exact.argmax(1))
    alone = error_of(perceptron(), data, "f32", [data], rules={"second": "int8"})
    assert report.layers[1].sensitivity == pytest.approx(alone, rel=0.02)
    assert report.layers[2].error == pytest.approx(report.layers[2].sensitivity, rel=1e-3)


def test_a_budget_leaves_the_most_sensitive_layer_in_float():
    # The second layer's large weights meet an input that is always 0, and drown the rest of their columns.
    first, bias, second = normal(64, 96), normal(96), normal(96, 64)
    first[:, 0], bias[0], second[0] = 0, 0, 200
    source, data = perceptron(w1=first, b1=bias, w2=second), [rows()]
    program, report = ingot.quantize(source, PLAIN, data, budget=0.04)
    assert precisions_in(report) == ["u8 x i8", "sensitive", "u8 x i8"]
    assert report.layers[1].sensitivity > 0.1
    x = data[0]["x"]
    assert relative_error(interpreted(program, "f32", x), interpreted(source, "f32", x)) <= 0.04


def test_a_budget_of_nothing_leaves_all_in_float():
    report = ingot.quantize(linear(normal(64, 64)), "w8", [rows()], budget=0).report
    assert (precisions_in(report), report.outputs[0].error) == (["sensitive"], 0)


def test_a_budget_leaves_a_layer_that_is_too_thin_in_float():
    source = perceptron(w3=(64, 4))
    source.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 4
    report = ingot.quantize(source, "int8", [rows()], budget=1, by_layer=False).report
    assert precisions_in(report) == ["u8 x i8", "u8 x i8", "slower"]


def test_a_budget_leaves_to_winograd_what_it_does_faster_without_vnni():
    text = """ingot 1 function main(x: f32[1, 56, 56, 64], a: f32[3, 3, 64, 64], b: f32[1, 1, 64, 256]) {
        h = conv(x, a, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1])
        y = conv(h, b, strides = [1, 1], dilations = [1, 1], before = [0, 0], after = [0, 0])
        return y }"""
    source = ingot.parse(text).with_weights({"a": normal(3, 3, 64, 64), "b": normal(1, 1, 64, 256)})
    data = [{"x": normal(1, 56, 56, 64)}]
    report = ingot.quantize(source, "int8", data, budget=1, by_layer=False, target="x86-64-v3").report
    assert precisions_in(report) == ["slower", "u8 x i8"]


def test_a_profile_stands_for_its_data_however_that_came(tmp_path):
    x = rows()["x"]
    expected = str(program_of(perceptron(), calibration=[{"x": x}]))
    buffer = np.empty((64, 64), np.float64)

    def reusing_one_buffer():
        for part in np.split(x, 4):
            buffer[:] = part
            yield {"x": buffer}

    profile = ingot.calibrate(perceptron(), reusing_one_buffer())
    profile.save(tmp_path / "profile.json")
    loaded = ingot.CalibrationProfile.load(tmp_path / "profile.json")
    assert profile.runs == loaded.runs == 4
    for calibration in (profile, loaded, tmp_path / "profile.json", {"x": x}, [{"x": row} for row in x]):
        assert str(program_of(perceptron(), calibration=calibration)) == expected


def test_data_need_not_have_the_shapes_that_are_fixed():
    model = ingot.compile(perceptron(), "cpu", {"x": (1, 64)}, "int8", [rows()], 1)
    assert (model.inputs[0].shape, model.threads) == ((1, 64), 1)
    fixed = network("fixed (float[2, 64] x) => (float[2, 64] y) { y = MatMul(x, w) }", w=(64, 64))
    assert ingot.calibrate(fixed, [rows(6)]).runs == 3
    assert ingot.calibrate(fixed, [{"x": normal(5, 2, 64)}]).runs == 5


def test_a_profile_of_version_1_is_still_read():
    source = TESTS / "driver/quantizer/stored/doubling.graph"
    profile = source.with_name("version1.calibration.json")
    # The profile saw inputs from -1 to 1.55, so the levels are 0.01 apart.
    model = ingot.compile(source, precision=PLAIN, calibration=profile)
    assert_allclose(model([[0.123, 9], [-9, -0.456]]), [[0.24, 3.1], [-2, -0.92]], rtol=1e-5)


def test_a_profile_that_does_not_belong_is_refused(tmp_path):
    path = tmp_path / "profile.json"
    ingot.calibrate(perceptron(), [rows()]).save(path)
    with raises("the calibration profile is of another model"):
        program_of(perceptron(w3=normal(64, 32)), calibration=path)
    contents = json.loads(path.read_text())
    name, statistics = next(iter(contents["activations"].items()))
    for change, message in [
        ({"ingot_calibration_version": 2}, "of version 2, and this Ingot reads version 1"),
        ({"activations": {name: {**statistics, "lows": [0]}}}, "is damaged at the input of"),
        ({"activations": {}}, 'calibration saw nothing of the input of matmul "first"'),
        ({"runs": "many"}, "is not a calibration profile"),
    ]:
        path.write_text(json.dumps({**contents, **change}))
        with raises(message):
            program_of(perceptron(), calibration=path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibration": []}, "the calibration data is empty"),
        ({"calibration": [rows(0)]}, "calibration sample 0: it has no elements"),
        (
            {"calibration": [rows(), {"x": normal(4, 63)}]},
            'calibration sample 1: input "x" has shape [4, 63]',
        ),
        ({"calibration": [{"x": np.full((1, 64), np.nan)}]}, 'input "x" holds a NaN or an infinity'),
        ({"calibration": [{"x": np.full((1, 64), 3e38)}]}, "the model computes a NaN or an infinity from it"),
        ({"calibration": [{"z": 1.0}]}, 'calibration sample 0: the model has no input "z"'),
        ({"calibration": [{"x": np.ones((1, 64), int)}]}, 'input "x" has dtype int64'),
        ({"calibration": normal(2, 64)}, "a calibration sample is a dict from input names to arrays"),
        ({"calibration": 5}, "calibration is an iterable of dicts, a path or a profile, not int"),
        ({"calibration": "/no/such.npz"}, "there is no calibration data at /no/such.npz"),
        ({"calibration": [rows()], "precision": "f32"}, "the precision f32 has no use for calibration data"),
        ({"budget": 0.1}, "an accuracy budget needs calibration data"),
        ({"budget": -1, "calibration": [rows()]}, "an accuracy budget is an error of 0 or more"),
        ({"rules": {"third": "f32"}}, 'a rule names "third", which is neither a node of the model'),
        ({"rules": {"first": "int7"}}, 'a rule is a scheme, f32, int8, w8, w4, w8a8, w4a8; not "int7"'),
        ({"precision": "int4"}, 'there is no precision "int4"; there are f32, tf32, f16, bf16, int8, w8, w4'),
        ({"target": "opencl"}, "precision int8 needs a CPU target, and the target is opencl"),
        ({"precision": Scheme(Encoding(bits=1))}, "weights have 2 to 16 bits, not 1"),
        ({"precision": Scheme(activations=Encoding(bits=4))}, "activations have 8 or 16 bits, not 4"),
        ({"precision": Scheme(Encoding(by="group", group_size=0))}, "a group of weights has 1 to"),
        ({"precision": Scheme(method="best")}, 'there is no calibration method "best"'),
        ({"precision": Scheme(percentile="99")}, "percentile cannot be '99'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_refused(options, message):
    with raises(message):
        ingot.compile(perceptron(), **{"precision": "int8", **options})


def test_an_error_of_the_datas_own_iterator_reaches_the_caller():
    def failing():
        yield rows()
        raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        ingot.calibrate(perceptron(), failing())


def test_the_cache_tells_data_and_settings_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", "1")
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path))
    requests = [("int8", [rows()]), ("int8", [rows(seed=1)]), (PLAIN, [rows()]), ("int8", None), ("w8", None)]
    for precision, calibration in 2 * requests:
        ingot.compile(perceptron(), precision=precision, calibration=calibration)
    assert len(list(tmp_path.iterdir())) == len(requests)


@pytest.mark.parametrize("target", ["cpu", "x86-64-v2", "interpreter"])
def test_ranges_that_a_run_finds_keep_the_images_of_a_batch_apart(target):
    source = network(
        """f (float[n, 16, 9, 9] x) => (float[n, 16, 9, 9] y) {
          a = Conv<pads = [1, 1, 1, 1]>(x, v)  b = Relu(a)  y = Conv(b, w) }""",
        v=(16, 16, 3, 3),
        w=(16, 16, 1, 1),
    )
    model, x = ingot.compile(source, target, precision="int8"), normal(3, 16, 9, 9)
    x[1] += 2
    alone = np.concatenate([model(image[None]) for image in x[:2]])
    assert relative_error(alone, ingot.compile(source, "interpreter")(x[:2])) < 0.03
    for neighbour in (1e9, np.nan):
        x[2, 0, 0, 0] = neighbour
        assert_array_equal(model(x)[:2], alone)


def two_branches():
    """`Add` broadcasts `b` along the batch of `a`, which only the general version can do."""
    steps = "p = MatMul(a, v)\n q = MatMul(b, w)\n s = Add(p, q)\n y = MatMul(s, u)"
    graph = f"g (float[n, 64] a, float[n, 64] b) => (float[n, 64] y) {{ {steps} }}"
    return network(graph, v=(64, 64), w=(64, 64), u=(64, 64))


EQUAL_DIMS = {"a": normal(32, 64), "b": normal(32, 64, seed=1)}
UNEQUAL_DIMS = {"a": normal(64, 64), "b": normal(1, 64)}


@pytest.mark.parametrize("disable", [[], ["share-dims"], ["share-dims", "general-version"]])
def test_samples_calibrate_whose_dims_of_one_name_differ(disable):
    source, data = two_branches(), [EQUAL_DIMS, UNEQUAL_DIMS]
    program, report = ingot.quantize(source, PLAIN, data, disable=disable)
    assert (precisions_in(report), report.runs) == (["u8 x i8"] * 3, 2)
    assert 0 < report.outputs[0].error < 0.05
    exact, model = ingot.compile(source, "interpreter"), ingot.compile(program, disable=disable)
    for sample in data:
        assert relative_error(first_output(model, sample), first_output(exact, sample)) < 0.05


def test_a_profile_of_the_general_version_serves_the_entry_point():
    profile = ingot.calibrate(two_branches(), [UNEQUAL_DIMS])
    assert precisions_of(two_branches(), PLAIN, profile) == ["u8 x i8"] * 3


def test_a_model_with_one_version_refuses_samples_whose_dims_differ():
    with raises("has set n to 64"):
        ingot.calibrate(two_branches(), [UNEQUAL_DIMS], disable=["general-version"])


def test_a_budget_leaves_the_same_layer_in_float_in_both_versions():
    first, second = 'p = matmul(a, v) from ["first"]', 'q = matmul(b, w) from ["second"]'
    weights = "v: f32[64, 64], w: f32[64, 64]"
    text = f"""ingot 1
        function main(a: f32[n, 64], b: f32[n, 64], {weights}) {{ {first}\n {second}\n return p, q }}
        function main.general(a: f32[n, 64], b: f32[m, 64], {weights}) {{
            {second}\n {first}\n return p, q }}"""
    # The large weights meet an input that is always 0, and drown the rest of their columns.
    v, a = normal(64, 64), normal(32, 64)
    v[0], a[:, 0] = 2000, 0
    source = ingot.parse(text).with_weights({"v": v, "w": normal(64, 64, seed=1)})
    program, report = ingot.quantize(source, PLAIN, [{"a": a, "b": normal(32, 64, seed=1)}], budget=0.04)
    assert precisions_in(report) == ["sensitive", "u8 x i8"]
    general = ingot.compile(program, "interpreter").run({"a": a, "b": normal(2, 64)})
    assert relative_error(general["p"], a @ v) < 1e-5


@pytest.mark.parametrize("dtype", ["i64", "i32", "f32"])
def test_a_python_integer_in_a_sample_takes_the_dtype_of_its_input(dtype):
    text = f"""ingot 1 function main(x: f32[4, 64], k: {dtype}[], w: f32[64, 64]) {{
        y = matmul(x, w)
        return y, k }}"""
    source = ingot.parse(text).with_weights({"w": normal(64, 64)})
    assert ingot.calibrate(source, [{"x": normal(4, 64), "k": 3}]).runs == 1
