"""Sorting, scatter, image and signal operators: old opsets, symbolic dims, empty tensors and bad indices."""

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import (
    TARGETS,
    Case,
    Weight,
    assert_agrees,
    assert_same,
    booleans,
    floats,
    integers,
    parse,
)

X = floats(2, 3, 5)
ROW = np.float32([[[1, 2, 3, 4]]])
IMAGE = floats(2, 4, 7, 6)
BOXES = np.float32([[0, 0, 5, 6], [1.5, 2, 2, 2.2], [-4, -3, 9, 12], [3, 3, 1, 1]])
CORNERS = np.concatenate([floats(2, 40, 2), floats(2, 40, 2, seed=1) + 2], axis=2)
SCORES = floats(2, 3, 40)


def weight(*shape):
    return Weight(floats(*shape, seed=1))


def constant(*values):
    return Weight(np.float32(values))


def run(case, target):
    model, feed = case.build()
    return ingot.compile(model, target=target).run(feed)["y0"]


CASES = [
    Case("TopK", X, opset=9, k=2, axis=1, outputs=2),
    Case("TopK", integers(3, 70), [9], outputs=2, largest=0),
    Case("TopK", X, [0], outputs=2),
    Case("NonZero", booleans(3, 4, 2)),
    Case("NonZero", floats(2, 0)),
    Case("Compress", X, np.array([False, False]), axis=1),
    Case("Unique", integers(30), sorted=0, outputs=4),
    Case("Unique", integers(2, 9, 2, low=0, high=2), axis=1, outputs=4),
    Case("CumSum", X, np.array(-2), exclusive=1, reverse=1),
    Case("CumSum", floats(2, 0), Weight(np.array(1))),
    Case("Scatter", X, np.array([[[2, -2]]]), floats(1, 1, 2), axis=1, opset=9),
    Case("ScatterElements", X, integers(2, 7, 5, low=-3, high=3), floats(2, 7, 5), axis=1, reduction="add"),
    Case("ScatterND", X, np.array([[1, -1], [0, 1]]), floats(2, 5)),
    Case("ScatterND", X, integers(0, 1), floats(0, 3, 5)),
    Case("ReverseSequence", X, np.array([3, 0]), batch_axis=0, time_axis=1),
    Case("Det", floats(3, 4, 4)),
    Case("NonMaxSuppression", CORNERS, SCORES, [30], constant(0.2), constant(-0.5)),
    Case("NonMaxSuppression", floats(1, 0, 4), floats(1, 1, 0), (5,)),
    Case("RoiAlign", IMAGE, BOXES, np.array([0, 1, 1, 0]), opset=10, output_height=2, output_width=3),
    Case("RoiAlign", floats(1, 70, 5, 5), BOXES[:3], np.array([0, 0, 0]), mode="max", sampling_ratio=2),
    Case("RoiAlign", IMAGE, floats(0, 4), integers(0)),
    Case("MaxRoiPool", IMAGE, np.insert(BOXES, 0, [0, 1, 1, 0], axis=1), pooled_shape=[2, 3]),
    Case("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
    Case("Resize", IMAGE, constant(1, 1, 0.6, 2.5), opset=10),
    Case("Resize", IMAGE, None, constant(1, 1, 1.5, 0.75), mode="cubic"),
    Case("Resize", IMAGE, None, None, [3, 9], axes=[2, 3], mode="linear", antialias=1),
    Case("ConvTranspose", X, weight(3, 2, 8), weight(2), strides=[4], pads=[2, 2]),
    Case("ConvTranspose", X, weight(3, 1, 2), strides=[3], group=3, output_padding=[2]),
    Case("ConvTranspose", IMAGE, weight(4, 3, 4, 3), strides=[2, 4], dilations=[1, 6], group=2),
    Case("ConvTranspose", IMAGE, weight(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    Case("MaxPool", IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1, outputs=2),
    Case("MaxPool", IMAGE, kernel_shape=[2, 2], storage_order=1, outputs=2),
    Case("GlobalLpPool", IMAGE, p=3),
    Case("GridSample", IMAGE, floats(2, 3, 5, 2) * 2, opset=16, padding_mode="reflection"),
    Case("GridSample", IMAGE, floats(2, 3, 5, 2), mode="cubic", align_corners=1),
    Case("Col2Im", floats(2, 8, 12), (3, 4), (2, 2), pads=[1, 0, 0, 1]),
    Case("DepthToSpace", IMAGE, blocksize=2, mode="CRD"),
    Case("CenterCropPad", X, [4, 2], axes=[1, 2]),
]
# The conformance suite compiles for fixed dims, so here only the most dynamic form is compiled.
RUNS = [
    pytest.param(case, form, target, id=f"{case.node.op_type}-{form}-{target}")
    for case in CASES
    for form, target in [*((form, "interpreter") for form in case.forms), (case.forms[-1], "cpu")]
]


@pytest.mark.parametrize(("case", "form", "target"), RUNS)
def test_agrees_with_onnx_runtime(case, form, target):
    model, feed = case.build(form)
    assert_agrees(model, target, feed)


NAN, INF = np.nan, np.inf
LARGEST = np.iinfo(np.int64).max

KNOWN_ANSWERS = {
    "the scale places the samples, and the rounded size does not": (
        Case(
            "Resize",
            np.float32([0, 10, 20]),
            None,
            constant(2.5),
            mode="linear",
            coordinate_transformation_mode="asymmetric",
        ),
        np.float32([0, 4, 8, 12, 16, 20, 20]),
    ),
    "a whole coordinate is not rounded down": (
        Case(
            "Resize",
            np.arange(14),
            None,
            None,
            (46,),
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        ),
        np.arange(46) * 14 // 46,
    ),
    "a backward slice reaches the first element": (
        Case("Slice", np.arange(7), (99,), (-99,), (0,), (-3,)),
        np.array([6, 3, 0]),
    ),
    "same padding counts the dilation": (
        Case("Conv", ROW, np.float32([[[1, 10]]]), auto_pad="SAME_UPPER", dilations=[3]),
        np.float32([[[30, 41, 2, 3]]]),
    ),
    "no window starts in the padding": (
        Case("MaxPool", -ROW, kernel_shape=[2], strides=[2], pads=[0, 1], ceil_mode=1),
        np.float32([[[-1, -3]]]),
    ),
    "an infinity meets no inserted zero": (
        Case("ConvTranspose", np.float32([[[INF, 1]]]), Weight(ROW[..., :3]), strides=[2]),
        np.float32([[[INF, INF, INF, 2, 3]]]),
    ),
    "NaN is the greatest": (Case("TopK", np.float32([1, NAN, INF, 2]), (3,)), np.float32([NAN, INF, 2])),
    "all NaNs are one value": (Case("Unique", np.float32([NAN, 1, NAN, 1])), np.float32([1, NAN])),
    "a mean does not overflow": (
        Case(
            "ScatterElements",
            np.array([LARGEST, -3]),
            (0, 1),
            (LARGEST - 2, 0),
            reduction="mean",
            opset=29,
        ),
        np.array([LARGEST - 1, -2]),
    ),
    "a wild grid samples nothing": (
        Case("GridSample", ROW[None], np.float32([[[[1e30, 0], [NAN, 0], [-INF, 0]]]])),
        np.zeros((1, 1, 1, 3), np.float32),
    ),
    "a singular matrix": (Case("Det", np.float32([[0, 1], [0, 2]])), np.array(0, np.float32)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("case", "expected"), KNOWN_ANSWERS.values(), ids=KNOWN_ANSWERS)
def test_gives_the_known_answer(case, expected, target):
    assert_same(run(case, target), expected)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("length", [67, 400])
def test_a_long_fourier_transform_agrees_with_numpy(length, target):
    x = floats(2, length, 1)
    spectrum = np.fft.rfft(x[..., 0].astype(np.float64))
    expected = np.stack([spectrum.real, spectrum.imag], axis=-1).astype(np.float32)
    assert_same(run(Case("DFT", x, onesided=1), target), expected)


@pytest.mark.parametrize("declared", ["n", "20011"])
def test_a_dynamic_or_prime_fourier_length_needs_no_quadratic_matrix(declared):
    """A product with one matrix would take 3 GB."""
    model = parse(f"net (float[1, {declared}, 1] x) => (y) {{ y = DFT<onesided = 1>(x) }}")
    x = floats(1, 20_011, 1)
    spectrum = np.fft.rfft(x[..., 0].astype(np.float64))
    expected = np.stack([spectrum.real, spectrum.imag], axis=-1).astype(np.float32)
    assert_same(ingot.compile(model)(x), expected)


@pytest.mark.parametrize("target", TARGETS)
def test_a_real_signal_needs_no_last_axis(target):
    x, window = floats(2, 40), np.hanning(16).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(x, 16, axis=1)[:, ::6]
    spectra = np.fft.rfft(frames.astype(np.float64) * window)
    expected = np.stack([spectra.real, spectra.imag], axis=-1).astype(np.float32)
    assert_same(run(Case("STFT", x, Weight(np.array(6)), Weight(window)), target), expected)


@pytest.mark.parametrize("target", TARGETS)
def test_zeros_that_pad_an_input_take_part_in_its_pooling(target):
    model = parse("""net (float[1, 1, 4] x) => (float[1, 1, 3] y) <int64[6] pads = {0, 0, 1, 0, 0, 1}> {
        padded = Pad(x, pads)
        y = MaxPool<kernel_shape = [2], strides = [2]>(padded)
    }""")
    assert_same(ingot.compile(model, target=target).run({"x": -ROW})["y"], np.float32([[[0, -2, 0]]]))


@pytest.mark.parametrize("target", TARGETS)
def test_one_model_serves_any_number_of_detections(target):
    model = parse("""net (float[1, 3, 5, 5] image, float[n, 4] boxes, float[n] scores)
        => (float[k, 3, 2, 2] crops, float best) <float cut = {0.5}, int64[1] first = {0}> {
        is_good = Greater(scores, cut)
        found = NonZero(is_good)
        rows = Squeeze(found, first)
        kept = Gather(boxes, rows)
        images = Mul(rows, first)
        crops = RoiAlign<output_height = 2, output_width = 2>(image, kept, images)
        best = ReduceMax<keepdims = 0>(crops)
    }""")
    feeds = [
        {"image": floats(1, 3, 5, 5), "boxes": BOXES[: len(scores)], "scores": np.float32(scores)}
        for scores in ([1, 0, 1], [0, 0], [], [1])
    ]
    assert_agrees(model, target, *feeds)


def test_a_constant_scale_keeps_dims_as_formulas():
    model, _ = Case("Resize", X, None, constant(1, 2, 1.5)).build("symbolic")
    assert "read_dim" not in str(ingot.read(model))


FAILURES = [
    (Case("ScatterElements", X, np.array([[[5]]]), floats(1, 1, 1), axis=2), "out of range"),
    (Case("ScatterND", X, np.array([[0, 3]]), floats(1, 5)), "out of range"),
    (Case("TensorScatter", X, floats(2, 2, 5), np.array([0, 2]), opset=24), "out of range"),
    (Case("MaxUnpool", ROW, np.array([[[0, 1, 2, 8]]]), kernel_shape=[2], strides=[2]), "out of range"),
    (Case("Compress", X, np.array([False, False, True]), axis=0), "out of range"),
    (Case("CumSum", X, np.array(3)), "out of range"),
    (Case("RoiAlign", IMAGE, BOXES[:1], np.array([2])), "out of range"),
    (Case("RoiAlign", IMAGE, BOXES[:1] * 1e9, np.array([0])), "spans more than 4096 pixels"),
    (Case("TopK", X, np.array([6])), "more elements are wanted than the axis has"),
    (Case("Resize", X, None, np.float32([1, 1, NAN])), "out of range"),
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("case", "message"), FAILURES, ids=[case.node.op_type for case, _ in FAILURES])
def test_bad_data_fails_the_call(case, message, target):
    with pytest.raises(ingot.Error, match=message):
        run(case, target)
