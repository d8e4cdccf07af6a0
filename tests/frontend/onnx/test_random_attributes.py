"""Seeded random attributes of windows, Pad and Resize. `INGOT_TRIALS` multiplies the number of trials.

docs/reference/onnx.md lists where ONNX Runtime departs from the specification. There the expected values
come from the specification's formulas, or from its reference implementation.
"""

import itertools
import os
from random import Random

import ingot
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.helpers.onnx_models import Case, Weight, assert_same, floats, onnx_runtime

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def trials(count):
    return map(Random, range(count * int(os.environ.get("INGOT_TRIALS", "1"))))


def expect(case, random, expected):
    """One trial in ten is compiled. The interpreter is far quicker to start."""
    model, feed = case.build(random.choice(case.forms))
    target = "cpu" if random.random() < 0.1 else "interpreter"
    try:
        assert_same(ingot.compile(model, target=target).run(feed)["y0"], expected)
    except (AssertionError, ingot.Error) as error:
        error.add_note(f"on {target}, for {[np.shape(x) for x in feed.values()]}:\n{case.node}")
        raise


def by_onnx_runtime(case):
    model, feed = case.build()
    return onnx_runtime(model).run(None, feed)[0]


def by_reference(case):
    model, feed = case.build()
    return ReferenceEvaluator(model).run(None, feed)[0]


def same_pads(total, mode):
    """The specification allows no negative pads, so a window that needs none gets none."""
    halves = [max(total, 0) // 2, (max(total, 0) + 1) // 2]
    return halves if mode == "SAME_UPPER" else halves[::-1]


def random_window(random):
    extents, taps, strides, dilations = ([random.randint(1, most) for _ in "hw"] for most in (11, 3, 6, 3))
    spans = [(count - 1) * dilation + 1 for count, dilation in zip(taps, dilations, strict=True)]
    mode = random.choice(["SAME_UPPER", "SAME_LOWER"])
    attributes = {"kernel_shape": taps, "strides": strides, "dilations": dilations, "auto_pad": mode}
    return floats(1, 2, *extents), list(zip(extents, spans, strides, strict=True)), attributes


@pytest.mark.parametrize("operator", ["Conv", "MaxPool", "AveragePool", "LpPool"])
def test_same_padding_with_large_strides_and_dilations(operator):
    for random in trials(25):
        x, axes, window = random_window(random)
        pads = [
            same_pads((n - 1) // stride * stride + span - n, window["auto_pad"]) for n, span, stride in axes
        ]
        padded = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=np.nan)
        views = np.lib.stride_tricks.sliding_window_view(padded, [span for _, span, _ in axes], (2, 3))
        taps = views[:, :, *(slice(None, None, step) for step in window["strides"] + window["dilations"])]
        if np.isnan(taps).all((4, 5)).any():
            continue  # The specification gives no value to a window that meets only padding.
        weights, counts_pads = floats(3, 2, *window["kernel_shape"]), random.randint(0, 1)
        expected = {
            "Conv": np.einsum("nchwij,ocij->nohw", np.nan_to_num(taps), weights),
            "MaxPool": np.nanmax(taps, (4, 5)),
            "AveragePool": np.nanmean(np.nan_to_num(taps) if counts_pads else taps, (4, 5)),
            "LpPool": np.sqrt(np.nansum(taps**2, (4, 5))),
        }[operator]
        if operator == "AveragePool":
            window["count_include_pad"] = counts_pads
        if operator == "Conv":
            expect(Case(operator, x, Weight(weights), **window), random, expected)
        else:
            expect(Case(operator, x, ceil_mode=random.randint(0, 1), **window), random, expected)


def test_same_padding_of_transposed_convolutions():
    for random in trials(30):
        x, axes, window = random_window(random)
        weights = Weight(floats(2, 3, *window["kernel_shape"]))
        expected = by_onnx_runtime(Case("ConvTranspose", x, weights, **window | {"auto_pad": "NOTSET"}))
        for axis, (n, span, stride) in enumerate(axes, 2):
            first = same_pads(span - stride, window["auto_pad"])[0]
            extended = np.pad(expected, [(0, stride * (other == axis)) for other in range(4)])
            expected = extended.take(range(first, first + n * stride), axis)
        expect(Case("ConvTranspose", x, weights, **window), random, expected)


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool", "LpPool"])
def test_ceil_mode_with_large_strides_and_dilations(operator):
    for random in trials(25):
        _, axes, window = random_window(random)
        x = floats(1, 2, *(n + span for n, span, _ in axes))
        window |= {"auto_pad": "NOTSET", "pads": [random.randrange(n) for n in window["kernel_shape"] * 2]}
        if operator == "AveragePool":
            window["count_include_pad"] = random.randint(0, 1)
        case = Case(operator, x, ceil_mode=1, **window)
        expect(case, random, by_onnx_runtime(case))


@pytest.mark.parametrize("mode", ["wrap", "reflect", "edge"])
def test_negative_pads_crop_before_the_rest_pad(mode):
    for random in trials(25):
        x = floats(random.randint(5, 7), random.randint(5, 7))
        top, left, bottom, right = pads = [random.randint(-2, random.choice([2, 12])) for _ in range(4)]
        kept = x[max(-top, 0) : x.shape[0] + min(bottom, 0), max(-left, 0) : x.shape[1] + min(right, 0)]
        expected = np.pad(kept, np.maximum([(top, bottom), (left, right)], 0), mode)
        expect(Case("Pad", x, pads, mode=mode), random, expected)


@pytest.mark.parametrize("transform", [*TRANSFORMS, "tf_half_pixel_for_nn", "tf_crop_and_resize"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nearest_pixels_are_onnx_runtimes(transform, rounding):
    region = Weight(np.float32([0.1, 1.1])) if transform == "tf_crop_and_resize" else None
    settings = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    model, _ = Case("Resize", floats(1), region, None, [1], extrapolation_value=-1.0, **settings).build(
        "run_time"
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    ours, theirs = ingot.compile(model), onnx_runtime(model)
    for random in trials(300):
        extent, size = random.sample(range(1, random.choice([50, 2000])), 2)
        feed = {"x0": np.arange(extent, dtype=np.float32), "x3": np.array([size])}
        np.testing.assert_array_equal(ours.run(feed)["y0"], theirs.run(None, feed)[0], f"{extent} to {size}")


@pytest.mark.parametrize("scale", [0.3, 0.7, 0.9, 1 / 3, 2 / 3, 10 / 3, 1.05, 1.3, 0.123, 1.5])
def test_scaled_sizes_are_onnx_runtimes(scale):
    def build(extent, form):
        return Case("Resize", np.arange(extent, dtype=np.float32), None, Weight(np.float32([scale]))).build(
            form
        )

    model, _ = build(1, "symbolic")
    symbolic, theirs = ingot.compile(model), onnx_runtime(model)
    for extent in [*range(20, 400), 640, 1000, 1080, 1920, 48_000]:
        feed = {"x0": np.arange(extent, dtype=np.float32)}
        fixed = [ingot.compile(build(extent, "fixed")[0], target="interpreter")] if extent % 60 == 0 else []
        for ours in [symbolic, *fixed]:
            np.testing.assert_array_equal(ours.run(feed)["y0"], theirs.run(None, feed)[0], f"{extent}")


def random_resize(random, mode):
    x = floats(1, 2, random.randint(2, 12), random.randint(2, 12))
    transform = random.choice([*TRANSFORMS, "tf_crop_and_resize"])
    settings = {"mode": mode, "coordinate_transformation_mode": transform, "axes": [2, 3]}
    if mode == "nearest":
        settings["nearest_mode"] = random.choice(ROUNDINGS)
    else:
        settings["antialias"] = random.randint(0, 1)
        settings["exclude_outside"] = random.randint(0, mode == "cubic" or settings["antialias"])
        settings["cubic_coeff_a"] = random.choice([-0.75, -0.5])
    region = None
    if transform == "tf_crop_and_resize":
        region = Weight(np.float32([random.uniform(low, low + 0.5) for low in (-0.1, -0.1, 0.6, 0.6)]))
    if random.random() < 0.5:
        scales = Weight(np.float32([random.uniform(0.5, 3) for _ in "hw"]))
        return Case("Resize", x, region, scales, **settings)
    policy = random.choice(["stretch", "stretch", "not_smaller", "not_larger"])
    # No side may shrink to nothing.
    sizes = [random.randint(4 if policy == "not_larger" else 1, 20) for _ in "hw"]
    return Case("Resize", x, region, None, sizes, keep_aspect_ratio_policy=policy, **settings)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_blended_pixels_are_the_references(mode):
    for random in trials(40):
        case = random_resize(random, mode)
        expect(case, random, by_reference(case))


def test_nearest_pixels_for_any_scales_and_policy_are_onnx_runtimes():
    """The reference computes coordinates in f64, and so breaks some ties the other way."""
    for random in trials(80):
        case = random_resize(random, "nearest")
        expected = by_onnx_runtime(case)
        # ONNX Runtime copies an axis that keeps its length, even if the coordinates move.
        keeps_a_length = np.equal(expected.shape, case.operands[0].shape)[2:].any()
        expect(case, random, by_reference(case) if keeps_a_length else expected)


@pytest.mark.parametrize(
    ("mode", "transform"), list(itertools.product(["linear", "cubic"], TRANSFORMS[:4:3]))
)
def test_blended_pixels_of_a_wide_image_are_onnx_runtimes(mode, transform):
    """Here the rounding of a coordinate moves a pixel by 1e-4."""
    x = floats(1, 1, 2, 1920)
    case = Case("Resize", x, None, None, [1, 1, 3, 1333], mode=mode, coordinate_transformation_mode=transform)
    expect(case, Random(0), by_onnx_runtime(case))


def test_antialiasing_keeps_a_nan_within_its_filters():
    x = floats(40)
    x[20] = np.nan
    model, _ = Case("Resize", x, None, None, (16,), mode="linear", antialias=1).build()
    distances = abs((np.arange(16) + 0.5) * 2.5 - 0.5 - 20)
    np.testing.assert_array_equal(np.isnan(ingot.compile(model)(x)), distances < 2.5)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("form", ["symbolic", "run_time"])
def test_a_nan_stays_in_its_image_and_channel(mode, form):
    """In these forms only a run can tell that the batch and the channels keep their lengths."""
    x = floats(3, 3, 6, 6)
    x[1, 1, 2, 2] = np.nan
    case = Case("Resize", x, None, None, [3, 3, 12, 12], mode=mode)
    model, feed = case.build(form)
    assert_same(ingot.compile(model).run(feed)["y0"], by_onnx_runtime(case))
