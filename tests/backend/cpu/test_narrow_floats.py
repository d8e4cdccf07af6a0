"""Models in f16 and bf16: their conversions, and the sums of their products."""

import ingot
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.helpers.command import output_of
from tests.helpers.onnx_models import floats, parse

NARROW = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


# x86-64-v2 has no instruction for f16.
@pytest.mark.parametrize("target", ["interpreter", "x86-64-v2", "cpu"])
def test_every_f16_widens_exactly_and_every_tie_rounds_to_even(target):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    ordered = np.append(halves[:0x7C00].astype("f"), np.float32(65536))
    ties = (ordered[1:] + ordered[:-1]) / 2
    extremes = np.array([1e-45, 1e5, 3e38, np.inf, np.nan], "f")
    singles = np.concatenate([ordered, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), extremes])
    singles = np.concatenate([singles, -singles])
    model = parse("g (float16[n] h, float[m] s) => (w, r) { w = Cast<to = 1>(h) r = Cast<to = 10>(s) }")
    got = ingot.compile(model, target).run({"h": halves, "s": singles})
    with np.errstate(over="ignore", invalid="ignore"):
        for actual, expected in [(got["w"], halves.astype("f")), (got["r"], singles.astype(np.float16))]:
            assert_array_equal(actual, expected)
            assert_array_equal(np.signbit(actual), np.signbit(expected))


@pytest.mark.parametrize(
    ("target", "instructions"),
    [
        ("x86-64-v3", ["vcvtph2ps", "vcvtps2ph"]),
        ("aarch64+bf16", ["fcvtl", "\tfcvtn", "bfcvtn"]),
        ("cortex-m4", ["vcvtb.f32.f16", "vcvtb.f16.f32"]),
    ],
)
def test_conversions_use_the_instructions_of_the_target(tmp_path, target, instructions):
    path = tmp_path / "sums.graph"
    path.write_text(
        "ingot 1 function main(a: f16[n], b: bf16[n]) { c = add(a, a) d = add(b, b) return c, d }"
    )
    assembly = output_of(f"show {path} --stage asm --target {target}")
    assert all(instruction in assembly for instruction in instructions)


@pytest.mark.parametrize("name", NARROW)
def test_a_product_is_summed_in_f32_and_its_weights_stay_narrow(tmp_path, name):
    # In its own dtype, neither format could add 1 to 2,048.
    weights = (floats(4099, 96) > -1).astype(NARROW[name])
    model = ingot.compile(parse(f"g ({name}[n, 4099] x) => (y) {{ y = MatMul(x, w) }}", w=weights))
    for rows in (1, 3, 37, 47, 48, 53):
        x = (floats(rows, 4099) > -1).astype(NARROW[name])
        assert_array_equal(model(x), (x.astype("f") @ weights.astype("f")).astype(NARROW[name]))
    model.save(tmp_path / "model.ingot")
    assert (tmp_path / "model.ingot").stat().st_size < 1.5 * weights.nbytes


def test_a_subnormal_bf16_is_not_flushed():
    x = np.full((20, 32), 2.0**-130, ml_dtypes.bfloat16)
    weights = np.full((32, 32), 2.0**100, ml_dtypes.bfloat16)
    model = ingot.compile(parse("g (bfloat16[20, 32] x) => (y) { y = MatMul(x, w) }", w=weights))
    assert_array_equal(model(x).astype("f"), 2.0**-25)


def test_a_cast_between_products_still_rounds():
    text = "g (float[1, 2] x) => (y) { p = MatMul(x, v) h = Cast<to = 10>(p) y = MatMul(h, w) }"
    model = parse(text, v=np.array([[1, 1], [1, 0]], "f"), w=np.array([[1], [-1]], np.float16))
    assert ingot.compile(model)(np.array([[2048, 0.5]], "f")) == 0


@pytest.mark.parametrize("name", NARROW)
def test_every_reader_of_a_product_sees_the_same_number(name):
    text = "p = MatMul(x, w) r = Relu(p) m = ReduceMax(r, axes) y = Sub(m, p)"
    weights = floats(33, 40, dtype=NARROW[name])
    model = ingot.compile(parse(f"g ({name}[9, 33] x) => (y) {{ {text} }}", w=weights, axes=[1]))
    assert_array_equal(model(floats(9, 33, dtype=NARROW[name])).astype("f").min(axis=1), 0)


def test_an_overflow_that_the_model_tests_for_is_seen():
    text = "p = MatMul(x, w) over = IsInf(p) c = Where(over, limit, p) y = MatMul(c, v)"
    weights = {"w": np.float16([[300, 1], [300, 1]]), "v": np.float16([[1], [1]]), "limit": np.float16(1000)}
    model = ingot.compile(parse(f"g (float16[1, 2] x) => (y) {{ {text} }}", **weights))
    assert model(np.float16([[200, 200]])) == 1400


def test_a_long_sum_is_rounded_once():
    x = np.full(100_003, 0.1, np.float16)
    x[50_000:] *= -1
    model = ingot.compile(parse("g (float16[100003] x) => (y) { y = ReduceSum(x) }"))
    assert_array_equal(model(x), x.sum(dtype="d").astype(np.float16))


def test_many_rows_share_panels_of_f16_that_are_widened_once():
    x, weights = (np.float16(floats(*shape) > 0) for shape in [(601, 70), (70, 131)])
    model = ingot.compile(parse("g (float16[601, 70] x) => (y) { y = MatMul(x, w) }", w=weights))
    assert_array_equal(model(x), x @ weights)
